package proto

import (
	"errors"

	"github.com/sennit-go/sennit/internal/errs"
	"github.com/sennit-go/sennit/internal/links/shm/ring"
	"github.com/sennit-go/sennit/internal/wire"
	"github.com/sennit-go/sennit/link"
)

// output numbers a session's frames, gives them to its channel, and knows which have arrived.
type output struct {
	channel    link.Channel // nil before Attach, and once the session has gone
	queue      link.Queue   // the channel's, if it has one
	rings      *ring.Pair   // for the fast path, if the channel offers it
	lender     lender       // the channel, if it is one
	resends    bool
	eagerLimit int

	seq, seqAcked     uint64 // of the last frame
	eager, eagerAcked uint64 // counts of Eager frames
	syncSeq           uint64 // of the last Sync
	bytes             uint64 // given to Send

	loneMark, batchMark uint64 // for Core.heardSince

	overflow []byte // control frames that the channel has had no room for
	memory   int    // that the overflow and the channel take
	ackDue   bool
	held     bool // the queue has postponed its Flush
	header   link.Header
	notices  notices
}

// hasRoom reports whether a frame that can wait may be emitted now. If not, the session is touched
// when that changes.
func (o *output) hasRoom() bool {
	return len(o.overflow) == 0 && o.channel != nil && (o.queue == nil || o.queue.Room())
}

// send gives the channel a control frame, and reports whether it had room.
func (o *output) send(h *wire.Header, payload []byte) bool {
	h.Put(o.header[:])
	if !o.channel.Send(&o.header, payload, nil) {
		return false
	}
	o.bytes += wire.HeaderBytes + uint64(h.Len)
	return true
}

// kept gives the bytes of the frames that are still in this process.
func (o *output) kept() int {
	if o.queue != nil {
		return len(o.overflow) + o.queue.Len()
	}
	return len(o.overflow)
}

// confirm notes that the peer has count of the Eager frames.
func (o *output) confirm(count uint64) { o.eagerAcked = max(o.eagerAcked, min(count, o.eager)) }

// askChannel learns what the channel knows of that.
func (o *output) askChannel() {
	if o.channel != nil {
		o.confirm(o.channel.Confirmed())
	}
}

// touch says that the session has something to write, or to reconsider.
func (s *Session) touch() { s.core.dirty.Push(&s.dirty, s) }

// control emits a numbered frame whose payload is words, and gives its number.
func (s *Session) control(h wire.Header, words ...uint64) uint64 {
	return s.emit(h, s.core.encode(words...))
}

// encode gives a payload that lasts until the next frame is emitted.
func (c *Core) encode(words ...uint64) []byte {
	payload := c.payload[:8*len(words)]
	for i, word := range words {
		wire.PutWord(payload, i, word)
	}
	return payload
}

// emit is control for a payload of any length. It never fails for want of room.
func (s *Session) emit(h wire.Header, payload []byte) uint64 {
	o := &s.out
	if s.close.phase >= lingering {
		return o.seq
	}
	o.seq++
	h.Seq, h.Len = o.seq, uint32(len(payload))
	if o.channel == nil || len(o.overflow) > 0 || !o.send(&h, payload) {
		o.overflow = append(h.Append(o.overflow), payload...)
		s.Port().Account(wire.HeaderBytes + len(payload))
		s.touch()
	} else if o.queue != nil {
		s.touch()
	}
	return h.Seq
}

// sendOverflow gives the channel as much of the overflow as it takes.
func (s *Session) sendOverflow() {
	o := &s.out
	for len(o.overflow) > 0 {
		var h wire.Header
		_ = h.Parse(o.overflow) // this end wrote it
		size := wire.HeaderBytes + int(h.Len)
		if !o.send(&h, o.overflow[wire.HeaderBytes:size]) {
			return
		}
		s.Port().Account(-size)
		o.overflow = o.overflow[size:]
	}
	o.overflow = nil
}

// requestAck has the peer acknowledge every frame so far.
func (s *Session) requestAck() {
	if s.out.syncSeq != s.out.seq {
		s.out.syncSeq = s.control(wire.Header{Kind: wire.Sync})
	}
}

// Probe has the peer's process answer over the channel, unless it has been asked already.
func (s *Session) Probe() {
	if s.out.syncSeq <= s.out.seqAcked {
		s.out.syncSeq = s.control(wire.Header{Kind: wire.Sync})
	}
}

func (s *Session) ackSoon() {
	s.out.ackDue = !s.out.resends // such a channel does that itself
	s.touch()
}

// onAck handles the counts in an Ack or an End.
func (s *Session) onAck(h *wire.Header) error {
	o := &s.out
	if h.Seq > o.seq || h.Space > o.eager {
		return errors.New("it acknowledged frames that were never sent")
	}
	o.seqAcked = max(o.seqAcked, h.Seq)
	o.confirm(h.Space)
	if s.awaitsAck() {
		s.touch()
	}
	return nil
}

func (s *Session) awaitsAck() bool {
	return !s.flows.due.Empty() || !s.pulls.due.Empty() || !s.requests.queue.Empty() || !s.flushes.Empty() || s.close.phase >= byeReceived
}

// pump emits what is due, and has the channel write.
func (s *Session) pump() (moved bool) {
	o := &s.out
	if o.channel == nil {
		s.checkProgress()
		return false
	}
	before := o.bytes
	if o.overflow != nil {
		s.sendOverflow()
	}
	s.emitPulls()
	s.answerPuts()
	full := !s.requests.queue.Empty() && s.emitRequests()
	stuck := s.emitDue()
	s.checkProgress()
	if s.flows.due.Empty() || stuck { // all that the above has touched the session for is written next
		s.core.dirty.Remove(&s.dirty)
	}
	if o.ackDue {
		o.ackDue = !o.send(&wire.Header{Kind: wire.Ack, Seq: s.in.seq, Space: s.in.eager}, nil)
	}
	stuck = stuck || full || o.ackDue || len(o.overflow) > 0
	if s.close.phase == lingering && !stuck {
		if !o.resends { // so the peer will get the End, and has no need of this session after it
			s.endAndTell(&errs.ClosedError{Peer: s.peer}, 0)
			return true
		}
		s.finish(0, 0)
	}
	o.held = false
	return o.channel.Flush(stuck) || o.bytes != before
}

// emitDue serves the flows in turn, and reports whether it ran out of room.
func (s *Session) emitDue() (stuck bool) {
	due := &s.flows.due
	for fl := due.Front(); fl != nil; fl = due.Front() {
		if !s.out.hasRoom() {
			return true
		}
		due.Remove(&fl.due)
		fl.grant()
		if !fl.emitQueued() {
			due.Push(&fl.due, fl)
			return true
		}
	}
	return false
}

// Gather is Core.Flush after the start of a send of n bytes. It reports true if the channel has chosen
// to write that later, together with the sends that may follow.
func (s *Session) Gather(n int) bool {
	held := s.out.queue != nil && s.flows.due.Empty() && s.out.queue.Hold(n)
	if held {
		s.core.dirty.Remove(&s.dirty)
		s.out.held = true
	}
	s.core.Flush()
	return held
}

// EndBurst has the next Flush write what Gather has held back.
func (s *Session) EndBurst() {
	if s.out.held {
		s.touch()
	}
}
