package proto

import (
	"errors"
	"fmt"
	"time"

	"github.com/sennit-go/sennit/internal/base/chain"
	"github.com/sennit-go/sennit/internal/errs"
	"github.com/sennit-go/sennit/internal/links/tcp/resend"
	"github.com/sennit-go/sennit/internal/wire"
)

// bulkBytes is the size from which a message is worth sending over several paths.
const bulkBytes = 256 << 10

// Events tells a session's owner what has happened. The calls come in the middle of the
// protocol's work, so they must not call back into it.
type Events interface {
	// Dialed says that the peer has called Dial.
	Dialed()
	// Bulk says, once, that messages are large enough for several paths to pay.
	Bulk()
	// Ended says that no more messages come or go. Session.Err has the reason.
	Ended()
	// Gone follows Ended, when the links have closed too.
	Gone()
}

// Stats count a session's traffic.
type Stats struct {
	MessagesSent, MessagesReceived uint64
	BytesSent, BytesReceived       uint64
	Announced                      uint64
	ResentBytes                    uint64
}

// Session is the connection to one peer. It outlives its links.
type Session struct {
	// Owner is the caller's.
	Owner any

	core       *Core
	number     uint64 // names the peer in matching
	ring       *Link  // the only link, if it is shared memory
	flowOut    *flow  // the last used, to spare a look-up
	flowIn     *flow
	eagerLimit int

	seqOut, seqAcked, seqIn       uint64
	eagerOut, eagerAcked, eagerIn uint64
	log                           resend.Log // stream links: not acknowledged. A ring: not yet written.
	syncSeq                       uint64     // of the last Sync
	unsyncedBytes                 int
	replyBytes                    int  // of the log, at most, that the peer's frames called for
	logUsed                       bool // since the last Tick

	dirty     chain.Link[Session]
	due       chain.List[flow] // have credit to give or sends to emit
	links     []*Link
	primary   *Link         // carries the sequenced frames
	joinedAt  time.Duration // of the latest link. What a lone link sent has no time of its own.
	burst     burst
	flows     map[uint64]*flow
	flowList  chain.List[flow]
	foreign   int                 // flows in spaces that this node has not opened
	deferring chain.Link[Session] // in Core.deferring
	deferred  chain.List[flow]    // the peer has given them no room
	shutting  map[uint64]bool     // spaces whose Shut has no answer yet
	announced map[uint64]*Op
	pushes    chain.List[Op]
	unpushed  int
	offers    map[uint64]*Message
	overtaken uint64 // the latest announcement whose Data has come before it, and been dropped
	voided    map[*Message]error
	pulls     chain.List[Op] // their Pull is yet to be emitted
	unsent    chain.List[Op]
	flushes   chain.List[Op]
	order     uint64
	sends     int
	pulling   int

	undelivered int   // sends that failed, and whose sender has not seen it
	failure     error // why the first of those failed
	cutOff      error // why it went with Eager frames unacknowledged
	closing     bool
	byeSent     bool
	byeGot      bool
	endDue      bool
	gone        bool
	forgotten   bool // its messages have been dropped
	err         error
	unanswered  error // why we stopped waiting for the peer's goodbye

	peaks struct{ flows, announced, offers, voided, shutting int } // of those maps, for shrink.Delete

	bulk   bool
	peer   wire.ID
	events Events
	stats  Stats
}

// NewSession starts a session. Give it one ring link, or any number of stream links in turn.
func (c *Core) NewSession(peer wire.ID, events Events) *Session {
	c.sessions++
	s := &Session{
		core:       c,
		number:     c.sessions,
		eagerLimit: wire.MaxEagerBytes,
		flows:      map[uint64]*flow{},
		announced:  map[uint64]*Op{},
		shutting:   map[uint64]bool{},
		offers:     map[uint64]*Message{},
		voided:     map[*Message]error{},
		peer:       peer,
		events:     events,
	}
	if sp := c.Space(""); sp.err == nil {
		s.flow(sp)
	}
	return s
}

// Err gives why the session ended, or nil.
func (s *Session) Err() error { return s.err }

// Stats gives the counts so far.
func (s *Session) Stats() Stats {
	stats := s.stats // which leaves out the Eager frames, as they are counted anyway
	stats.MessagesSent += s.eagerOut
	stats.MessagesReceived += s.eagerIn
	return stats
}

// Buffered gives what the session takes of the node's budget.
func (s *Session) Buffered() int {
	bytes := s.log.Cap()
	for fl := s.flowList.Front(); fl != nil; fl = fl.inSession.Next() {
		bytes += fl.bytesIn.held + fl.slotsIn.held*slotBytes
	}
	return bytes
}

// Received counts the Eager frames that have arrived, which is what the peer needs to know at the end.
func (s *Session) Received() uint64 { return s.eagerIn }

// Heard reports whether anything has come from the peer since the last call.
func (s *Session) Heard() (heard bool) {
	for _, l := range s.links {
		received := l.Stats().BytesReceived
		heard, l.heard = heard || received != l.heard, received
	}
	return heard
}

// SayDialed tells the peer that this node has called Dial.
func (s *Session) SayDialed() { s.control(wire.Header{Kind: wire.Dialed}) }

// Tick does the housekeeping. Call it a few times a second; nothing waits for it.
func (s *Session) Tick() {
	for _, l := range s.links {
		l.tick()
	}
	for fl := s.flowList.Front(); fl != nil; fl = fl.inSession.Next() {
		s.recallIfIdle(fl)
		fl.endIdleSearch()
	}
	if !s.logUsed && s.log.Len() == 0 && s.log.Cap() > idleLogBytes {
		s.core.logBytes -= s.log.Release()
	}
	s.logUsed = false
}

func (s *Session) allFlows() []*flow {
	var all []*flow
	for fl := s.flowList.Front(); fl != nil; fl = fl.inSession.Next() {
		all = append(all, fl)
	}
	return all
}

func (s *Session) noteSize(n int) {
	if n >= bulkBytes && !s.bulk {
		s.bulk = true
		s.events.Bulk()
	}
}

// onFrame handles any frame but Data. An error is the peer's breach of the protocol.
func (s *Session) onFrame(l *Link, h *wire.Header, payload []byte) error {
	if !h.Kind.Sequenced() {
		if h.Kind == wire.End {
			return s.onEnd(h)
		}
		return errors.Join(s.onAck(h.Seq, h.Space), l.onReceipt(h.Tag))
	}
	l.ackDue = true
	if h.Seq != s.seqIn+1 {
		if h.Seq > s.seqIn || s.ring != nil {
			return fmt.Errorf("it sent frame %d after frame %d", h.Seq, s.seqIn)
		}
		l.ackSoon() // a resent frame: our acknowledgement may have been lost with a link
		return nil
	}
	s.seqIn++
	if h.Kind == wire.Eager && !s.byeGot {
		return s.onEager(h, payload)
	}
	return s.onControl(l, h, payload)
}

func (s *Session) onControl(l *Link, h *wire.Header, payload []byte) error {
	switch {
	case h.Kind == wire.Sync:
		l.ackSoon()
		return nil
	case s.byeGot && (h.Kind == wire.Eager || h.Kind == wire.Announce || h.Kind == wire.Found && h.Flags == 0):
		return errors.New("it sent a message after its goodbye")
	case s.byeGot:
		return nil
	}
	var err error
	logged := s.log.Len()
	switch h.Kind {
	case wire.Announce:
		err = s.onAnnounce(h, payload)
	case wire.Pull, wire.Stop, wire.Done, wire.Refuse:
		s.onVerdict(h)
	case wire.Withdraw, wire.Retract:
		s.onWithdrawal(h)
	case wire.Want, wire.Credit, wire.Return:
		err = s.onCreditFrame(h, payload)
	case wire.Shut:
		s.onShutFrame(h)
	case wire.Resume:
		s.onResume()
	case wire.Seek, wire.Found, wire.Place, wire.Scan, wire.Tags:
		err = s.onSearchFrame(h, payload)
	case wire.Decline:
		s.onDecline(h.Tag)
	case wire.Dialed:
		s.events.Dialed()
	case wire.Bye:
		l.ackSoon()
		s.onBye()
	}
	// Replies need no credit, so only this stops a peer that provokes them and never acknowledges.
	s.replyBytes = min(s.replyBytes, logged) + s.log.Len() - logged
	if err == nil && s.replyBytes > s.core.budget+mostLogBytes {
		err = errors.New("it does not acknowledge the replies that it asks for")
	}
	return err
}

// breach ends the session over a frame that no correct peer would send.
func (s *Session) breach(err error) {
	s.leave(&errs.LostError{Peer: s.peer, Cause: fmt.Errorf("protocol violation: %w", err)}, wire.Aborted|wire.Breach)
}
