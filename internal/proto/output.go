package proto

import (
	"errors"
	"time"

	"github.com/sennit-go/sennit/internal/wire"
)

const (
	// A log with less than this always takes another message. Beyond, it draws on the node's budget.
	freeLogBytes = 32 << 10
	mostLogBytes = 4<<20 - 2*wire.MaxEagerBytes
	idleLogBytes = 4 << 10
	syncBytes    = 1 << 20 // ask for an acknowledgement this often, well before the log is full

	burstGap    = 10 * time.Microsecond // a send this soon after a write is part of a burst
	gatherBytes = 64 << 10
	gatherCount = 8 // messages, if they come to more than gatherBytes
)

// touch says that the session has something to write, or to reconsider.
func (s *Session) touch() { s.core.dirty.Push(&s.dirty, s) }

// hasRoom reports whether a frame that can wait may be emitted now. If not, the session is touched
// when that changes.
func (s *Session) hasRoom() bool {
	held := s.log.Len()
	if s.ring != nil {
		return held == 0
	}
	if held < freeLogBytes {
		return true
	}
	fits := held+wire.HeaderBytes+wire.MaxEagerBytes <= s.log.Cap()
	if held < mostLogBytes && (fits || s.core.logBytes+3*s.log.Cap() <= s.core.logBudget) {
		return true
	}
	s.sync()
	return false
}

// sync asks for an acknowledgement of every frame so far.
func (s *Session) sync() {
	if s.syncSeq != s.seqOut {
		s.unsyncedBytes = 0
		s.syncSeq = s.control(wire.Header{Kind: wire.Sync})
	}
}

// control emits a sequenced frame whose payload is words, and gives its number.
func (s *Session) control(h wire.Header, words ...uint64) uint64 {
	var payload [16]byte
	for i, word := range words {
		wire.PutWord(payload[:], i, word)
	}
	return s.emit(h, payload[:8*len(words)])
}

// emit is control for a payload of any length.
func (s *Session) emit(h wire.Header, payload []byte) uint64 {
	if s.gone || s.endDue {
		return s.seqOut
	}
	s.seqOut++
	h.Seq, h.Len = s.seqOut, uint32(len(payload))
	if s.ring == nil || s.log.Len() > 0 || !s.ring.writeFrame(&h, payload) {
		s.keep(&h, payload, nil)
	}
	return h.Seq
}

// keep adds a frame to the log. Its payload is buf, then parts.
func (s *Session) keep(h *wire.Header, buf []byte, parts [][]byte) {
	size := wire.HeaderBytes + int(h.Len)
	if frame := s.log.Extend(wire.HeaderBytes+len(buf), size); frame != nil {
		h.Put(frame)
		copy(frame[wire.HeaderBytes:], buf)
	} else {
		var header [wire.HeaderBytes]byte
		h.Put(header[:])
		s.core.logBytes += s.log.Grow(size)
		s.log.Append(header[:])
		s.log.Append(buf)
	}
	for _, part := range parts {
		s.log.Append(part)
	}
	s.unsyncedBytes += size
	s.logUsed = true
	s.touch()
}

func (s *Session) onAck(seq, eager uint64) error {
	if seq > s.seqOut || eager > s.eagerOut {
		return errors.New("it acknowledged frames that were never sent")
	}
	if seq > s.seqAcked {
		if s.ring == nil {
			s.log.Drop(seq - s.seqAcked)
			s.transmitted(s.log.Head())
		}
		s.seqAcked = seq
	}
	s.eagerAcked = max(s.eagerAcked, eager)
	if !s.due.Empty() || !s.pulls.Empty() || !s.flushes.Empty() || s.byeGot {
		s.touch()
	}
	return nil
}

// pump emits what is due, and has the links write.
func (s *Session) pump() (moved bool) {
	if s.gone || s.primary == nil {
		s.checkProgress()
		return false
	}
	before := s.seqOut
	if s.ring != nil {
		moved = s.ring.writeBacklog()
	} else if s.unsyncedBytes >= syncBytes {
		s.sync()
	}
	s.emitPulls()
	stuck := s.emitDue()
	s.checkProgress()
	// All that the above has touched the session for is written next.
	if s.due.Empty() || stuck {
		s.core.dirty.Remove(&s.dirty)
	}
	s.burst.gathering = false
	if s.ring != nil {
		return s.ring.writeRing(stuck) || moved || s.seqOut != before
	}
	if len(s.links) > 1 {
		s.choosePrimary()
	}
	for _, l := range s.links {
		moved = l.writeStream() || moved
	}
	if !s.unsent.Empty() {
		moved = s.primary.checkUnsent() || moved
	}
	return moved
}

// emitDue serves the flows in turn, and reports whether it ran out of room.
func (s *Session) emitDue() (stuck bool) {
	for fl := s.due.Front(); fl != nil; fl = s.due.Front() {
		if !s.hasRoom() {
			return true
		}
		s.due.Remove(&fl.due)
		s.grant(fl)
		if !s.emitQueued(fl) {
			s.due.Push(&fl.due, fl)
			return true
		}
	}
	return false
}

// burst spots small sends in quick succession, which a stream link had better write together.
type burst struct {
	begun     bool
	last      time.Duration
	gathering bool
}

// Gather is Flush for the start of a send of n bytes. From the second of a burst on a stream link, it
// leaves the writing to the link's next Poll, and reports true.
func (s *Session) Gather(n int) bool {
	c, b := s.core, &s.burst
	most := max(gatherBytes, gatherCount*min(n, s.eagerLimit))
	if l := s.primary; s.ring == nil && l != nil && s.due.Empty() && l.unwritten() < most {
		if !b.gathering && b.begun && c.now()-b.last < burstGap {
			b.gathering = true
		}
		if b.gathering {
			c.dirty.Remove(&s.dirty)
			l.driver.Heat()
			c.Flush()
			return true
		}
	}
	c.Flush()
	b.begun, b.last = true, c.now()
	return false
}

// EndBurst has the next Flush write what Gather has held back.
func (s *Session) EndBurst() {
	if s.burst.begun = false; s.burst.gathering {
		s.touch()
	}
}
