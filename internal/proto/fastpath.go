package proto

import (
	"github.com/sennit-go/sennit/internal/base/device"
	"github.com/sennit-go/sennit/internal/links/shm/ring"
	"github.com/sennit-go/sennit/internal/proto/match"
	"github.com/sennit-go/sennit/internal/wire"
)

// Fast paths for the commonest message: a small one, in the same flow as the one before, with credit to
// spare. Each changes nothing unless all its conditions hold, and then does just what the general path
// would. They are the only part of the protocol that reads or writes rings: a call through an interface would
// add several percent to such a message. bindings/mpi/guest.h does the same in C: see lease.go.

const mostFrames, frameBytes = 128, 2 << 10 // for one DeliverSmall, where a long frame counts as several

const inFirstLine = ring.ShortFrameBytes - wire.HeaderBytes

// TrySend sends a small message at once if nothing is in its way. Otherwise it does nothing.
func (sp *Space) TrySend(s *Session, tag uint64, buf []byte) bool {
	if device.Holds(buf) {
		return false
	}
	fl, o := s.flows.lastOut, &s.out
	if fl == nil || fl.space != sp {
		if fl = s.flows.bySpace[sp.id]; fl == nil || fl.space != sp {
			return false
		}
		s.flows.lastOut = fl
	}
	if fl.sendErr != nil || !fl.queue.Empty() || len(buf) > o.eagerLimit || fl.slots == 0 || fl.bytes < charge(len(buf)) {
		return false
	}
	rings := o.rings
	if rings == nil || len(o.overflow) > 0 || rings.Claimed {
		return fl.sendEager(tag, len(buf), buf, nil)
	}
	var wake bool
	w, size := rings.Writer, wire.HeaderBytes+len(buf)
	if short := w.Short(); short != nil && size <= len(short) {
		wire.PutEager(short[:], len(buf), o.seq+1, fl.id, tag)
		copy(short[wire.HeaderBytes:], buf)
		if wake = w.CommitShort(size); w.Position()%ring.BatchBytes == 0 && !s.core.heardSince(&o.batchMark) {
			w.PrepareBatch()
		}
	} else if frame := w.Reserve(size); frame != nil {
		lone := s.core.heardSince(&o.loneMark)
		// The reader polls the first cache line, so that is written last and in one go, unless it is to see the parts.
		switch payload := frame[wire.HeaderBytes:]; {
		case len(buf) >= ring.LeastPartsBytes && lone:
			wire.PutEager(frame, len(buf), o.seq+1, fl.id, tag)
			w.FillInParts(payload, buf)
		case len(buf) >= ring.LeastPartsBytes:
			w.Fill(payload, buf)
			wire.PutEager(frame, len(buf), o.seq+1, fl.id, tag)
		case size < ring.LongFrameBytes && len(buf) > inFirstLine:
			copy(payload[inFirstLine:], buf[inFirstLine:])
			*(*[inFirstLine]byte)(payload) = [inFirstLine]byte(buf)
			wire.PutEager(frame, len(buf), o.seq+1, fl.id, tag)
		default:
			copy(payload, buf)
			wire.PutEager(frame, len(buf), o.seq+1, fl.id, tag)
		}
		if wake = w.Commit(); lone && !wake {
			w.Prepare()
		}
	} else {
		return false
	}
	if wake {
		rings.Bell()
	}
	s.countSent(fl, len(buf))
	return true
}

// TryGive is TrySend for a buffer that is given, whose segment the peer has mapped. The caller then releases b.
func (sp *Space) TryGive(s *Session, tag uint64, b *Buffer) bool {
	fl, g := s.flows.lastOut, b.segment
	if fl == nil || fl.space != sp || fl.sendErr != nil || !fl.queue.Empty() || fl.slots == 0 || g == nil || g.regions > 0 || s.sharing == nil || !s.out.hasRoom() {
		return false
	}
	e := s.mayGiveWhole(g, len(b.Bytes))
	return e != nil && fl.sendGiven(e, tag, len(b.Bytes))
}

// heardSince reports whether the node has had a small message, from any peer, since the last call with this mark. If not,
// it is sending a run of messages. Writing in parts and prefetching help a lone message but slow a run, which gains from batches.
func (c *Core) heardSince(mark *uint64) bool {
	before := *mark
	*mark = c.eagerIn
	return before != c.eagerIn
}

// DeliverSmall delivers messages from the rings to the receives that are posted for them. more is as
// for Deliver.
func (p *Port) DeliverSmall() (moved, more bool) {
	s := (*Session)(p)
	fl, rings := s.flows.lastIn, s.out.rings
	if fl == nil || fl.stopped {
		return false, true
	}
	c, posted, r := s.core, &fl.space.posted, rings.Reader
	for left := mostFrames; left > 0; left-- {
		frame := r.Short()
		if frame == nil {
			frame, _ = r.Next() // the general path reports a fault
		}
		n := len(frame) - wire.HeaderBytes
		if n < 0 {
			if !moved && frame == nil && s.copyBegun(fl) {
				r.AwaitPart()
				continue
			}
			break
		} else if !wire.IsEager(frame, n, s.in.seq+1, fl.id) || !fl.ample(charge(n)) {
			break
		}
		tag := wire.TagOf(frame)
		op := posted.First(s.number, tag)
		if op == nil || op.kind != Recv || n > op.limit {
			break
		}
		posted.DropFirst()
		if op.Notify != nil && posted.Len() == 0 {
			rings.Writer.ExpectWrite()
		}
		copied := 0
		if n > frameBytes {
			left, copied = left-n/frameBytes, min(n, s.in.begun.copiedFor(op, s.in.seq+1))
		}
		copy(op.buffer.Bytes[copied:], frame[wire.HeaderBytes+copied:])
		op.Session, op.Tag, op.Len = s, tag, n
		s.countReceived(fl, n)
		c.pending--
		c.load -= int(op.load)
		op.state, op.buffer.Bytes = done, nil
		moved, more = true, op.Notify == nil || posted.Len() > 0
		op.notify()
		if r.Advance() {
			c.stalls++
			rings.Bell()
		}
		if posted.Len() == 0 {
			break
		}
	}
	if !moved {
		return false, true
	}
	r.Acknowledge(s.in.eager)
	return true, more
}

// begun says how much of a message that its sender is still writing has been copied to its receive.
type begun struct {
	op              *Op
	generation, seq uint64
	bytes           int
}

func (b *begun) copiedFor(op *Op, seq uint64) int {
	if b.op != op || b.generation != op.Generation || b.seq != seq {
		return 0
	}
	return b.bytes
}

// hasBegun reports whether part of the next message is in a posted receive's buffer. It has then as good as matched.
func (op *Op) hasBegun() bool {
	s := op.Session
	return s != nil && s.in.begun.copiedFor(op, s.in.seq+1) > 0
}

// copyBegun copies what there is of the next message to its receive, if no other message can take that.
// It reports whether there was anything new.
func (s *Session) copyBegun(fl *flow) bool {
	frame, seq := s.out.rings.Reader.Begun(), s.in.seq+1
	if len(frame) <= wire.HeaderBytes || fl.slotsIn.held > 0 {
		return false
	}
	n, op := wire.LenOf(frame), fl.space.posted.First(s.number, wire.TagOf(frame))
	if op == nil || op.kind != Recv || op.Session != s || n > op.limit || !wire.IsEager(frame, n, seq, fl.id) {
		return false
	}
	payload := frame[wire.HeaderBytes:min(len(frame), wire.HeaderBytes+n)]
	if from := s.in.begun.copiedFor(op, seq); from < len(payload) {
		copy(op.buffer.Bytes[from:], payload[from:])
		s.in.begun = begun{op, op.Generation, seq, len(payload)}
		return true
	}
	return false
}

func (s *Session) countReceived(fl *flow, n int) {
	s.in.seq++
	s.in.eager++
	s.core.eagerIn++
	fl.slotsIn.promised--
	fl.bytesIn.promised -= charge(n)
	s.stats.BytesReceived += uint64(n)
}

// Direct gives the ring from s if the next message on it, should it match, is a new receive's
// to take: in sp, nothing waits and nothing is posted.
func (sp *Space) Direct(s *Session) *ring.Reader {
	fl := s.flows.lastIn
	if s.out.rings == nil || fl == nil || fl.space != sp || fl.stopped || sp.posted.Len() > 0 || !sp.waiting.Empty() || fl.search != nil {
		return nil
	}
	return s.out.rings.Reader
}

// ExpectReply prepares for a send to s, which a caller that has waited for a message is likely to make next.
func (s *Session) ExpectReply() { s.out.rings.Writer.ExpectWrite() }

// Awaits gives the ring from which a posted receive's message should come, or nil.
func (op *Op) Awaits() *ring.Reader {
	if s := op.Session; op.state == posted && s != nil && s.out.rings != nil {
		return s.out.rings.Reader
	}
	return nil
}

// TakeDirect receives the next frame of the ring that Direct has just given, with no operation.
// It gives the message's tag and length, or a length of -1 if it has done nothing.
func (s *Session) TakeDirect(want, ignore uint64, buf []byte) (tag uint64, n int) {
	fl, r := s.flows.lastIn, s.out.rings.Reader
	frame := r.Short()
	if frame == nil {
		frame, _ = r.Next() // the general path reports a fault
	}
	if n = len(frame) - wire.HeaderBytes; n < 0 || n > len(buf) || !wire.IsEager(frame, n, s.in.seq+1, fl.id) || !fl.ample(charge(n)) {
		return 0, -1
	}
	if tag = wire.TagOf(frame); (tag^want)&^ignore != 0 {
		return 0, -1
	}
	copy(buf, frame[wire.HeaderBytes:])
	s.countReceived(fl, n)
	r.Acknowledge(s.in.eager)
	if r.Advance() {
		s.out.rings.Bell()
	}
	return tag, n
}

// TakeGiven is TakeDirect for a buffer that has been given. If the next frame ends a loan, as one often does before a
// buffer comes, it handles that instead. It reports whether it has done either, and b.Bytes is nil unless it took a buffer.
func (s *Session) TakeGiven(want, ignore uint64) (b Buffer, tag uint64, moved bool) {
	fl, r := s.flows.lastIn, s.out.rings.Reader
	var h wire.Header
	payload, err := h.ParseFrame(r.Short())
	switch {
	case err != nil || h.Seq != s.in.seq+1:
		return b, 0, false
	case h.Kind == wire.Release:
		if s.onRelease(&h) != nil { // the general path reports it
			return b, 0, false
		}
		s.in.seq++
	case h.Kind == wire.Eager && h.Space == fl.id && (h.Tag^want)&^ignore == 0 && fl.ample(0):
		g, size, err := s.borrowGiven(&h, payload)
		if err != nil {
			return b, 0, false
		}
		b = s.core.newBuffer(g, s.core.viewOf(g)[:size:size])
		s.countReceived(fl, 0)
		s.countTaken(size)
		s.stats.BytesReceived += uint64(size)
		r.Acknowledge(s.in.eager)
	default:
		return b, 0, false
	}
	if r.Advance() {
		s.out.rings.Bell()
	}
	return b, h.Tag, true
}

// TryPost is StartRecv for a plain receive from s that has to wait, in the flow used last.
// Otherwise it gives nil.
func (sp *Space) TryPost(s *Session, tag uint64, buf []byte) *Op {
	c := sp.core
	op := c.freeOps
	if fl := s.flows.lastIn; op == nil || fl == nil || fl.space != sp || fl.stopped || !sp.waiting.Empty() || fl.search != nil {
		return nil
	}
	c.reuse(op, Recv, s, tag)
	c.beginWith(op, posted, sp.loadOf(Recv, len(buf)))
	op.buffer.Bytes, op.limit, op.space = buf, len(buf), sp
	sp.posted.Add(&op.receive, match.Pattern{Peer: s.number, Tag: tag})
	return op
}
