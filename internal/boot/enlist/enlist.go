// Package enlist finds out what job this process is a rank of, and meets the other ranks.
package enlist

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/base/process"
	"github.com/sennit-go/sennit/internal/boot/pmi"
	"github.com/sennit-go/sennit/internal/boot/wireup"
)

// DefaultTimeout is how long Join waits for the other ranks, unless it is told otherwise.
const DefaultTimeout = 2 * time.Minute

// Options take the place of variables.
type Options struct {
	// Rank and Size are used if Size is not 0. No launcher is looked for then.
	Rank, Size int
	// Root and JobID are like SENNIT_ROOT and SENNIT_JOB.
	Root, JobID string
	// Timeout is like SENNIT_JOIN_TIMEOUT.
	Timeout time.Duration
}

// A Roster is a job that every rank has joined. The node has no peers yet, unless another rank has
// been quick to dial it.
type Roster struct {
	Node    *sennit.Node
	Rank    int
	Members []wireup.Member // by rank
	// Launcher is "options", "none", or the name of one of the launchers.
	Launcher string

	finish func()
}

// Finish tells the launcher that this rank has left the job, so that its exit is no failure.
func (r *Roster) Finish() { r.finish() }

// Join makes this rank's node, which always listens, and waits for the other ranks. If it fails,
// the node is closed.
//
// Under a launcher it sets SENNIT_JOINED in this process's environment and removes the way to PMI,
// so that a program that this one starts does not take itself for the same rank.
func Join(ctx context.Context, cfg sennit.Config, o Options) (*Roster, error) {
	return join(ctx, cfg, o, system)
}

func join(ctx context.Context, cfg sennit.Config, o Options, env environment) (*Roster, error) {
	timeout, err := env.timeout(o.Timeout)
	if err != nil {
		return nil, err
	}
	p, err := detect(env, o)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, timeoutError(timeout))
	defer cancel()

	var launcher pmiSession
	if p.launcher == pmiPortLauncher {
		if err := launcher.dial(ctx, env, &p); err != nil {
			return nil, err
		}
	}
	if p.local && allowsLoopback(cmp.Or(cfg.Interfaces, env.text("SENNIT_INTERFACES"))) {
		cfg.Listen = cmp.Or(cfg.Listen, loopback+":0")
	}
	cfg.Listen = cmp.Or(cfg.Listen, ":0")
	node, err := sennit.New(cfg)
	if err != nil {
		launcher.abandon()
		return nil, err
	}
	if o.Size == 0 {
		env.markJoined(p)
	}
	members, err := meet(ctx, cfg, p, &launcher, wireup.Member{ID: node.ID(), Addr: node.Addr(), Process: process.Self()})
	if err != nil {
		launcher.abandon()
		wireup.Dismiss(node)
		return nil, fmt.Errorf("joining as rank %d of %d (launcher: %s): %w%s", p.rank, p.size, p.launcher, err, p.doubt)
	}
	if launcher.appNumber != "" {
		env.set("SENNIT_APPNUM", launcher.appNumber)
	}
	return &Roster{Node: node, Rank: p.rank, Members: members, Launcher: p.launcher, finish: sync.OnceFunc(launcher.finish)}, nil
}

// allowsLoopback reports whether a choice of interfaces plainly lets ranks dial each other there.
func allowsLoopback(interfaces string) bool {
	return interfaces == "" || slices.ContainsFunc(strings.Split(interfaces, ","), func(entry string) bool {
		return entry == "lo" || entry == "lo0" || strings.HasPrefix(entry, "127.")
	})
}

type timeoutError time.Duration

func (e timeoutError) Error() string {
	return fmt.Sprintf("timed out after %v (SENNIT_JOIN_TIMEOUT)", time.Duration(e))
}

func (timeoutError) Unwrap() error { return context.DeadlineExceeded }

var system = environment{
	get:             os.Getenv,
	hostname:        os.Hostname,
	pid:             os.Getpid(),
	ancestors:       ancestors,
	inheritedSocket: func(fd int) bool { return pmi.Inherited(fd) == nil },
	set: func(name, value string) {
		// Neither fails, for a name and a value that hold no "=" or zero.
		if value == "" {
			_ = os.Unsetenv(name)
		} else {
			_ = os.Setenv(name, value)
		}
	},
}
