package proto

import (
	"github.com/sennit-go/sennit/internal/errs"
	"github.com/sennit-go/sennit/internal/proto/match"
	"github.com/sennit-go/sennit/internal/wire"
)

// A flow's queue of sends, and the sender's half of a search through it (see search.go). It keeps
// nothing for the peer but one Scan. A send that a Seek has found is early: it is announced, and also
// holds its place in the queue, so that it can go back there.

const onlyPeer = 1 // in a backlog's index

// backlog is what a search needs of a flow's queue.
type backlog struct {
	index     *match.Waiting[Op] // the sends that are not early; made by a Seek
	unlisted  *Op                // the first whose tag has not been listed
	scan      uint64             // the sequence number of the Scan to answer, or 0
	scanWaits bool
}

func (fl *flow) enqueue(op *Op) {
	fl.queue.Push(&op.inFlow, op)
	fl.count(op, 1)
	b := &fl.backlog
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

func (fl *flow) dequeue(op *Op) {
	b := &fl.backlog
	if b.unlisted == op {
		b.unlisted = op.inFlow.Next()
	}
	fl.queue.Remove(&op.inFlow)
	fl.count(op, -1)
	if b.index == nil {
		return
	}
	if !op.early {
		b.index.Remove(op.entry)
	}
	if op.entry, op.early = nil, false; fl.queue.Empty() {
		b.index = nil
	}
}

// count keeps track of the credit that queued sends need.
func (fl *flow) count(op *Op, sign int) {
	fl.queuedSlots += sign
	if fl.session.small(op) {
		fl.queuedBytes += sign * charge(op.Len)
	}
}

// first gives the earliest queued send that matches and is not early, or nil.
func (fl *flow) first(want match.Pattern) *Op {
	b := &fl.backlog
	if fl.queue.Empty() {
		return nil
	}
	if b.index == nil {
		b.index = new(match.Waiting[Op])
		for op := fl.queue.Front(); op != nil; op = op.inFlow.Next() {
			b.enter(op)
		}
	}
	return b.index.Find(want)
}

func (fl *flow) onSeek(want match.Pattern) {
	op := fl.first(want)
	if op == nil {
		fl.session.control(wire.Header{Kind: wire.Found, Flags: wire.Nothing, Space: fl.id}, 0)
		return
	}
	fl.backlog.index.Remove(op.entry)
	op.early = true
	fl.session.announceAs(op, wire.Header{Kind: wire.Found, Space: fl.id, Tag: op.Tag}, uint64(op.Len))
}

// onDecline takes an early send back, unless its turn has come meanwhile.
func (s *Session) onDecline(id uint64) {
	op := s.pushes.announced[id]
	if op == nil || !op.early {
		return
	}
	s.control(wire.Header{Kind: wire.Withdraw, Tag: id})
	if op.retracted {
		s.finishSend(op, errs.ErrCanceled)
		return
	}
	s.forgetAnnouncement(op)
	op.state, op.early = queued, false
	op.flow.backlog.index.Add(op.entry)
}

// settleEarly makes an early send an ordinary announced one.
func (fl *flow) settleEarly(op *Op) {
	fl.dequeue(op)
	fl.announced.Push(&op.inFlow, op)
}

// failQueued is for a peer that is closing, and has no room. It answers for early sends by itself.
// Later sends fail too, as they would arrive past a gap that the peer does not know of.
func (fl *flow) failQueued(cause error) {
	if fl.sendErr == nil {
		fl.sendErr, fl.refusal = cause, cause
	}
	for op := fl.queue.Front(); op != nil; op = fl.queue.Front() {
		if op.early {
			fl.settleEarly(op)
		} else {
			fl.session.failSend(op, cause)
		}
	}
}

func (fl *flow) onScan(h *wire.Header) {
	b := &fl.backlog
	if b.scan, b.scanWaits = h.Seq, h.Flags&wire.Wait != 0; h.Flags&wire.Restart != 0 {
		b.unlisted = fl.queue.Front()
	}
	fl.schedule()
}

// listTags answers a Scan if it is time to. It reports false if the channel has no room.
func (fl *flow) listTags() bool {
	s := fl.session
	b := &fl.backlog
	if b.unlisted == nil && b.scanWaits {
		return true
	}
	if !s.out.hasRoom() {
		return false
	}
	tags, count := s.core.payload[:], 0
	for ; b.unlisted != nil && count < wire.MaxTags; count++ {
		wire.PutWord(tags, count, b.unlisted.Tag)
		b.unlisted = b.unlisted.inFlow.Next()
	}
	s.emit(wire.Header{Kind: wire.Tags, Space: fl.id, Tag: b.scan}, tags[:8*count])
	b.scan = 0
	return true
}
