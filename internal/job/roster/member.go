package roster

import (
	"errors"
	"sync/atomic"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/base/process"
	"github.com/sennit-go/sennit/internal/boot/directory"
)

// A Member is one rank of the job. It gets one peer for good, so a rank that is lost stays lost.
//
// Peer, Known, Route, Connect, Probe and CheckProcess are called without the roster's lock. The
// other methods need it.
type Member struct {
	directory.Entry
	Rank int
	Host int // an index into [directory.Table.Hosts]

	roster *Roster
	peer   atomic.Pointer[sennit.Peer]

	used        bool
	dial        *Dial
	probe       chan struct{} // closed when the attempt that Probe has started has ended
	standIn     *sennit.Peer  // takes its operations while there is no peer
	givenUp     error         // why it is never to have a peer
	unreachable time.Time     // since when, or zero
}

// Peer gives the member's peer, or nil.
func (m *Member) Peer() *sennit.Peer { return m.peer.Load() }

// Known is Peer, but also finds a peer that the node has and the member has yet to adopt.
func (m *Member) Known() *sennit.Peer {
	if p := m.Peer(); p != nil {
		return p
	}
	return m.roster.Node.Peer(m.ID)
}

// Adopt gives the member the node's peer, whichever side dialled, and reports whether it has one.
func (m *Member) Adopt() bool {
	if !m.used {
		m.used = true
		m.roster.observer.FirstUse(m)
	}
	if m.Peer() == nil && m.givenUp == nil {
		if p := m.roster.Node.Peer(m.ID); p != nil {
			m.setPeer(p)
		}
	}
	return m.Peer() != nil
}

func (m *Member) setPeer(p *sennit.Peer) {
	if gone := p.Err(); gone != nil {
		m.roster.Inner().EndStandIn(m.ID, gone) // the stand-in is kept, for Leave to report its sends
	} else {
		m.standIn = nil
	}
	m.peer.Store(p)
	m.unreachable = time.Time{}
	m.endDial(nil)
	m.roster.observer.Connected(m)
}

// Departure gives how the member has gone, or nil if this rank has not seen it go.
func (m *Member) Departure() error {
	if m.Adopt() {
		return m.Peer().Err()
	}
	return m.givenUp
}

// GivenUp reports whether it is settled that the member will never have a peer.
func (m *Member) GivenUp() bool { return m.givenUp != nil }

// UnreachableSince gives when its peer became unreachable or its dial first failed, or else zero.
func (m *Member) UnreachableSince() time.Time { return m.unreachable }

// GiveUp settles that a member with no peer is never to have one.
func (m *Member) GiveUp(why error) {
	m.givenUp = why
	m.endDial(why)
	m.roster.observer.Ended(m)
	m.abortOther(m.roster.Node.Peer(m.ID))
}

// Exclude cuts off a member that the others have agreed to go on without.
func (m *Member) Exclude() {
	switch {
	case m.Departure() != nil:
	case m.Peer() != nil:
		m.Peer().Abort()
	default:
		m.GiveUp(&sennit.LostError{Peer: m.ID, Cause: errors.New("the other ranks have gone on without it")})
	}
}

// abortOther aborts p unless it is the member's own peer. Nothing would be sent on p, so the other
// side must see a loss too, or it would wait for ever.
func (m *Member) abortOther(p *sennit.Peer) {
	if p != nil && p != m.Peer() && p.Err() == nil {
		p.Abort()
	}
}

func (m *Member) onEvent(event sennit.Event) {
	m.roster.Lock()
	defer m.roster.Unlock()
	m.Adopt()
	switch {
	case event.Peer != m.Peer():
		m.abortOther(event.Peer)
	case event.Health == sennit.Unreachable:
		m.unreachable = time.Now()
		m.roster.observer.Unconfirmed(m)
	case event.Health == sennit.Lost || event.Health == sennit.Closed:
		m.roster.observer.Ended(m)
	default:
		if m.unreachable = (time.Time{}); event.Health == sennit.Stalled {
			m.roster.observer.Stalled(m)
		}
	}
}

// CheckProcess tells the observer if the member was on this host and its process has exited. It
// reports whether that has led to the member being given up.
func (m *Member) CheckProcess() bool {
	if m.Process.Host == "" || m.Process.Host != process.Self().Host || !m.Process.Exited() {
		return false
	}
	m.roster.Lock()
	defer m.roster.Unlock()
	m.roster.observer.ProcessEnded(m)
	return m.GivenUp()
}

// Route gives a destination for the member at once. If there is no connection yet, it starts the dial
// and gives a stand-in, which serves only as the destination of a send and as Match.Peer. Operations
// on a stand-in keep their order and can be cancelled. They go on over the connection once there is
// one, and fail if the rank has gone. A stand-in is slower than the peer, so it should not be kept.
func (m *Member) Route() *sennit.Peer {
	if p := m.Peer(); p != nil {
		return p
	}
	m.roster.Lock()
	defer m.roster.Unlock()
	return m.RouteLocked()
}

// RouteLocked is Route for a caller that holds the lock.
func (m *Member) RouteLocked() *sennit.Peer {
	d := m.StartDial()
	if p := m.Peer(); p != nil {
		return p
	}
	if m.standIn == nil {
		gone := m.givenUp
		if d != nil {
			gone = d.err
		}
		m.standIn = (*sennit.Peer)(m.roster.Inner().PeerOrStandIn(m.ID, gone))
	}
	return m.standIn
}

// StandIn gives the stand-in that Route has made, or nil once a working peer has taken over its operations.
func (m *Member) StandIn() *sennit.Peer { return m.standIn }
