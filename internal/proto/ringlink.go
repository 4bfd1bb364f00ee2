package proto

import (
	"errors"

	"github.com/sennit-go/sennit/internal/errs"
	"github.com/sennit-go/sennit/internal/links/shm/ring"
	"github.com/sennit-go/sennit/internal/wire"
)

const (
	// Large messages cross in pieces, so that both processes copy at once.
	ringChunkBytes = 32 << 10
	ringTurnBytes  = 256 << 10 // the most that one Poll moves each way
	ringTurnFrames = 128
)

func (l *Link) readRing() (moved bool) {
	s, c := l.session, l.session.core
	eagerBefore, stop := s.eagerIn, l.reader.Position()+ringTurnBytes
	c.satisfied = false
	// Stopping when the caller is satisfied leaves the next message for its receive, with no copy between.
	for frames := 0; frames < ringTurnFrames && l.reader.Position() < stop && !c.satisfied; frames++ {
		if l.readLines() {
			moved = true
			continue
		}
		frame, err := l.reader.Next()
		if err == nil && frame == nil {
			break
		}
		moved = true
		if err == nil {
			err = l.onRingFrame(frame)
		}
		if err != nil {
			s.breach(err)
		}
		if l.closed {
			return true
		}
		if l.reader.Advance() {
			l.driver.Bell()
		}
	}
	if s.eagerIn != eagerBefore {
		l.reader.SetNote(s.eagerIn)
	}
	return moved
}

func (l *Link) onRingFrame(frame []byte) error {
	if len(frame) < wire.HeaderBytes {
		return ring.ErrCorrupt
	}
	var h wire.Header
	if err := h.Parse(frame); err != nil {
		return err
	}
	payload := frame[wire.HeaderBytes:]
	if len(payload) != int(h.Len) {
		return errors.New("a frame's length differs from its record's")
	}
	if h.Kind != wire.Data {
		return l.session.onFrame(l, &h, payload)
	}
	op, err := l.session.sink(&h)
	if op == nil {
		return err
	}
	copy(op.buf[h.Tag:], payload)
	return l.session.arrived(op, int(h.Tag), len(payload))
}

func (l *Link) commit() {
	if l.writer.Commit() {
		l.driver.Bell()
	}
}

func (l *Link) writeFrame(h *wire.Header, payload []byte) bool {
	frame := l.writer.Reserve(wire.HeaderBytes + len(payload))
	if frame == nil {
		return false
	}
	h.Put(frame)
	copy(frame[wire.HeaderBytes:], payload)
	l.commit()
	return true
}

// writeBacklog writes the control frames that found the ring full.
func (l *Link) writeBacklog() (moved bool) {
	log := &l.session.log
	for log.Len() > 0 {
		first, second := log.Slices(log.Head(), log.FrameEnd(log.Head()))
		frame := l.writer.Reserve(len(first) + len(second))
		if frame == nil {
			break
		}
		copy(frame[copy(frame, first):], second)
		l.commit()
		log.Drop(1)
		moved = true
	}
	return moved
}

// writeRing writes the frames that have no sequence number. stuck says that a sequenced one is
// waiting for room, and data must not take it.
func (l *Link) writeRing(stuck bool) (moved bool) {
	s := l.session
	stuck = stuck || s.log.Len() > 0
	if l.ackNow {
		h := l.ackHeader()
		l.ackNow = !l.writeFrame(&h, nil)
		moved, stuck = !l.ackNow, stuck || l.ackNow
	}
	if s.endDue && !stuck {
		s.leave(&errs.ClosedError{Peer: s.peer}, 0)
		return true
	}
	chunk := min(ringChunkBytes, l.writer.Size()/4)
	for budget := ringTurnBytes; !stuck && budget > 0 && !s.pushes.Empty(); {
		op := s.pushes.Front()
		from, n := op.spans.Front(chunk)
		frame := l.writer.Reserve(wire.HeaderBytes + n)
		if stuck = frame == nil; !stuck {
			h := dataHeader(op, from, n)
			h.Put(frame)
			if payload := frame[wire.HeaderBytes:]; op.buf != nil {
				l.writer.Fill(payload, op.buf[from:from+n])
			} else {
				op.copyOut(payload, from)
			}
			l.commit()
			s.pushed(op, n)
			moved, budget = true, budget-n
		}
	}
	l.wrote(!stuck && !s.pushes.Empty(), stuck)
	return moved
}
