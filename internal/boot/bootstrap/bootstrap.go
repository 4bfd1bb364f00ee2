// Package bootstrap reads a launcher's variables to learn which rank of which job this process is,
// and then runs the wire-up with the other ranks.
package bootstrap

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/boot/directory"
	"github.com/sennit-go/sennit/internal/boot/wireup"
)

// DefaultTimeout is how long Join waits for the other ranks, unless it is told otherwise.
const DefaultTimeout = 2 * time.Minute

// Options override the environment.
type Options struct {
	// Rank and Size are used if Size is not 0. No launcher is looked for then.
	Rank, Size int
	// Root, JobID and Door are like SENNIT_ROOT, SENNIT_JOB and SENNIT_DOOR.
	Root, JobID, Door string
	// Timeout is like SENNIT_JOIN_TIMEOUT.
	Timeout time.Duration
	// Simulated, if set, stands in for this process, whose own environment is then neither read nor changed.
	Simulated *Simulated
}

// A Result describes a job that every rank has joined. The node has no peers yet, unless another rank has
// been quick to dial it.
type Result struct {
	Node  *sennit.Node
	Rank  int
	Table *directory.Table
	// Welcome is nil for one of the first ranks. For a newcomer, it describes the group that has admitted it.
	Welcome []byte
	// Launcher is "options", "none", or the name of one of the launchers.
	Launcher string
	// Finish tells the launcher that this rank has left the job, so that its exit is no failure.
	Finish func()
}

// Join makes this rank's node, which always listens, and waits for the other ranks. If it fails,
// the node is closed.
//
// Under a launcher it sets SENNIT_JOINED in this process's environment and unsets PMI_FD and PMI_PORT,
// so that a program that this one starts does not take itself for the same rank.
func Join(ctx context.Context, cfg sennit.Config, o Options) (*Result, error) {
	if o.Simulated != nil {
		return join(ctx, cfg, o, o.Simulated.environment())
	}
	return join(ctx, cfg, o, system())
}

func join(ctx context.Context, cfg sennit.Config, o Options, env environment) (*Result, error) {
	timeout, err := env.timeout(o.Timeout)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, timeoutError(timeout))
	defer cancel()
	if env.doorAddress(o) != "" {
		return joinLate(ctx, cfg, o, env)
	}
	p, err := detect(env, o)
	if err != nil {
		return nil, err
	}

	var launcher pmiConn
	if p.launcher == pmiPortLauncher {
		if err := launcher.dial(ctx, env, &p); err != nil {
			return nil, err
		}
	}
	if p.local && allowsLoopback(cmp.Or(cfg.Interfaces, env.text("SENNIT_INTERFACES"))) {
		cfg.Listen = cmp.Or(cfg.Listen, loopback+":0")
	}
	cfg.Listen = cmp.Or(cfg.Listen, ":0")
	node, err := env.newNode(cfg)
	if err != nil {
		launcher.abandon()
		return nil, err
	}
	if o.Size == 0 {
		env.markJoined(p)
	}
	table, err := wireUp(ctx, cfg, env, p, &launcher, node)
	if err != nil {
		launcher.abandon()
		wireup.CloseNode(node)
		return nil, fmt.Errorf("joining as rank %d of %d (launcher: %s): %w%s", p.rank, p.size, p.launcher, err, p.otherLauncherHint)
	}
	if launcher.appNumber != "" {
		env.set("SENNIT_APPNUM", launcher.appNumber)
	}
	return &Result{Node: node, Rank: p.rank, Table: table, Launcher: p.launcher, Finish: sync.OnceFunc(launcher.finish)}, nil
}

// allowsLoopback reports whether a choice of interfaces certainly lets ranks dial each other on loopback.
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
