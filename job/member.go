package job

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/rendezvous"
)

const (
	redialAfter = 100 * time.Millisecond
	refusalTime = time.Second
	longestDial = 6 * time.Second // if one took longer, this process was paused
)

// A member is one rank of the world. It gets one peer for good: a rank that is lost stays lost.
type member struct {
	rendezvous.Member
	peer     atomic.Pointer[sennit.Peer]
	reported atomic.Bool // the caller has been told that it has gone

	// Under world.mu:
	dial     *dial
	outbox   [][]byte
	emptied  chan struct{} // closed when the outbox is empty again
	watched  bool
	neverMet bool  // it had gone before the first contact
	gone     error // set by its watcher
}

// A dial goes on in the background, whatever becomes of the calls that wait for it.
type dial struct {
	done   chan struct{}
	cancel context.CancelCauseFunc
	err    error
}

// peer gives the connection to a rank of the world, which it makes on first use.
func (w *world) peer(ctx context.Context, rank int) (*sennit.Peer, error) {
	m := &w.members[rank]
	if p := m.peer.Load(); p != nil {
		return p, nil
	}
	w.mu.Lock()
	d := w.startDial(m)
	w.mu.Unlock()
	select {
	case <-d.done:
		return m.peer.Load(), d.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// startDial needs w.mu.
func (w *world) startDial(m *member) *dial {
	if m.dial != nil {
		return m.dial
	}
	ctx, cancel := context.WithCancelCause(w.ctx)
	d := &dial{done: make(chan struct{}), cancel: cancel}
	if w.leaving && len(m.outbox) == 0 {
		d.err = errLeft
		close(d.done)
		return d
	}
	m.dial = d
	w.running.Go(func() {
		defer cancel(nil)
		defer close(d.done)
		p, err := w.reach(ctx, m)
		w.mu.Lock()
		defer w.mu.Unlock()
		switch d.err = err; {
		case p != nil:
			m.peer.CompareAndSwap(nil, p)
		case departure(err):
			m.neverMet = true
		default: // the fault is here, and may pass
			m.dial = nil
		}
		m.vet(w.node.Peer(m.ID))
	})
	return d
}

// turnAway ends the connections of ranks that come after this one has given up on them. Nothing
// would be sent on those, so the other side must see a loss too, or it would wait for ever.
func (w *world) turnAway() {
	for event := range w.node.Watch(w.ctx) {
		if rank, isRank := w.byID[event.Peer.ID()]; isRank && event.Arrived {
			w.mu.Lock()
			w.members[rank].vet(event.Peer)
			w.mu.Unlock()
		}
	}
}

// vet aborts p if the member has another peer, or is to have none. It needs world.mu.
func (m *member) vet(p *sennit.Peer) {
	if own := m.peer.Load(); p != nil && p != own && (own != nil || m.neverMet) && p.Err() == nil {
		p.Abort()
	}
}

// reach dials a rank. That was listening when it joined, so a refusal shows that it has gone, and
// silence is judged as for a peer that is connected.
func (w *world) reach(ctx context.Context, m *member) (*sennit.Peer, error) {
	var unreachable, refusing time.Duration
	for {
		began := time.Now()
		if p := w.node.Peer(m.ID); p != nil {
			return p, nil
		}
		p, err := w.node.TryDial(ctx, m.Addr)
		if p == nil { // it may have dialled, sent and left meanwhile
			p = w.node.Peer(m.ID)
		}
		var failed *sennit.DialError
		switch {
		case p != nil:
			return p, nil
		case ctx.Err() != nil && w.ctx.Err() == nil:
			return nil, context.Cause(ctx)
		case ctx.Err() != nil || errors.Is(err, sennit.ErrClosed):
			return nil, errLeft
		case errors.Is(err, sennit.ErrPeerClosed): // it is in Leave, which waits for some other rank
			return nil, &sennit.ClosedError{Peer: m.ID}
		case !errors.As(err, &failed) || errors.Is(err, sennit.ErrRejected) || errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE):
			return nil, err
		case !failed.Refused:
			refusing = 0
		case refusing >= max(refusalTime, w.node.LostAfter()/30) || !slices.ContainsFunc(failed.Tried, remote):
			return nil, &sennit.LostError{Peer: m.ID, Proven: true, Cause: fmt.Errorf("it exited or left before the first contact: %s", err.Error())}
		default:
			refusing += redialAfter
		}
		if unreachable >= w.node.LostAfter() && !failed.Refused {
			return nil, &sennit.LostError{Peer: m.ID, Cause: fmt.Errorf("it has not answered for %v (SENNIT_LOST_AFTER): %s", w.node.LostAfter(), err.Error())}
		}
		select {
		case <-time.After(redialAfter):
		case <-ctx.Done():
		}
		unreachable += min(time.Since(began), longestDial)
	}
}

// remote reports whether a firewall could have been what refused.
func remote(attempt sennit.Attempt) bool {
	at, err := netip.ParseAddrPort(attempt.Addr)
	return err == nil && !at.Addr().IsLoopback()
}

// known gives the peer of a rank if there is one, whichever side dialled.
func (w *world) known(rank int) *sennit.Peer {
	if p := w.members[rank].peer.Load(); p != nil {
		return p
	}
	return w.node.Peer(w.members[rank].ID)
}

// exclude gives up on a rank that the others have agreed to go on without. It needs w.mu.
func (w *world) exclude(rank int) {
	m := &w.members[rank]
	m.reported.Store(true)
	if p := w.known(rank); p != nil {
		m.peer.CompareAndSwap(nil, p)
		if p.Err() == nil {
			p.Abort()
		}
		return
	}
	if d := w.startDial(m); d.cancel != nil {
		d.cancel(&sennit.LostError{Peer: m.ID, Cause: errors.New("the other ranks have gone on without it")})
	}
}

// proven reports whether err, the end of a peer, shows that its rank takes no more part in the job.
func proven(err error) bool {
	var lost *sennit.LostError
	var closed *sennit.ClosedError
	return errors.As(err, &lost) && lost.Proven || errors.As(err, &closed) && !closed.Local
}
