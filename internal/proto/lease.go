package proto

import "github.com/sennit-go/sennit/internal/lease"

// A guest does what TrySend and DeliverSmall do, on copies of the counters that they change. All their other
// conditions are judged here, once, as nothing else changes the protocol's state during a lease.

// A lender is a channel whose socket a guest can use.
type lender interface {
	MayLend() bool
	Lend(to *lease.Socket) bool
	TakeBack(from *lease.Socket, sent, received uint64) (logged int)
}

// UsesRings reports whether the session's channel is a pair of rings.
func (s *Session) UsesRings() bool { return s.out.rings != nil }

// NeverLeased reports whether the session has a channel that no guest can use.
func (s *Session) NeverLeased() bool {
	o := &s.out
	return o.channel != nil && o.rings == nil && (o.lender == nil || !o.lender.MayLend())
}

// Gathering reports whether the channel is holding back a burst of sends.
func (s *Session) Gathering() bool { return s.out.held }

// gatheredBytes is how much a guest may add to such a burst before the channel sees it.
const gatheredBytes = 16 << 10

// Lease copies the session's state to l, unless it is in the middle of something. Without rings it needs a socket too,
// which may be nil.
func (s *Session) Lease(l *lease.Link, socket *lease.Socket) bool {
	o := &s.out
	switch {
	case o.channel == nil || len(o.overflow) > 0 || s.close.err != nil:
		return false
	case o.rings != nil && o.rings.Writer != nil && !o.rings.Claimed:
		o.rings.Lease(l)
	case o.lender != nil && socket != nil && s.ignoresAcks() && o.lender.Lend(socket):
		socket.NotEager, socket.EagerAcked = o.seq-o.eager, 0
	default:
		return false
	}
	l.SeqOut, l.SeqIn, l.EagerIn, l.BytesOut, l.BytesIn = o.seq, s.in.seq, s.in.eager, 0, 0
	return true
}

// ignoresAcks reports whether nothing waits for an Ack, or for the socket, so that a guest may have those to itself.
func (s *Session) ignoresAcks() bool {
	t := s.Port().Transfers()
	return !s.out.held && t.Incoming+t.Outgoing == 0 && s.sends.unsent.Empty() && !s.awaitsAck()
}

// EndLease copies the state back, after that of the session's lanes. It reports whether a message has come.
func (s *Session) EndLease(l *lease.Link, socket *lease.Socket) (heard bool) {
	o, received, sent := &s.out, l.SeqIn-s.in.seq, s.out.seq
	o.eager, o.seq = o.eager+l.SeqOut-o.seq, l.SeqOut
	s.in.seq, s.in.eager = l.SeqIn, l.EagerIn
	s.core.eagerIn += received
	s.stats.BytesSent += l.BytesOut
	s.stats.BytesReceived += l.BytesIn
	if socket == nil {
		o.rings.EndLease(l)
	} else {
		o.bytes += uint64(o.lender.TakeBack(socket, sent, l.SeqIn))
		o.seqAcked = max(o.seqAcked, socket.SeqAcked)
		o.confirm(socket.EagerAcked)
	}
	return received > 0
}

// A FlowLease is a flow whose credit is with the guest.
type FlowLease struct {
	flow  *flow
	terms lease.Lane
}

// Lease copies the credit of the flow with s to l, unless there is no such flow or it has stopped.
// linked says that the session is leased.
func (sp *Space) Lease(s *Session, l *lease.Lane, f *FlowLease, linked bool) bool {
	fl := f.flow
	if fl == nil || fl.session != s || !fl.inSession.Linked() {
		fl = s.flows.bySpace[sp.id]
	}
	if fl == nil || fl.space != sp || fl.stopped {
		return false
	}
	*l = lease.Lane{Space: fl.id}
	switch {
	case fl.sendErr != nil || !fl.queue.Empty():
	case linked:
		l.SlotsOut, l.BytesOut = int32(fl.slots), int32(fl.bytes)
	case s.out.held:
		l.BytesOut = gatheredBytes
	}
	l.Receives = sp.admitsGuest() && fl.admitsGuest()
	l.SlotsIn, l.BytesIn = fl.slotsIn.spare(), fl.bytesIn.spare()
	f.flow, f.terms = fl, *l
	return true
}

// LeaseAny is Lease for receives from any peer.
func (sp *Space) LeaseAny(l *lease.Lane) bool {
	*l = lease.Lane{Receives: sp.GuestMayReceive(nil)}
	return sp.err == nil
}

// GuestMayReceive reports whether no message or receive that the node has could come before a new receive from s,
// or from any peer if s is nil.
func (sp *Space) GuestMayReceive(s *Session) bool {
	if !sp.admitsGuest() {
		return false
	} else if s == nil {
		return sp.waiting.Empty() && sp.searches.Empty()
	}
	fl := s.flows.bySpace[sp.id]
	return fl != nil && fl.admitsGuest()
}

func (fl *flow) admitsGuest() bool { return fl.slotsIn.held == 0 && fl.search == nil && fl.gaps == nil }

func (sp *Space) admitsGuest() bool {
	return sp.posted.Len() == 0 && sp.gapped|sp.unreportedCount == 0 && !sp.closing
}

// spare gives how much can be used with flow.ample still true.
func (a *account) spare() int32 { return int32(a.promised - a.window>>1 - 1) }

// End books the credit that the guest has used, and reports whether it has used any.
func (f *FlowLease) End(l *lease.Lane) (used bool) {
	fl, was := f.flow, &f.terms
	if l.Link == lease.NoLink {
		return false
	}
	fl.slots -= int(was.SlotsOut - l.SlotsOut)
	fl.bytes -= int(was.BytesOut - l.BytesOut)
	fl.slotsIn.promised -= int(was.SlotsIn - l.SlotsIn)
	fl.bytesIn.promised -= int(was.BytesIn - l.BytesIn)
	if o := &fl.session.out; l.LastSeq != 0 {
		fl.lastEager = o.eager + l.LastSeq - o.seq
	}
	return l.LastSeq != 0 || l.SlotsIn != was.SlotsIn
}
