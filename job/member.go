package job

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/boot/wireup"
	"github.com/sennit-go/sennit/job/internal/agree"
)

const (
	redialAfter = 100 * time.Millisecond
	longestDial = 6 * time.Second // if one took longer, this process was paused
)

// A member is one rank of the world. It gets one peer for good: a rank that is lost stays lost.
type member struct {
	wireup.Member
	rank     int
	peer     atomic.Pointer[sennit.Peer]
	reported atomic.Bool   // the caller has been told that it has gone
	controls atomic.Uint64 // the control messages that it has been sent
	heard    atomic.Uint64 // and those that have come from it

	// Under world.mu:
	dial     *dial
	standIn  *sennit.Peer // takes its operations while there is no peer
	outbox   []sennit.Request
	emptied  chan struct{} // closed when the outbox is empty again
	watched  bool
	neverMet error         // how it had gone before the first contact
	gone     error         // set by its watcher
	dropped  bool          // an agreement has gone on without it
	witness  bool          // of this rank
	attempt  chan struct{} // closed when the dial of a visit has ended
	exitState
}

// A dial goes on in the background, whatever becomes of the calls that wait for it.
type dial struct {
	done   chan struct{}
	failed chan struct{} // closed when its first attempt has
	cancel context.CancelFunc
	err    error
}

// peer gives the connection to a rank of the world, which it makes on first use.
func (w *world) peer(ctx context.Context, rank int) (*sennit.Peer, error) {
	m := &w.members[rank]
	if p := m.peer.Load(); p != nil {
		return p, nil
	}
	w.mu.Lock()
	d, gone := w.startDial(m), m.neverMet
	w.mu.Unlock()
	if d == nil {
		return m.peer.Load(), gone
	}
	select {
	case <-d.done:
		if d.err != nil {
			return nil, d.err
		}
		return m.peer.Load(), nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// route is peer with no waiting. Until there is a connection, it gives a stand-in.
func (w *world) route(rank int) (p *sennit.Peer, standIn bool) {
	m := &w.members[rank]
	if p := m.peer.Load(); p != nil {
		return p, false
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	p = w.routeLocked(m)
	return p, p == m.standIn
}

func (w *world) routeLocked(m *member) *sennit.Peer {
	d := w.startDial(m)
	if p := m.peer.Load(); p != nil {
		return p
	}
	if m.standIn == nil {
		gone := m.neverMet
		if d != nil {
			gone = d.err
		}
		m.standIn = w.private.PeerOrStandIn(m.ID, gone)
	}
	return m.standIn
}

// startDial gives nil if the member has a peer, or is to have none. It needs w.mu.
func (w *world) startDial(m *member) *dial {
	if m.dial != nil || m.neverMet != nil || w.adopt(m) {
		return m.dial
	}
	d := &dial{done: make(chan struct{}), failed: make(chan struct{})}
	if w.leaving {
		d.err = errLeft
		close(d.done)
		return d
	}
	var ctx context.Context
	ctx, d.cancel = context.WithCancel(w.ctx)
	m.dial = d
	w.seek(m)
	w.running.Go(func() {
		defer d.cancel()
		p, err := w.reach(ctx, m)
		w.mu.Lock()
		defer w.mu.Unlock()
		switch {
		case m.dial != d || w.adopt(m):
		case p != nil: // which had gone before the node could list it
			w.setPeer(m, p)
		case departure(err):
			w.giveUp(m, err)
		default: // the fault is here, and may pass
			w.endDial(m, err)
			m.standIn, m.outOfReach = nil, time.Time{}
		}
	})
	return d
}

// adopt gives the member the node's peer, whichever side dialled, and reports whether it has one.
// It needs w.mu.
func (w *world) adopt(m *member) bool {
	if m.peer.Load() == nil && m.neverMet == nil {
		if p := w.node.Peer(m.ID); p != nil {
			w.setPeer(m, p)
		}
	}
	return m.peer.Load() != nil
}

// setPeer needs w.mu.
func (w *world) setPeer(m *member, p *sennit.Peer) {
	if gone := p.Err(); gone != nil {
		w.private.EndStandIn(m.ID, gone) // it is kept, for Leave to report its sends
	} else {
		m.standIn = nil
	}
	m.peer.Store(p)
	m.outOfReach = time.Time{}
	if w.endDial(m, nil); m.leftOut { // before anything else that this rank tells it
		w.post(m.rank, control{Exits: &exits{LeftOut: withBit(nil, m.rank)}})
	}
}

// endDial needs w.mu.
func (w *world) endDial(m *member, err error) {
	if err != nil {
		w.private.EndStandIn(m.ID, err)
	}
	if d := m.dial; d != nil {
		if m.dial, d.err = nil, err; err != nil {
			d.cancel()
		}
		close(d.done)
	}
}

// giveUp settles that a member with no peer is to have none. It needs w.mu.
func (w *world) giveUp(m *member, why error) {
	m.neverMet = why
	w.endDial(m, why)
	w.judge(m, why, agree.Indirect)
	m.vet(w.node.Peer(m.ID))
}

// followPeers keeps the members up with the node's peers.
func (w *world) followPeers(event sennit.Event) {
	rank, isRank := w.byID[event.Peer.ID()]
	if !isRank {
		return
	}
	m := &w.members[rank]
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.adopt(m); event.Peer == m.peer.Load() {
		w.onHealth(m, event.Health)
	} else {
		m.vet(event.Peer)
	}
}

// vet aborts p if the member has another peer, or is to have none. Nothing would be sent on it, so
// the other side must see a loss too, or it would wait for ever. It needs world.mu.
func (m *member) vet(p *sennit.Peer) {
	if p != nil && p != m.peer.Load() && p.Err() == nil {
		p.Abort()
	}
}

// reach dials a rank. A firewall can refuse as a closed
// port does, so any failure is judged as silence is for a peer that is connected.
func (w *world) reach(ctx context.Context, m *member) (*sennit.Peer, error) {
	for unreachable := time.Duration(0); ; {
		began := time.Now()
		p, err := w.node.TryDial(ctx, m.Addr)
		if p == nil { // it may have dialled, sent and left meanwhile
			p = w.node.Peer(m.ID)
		}
		var failed *sennit.DialError
		switch {
		case p != nil:
			return p, nil
		case ctx.Err() != nil || errors.Is(err, sennit.ErrClosed):
			return nil, errLeft
		case errors.Is(err, sennit.ErrPeerClosed): // it is in Leave, which waits for some other rank
			return nil, &sennit.ClosedError{Peer: m.ID}
		case w.exitedHere(m):
			return nil, errors.New("its process has ended") // which has ended the dial
		case !errors.As(err, &failed) || errors.Is(err, sennit.ErrRejected) || errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE):
			return nil, err
		case unreachable >= w.node.LostAfter():
			return nil, &sennit.LostError{Peer: m.ID, Cause: fmt.Errorf("it has not answered for %v (SENNIT_LOST_AFTER): %s", w.node.LostAfter(), err.Error())}
		case !w.keepDialling(m, failed.Refused):
			return nil, &sennit.LostError{Peer: m.ID, Cause: fmt.Errorf("it refused this rank, which is leaving: %s", err.Error())}
		}
		select {
		case <-time.After(redialAfter):
		case <-ctx.Done():
		}
		unreachable += min(time.Since(began), longestDial)
	}
}

// keepDialling follows a failed attempt. A rank that is leaving does not wait out a refusal for the
// sake of its control messages, as all who could tell it of that exit may have left too.
func (w *world) keepDialling(m *member, refused bool) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if m.outOfReach.IsZero() && m.dial != nil {
		m.outOfReach = time.Now()
		close(m.dial.failed)
	}
	return !refused || !w.parting || w.awaitsDial(m)
}

// awaitsDial reports whether sends of the caller's wait for the member's dial. It needs w.mu.
func (w *world) awaitsDial(m *member) bool {
	return m.standIn != nil && w.private.Sending(m.standIn) > len(m.outbox)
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
	if w.adopt(m) {
		if p := m.peer.Load(); p.Err() == nil {
			p.Abort()
		}
	} else if m.neverMet == nil {
		w.giveUp(m, &sennit.LostError{Peer: m.ID, Cause: errors.New("the other ranks have gone on without it")})
	}
}
