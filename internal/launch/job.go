package launch

import (
	"context"
	"crypto/rand"
	"net/netip"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/address"
	"github.com/sennit-go/sennit/internal/hostfile"
	"github.com/sennit-go/sennit/internal/rendezvous"
)

// A Job is what to run, and where.
type Job struct {
	Args  []string // the program first
	Hosts []hostfile.Host
	Size  int // 0 for one rank a slot

	// Env has NAME=VALUE entries for every rank. Ranks on this host also inherit the launcher's
	// environment, and the others its SENNIT_ settings.
	Env []string
	// Dir is where the ranks start. If it is empty they start in the launcher's directory, or, on a
	// host that has none of that name, where ssh leaves them.
	Dir string

	KeepGoing bool
	Label     bool
	Timeout   time.Duration // 0 for none

	SSH          []string // the command, and the user's options
	RemoteSennit string   // empty for this binary's path, and then the remote PATH

	Stdin, Stdout, Stderr *os.File
	// Clean makes text from outside, such as ssh's, fit for a terminal.
	Clean func(string) string
}

// LocalCPUs gives the CPUs of a host that is this one, and otherwise 0.
func LocalCPUs(l hostfile.Login) int {
	if isLocal(l) {
		return runtime.NumCPU()
	}
	return 0
}

// A meeting is the rendezvous that the launcher serves for ranks that call job.Join.
type meeting struct {
	env    []string // what leads a rank to it
	cancel context.CancelCauseFunc
	close  func()
}

func openMeeting(size int, allLocal bool) (*meeting, error) {
	config := sennit.Config{Listen: ":0", Progress: "block"}
	// Ranks that may not use the loopback could not come to it. New reports a bad list.
	allowed, _ := address.ParseFilter(os.Getenv("SENNIT_INTERFACES"))
	if allLocal && allowed.Allows(address.Local{Interface: "lo", IP: netip.MustParseAddr("127.0.0.1")}) {
		config.Listen = "127.0.0.1:0"
	}
	id := rand.Text()
	m := &meeting{env: []string{"SENNIT_JOB=" + id, "SENNIT_SIZE=" + strconv.Itoa(size)}}
	if os.Getenv("SENNIT_SECRET") == "" && !strings.EqualFold(strings.TrimSpace(os.Getenv("SENNIT_AUTH")), "none") {
		config.Secret = rand.Text() + rand.Text()
		m.env = append(m.env, "SENNIT_SECRET="+config.Secret)
	}
	node, err := sennit.New(config)
	if err != nil {
		return nil, err
	}
	m.env = append(m.env, "SENNIT_ROOT="+node.Addr())

	ctx, cancel := context.WithCancelCause(context.Background())
	served := make(chan struct{})
	go func() {
		defer close(served)
		_ = rendezvous.Serve(ctx, node, id, size) // the ranks that it fails are told, and say so
	}()
	m.cancel = cancel
	m.close = func() {
		cancel(nil)
		_ = node.Close(ctx) // no rank is left to wait for
		<-served
	}
	return m, nil
}

// task gives a host its share of the job.
func (l *launcher) task(h *host) *task {
	t := &task{Args: l.job.Args, Dir: l.job.Dir, First: h.first, Count: h.count, FirstLocal: h.firstLocal}
	if !h.local {
		t.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool {
			// An address to advertise belongs to one host.
			return !strings.HasPrefix(entry, "SENNIT_") || strings.HasPrefix(entry, "SENNIT_ADVERTISE=")
		})
		if t.Dir == "" {
			t.Dir, _ = os.Getwd() // with none, the ranks stay where ssh leaves them
			t.DirOptional = true
		}
	}
	t.Env = slices.Concat(t.Env, l.job.Env, l.meeting.env)
	t.InputPassed = l.passesInput(h)
	t.Prompts = l.size == 1 || isTerminal(l.job.Stdin) && isTerminal(l.job.Stdout)
	return t
}
