//go:build cgo && linux

package gpu

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"log"
	mathrand "math/rand/v2"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"
	"golang.org/x/sys/unix"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/cuda"
	"github.com/sennit-go/sennit/internal/testing/cudakit"
	"github.com/sennit-go/sennit/internal/testing/testkit"
	"github.com/sennit-go/sennit/job"
)

// A child runs the one test that started it. These variables say as what.
const libraryVariable, rankVariable, meetVariable = "TEST_GPU_LIBRARY", "TEST_GPU_RANK", "TEST_GPU_MEET"

const (
	patience = 2 * time.Minute // only a hang takes this long
	small    = 1000
	large    = 3<<20 + 5
)

var (
	library      = os.Getenv(libraryVariable)
	childRank, _ = strconv.Atoi(os.Getenv(rankVariable))
)

func TestMain(m *testing.M) {
	testkit.UnsetVariables()
	var err error
	cleanUp := func() error { return nil }
	if childRank == 0 {
		library, cleanUp, err = findDriver()
	}
	if err == nil {
		err = cudakit.Load(library)
	}
	if err != nil {
		log.Fatal(err)
	}
	status := m.Run()
	if err := errors.Join(goleak.Find(), cleanUp()); err != nil {
		log.Fatal(err)
	}
	os.Exit(status)
}

// A setup says how the processes of a test are joined.
type setup struct {
	name, transports, progress string
	oneProcess                 bool
}

var (
	overShm    = setup{name: "shm", transports: "shm,tcp"}
	overTCP    = setup{name: "tcp", transports: "tcp"}
	sleeping   = setup{name: "block", transports: "shm,tcp", progress: "block"}
	oneProcess = setup{name: "one process", transports: "shm,tcp", oneProcess: true}
	allSetups  = []setup{overShm, overTCP, sleeping, oneProcess}
)

func (s setup) config() sennit.Config {
	return sennit.Config{Listen: "127.0.0.1:0", Secret: testkit.Secret, Transports: s.transports, Progress: s.progress}
}

func (s setup) direct() bool { return s != overTCP }

// An end is one process of a test, or one of its goroutines.
type end struct {
	testing.TB
	setup
	ctx   context.Context
	rank  int
	node  *sennit.Node
	peer  *sennit.Peer // of a pair
	group *job.Group   // of a job
	child *os.Process  // the other end of a pair, for the first
}

func (s setup) end(t testing.TB, rank int) *end {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	t.Cleanup(cancel)
	return &end{TB: t, setup: s, ctx: ctx, rank: rank}
}

// run calls play for each rank, of which this process is the first. A child that is killed has not failed.
func (s setup) run(t testing.TB, size int, meet string, play func(e *end, meet string)) {
	if childRank != 0 {
		play(s.end(t, childRank), os.Getenv(meetVariable))
		return
	}
	first := s.end(t, 0)
	var others sync.WaitGroup
	defer others.Wait()
	for rank := 1; rank < size; rank++ {
		if s.oneProcess {
			others.Go(func() { play(s.end(t, rank), meet) })
			continue
		}
		cmd, output := first.command(rank, meet), new(bytes.Buffer)
		cmd.Stdout, cmd.Stderr = output, output
		first.must(cmd.Start())
		first.child = cmd.Process
		others.Go(func() {
			if err := cmd.Wait(); err != nil && (cmd.ProcessState.Sys().(syscall.WaitStatus).Signal() != syscall.SIGKILL || first.ctx.Err() != nil) {
				t.Errorf("rank %d: %v\n%s", rank, err, output)
			}
		})
	}
	play(first, meet)
}

func (e *end) command(rank int, meet string) *exec.Cmd {
	self, err := os.Executable()
	e.must(err)
	only := "^" + strings.ReplaceAll(regexp.QuoteMeta(e.Name()), "/", "$/^") + "$"
	args := []string{"-test.run", only}
	if _, isBenchmark := e.TB.(*testing.B); isBenchmark {
		args = []string{"-test.run", "^$", "-test.bench", only, "-test.benchtime", "1x"}
	}
	cmd := exec.CommandContext(e.ctx, self, args...)
	cmd.Env = append(os.Environ(), libraryVariable+"="+library, fmt.Sprint(rankVariable, "=", rank), meetVariable+"="+meet, "GORACE=atexit_sleep_ms=0")
	return cmd
}

// pair plays both ends of a connection. Each node is closed afterwards, which must lose nothing unless the test has
// closed it itself.
func (s setup) pair(t testing.TB, first, second func(*end)) {
	node, err := sennit.New(s.config())
	if err != nil {
		t.Fatal(err)
	}
	s.run(t, 2, node.Addr(), func(e *end, addr string) {
		var err error
		if e.node = node; e.rank == 1 && s.oneProcess {
			e.node, err = sennit.New(s.config())
			e.must(err)
		}
		defer func() {
			if e.node == nil {
				return
			} else if e.Failed() {
				e.abort()
			} else if err := e.node.Close(e.ctx); err != nil {
				e.Errorf("closing end %d: %v", e.rank, err)
			}
		}()
		if e.rank == 0 {
			e.peer, err = e.node.Accept(e.ctx)
		} else {
			e.peer, err = e.node.Dial(e.ctx, addr)
		}
		e.must(err)
		[]func(*end){first, second}[e.rank](e)
	})
}

// abort closes the node with no waiting.
func (e *end) abort() {
	_ = e.node.Close(ended())
	e.node = nil
}

func eachPair(t *testing.T, setups []setup, first, second func(*end)) {
	for _, s := range setups {
		t.Run(s.name, func(t *testing.T) { s.pair(t, first, second) })
	}
}

func (s setup) job(t testing.TB, size int, play func(*end)) {
	s.run(t, size, rand.Text(), func(e *end, id string) {
		var err error
		e.group, err = job.Join(e.ctx, s.config(), job.WithRank(e.rank, size), job.WithRoot("127.0.0.1"), job.WithID(id))
		e.must(err)
		defer func() {
			if e.Failed() {
				e.group.Revoke()
			}
			if err := e.group.Leave(e.ctx); err != nil {
				e.Errorf("rank %d leaves: %v", e.rank, err)
			}
		}()
		play(e)
	})
}

func ended() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}

func (e *end) must(err error) {
	if e.Helper(); err != nil {
		e.Fatalf("rank %d: %v", e.rank, err)
	}
}

func (e *end) want(err error, targets ...error) {
	e.Helper()
	for _, target := range targets {
		if errors.Is(err, target) {
			return
		}
	}
	e.Fatalf("rank %d got the error %v, want one of %v", e.rank, err, targets)
}

func errorOf[T any](_ T, err error) error { return err }

// A kind is where some memory is.
type kind string

const host, gpu, shared kind = "host", "gpu", "shared"

// memory gives size bytes that last until the test ends. On the GPU they start at an odd address.
func (e *end) memory(k kind, size int) []byte {
	switch k {
	case host:
		return make([]byte, size)
	case shared:
		b, err := e.node.Alloc(size)
		e.must(err)
		e.Cleanup(b.Release)
		return b.Bytes()
	}
	return e.alloc(size + 1).Bytes()[1:]
}

func (e *end) alloc(size int) *cuda.Memory {
	m, err := cuda.Alloc(0, size)
	e.must(err)
	e.Cleanup(func() { _ = m.Release() }) // which fails after a fault
	return m
}

func pattern(seed, size int) []byte {
	var key [32]byte
	binary.LittleEndian.PutUint64(key[:], uint64(seed))
	data := make([]byte, size)
	_, _ = mathrand.NewChaCha8(key).Read(data) // it never fails
	return data
}

func (e *end) filled(k kind, data []byte) []byte {
	mem := e.memory(k, len(data))
	e.must(cuda.Copy(mem, data))
	return mem
}

func (e *end) check(what string, mem, want []byte) {
	e.Helper()
	got := make([]byte, len(mem))
	if e.must(cuda.Copy(got, mem)); !bytes.Equal(got, want) {
		at := 0
		for at < min(len(got), len(want)) && got[at] == want[at] {
			at++
		}
		e.Fatalf("rank %d: %s has %d bytes, want %d; they differ from byte %d on", e.rank, what, len(got), len(want), at)
	}
}

// The ends of a pair tell each other things in a space of their own, which no fenced send holds up.
func (e *end) tell(data []byte) { e.must(e.node.Space("signals").Send(e.ctx, e.peer, 0, data)) }

func (e *end) hear() []byte {
	data, _, err := e.node.Space("signals").RecvNew(e.ctx, sennit.Match{Peer: e.peer}, small)
	e.must(err)
	return data
}

// meet returns when each end has seen all the frames that the other had sent.
func (e *end) meet() {
	e.tell(nil)
	e.hear()
}

func (e *end) wait(r sennit.Request) error { return errorOf(r.Wait(e.ctx)) }

func (e *end) wantPending(what string, r sennit.Request) {
	e.Helper()
	if _, done, err := r.Test(); done {
		e.Fatalf("%s has ended, with the error %v", what, err)
	}
}

// eventually waits for something that no event tells of.
func (e *end) eventually(what string, holds func() bool) {
	for e.Helper(); !holds(); time.Sleep(10 * time.Millisecond) {
		if e.ctx.Err() != nil {
			e.Fatalf("it never happened that %s", what)
		}
	}
}

// arrived returns when a message is waiting for its receive.
func (e *end) arrived(tag sennit.Tag) {
	e.must(errorOf(e.node.Space("").Peek(e.ctx, sennit.Match{Peer: e.peer, Tag: tag})))
}

// sleepUntilReadable waits with no call to Sennit.
func (e *end) sleepUntilReadable(fd int) {
	for {
		n, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, int(patience.Milliseconds()))
		if n == 1 {
			return
		} else if err != unix.EINTR {
			e.Fatalf("the descriptor never became readable: %v", err)
		}
	}
}
