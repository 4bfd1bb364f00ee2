package proto

import (
	"errors"
	"fmt"
	"slices"

	"github.com/sennit-go/sennit/internal/base/chain"
	"github.com/sennit-go/sennit/internal/base/shrink"
	"github.com/sennit-go/sennit/internal/errs"
	"github.com/sennit-go/sennit/internal/wire"
)

// A lane is one peer's traffic in one space: the unit of ordering and of flow control.
type lane struct {
	session *Session
	space   *Space
	id      uint64

	// Sending.
	sendErr      error // why no new send may start
	refusal      error // the peer is closing, and has failed sends that were queued
	bytes, slots int   // credit in hand
	queue        chain.List[Op]
	announced    chain.List[Op]
	backlog      backlog
	queuedBytes  int
	queuedSlots  int
	asked        bool // a Want has no answer yet
	dry          bool // the peer has no room for payloads
	awaited      bool // the last message that was pulled had a receive waiting for it
	sends        int  // queued or announced
	undelivered  int
	failure      error  // why the first of those failed
	lastEager    uint64 // Session.eagerOut after this lane's newest Eager frame

	// Receiving.
	bytesIn, slotsIn account
	offers           chain.List[Message] // announced to us
	pulls            int                 // receives matched to announced messages
	search           *search             // while it is blocked, and a little longer
	gaps             *gaps
	greeted          bool // the peer has been sent a Credit, so it knows of the lane
	wanted           want
	peerDry          bool // what we last told the peer
	active           bool // since the last Tick
	recall           bool // a recall is to be sent
	recalled         bool // and has no answer yet
	stopped          bool // nothing more comes or goes
	peerShut         bool

	due, starved, deferred, inSearches, inSpace, inSession chain.Link[lane]
}

// lane gives the session's lane in sp, which it makes if need be. The session must be open.
func (s *Session) lane(sp *Space) *lane {
	if ln := s.lanes[sp.id]; ln != nil {
		return ln
	}
	ln := &lane{session: s, space: sp, id: sp.id, active: true}
	if s.closing {
		ln.sendErr = s.closedHere()
	} else if sp.closing {
		ln.sendErr = sp.ClosedError()
	}
	if !sp.opened {
		s.foreign++
	}
	s.lanes[sp.id] = ln
	s.laneList.Push(&ln.inSession, ln)
	sp.lanes.Push(&ln.inSpace, ln)
	s.schedule(ln) // to give the peer its first credit
	return ln
}

// laneFor gives the lane that a frame from the peer belongs to, or nil if that space is closed. A Want
// or a Credit makes the lane, or else fails with errNoRoom.
func (s *Session) laneFor(h *wire.Header) (*lane, error) {
	ln := s.lanes[h.Space]
	if ln != nil && !ln.stopped {
		return ln, nil
	}
	opens := h.Kind == wire.Want || h.Kind == wire.Credit
	sp := s.core.spaces[h.Space]
	if ln != nil || s.core.closedNames.has[h.Space] || s.shutting[h.Space] || sp != nil && sp.sealed {
		if opens {
			s.control(wire.Header{Kind: wire.Shut, Space: h.Space})
		}
		return nil, nil
	}
	if !opens {
		return nil, fmt.Errorf("frame of kind %d in a space where it has no credit", h.Kind)
	}
	if (sp == nil || !sp.opened) && s.foreign >= MaxForeignSpaces {
		return nil, errNoRoom
	}
	return s.lane(s.core.space(h.Space)), nil
}

var errNoRoom = errors.New("no room for another lane")

// schedule says that ln has frames to emit.
func (s *Session) schedule(ln *lane) {
	s.due.Push(&ln.due, ln)
	s.touch()
}

// stopLane ends all traffic on ln. Whole messages that have arrived stay receivable.
func (s *Session) stopLane(ln *lane, sendErr, recvErr error) {
	if ln.stopped {
		return
	}
	ln.stopped, ln.sendErr = true, sendErr
	s.failSends(ln, sendErr)
	s.dropOffers(ln, recvErr)
	s.dropUnreachable(ln)
	ln.space.failPosted(s.number, recvErr)
	ln.endSearch()
	s.deferred.Remove(&ln.deferred)
	s.due.Remove(&ln.due)
	s.core.starved.Remove(&ln.starved)
	s.core.bytes.revoke(&ln.bytesIn, ln.bytesIn.promised)
	s.core.slots.revoke(&ln.slotsIn, ln.slotsIn.promised)
	s.core.relieve()
}

// onShut handles the peer's closing of a space.
func (s *Session) onShut(id uint64) {
	ln := s.lanes[id]
	if ln == nil || ln.stopped {
		return
	}
	ln.peerShut = true
	err := ln.shutError()
	s.stopLane(ln, err, err)
	s.dropIfSpent(ln)
	s.checkProgress()
}

func (ln *lane) shutError() error {
	return &errs.ClosedError{Peer: ln.session.peer, Space: ln.space.name}
}

// dropIfSpent forgets a stopped lane that has nothing left to tell.
func (s *Session) dropIfSpent(ln *lane) {
	sp := ln.space
	if ln.slotsIn.held > 0 {
		return
	}
	ln.forgetGaps()
	if sp.opened && (s.err == nil || !s.gone && ln.missing() > 0) || !ln.inSession.Linked() {
		return
	}
	if ln.missing() > 0 && !sp.closing {
		sp.owing = slices.DeleteFunc(sp.owing, func(other *lane) bool { return other.missing() == 0 })
		if len(sp.owing) < mostOwing {
			sp.owing = append(sp.owing, ln)
		}
	}
	s.dropLane(ln)
}

// missing counts the lane's messages that have failed unseen, or may be unacknowledged.
func (ln *lane) missing() int { return ln.undelivered + ln.session.unconfirmed(ln.lastEager) }

func (s *Session) dropLane(ln *lane) {
	if !ln.inSession.Linked() {
		return
	}
	shrink.Delete(&s.lanes, ln.id, &s.peaks.lanes)
	s.laneList.Remove(&ln.inSession)
	ln.space.lanes.Remove(&ln.inSpace)
	ln.forgetGaps()
	s.laneOut, s.laneIn = nil, nil
	if !ln.space.opened {
		s.dropForeign()
		ln.space.forgetIfUnused()
	}
}
