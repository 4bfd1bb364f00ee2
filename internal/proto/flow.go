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

// A flow is one peer's traffic in one space: the unit of ordering and of flow control.
type flow struct {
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
	notifying    int  // puts whose notification has yet to become a send
	failed       failures
	lastEager    uint64 // output.eager after this flow's newest Eager frame

	// Receiving.
	bytesIn, slotsIn account
	offers           chain.List[Message] // announced to us
	pulls            int                 // receives matched to announced messages
	search           *search             // while it is blocked, and a little longer
	gaps             *gaps
	greeted          bool // the peer has been sent a Credit, so it knows of the flow
	wanted           want
	peerDry          bool // what we last told the peer
	active           bool // since the last Tick
	recall           recallState
	stopped          bool // nothing more comes or goes
	peerShut         bool

	// See notice.go.
	lastNotice    uint64 // lastEager after the newest notice
	beforeNotices uint64 // lastMessage before that

	due, starved, deferred, inSearches, inSpace, inSession chain.Link[flow]
}

// flowTable has a session's flows.
type flowTable struct {
	lastOut, lastIn *flow // the last used, to spare a look-up
	bySpace         map[uint64]*flow
	list            chain.List[flow]
	due             chain.List[flow] // have credit to give or sends to emit

	// See unopened.go.
	foreign   int                 // in spaces that this node has not opened
	deferring chain.Link[Session] // in Core.deferring
	deferred  chain.List[flow]    // the peer has given them no room
	shutting  map[uint64]bool     // spaces whose Shut has no answer yet

	bySpacePeak, shuttingPeak int
}

// all yields the flows, which must not be dropped meanwhile.
func (t *flowTable) all(yield func(*flow) bool) {
	for fl := t.list.Front(); fl != nil && yield(fl); fl = fl.inSession.Next() {
	}
}

// flow gives the session's flow in sp, which it makes if need be. The session must be open.
func (s *Session) flow(sp *Space) *flow {
	if fl := s.flows.bySpace[sp.id]; fl != nil {
		return fl
	}
	sp.used = true
	return s.newFlow(sp)
}

func (s *Session) newFlow(sp *Space) *flow {
	fl := &flow{session: s, space: sp, id: sp.id, active: true}
	if s.close.requested {
		fl.sendErr = s.closedHere()
	} else if sp.closing {
		fl.sendErr = sp.ClosedError()
	}
	if !sp.opened {
		s.flows.foreign++
	}
	s.flows.bySpace[sp.id] = fl
	s.flows.list.Push(&fl.inSession, fl)
	sp.flows.Push(&fl.inSpace, fl)
	fl.schedule() // to give the peer its first credit
	return fl
}

// flowFor gives the flow that a frame from the peer belongs to, or nil if that space is closed. A Want
// or a Credit makes the flow, or else fails with errNoRoom.
func (s *Session) flowFor(h *wire.Header) (*flow, error) {
	fl := s.flows.bySpace[h.Space]
	if fl != nil && !fl.stopped {
		return fl, nil
	}
	opens := h.Kind == wire.Want || h.Kind == wire.Credit
	sp := s.core.spaces[h.Space]
	if fl != nil || s.core.closedNames.has[h.Space] || s.flows.shutting[h.Space] || sp != nil && sp.sealed {
		if opens {
			s.control(wire.Header{Kind: wire.Shut, Space: h.Space})
		}
		return nil, nil
	}
	if !opens {
		return nil, fmt.Errorf("frame of kind %d in a space where it has no credit", h.Kind)
	}
	if (sp == nil || !sp.opened) && s.flows.foreign >= MaxForeignSpaces {
		return nil, errNoRoom
	}
	sp = s.core.space(h.Space)
	sp.used = sp.used || h.Kind == wire.Want
	return s.newFlow(sp), nil
}

var errNoRoom = errors.New("no room for another flow")

// schedule says that fl has frames to emit.
func (fl *flow) schedule() {
	fl.session.flows.due.Push(&fl.due, fl)
	fl.session.touch()
}

// startClose refuses new sends with cause, and the announced messages that no receive is waiting for.
func (fl *flow) startClose(cause error) {
	if fl.sendErr == nil {
		fl.sendErr = cause
	}
	fl.refuseOffers()
	if fl.starved.Linked() {
		fl.schedule()
	}
}

// stop ends all traffic on fl. Whole messages that have arrived stay receivable.
func (fl *flow) stop(sendErr, recvErr error) {
	s := fl.session
	if fl.stopped {
		return
	}
	fl.stopped, fl.sendErr = true, sendErr
	fl.failSends(sendErr)
	fl.dropOffers(recvErr)
	fl.dropUnreachable()
	fl.space.failPosted(s.number, recvErr)
	fl.endSearch()
	s.flows.deferred.Remove(&fl.deferred)
	s.flows.due.Remove(&fl.due)
	s.core.starved.Remove(&fl.starved)
	s.core.bytes.revoke(&fl.bytesIn, fl.bytesIn.promised)
	s.core.slots.revoke(&fl.slotsIn, fl.slotsIn.promised)
	s.core.retryStarved()
}

// onShut handles the peer's closing of a space.
func (s *Session) onShut(id uint64) {
	fl := s.flows.bySpace[id]
	if fl == nil || fl.stopped {
		return
	}
	fl.peerShut = true
	err := fl.shutError()
	fl.stop(err, err)
	fl.dropIfSpent()
	s.checkProgress()
}

func (fl *flow) shutError() error {
	return &errs.ClosedError{Peer: fl.session.peer, Space: fl.space.name}
}

// dropIfSpent forgets a stopped flow that has nothing left to tell.
func (fl *flow) dropIfSpent() {
	sp := fl.space
	if fl.slotsIn.held > 0 {
		return
	}
	fl.forgetGaps()
	if sp.opened && (fl.session.close.err == nil || !fl.session.Gone() && fl.missing() > 0) || !fl.inSession.Linked() {
		return
	}
	if fl.missing() > 0 && !sp.closing {
		sp.departed = slices.DeleteFunc(sp.departed, func(other *flow) bool { return other.missing() == 0 })
		if len(sp.departed) < mostDeparted {
			sp.departed = append(sp.departed, fl)
		}
	}
	fl.drop()
}

// missing counts the flow's messages that have failed unseen, or may be unacknowledged.
func (fl *flow) missing() int { return fl.failed.count + fl.session.out.missing(fl.lastMessage()) }

func (fl *flow) drop() {
	s := fl.session
	if !fl.inSession.Linked() {
		return
	}
	shrink.Delete(&s.flows.bySpace, fl.id, &s.flows.bySpacePeak)
	s.flows.list.Remove(&fl.inSession)
	fl.space.flows.Remove(&fl.inSpace)
	fl.forgetGaps()
	s.flows.lastOut, s.flows.lastIn = nil, nil
	if !fl.space.opened {
		s.dropForeign()
		fl.space.forgetIfUnused()
	}
}
