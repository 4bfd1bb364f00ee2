package launch

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sennit-go/sennit/internal/boot/spawn"
	"github.com/sennit-go/sennit/internal/boot/supervised"
	"github.com/sennit-go/sennit/internal/tools/hostfile"
)

const (
	// legacyVariable carries a [legacy] from a launcher, through a rank's environment, to the launcher of a job that the rank spawns.
	legacyVariable   = "SENNIT_SPAWN"
	universeVariable = "MPIEXEC_UNIVERSE_SIZE"
	// mostFreeHosts keeps the variable well within what the kernel takes.
	mostFreeHosts = 1024
)

// A legacy is what a spawned job inherits from the launcher of its parents.
type legacy struct {
	Free         []hostfile.Host `json:",omitempty"` // the slots that no rank has taken
	SSH          []string
	RemoteSennit string `json:",omitempty"`
	Grace        time.Duration
	KeepGoing    bool `json:",omitempty"`
}

// bequeath gives the variables with which the ranks can spawn, and whether that may put processes on other hosts.
func (l *launcher) bequeath(placed []Placement) (env []string, elsewhere bool) {
	j := &l.job
	if !j.Spawns {
		return nil, false
	}
	left, taken := legacy{SSH: j.SSH, RemoteSennit: j.RemoteSennit, Grace: j.Grace, KeepGoing: j.KeepGoing}, map[hostfile.Login]int{}
	for _, p := range placed {
		taken[j.key(p.Login)]++
	}
	universe := len(placed)
	for _, h := range j.Hosts {
		if h.Slots == hostfile.AllCPUs && len(j.Hosts) == 1 { // no list was given
			break
		} else if h.Slots == hostfile.AllCPUs {
			h.Slots = max(1, l.units(h.Login))
		}
		used := min(h.Slots, taken[j.key(h.Login)])
		taken[j.key(h.Login)] -= used
		if h.Slots, h.MaxSlots = h.Slots-used, 0; h.Slots == 0 || len(left.Free) == mostFreeHosts {
			continue
		} else if !j.isLocal(h.Login) {
			elsewhere = true
		} else if name, err := os.Hostname(); err == nil { // "localhost" would mean another host to a rank there
			h.Login = hostfile.Login{Name: name}
		}
		left.Free, universe = append(left.Free, h), universe+h.Slots
	}
	text, _ := json.Marshal(left) // it has nothing that could fail
	env = []string{legacyVariable + "=" + string(text)}
	if given := variable(slices.Concat(os.Environ(), j.Env), universeVariable); given != "" || universe > len(placed) {
		env = append(env, universeVariable+"="+cmp.Or(given, strconv.Itoa(universe)))
	}
	return env, elsewhere
}

// Spawn runs the job that a rank asks for on standard input, and gives its exit status.
func Spawn(ctx context.Context) (status int, _ error) {
	unblockSignals()
	closeInherited()
	r, err := spawn.Read(os.Stdin)
	if err != nil {
		return 0, err
	}
	j, err := spawnedJob(r)
	if err != nil {
		return 0, err
	}
	finish := func(int) {}
	if r.Supervised {
		if finish, err = supervised.AttachSpawned(); err != nil {
			return 0, err
		}
	}
	// A job that never started is an error of the call that asked for it, and no failure of its parents' job.
	if status = Run(ctx, j); j.spawned.started.Load() {
		finish(status)
	} else {
		finish(0)
	}
	return status, nil
}

// closeInherited closes the descriptors that the program had open, or its pipes and sockets would outlive its own close.
func closeInherited() {
	open, _ := os.ReadDir("/dev/fd") // without it they stay open
	for _, entry := range open {
		if fd, _ := strconv.Atoi(entry.Name()); fd > 2 {
			if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err == nil && flags&unix.FD_CLOEXEC == 0 {
				_ = unix.Close(fd) // this process has not used it
			}
		}
	}
}

func spawnedJob(r spawn.Request) (j Job, err error) {
	left := legacy{SSH: []string{"ssh"}, Grace: DefaultGrace}
	if text := os.Getenv(legacyVariable); text != "" && (json.Unmarshal([]byte(text), &left) != nil || len(left.SSH) == 0) {
		return j, errors.New(legacyVariable + " is not as a launcher has set it")
	}
	j = Job{
		Hosts: left.Free, Env: r.Env, ExportAll: true, SearchDir: true, KeepGoing: left.KeepGoing, Grace: left.Grace, Spawns: true,
		SSH: left.SSH, RemoteSennit: left.RemoteSennit, Stdout: os.Stdout, Stderr: os.Stderr, spawned: &spawnState{reachable: r.Reachable},
	}
	if j.Hosts == nil {
		j.Hosts = []hostfile.Host{{Login: hostfile.Login{Name: "localhost"}, Slots: hostfile.AllCPUs}}
	}
	if !j.KeepGoing {
		j.FanOut = DefaultFanOut
	}
	for _, p := range r.Programs {
		program := Program{Args: p.Args, Size: p.Size, Env: p.Env, Dir: p.Dir}
		switch {
		case len(p.Args) == 0 || p.Size < 1:
			return j, errors.New("a program has no name, or no ranks")
		case p.Hosts != "":
			program.Hosts, err = hostfile.ParseList(p.Hosts)
		case p.Hostfile != "":
			program.Hosts, err = hostfile.Read(p.Hostfile)
		}
		if err != nil {
			return j, err
		}
		program.Args[0] = locate(p.Args[0], p.Path)
		j.Programs = append(j.Programs, program)
	}
	placed, err := j.Outline()
	if err != nil {
		return j, err
	} else if at := slices.IndexFunc(placed, func(p Placement) bool { return !j.isLocal(p.Login) }); at >= 0 && !r.Reachable {
		return j, fmt.Errorf("a process on %v could not reach its parents, which listen only on loopback: start them with SENNIT_INTERFACES='*'", placed[at].Login)
	}
	if j.Stdin, err = os.Open(os.DevNull); err != nil {
		return j, err
	}
	return j, j.UseMPI(r.Library)
}

// locate looks for a program in a list of directories, and then, unless it is a bare name, in the parent's own.
// Either may be relative to the parent's directory, where the ranks need not start.
func locate(name, path string) string {
	dirs := filepath.SplitList(path)
	if filepath.IsAbs(name) {
		return name
	} else if strings.Contains(name, "/") {
		dirs = append(dirs, ".")
	}
	for _, dir := range dirs {
		found, err := filepath.Abs(filepath.Join(dir, name))
		if info, absent := os.Stat(found); err == nil && absent == nil && info.Mode().IsRegular() {
			return found
		}
	}
	return name
}

// spawnFailed takes the news that a job which a rank has spawned has failed. Its own launcher has said how. The
// parents go on, as they may have disconnected. If they have not, their library gives them the abort or an error.
func (l *launcher) spawnFailed(h *host, status int) {
	const text = "a job that was spawned on %v ended with status %d"
	switch {
	case l.ending():
	case status == signalStatus(syscall.SIGTERM): // a rank that aborts does that, and its own status is yet to come
		l.spawnStopped = status
		l.say(text, h.Login, status)
	default:
		l.fail(status, text, h.Login, status)
	}
}

// spawnsRunning reports the spawned jobs that have failed, and whether any is left.
func (s *supervisor) spawnsRunning() bool {
	if s.server == nil {
		return false
	}
	running, failures := s.server.Spawned()
	for _, status := range failures {
		s.relay.send(report{SpawnFailed: status})
	}
	return running > 0
}
