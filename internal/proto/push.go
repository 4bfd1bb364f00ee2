package proto

import "github.com/sennit-go/sennit/internal/wire"

// The sending half of a message that was announced. Once it is pulled, links take turns at what
// is left of it. Its data is never copied for resending: the buffer is ours until Done.

// turnBytes is how much of one message goes before the others that are being pulled get a turn.
const turnBytes = 1 << 20

// aheadBytes is the longest message that may follow its announcement unasked. That saves a round
// trip if a receive is waiting, and is wasted if not. So it is done only on a flow whose last
// announcement was awaited, and while no other transfer hides the round trip. With several links it
// would often overtake its announcement, and be sent twice.
const aheadBytes = 1 << 20

func (s *Session) announce(op *Op) {
	h := wire.Header{Kind: wire.Announce, Space: op.flow.id, Tag: op.Tag}
	if s.ring == nil && len(s.links) == 1 && op.flow.awaited && op.Len <= aheadBytes && len(s.announced) == 0 {
		h.Flags = wire.Ahead
	}
	op.flow.announced.Push(&op.inFlow, op)
	if s.announceAs(op, h); h.Flags == wire.Ahead {
		s.startPush(op, wire.AheadPull)
	}
}

// announceAs emits an Announce or a Found.
func (s *Session) announceAs(op *Op, h wire.Header) {
	op.state, op.id = announced, s.control(h, uint64(op.Len))
	s.announced[op.id] = op
	s.stats.Announced++
	s.noteSize(op.Len)
}

func (s *Session) startPush(op *Op, pull uint64) {
	s.stopPush(op)
	op.pull, op.turn = pull, 0
	s.addToPush(op, 0, op.Len)
}

func (s *Session) addToPush(op *Op, from, n int) {
	s.unpushed -= op.spans.Bytes()
	op.spans.Add(from, n)
	s.unpushed += op.spans.Bytes()
	if n > 0 {
		s.pushes.Push(&op.queue, op)
		s.touch()
	}
}

// stopPush ends the current pull of op, after which no link reads its buffer.
func (s *Session) stopPush(op *Op) {
	if op.pull != 0 {
		s.unpushed -= op.spans.Bytes()
		s.pushes.Remove(&op.queue)
		for _, l := range s.links {
			l.letGo(op)
		}
	}
	op.pull = 0
	op.spans.Reset()
}

// pushed records that the n bytes that op.spans.Front gave are on their way.
func (s *Session) pushed(op *Op, n int) {
	op.spans.Drop(n)
	s.unpushed -= n
	if op.turn += n; op.turn >= turnBytes || op.spans.Bytes() == 0 {
		op.turn = 0
		s.pushes.Remove(&op.queue)
		if op.spans.Bytes() > 0 {
			s.pushes.Push(&op.queue, op)
		}
	}
}

func dataHeader(op *Op, from, n int) wire.Header {
	return wire.Header{Kind: wire.Data, Len: uint32(n), Seq: op.pull, Space: op.id, Tag: uint64(from)}
}
