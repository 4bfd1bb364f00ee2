package faultlab

import (
	"context"
	"errors"
	"iter"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sennit-go/sennit"
)

// None is the argument or result of a method that has none.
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

func (a *agent) watch(events iter.Seq[sennit.Event]) {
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

// Dialled is the result of Dial or TryDial.
type Dialled struct {
	Took    time.Duration
	Failure Failure
	Tried   map[string]string // from the error: each address, and why it failed
}

func (a *agent) Dial(addr string, result *Dialled) error { return timeDial(a.node.Dial, addr, result) }
func (a *agent) TryDial(addr string, result *Dialled) error {
	return timeDial(a.node.TryDial, addr, result)
}

func timeDial(dial func(context.Context, string) (*sennit.Peer, error), addr string, result *Dialled) error {
	ctx, cancel := context.WithTimeout(context.Background(), waitLimit/2)
	defer cancel()
	began := now()
	_, err := dial(ctx, addr)
	*result = Dialled{Took: now() - began, Failure: failure(err), Tried: map[string]string{}}
	if failed, ok := errors.AsType[*sennit.DialError](err); ok {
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
