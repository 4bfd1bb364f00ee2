//go:build cgo && linux

package mpi

import (
	"context"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/sennit-go/sennit/bindings/internal/completion"
	"github.com/sennit-go/sennit/bindings/internal/mpi/abi"
	"github.com/sennit-go/sennit/internal/boot/directory"
	"github.com/sennit-go/sennit/internal/job/recovery"
)

// A world is a process's part in its job. It starts with MPI_Init or the first session.
type world struct {
	all, self   *comm
	parent      *comm // nil unless the job was spawned
	threadLevel int32 // the highest that MPI_Init or a session has been given
	watch       *watch
	attached    attached
	desk        desk
	registrar   string // the address of the process that keeps published names

	sessions           int         // that are open; under starting
	initialized, ended atomic.Bool // by MPI_Init, and by MPI_Finalize
	finalized          atomic.Bool // the process has left the job
	provided           int32       // by MPI_Init
	mainThread         int

	dispatcher *completion.Dispatcher // completes the requests that the program has freed while they were active
	detached   detached               // on the communicators that stem from no session
	unpacking  errands                // the detached receives of all communicators

	nextCancel atomic.Pointer[cancelEvent]
	departures errands                 // from the communicators that have been freed
	mismatch   atomic.Pointer[failure] // the first that a departure has found
	tolerant   atomic.Bool             // the program is written to outlive its ranks
}

var (
	current  atomic.Pointer[world]
	starting sync.Mutex // held while the world or a session starts or ends
)

// forever is the context of MPI's calls, which have no time limit.
var forever = context.Background()

func running() *world {
	w := current.Load()
	if w == nil {
		fail(errOther, "MPI_Init has not been called")
	} else if w.finalized.Load() {
		fail(errOther, "MPI_Finalize has been called")
	}
	return w
}

// inUse reports whether MPI_Init or a session has yet to be finalized. It needs starting.
func (w *world) inUse() bool { return w.sessions > 0 || w.initialized.Load() && !w.ended.Load() }

// ensureWorld joins the job, unless that has been done. It needs starting.
func ensureWorld(threadLevel int32, forSession bool) *world {
	if current.Load() != nil {
		w := running()
		if threadLevel > w.threadLevel {
			w.threadLevel = threadLevel
		}
		return w
	}
	all := join()
	self, err := all.Subgroup("self", []int{all.Rank()})
	must(err)
	if forSession { // no barrier will say when the others are done, and one may be already
		recovery.Of(all.Node()).ExpectDepartures()
	}
	w := &world{threadLevel: threadLevel, watch: startWatch(recovery.Of(all.Node()))}
	w.desk.ports, w.desk.names = map[string]*port{}, map[string]string{}
	w.dispatcher = completion.New(all.Node())
	w.all, w.self = w.newComm(all, predefinedHandlers[errorsAreFatal]), w.newComm(self, predefinedHandlers[errorsAreFatal])
	w.all.handle, w.self.handle = commWorld, commSelf
	w.all.name.set("MPI_COMM_WORLD")
	w.self.name.set("MPI_COMM_SELF")
	w.announceCancel() // which makes the first one to wait for
	w.tolerant.Store(askedForTolerance())
	universe, _ := strconv.ParseUint(os.Getenv("MPIEXEC_UNIVERSE_SIZE"), 10, 31) // 0 if it is not set
	*constantAttribute(abi.UNIVERSE_SIZE) = max(int32(all.Size()), int32(min(universe, directory.MostRanks)))
	*constantAttribute(abi.APPNUM) = programNumber(all.Rank())
	watchForGPUs()
	w.startFastPath()
	w.adoptParents()
	current.Store(w)
	return w
}

func Init(_ *int32, _ **byte) { InitThread(nil, nil, abi.THREAD_SINGLE, nil) }

func InitThread(_ *int32, _ **byte, required int32, provided *int32) {
	starting.Lock()
	defer starting.Unlock()
	if w := current.Load(); w != nil && w.initialized.Load() {
		fail(errOther, "MPI has been initialized already")
	} else if !slices.Contains(slices.Collect(maps.Values(threadLevels)), required) {
		fail(errArg, "%d is no thread level", required)
	}
	w := ensureWorld(required, false)
	w.provided, w.mainThread = required, unix.Gettid()
	w.initialized.Store(true)
	if provided != nil {
		*provided = required
	}
}

// programNumber says which of the launcher's programs a rank runs, as in "-n 1 a : -n 2 b". Under
// PMI, joining has set SENNIT_APPNUM. Open MPI's launcher gives each program's count of ranks.
func programNumber(rank int) int32 {
	if number, err := strconv.ParseUint(os.Getenv("SENNIT_APPNUM"), 10, 31); err == nil {
		return int32(number)
	}
	for number, field := range strings.Fields(os.Getenv("OMPI_APP_CTX_NUM_PROCS")) {
		count, err := strconv.Atoi(field)
		if rank -= count; err == nil && rank < 0 {
			return int32(number)
		}
	}
	return 0
}

func Initialized(flag *int32) {
	w := current.Load()
	*need(flag) = flagOf(w != nil && w.initialized.Load())
}

func Finalized(flag *int32) {
	w := current.Load()
	*need(flag) = flagOf(w != nil && w.ended.Load())
}

func QueryThread(provided *int32) {
	w := running()
	if *need(provided) = w.threadLevel; w.initialized.Load() {
		*provided = w.provided
	}
}

func IsThreadMain(flag *int32) {
	w := running()
	*need(flag) = flagOf(w.initialized.Load() && w.mainThread == unix.Gettid())
}
