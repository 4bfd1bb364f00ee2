package proto

import (
	"github.com/sennit-go/sennit/internal/base/chain"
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
	// Gone follows Ended, when the channel has closed too.
	Gone()
}

// Stats count a session's traffic.
type Stats struct {
	MessagesSent, MessagesReceived uint64
	BytesSent, BytesReceived       uint64
	Announced                      uint64
	ResentBytes                    uint64
}

// Session is the connection to one peer. Each of its parts has a file of its own.
type Session struct {
	// Owner is the caller's.
	Owner any

	core   *Core
	number uint64 // names the peer in matching
	dirty  chain.Link[Session]

	in     input  // frames from the channel
	out    output // frames to it
	flows  flowTable
	sends  sends
	pushes pushes // the sending half of rendezvous
	pulls  pulls  // the receiving half
	close  closeState

	sharing  *sharing // nil unless the peer is on this host
	requests requests // to the peer's regions
	serving  serving  // its accesses to this node's

	flushes chain.List[Op]
	bulk    bool // Events.Bulk has been called
	peer    wire.ID
	events  Events
	stats   Stats
}

// NewSession starts a session. It sends nothing until it is given a channel, with Attach.
func (c *Core) NewSession(peer wire.ID, events Events) *Session {
	c.sessions++
	s := &Session{
		core:   c,
		number: c.sessions,
		out:    output{eagerLimit: wire.MaxEagerBytes},
		flows:  flowTable{bySpace: map[uint64]*flow{}, shutting: map[uint64]bool{}},
		pushes: pushes{announced: map[uint64]*Op{}},
		pulls:  pulls{offers: map[uint64]*Message{}, voided: map[*Message]error{}},
		peer:   peer,
		events: events,
	}
	// Credit in the default space spares the first message a round trip. A node whose traffic is all in
	// other spaces, as a job's is, gives none. It still sends a frame, to show that it has taken up the session.
	if sp := c.Space(""); sp.err == nil && (sp.used || len(c.spaces) == 1) {
		s.newFlow(sp)
	} else {
		s.Probe()
	}
	return s
}

// Stats gives the counts so far.
func (s *Session) Stats() Stats {
	stats := s.stats // which leaves out the Eager frames, as they are counted anyway
	stats.MessagesSent += s.out.eager
	stats.MessagesReceived += s.in.eager
	if s.out.queue != nil {
		stats.ResentBytes = s.out.queue.ResentBytes()
	}
	return stats
}

// Buffered gives what the session takes of the node's budget.
func (s *Session) Buffered() int {
	bytes := s.out.memory
	for fl := range s.flows.all {
		bytes += fl.bytesIn.held + fl.slotsIn.held*slotBytes
	}
	return bytes
}

// SayDialed tells the peer that this node has called Dial.
func (s *Session) SayDialed() { s.control(wire.Header{Kind: wire.Dialed}) }

// Tick does the housekeeping, and reports whether the peer has shown life since the last. Call it a few
// times a second; nothing waits for it.
func (s *Session) Tick() (heard bool) {
	for fl := range s.flows.all {
		fl.recallIfIdle()
		fl.endIdleSearch()
	}
	s.out.trimNotices()
	s.reviewExports()
	return s.out.channel != nil && s.out.channel.Tick()
}

func (s *Session) noteSize(n int) {
	if n >= bulkBytes && !s.bulk {
		s.bulk = true
		s.events.Bulk()
	}
}
