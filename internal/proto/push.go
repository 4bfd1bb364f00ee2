package proto

import (
	"github.com/sennit-go/sennit/internal/base/chain"
	"github.com/sennit-go/sennit/internal/base/shrink"
	"github.com/sennit-go/sennit/internal/errs"
	"github.com/sennit-go/sennit/internal/wire"
	"github.com/sennit-go/sennit/link"
)

// turnBytes is how much of one message goes before the others that are being pulled get a turn.
const turnBytes = 1 << 20

// pushes is the sending half of rendezvous. A message is announced, and stays in its sender's buffer
// until the receiver says Done. Once it is pulled, the channel takes ranges of it.
type pushes struct {
	announced map[uint64]*Op // by the sequence number of the announcement
	peak      int            // of that map
	ready     chain.List[Op] // have ranges to take
	bytes     int            // in those ranges
}

// add makes a range of op ready to be taken.
func (p *pushes) add(op *Op, offset, n int) {
	p.bytes -= op.spans.Bytes()
	op.spans.Add(offset, n)
	p.bytes += op.spans.Bytes()
	if n > 0 {
		p.ready.Push(&op.queue, op)
	}
}

// pulled gives the send that a range is of, unless that pull is over.
func (p *pushes) pulled(r link.Range) *Op {
	if op := p.announced[r.Message]; op != nil && op.pull == r.Pull {
		return op
	}
	return nil
}

func (p *Port) Transfers() link.Transfers {
	t := link.Transfers{WaitingBytes: p.pushes.bytes, Outgoing: len(p.pushes.announced), Incoming: p.pulls.count + len(p.pulls.sinks)}
	if op := p.pushes.ready.Front(); op != nil {
		_, t.NextBytes = op.spans.Front(op.Len)
	}
	return t
}

func (p *Port) Take(most int) (r link.Range, from *link.Buffer, last bool) {
	ready := &p.pushes.ready
	op := ready.Front()
	r = link.Range{Message: op.announcement, Pull: op.pull}
	r.Offset, r.Len = op.spans.Front(most)
	op.spans.Drop(r.Len)
	p.pushes.bytes -= r.Len
	op.turn += r.Len
	if last = op.spans.Bytes() == 0; last || op.turn >= turnBytes {
		op.turn = 0
		ready.Remove(&op.queue)
		if !last {
			ready.Push(&op.queue, op)
		}
	}
	return r, &op.buffer, last
}

func (p *Port) Source(r link.Range) *link.Buffer {
	if op := p.pushes.pulled(r); op != nil {
		return &op.buffer
	}
	return nil
}

func (p *Port) Requeue(r link.Range) bool {
	op := p.pushes.pulled(r)
	if op != nil {
		p.pushes.add(op, r.Offset, r.Len)
		p.Schedule()
	}
	return op != nil
}

// announce begins a rendezvous. Sending the data unasked saves a round trip if a receive is waiting, and
// is wasted if not. So it is done only on a flow whose last announcement was awaited, and while no other
// transfer hides the round trip.
func (s *Session) announce(op *Op) {
	op.flow.announced.Push(&op.inFlow, op)
	if s.sharing != nil && s.announceShared(op) {
		return
	}
	h := wire.Header{Kind: wire.Announce, Space: op.flow.id, Tag: op.Tag}
	if op.flow.awaited && op.transfer == nil && !op.flow.space.NeverAhead && len(s.pushes.announced) == 0 && max(op.Len, 1) <= s.out.channel.Capabilities().AheadBytes {
		h.Flags = wire.Ahead
	}
	s.announceAs(op, h, uint64(op.Len))
	if h.Flags == wire.Ahead {
		s.startPush(op, wire.AheadPull)
	}
}

// announceAs emits an Announce or a Found, whose payload is words.
func (s *Session) announceAs(op *Op, h wire.Header, words ...uint64) {
	h.Flags |= flagIf(op.transfer != nil, wire.Checked)
	op.state, op.announcement = announced, s.control(h, words...)
	s.pushes.announced[op.announcement] = op
	s.stats.Announced++
	s.noteSize(op.Len)
}

func (s *Session) forgetAnnouncement(op *Op) {
	shrink.Delete(&s.pushes.announced, op.announcement, &s.pushes.peak)
	s.stopPush(op)
}

func (s *Session) startPush(op *Op, pull uint64) {
	s.stopPush(op)
	op.pull, op.turn = pull, 0
	s.pushes.add(op, 0, op.Len)
	s.touch()
}

// stopPush ends the current pull of op, after which the channel does not read its buffer.
func (s *Session) stopPush(op *Op) {
	if op.pull != 0 {
		s.pushes.bytes -= op.spans.Bytes()
		s.pushes.ready.Remove(&op.queue)
		s.out.channel.Release(&op.buffer)
	}
	op.pull = 0
	op.spans.Reset()
}

// A pauser is a channel that looks a send's memory up afresh for each move.
type pauser interface {
	MayPause() bool
	Pause(b *link.Buffer)
}

// MayRebase reports whether the session's sends can be moved to other memory while they are under way.
func (s *Session) MayRebase() bool {
	p, ok := s.out.channel.(pauser)
	return ok && p.MayPause()
}

// Rebase has such a session's send go on from a copy of its data. Its first memory is not touched again.
func (s *Session) Rebase(op *Op, twin []byte) {
	if op.pull != 0 {
		s.out.channel.(pauser).Pause(&op.buffer)
	}
	if !op.Done() {
		op.buffer.Bytes = twin
	}
}

// retract asks the peer to refuse a message, unless a receive has matched it.
func (s *Session) retract(op *Op) {
	if !op.retracted {
		op.retracted = true
		s.control(wire.Header{Kind: wire.Retract, Tag: op.announcement})
	}
}

// onAnswer handles the receiver's frames about a message that this end announced, and may have
// withdrawn since.
func (s *Session) onAnswer(h *wire.Header) {
	op := s.pushes.announced[h.Tag]
	switch {
	case op == nil:
	case op.kind == serveGet:
		s.dropTransfer(op)
	case op.kind == put:
		if h.Kind == wire.Pull {
			s.startPush(op, h.Seq)
		}
	case h.Kind == wire.Pull && op.transfer != nil:
		s.onDevicePull(op, h)
	case h.Kind == wire.Pull:
		op.flow.awaited = h.Flags&wire.Awaited != 0
		s.startPush(op, h.Seq)
	case h.Kind == wire.Stop:
		s.stopPush(op)
	case h.Kind == wire.Done:
		s.delivered(op)
	case h.Flags&wire.Canceled != 0 && op.retracted:
		s.finishSend(op, errs.ErrCanceled)
	default:
		s.failSend(op, op.flow.refusalError(h.Flags))
	}
}

// delivered completes an announced send whose message the peer has.
func (s *Session) delivered(op *Op) {
	s.stats.MessagesSent++
	s.stats.BytesSent += uint64(op.Len)
	s.finishSend(op, nil)
}
