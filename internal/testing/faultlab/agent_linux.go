package faultlab

import (
	"context"
	"errors"
	"fmt"
	"net/rpc"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sennit-go/sennit"
)

const agentVariable = "FAULTLAB_AGENT"

// ServeIfAgent does not return in a process that a scenario has started. Call it first in main or
// TestMain.
func ServeIfAgent() {
	if os.Getenv(agentVariable) == "" {
		return
	}
	if err := rpc.RegisterName("Agent", new(agent)); err != nil {
		panic(err)
	}
	rpc.ServeConn(os.NewFile(3, "control"))
	os.Exit(0)
}

// now reads a clock that all processes share.
func now() time.Duration {
	var ts unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &ts) // that clock always exists
	return time.Duration(ts.Nano())
}

// A Change is an event from Node.Watch.
type Change struct {
	At     time.Duration
	Health sennit.Health
}

func (c Change) String() string { return fmt.Sprintf("%v at %.3f", c.Health, c.At.Seconds()) }

// A Failure is an error, in a form that can leave the process. The zero value is none.
type Failure struct {
	At                     time.Duration
	Text                   string
	Lost, Closed, Rejected bool
	Proven                 bool
}

func failure(err error) Failure {
	if err == nil {
		return Failure{}
	}
	var lost *sennit.LostError
	return Failure{now(), err.Error(), errors.Is(err, sennit.ErrPeerLost), errors.Is(err, sennit.ErrPeerClosed), errors.Is(err, sennit.ErrRejected), errors.As(err, &lost) && lost.Proven}
}

// Status is what an agent has seen of its latest peer.
type Status struct {
	Arrivals      int // of any peer
	Changes       []Change
	Sending       bool
	Sent          uint64
	Received      uint64
	ReceivedBytes uint64
	ReceivedAt    time.Duration
	SendFailure   Failure
	RecvFailure   Failure
}

// None is the argument or result of a call that has none.
type None struct{}

// An agent's exported methods are called by net/rpc.
type agent struct {
	node *sennit.Node

	mu       sync.Mutex // never held around a call of the node
	arrivals int
	latest   *traffic
}

// Setup is how to start a node. Its other settings come from the environment.
type Setup struct {
	Listen   string
	NoMemory bool // no shared segment can be reserved
}

func (a *agent) Open(setup Setup, addr *string) (err error) {
	if setup.NoMemory {
		if err := unix.Setrlimit(unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: 4096, Max: 4096}); err != nil {
			return err
		}
	}
	if a.node, err = sennit.New(sennit.Config{Listen: setup.Listen}); err != nil {
		return err
	}
	go a.watch(a.node.Watch(context.Background()))
	*addr = a.node.Addr()
	return nil
}

func (a *agent) watch(events func(func(sennit.Event) bool)) {
	byPeer := map[*sennit.Peer]*traffic{}
	for e := range events {
		at := now()
		if e.Arrived {
			byPeer[e.Peer] = newTraffic(a.node.ID(), e.Peer)
			a.mu.Lock()
			a.arrivals, a.latest = a.arrivals+1, byPeer[e.Peer]
			a.mu.Unlock()
		}
		byPeer[e.Peer].update(func(s *Status) { s.Changes = append(s.Changes, Change{at, e.Health}) })
	}
}

func (a *agent) traffic() *traffic {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.latest
}

func (a *agent) Status(_ None, status *Status) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.latest != nil {
		a.latest.update(func(s *Status) {
			*status = *s
			status.Changes = slices.Clone(s.Changes)
		})
	}
	status.Arrivals = a.arrivals
	return nil
}

// Dialling is a call of Dial, or of TryDial if Once is set.
type Dialling struct {
	Addr  string
	Once  bool
	Limit time.Duration
}

// Dialled is its result.
type Dialled struct {
	Took    time.Duration
	Failure Failure
	Tried   map[string]string // from the error: each address, and why it failed
}

func (a *agent) Dial(d Dialling, result *Dialled) error {
	ctx, cancel := context.WithTimeout(context.Background(), d.Limit)
	defer cancel()
	dial := a.node.Dial
	if d.Once {
		dial = a.node.TryDial
	}
	began := now()
	_, err := dial(ctx, d.Addr)
	*result = Dialled{Took: now() - began, Failure: failure(err), Tried: map[string]string{}}
	if failed := (*sennit.DialError)(nil); errors.As(err, &failed) {
		for _, attempt := range failed.Tried {
			result.Tried[attempt.Addr] = attempt.Err.Error()
		}
	}
	return nil
}

func (a *agent) Stats(_ None, stats *sennit.PeerStats) error {
	*stats = a.traffic().peer.Stats()
	stats.Tried = nil // gob cannot carry errors
	return nil
}

func (a *agent) NodeStats(_ None, stats *sennit.NodeStats) error {
	*stats = a.node.Stats()
	return nil
}

func (a *agent) Send(load Load, _ *None) error {
	a.traffic().start(load)
	return nil
}

func (a *agent) StopSending(_ None, _ *None) error {
	a.traffic().stop.Store(true)
	return nil
}

// Forget takes a lost peer's undelivered messages off what Close will report.
func (a *agent) Forget(_ None, _ *None) error {
	a.traffic().peer.Abort()
	return nil
}

func (a *agent) Close(_ None, _ *None) error { return a.node.Close(context.Background()) }
