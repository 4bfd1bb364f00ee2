package proto

import (
	"github.com/sennit-go/sennit/internal/base/shrink"
	"github.com/sennit-go/sennit/internal/errs"
	"github.com/sennit-go/sennit/internal/proto/match"
	"github.com/sennit-go/sennit/internal/wire"
)

// A lane's queue of sends, and the sender's half of a search through it (see search.go). It keeps
// nothing for the peer but one Scan. A send that a Seek has found is early: it is announced, and also
// holds its place in the queue, so that it can go back there.

const onlyPeer = 1 // in a backlog's index

// backlog is what a search needs of a lane's queue.
type backlog struct {
	index     *match.Waiting[Op] // the sends that are not early; made by a Seek
	unlisted  *Op                // the first whose tag has not been listed
	scan      uint64             // the sequence number of the Scan to answer, or 0
	scanWaits bool
}

func (ln *lane) enqueue(op *Op) {
	ln.queue.Push(&op.inLane, op)
	ln.count(op, 1)
	b := &ln.backlog
	if b.unlisted == nil {
		b.unlisted = op
	}
	if b.index != nil {
		b.enter(op)
	}
}

func (b *backlog) enter(op *Op) {
	op.entry = &match.Message[Op]{Value: op}
	b.index.Stamp(op.entry, onlyPeer, op.Tag)
	b.index.Add(op.entry)
}

func (ln *lane) dequeue(op *Op) {
	b := &ln.backlog
	if b.unlisted == op {
		b.unlisted = op.inLane.Next()
	}
	ln.queue.Remove(&op.inLane)
	ln.count(op, -1)
	if b.index == nil {
		return
	}
	if !op.early {
		b.index.Remove(op.entry)
	}
	if op.entry, op.early = nil, false; ln.queue.Empty() {
		b.index = nil
	}
}

// count keeps track of the credit that queued sends need.
func (ln *lane) count(op *Op, sign int) {
	ln.queuedSlots += sign
	if ln.session.small(op) {
		ln.queuedBytes += sign * charge(op.Len)
	}
}

// first gives the earliest queued send that matches and is not early, or nil.
func (ln *lane) first(want match.Pattern) *Op {
	b := &ln.backlog
	if ln.queue.Empty() {
		return nil
	}
	if b.index == nil {
		b.index = new(match.Waiting[Op])
		for op := ln.queue.Front(); op != nil; op = op.inLane.Next() {
			b.enter(op)
		}
	}
	return b.index.Find(want)
}

func (s *Session) onSeek(ln *lane, want match.Pattern) {
	op := ln.first(want)
	if op == nil {
		s.control(wire.Header{Kind: wire.Found, Flags: wire.Nothing, Space: ln.id}, 0)
		return
	}
	ln.backlog.index.Remove(op.entry)
	op.early = true
	s.announceAs(op, wire.Header{Kind: wire.Found, Space: ln.id, Tag: op.Tag})
}

// onDecline takes an early send back, unless its turn has come meanwhile.
func (s *Session) onDecline(id uint64) {
	op := s.announced[id]
	if op == nil || !op.early {
		return
	}
	s.control(wire.Header{Kind: wire.Withdraw, Tag: id})
	if op.retracted {
		s.finishSend(op, errs.ErrCanceled)
		return
	}
	shrink.Delete(&s.announced, id, &s.peaks.announced)
	s.stopPush(op)
	op.state, op.early = queued, false
	op.lane.backlog.index.Add(op.entry)
}

// settleEarly makes an early send an ordinary announced one.
func (ln *lane) settleEarly(op *Op) {
	ln.dequeue(op)
	ln.announced.Push(&op.inLane, op)
}

// failQueued is for a peer that is closing, and has no room. It answers for early sends by itself.
// Later sends fail too, as they would arrive past a gap that the peer does not know of.
func (s *Session) failQueued(ln *lane, cause error) {
	if ln.sendErr == nil {
		ln.sendErr, ln.refusal = cause, cause
	}
	for op := ln.queue.Front(); op != nil; op = ln.queue.Front() {
		if op.early {
			ln.settleEarly(op)
		} else {
			s.failSend(op, cause)
		}
	}
}

func (s *Session) onScan(ln *lane, h *wire.Header) {
	b := &ln.backlog
	if b.scan, b.scanWaits = h.Seq, h.Flags&wire.Wait != 0; h.Flags&wire.Restart != 0 {
		b.unlisted = ln.queue.Front()
	}
	s.schedule(ln)
}

// listTags answers a Scan if it is time to. It reports false if the link has no room.
func (s *Session) listTags(ln *lane) bool {
	b := &ln.backlog
	if b.unlisted == nil && b.scanWaits {
		return true
	}
	if !s.hasRoom() {
		return false
	}
	var tags [wire.MaxTags * 8]byte
	count := 0
	for ; b.unlisted != nil && count < wire.MaxTags; count++ {
		wire.PutWord(tags[:], count, b.unlisted.Tag)
		b.unlisted = b.unlisted.inLane.Next()
	}
	s.emit(wire.Header{Kind: wire.Tags, Space: ln.id, Tag: b.scan}, tags[:8*count])
	b.scan = 0
	return true
}
