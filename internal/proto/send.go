package proto

import (
	"github.com/sennit-go/sennit/internal/base/chain"
	"github.com/sennit-go/sennit/internal/base/device"
	"github.com/sennit-go/sennit/internal/wire"
	"github.com/sennit-go/sennit/link"
)

// sends keeps count of a session's sends.
type sends struct {
	order  uint64         // of the latest send or access
	count  int            // that are queued or announced
	unsent chain.List[Op] // have yet to leave the host

	failed     failures
	cutOff     error // why the session went with messages unacknowledged
	unanswered error // why this end stopped waiting for the peer's goodbye
}

// StartSend starts a send of kind Send or SyncSend. Its payload is buf, or else parts joined.
func (sp *Space) StartSend(s *Session, kind Kind, tag uint64, buf []byte, parts [][]byte) *Op {
	return sp.startSend(sp.core.newOp(kind, s, tag), nil, buf, parts)
}

// StartPackedSend starts a SyncSend of n bytes, which from makes as the channel takes them.
func (sp *Space) StartPackedSend(s *Session, tag uint64, from link.Packer, n int) *Op {
	op := sp.core.newOp(SyncSend, s, tag)
	op.Len, op.buffer.Packer = n, from
	if sp.startSend(op, nil, nil, nil).Done() {
		op.buffer.Packer = nil
	}
	return op
}

// startSend holds g, unless that is nil, until the send is over.
func (sp *Space) startSend(op *Op, g *segment, buf []byte, parts [][]byte) *Op {
	s := op.Session
	op.Len += len(buf)
	switch {
	case s.close.err != nil:
		return s.failAtStart(op, sp, s.close.err)
	case sp.err != nil:
		op.Err = sp.err
		return op
	}
	fl := s.flow(sp)
	if fl.peerShut {
		return s.failAtStart(op, sp, fl.shutError()) // the space's name may not have been known then
	} else if fl.refusal != nil && fl.sendErr == fl.refusal {
		return s.failAtStart(op, sp, fl.refusal)
	} else if fl.sendErr != nil {
		op.Err = fl.sendErr
		return op
	}
	for _, part := range parts {
		op.Len += len(part)
	}
	if op.segment = g; g != nil {
		g.holds++
	}
	op.buffer.Bytes, op.buffer.Parts = buf, append(op.buffer.Parts, parts...)
	s.sends.order++
	op.order = s.sends.order
	sp.core.begin(op, queued)
	if !device.Unused() && (device.Holds(buf) || device.HoldsAny(parts...)) {
		s.sendFromDevice(op, sp)
	}
	fl.send(op)
	return op
}

// send queues a send that has begun.
func (fl *flow) send(op *Op) {
	s := fl.session
	s.sends.count++
	fl.sends++
	op.flow, op.pull, op.retracted, op.bestEffort = fl, 0, false, false
	fl.enqueue(op)
	if fl.queue.Front() != op || !fl.emitQueued() {
		fl.schedule()
	}
}

// failAtStart fails a send to a peer that has left. Flush and Close count it just as they would
// if it had started a moment earlier.
func (s *Session) failAtStart(op *Op, sp *Space, err error) *Op {
	if op.Err = err; s.close.requested || sp.closing {
		return op
	}
	op.flow = s.flows.bySpace[sp.id]
	s.countFailure(op, err)
	return op
}

func (s *Session) small(op *Op) bool { return op.kind == Send && op.Len <= s.out.eagerLimit }

// emitQueued sends or announces what it can of fl's queue. It reports false if it stopped for
// want of room in the channel.
func (fl *flow) emitQueued() bool {
	s := fl.session
	for op := fl.queue.Front(); op != nil; op = fl.queue.Front() {
		small, cost := s.small(op) && !op.early, 0
		if op.transfer != nil && small {
			if op.fenced {
				break
			} else if !s.bringToHost(op) {
				continue
			}
		}
		var whole *export
		if small {
			cost = charge(op.Len)
		} else if op.kind == give {
			whole = s.mayGiveWhole(op.segment, op.Len)
		}
		switch {
		case fl.slots == 0 || fl.bytes < cost && !fl.dry:
			fl.ask(cost)
			return fl.backlog.scan == 0 || fl.listTags()
		case small && fl.bytes >= cost:
			fl.beforeNotices, s.flows.lastOut = fl.lastMessage(), fl // for BestEffort, which may follow
			if !fl.sendEager(op.Tag, op.Len, op.buffer.Bytes, op.buffer.Parts) {
				return false
			}
			if op.bestEffort {
				fl.markNotice()
			}
			s.finishSend(op, nil)
		case !s.out.hasRoom():
			return false
		case op.early:
			fl.slots--
			fl.settleEarly(op)
			s.control(wire.Header{Kind: wire.Place, Space: fl.id, Tag: op.announcement})
		case whole != nil:
			if !fl.sendGiven(whole, op.Tag, op.Len) {
				return false
			}
			s.finishSend(op, nil)
		default:
			fl.slots--
			fl.dequeue(op)
			s.announce(op)
		}
	}
	return fl.backlog.scan == 0 || fl.listTags()
}

// sendEager emits a message for which fl has credit, unless the channel has no room.
func (fl *flow) sendEager(tag uint64, n int, buf []byte, parts [][]byte) bool {
	s := fl.session
	o := &s.out
	if !o.hasRoom() {
		return false
	}
	wire.PutEager(o.header[:], n, o.seq+1, fl.id, tag)
	if !o.channel.Send(&o.header, buf, parts) {
		return false
	}
	o.bytes += wire.HeaderBytes + uint64(n)
	s.countSent(fl, n)
	if o.queue != nil {
		s.touch()
	}
	return true
}

func (s *Session) countSent(fl *flow, n int) {
	s.out.seq++
	s.out.eager++
	fl.lastEager = s.out.eager
	fl.slots--
	fl.bytes -= charge(n)
	s.stats.BytesSent += uint64(n)
}

// finishSend completes a send that is queued or announced.
func (s *Session) finishSend(op *Op, err error) {
	fl := op.flow
	if op.state == queued || op.early {
		fl.dequeue(op)
	}
	if op.state == announced {
		fl.announced.Remove(&op.inFlow)
		s.forgetAnnouncement(op)
	}
	if op.segment != nil {
		s.closeTicket(op)
		s.core.letGo(op.segment)
		op.segment = nil
	}
	op.leaveDevice()
	s.sends.count--
	fl.sends--
	if !op.unseen {
		op.flow = nil
	}
	clear(op.buffer.Parts)
	if cap(op.buffer.Parts) > keptParts {
		op.buffer.Parts = nil
	}
	op.buffer.Parts = op.buffer.Parts[:0]
	for f := s.flushes.Front(); f != nil; f = f.queue.Next() {
		f.sendFinished(op, fl, err)
	}
	if err == nil && op.state == queued && s.out.queue != nil {
		s.awaitTransmission(op, fl.space)
	} else {
		s.core.complete(op, err)
	}
	if s.close.requested || !s.flushes.Empty() {
		s.touch()
	}
}

// failSend completes a send that its sender did not give up, and counts it for Flush and Close.
func (s *Session) failSend(op *Op, err error) {
	if s.closeTicket(op) {
		s.delivered(op)
		return
	}
	if !op.bestEffort {
		s.countFailure(op, err)
	}
	s.finishSend(op, err)
}

func (fl *flow) failSends(err error) {
	for op := fl.announced.Front(); op != nil; op = fl.announced.Front() {
		fl.session.failSend(op, err)
	}
	for op := fl.queue.Front(); op != nil; op = fl.queue.Front() {
		fl.session.failSend(op, err)
	}
}

// withdraw gives up a send. If the peer has all of it already, it still arrives.
func (s *Session) withdraw(op *Op, cause error) {
	if s.closeTicket(op) {
		s.delivered(op)
		return
	}
	if op.state == announced {
		s.control(wire.Header{Kind: wire.Withdraw, Tag: op.announcement})
	}
	if op.flow.queue.Front() == op {
		op.flow.schedule() // the next in the queue may need less
	}
	s.finishSend(op, cause)
}
