package proto

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/sennit-go/sennit/internal/base/atomics"
	"github.com/sennit-go/sennit/internal/base/chain"
	"github.com/sennit-go/sennit/internal/errs"
	"github.com/sennit-go/sennit/internal/wire"
)

// requests is the opener's half of the accesses that go as frames. They leave in the order in which they were started.
// They need no credit, as the owner keeps nothing for them but its replies and its transfers, and this end limits both.
type requests struct {
	remotes   map[uint64]*Remote // by the region's number
	queue     chain.List[Op]
	asked     []asked // from first on: the small ones that have no Reply, oldest first
	first     int
	cost      int            // of those
	transfers map[uint64]*Op // by the sequence number of the Transfer
	puts      int            // that are not known to be over

	payload     []byte // of the frame that is being emitted
	data        [1][]byte
	remotesPeak int
}

// asked is a small request. It outlasts its operation, if that is a put or is abandoned.
type asked struct {
	seq    uint64
	kind   Kind
	op     *Op
	remote *Remote
	order  uint64
	number uint64 // of the region, for an Open
	bytes  int    // of the Reply's payload
	fence  bool   // an empty put, whose Reply shows that the owner has seen a transfer withdrawn
}

const (
	mostTransfers = 64
	mostCost      = 512 << 10
	askCost       = 128 // beyond a Reply's payload
)

// smallAccessBytes is the longest put or get whose data goes in a frame.
func (s *Session) smallAccessBytes() int { return min(wire.MaxSmallBytes, s.out.eagerLimit-16) }

func (q *requests) idle() bool {
	return q.queue.Empty() && q.first == len(q.asked) && len(q.transfers) == 0
}

func (s *Session) request(op *Op) *Op {
	q := op.request
	if s.Closing() {
		op.Err = cmp.Or(s.close.err, s.closedHere())
	} else if q.notification.Space != nil {
		q.flow, op.Err = s.expectNotification(q.notification.Space)
	}
	if op.Err != nil {
		q.reset()
		return op
	}
	if r := q.remote; r != nil {
		s.sends.order++
		r.count++
		q.order = s.sends.order
	}
	if op.kind == put {
		s.requests.puts++
	}
	atomics.Order()
	s.core.beginAccess(op, accessQueued)
	if s.requests.queue.Push(&op.queue, op); s.requests.queue.Front() == op && s.emitRequests() {
		s.touch()
	}
	return op
}

// emitRequests sends what it can of the queue, and reports whether it ran out of room in the channel.
func (s *Session) emitRequests() (stuck bool) {
	all := &s.requests
	for op := all.queue.Front(); op != nil; op = all.queue.Front() {
		q := op.request
		moves := op.kind == put || op.kind == get
		switch bulk := moves && (len(q.ranges) > 1 || q.bytes > s.smallAccessBytes() || q.onDevice || q.remote.OnDevice); {
		case q.fenced:
			return false
		case moves && q.bytes == 0:
			all.queue.Remove(&op.queue)
			s.finishRequest(op, nil)
		case bulk && len(all.transfers) == mostTransfers, !bulk && all.cost >= mostCost:
			return false
		case !s.out.hasRoom():
			return true
		case bulk:
			all.queue.Remove(&op.queue)
			s.emitTransfer(op)
		case !s.emitSmall(op):
			return true
		}
	}
	return false
}

// emitSmall reports false if the channel has no room. A put completes at once, unless its notification has to wait.
func (s *Session) emitSmall(op *Op) bool {
	c, o, all, q := s.core, &s.out, &s.requests, op.request
	a := asked{seq: o.seq + 1, kind: op.kind, op: op, remote: q.remote, order: q.order}
	h := wire.Header{Seq: a.seq}
	var payload []byte
	var notified *flow
	switch op.kind {
	case openRegion:
		h.Kind, payload, a.number = wire.Open, q.key[:], wire.Word(q.key[:], 0)
	case get:
		h.Kind, h.Tag, payload, a.bytes = wire.Get, uint64(q.ranges[0].Offset), c.encode(uint64(q.bytes)), q.bytes
	case atomicOp:
		h.Kind, h.Tag, a.bytes = wire.Atomic, uint64(q.atomic.Offset), 8
		payload = c.encode(uint64(q.atomic.Op)|uint64(q.atomic.Bytes)<<8, uint64(q.atomic.Operand), uint64(q.atomic.Compare))
	default:
		h.Kind, h.Tag, all.data[0] = wire.Put, uint64(q.ranges[0].Offset), q.ranges[0].Bytes
		if fl := q.flow; fl != nil && fl.sendErr == nil && fl.queue.Empty() && fl.slots > 0 {
			notified = fl
			h.Flags, payload = wire.Notifies, c.encode(notified.id, q.notification.Tag)
		}
	}
	if q.remote != nil {
		h.Space = q.remote.number
	}
	h.Len = uint32(len(payload) + len(all.data[0]))
	h.Put(o.header[:])
	sent := o.channel.Send(&o.header, payload, all.data[:])
	if all.data[0] = nil; !sent {
		return false
	}
	if o.bytes += wire.HeaderBytes + uint64(h.Len); notified != nil {
		s.countSent(notified, 0)
		notified.notificationOver(q.order, true, false)
	} else {
		o.seq++
	}
	if o.queue != nil {
		s.touch()
	}
	all.queue.Remove(&op.queue)
	if op.state, op.announcement = accessAsked, a.seq; op.kind == put && (notified != nil || q.flow == nil) {
		a.op = nil
		c.completeAccess(op, nil)
	}
	all.add(a)
	return true
}

func (q *requests) add(a asked) { q.asked, q.cost = append(q.asked, a), q.cost+askCost+a.bytes }

// emitTransfer asks for as many of op's ranges as one frame can name.
func (s *Session) emitTransfer(op *Op) {
	all, q := &s.requests, op.request
	ranges := q.ranges[q.next:min(len(q.ranges), q.next+s.out.eagerLimit/16)]
	payload := slices.Grow(all.payload[:0], 16*len(ranges))[:16*len(ranges)]
	op.Len, q.next = 0, q.next+len(ranges)
	for i, each := range ranges {
		wire.PutWord(payload, 2*i, uint64(each.Offset))
		wire.PutWord(payload, 2*i+1, uint64(len(each.Bytes)))
		op.addPart(each.Bytes)
	}
	if q.onDevice {
		op.useDevice()
	}
	if len(ranges) <= keptParts {
		all.payload = payload
	}
	h := wire.Header{Kind: wire.Transfer, Space: q.remote.number}
	if op.kind == put {
		h.Flags = wire.Writes | flagIf(op.Len <= s.out.channel.Capabilities().AheadBytes, wire.Ahead)
	}
	seq := s.emit(h, payload)
	if all.transfers == nil {
		all.transfers = map[uint64]*Op{}
	}
	all.transfers[seq], op.state = op, accessMoving
	s.noteSize(op.Len)
	if op.kind == get {
		op.announcement, op.pull = seq+wire.GetMessage, seq
		s.addSink(op)
		return
	}
	op.announcement, op.pull, s.pushes.announced[seq] = seq, 0, op
	if h.Flags&wire.Ahead != 0 {
		s.startPush(op, wire.AheadPull)
	}
}

// endTransfer tells the owner, unless that has ended the transfer itself.
func (s *Session) endTransfer(op *Op, tell bool) {
	if tell && op.kind == put {
		s.control(wire.Header{Kind: wire.Withdraw, Tag: op.announcement})
	} else if tell {
		s.control(wire.Header{Kind: wire.Done, Tag: op.announcement})
	}
	s.endBulk(op)
	delete(s.requests.transfers, op.announcement&^wire.GetMessage)
	op.Len = op.request.bytes
}

// transferred goes on after a transfer that has succeeded.
func (s *Session) transferred(op *Op) {
	err := op.deviceErr()
	if s.endTransfer(op, op.kind == get); err != nil {
		s.failRequest(op, err)
	} else if op.request.next < len(op.request.ranges) {
		s.emitTransfer(op)
	} else {
		s.finishRequest(op, nil)
	}
}

func (s *Session) onReply(h *wire.Header, payload []byte) error {
	atomics.Order()
	var refusal error
	if h.Flags&wire.Leaving != 0 {
		refusal = &errs.ClosedError{Peer: s.peer}
	} else if h.Flags&wire.Faulted != 0 {
		refusal = s.faulted()
	} else if h.Flags&wire.Refused != 0 {
		refusal = s.noRegion()
	}
	all := &s.requests
	if h.Flags&wire.Bulk != 0 {
		switch op := all.transfers[h.Tag]; {
		case op == nil: // it has been abandoned
		case refusal != nil:
			s.endTransfer(op, false)
			s.failRequest(op, refusal)
		case op.kind == get:
			return errors.New("it confirmed a transfer that only this end can")
		default:
			s.transferred(op)
		}
		return nil
	}
	for all.first < len(all.asked) && all.asked[all.first].seq < h.Tag && all.asked[all.first].kind == put {
		s.answered(nil)
	}
	if all.first == len(all.asked) || all.asked[all.first].seq != h.Tag {
		return errors.New("it answered a request out of turn")
	}
	if refusal == nil {
		if err := s.keepResult(&all.asked[all.first], payload); err != nil {
			return err
		}
	}
	s.answered(refusal)
	return nil
}

func (s *Session) keepResult(a *asked, payload []byte) error {
	switch op := a.op; {
	case a.kind == openRegion:
		r, err := s.onOpened(a.number, payload)
		if op != nil {
			op.request.opened = r
		}
		return err
	case len(payload) != a.bytes:
		return errors.New("it answered a request with the wrong length")
	case op == nil:
	case a.kind == get:
		copy(op.request.ranges[0].Bytes, payload)
	case a.kind == atomicOp:
		if op.request.result = int64(wire.Word(payload, 0)); op.request.old != nil {
			*op.request.old = op.request.result
		}
	}
	return nil
}

// answered ends the oldest small request.
func (s *Session) answered(err error) {
	all := &s.requests
	a := all.asked[all.first]
	all.asked[all.first] = asked{}
	all.cost -= askCost + a.bytes
	if all.first++; 2*all.first >= len(all.asked) {
		if all.asked, all.first = slices.Delete(all.asked, 0, all.first), 0; len(all.asked) == 0 && cap(all.asked) > 4*keptParts {
			all.asked = nil
		}
	}
	switch {
	case a.op != nil && err != nil:
		s.failRequest(a.op, err)
	case a.op != nil:
		s.finishRequest(a.op, nil)
	default:
		lost := err != nil && a.kind == put && !a.fence
		if lost {
			a.remote.lost = cmp.Or(a.remote.lost, err)
		}
		if lost = lost && !a.remote.excused; lost {
			a.remote.unseen++
			s.sends.failed.add(err)
		}
		if a.kind == put {
			s.putOver(a.order, lost)
		}
		s.requestOver(a.remote, a.order)
	}
}

func (s *Session) requestOver(r *Remote, order uint64) {
	if r != nil {
		r.finished(order)
	}
	if s.close.requested || !s.requests.queue.Empty() {
		s.touch()
	}
}

// failRequest completes an access that its caller did not give up. A put is counted for Flush and Close.
func (s *Session) failRequest(op *Op, err error) {
	if r := op.request.remote; op.kind == put {
		r.lost = cmp.Or(r.lost, err)
		s.countLostPut(op, err)
	}
	s.finishRequest(op, err)
}

// finishRequest completes an access that is in no list of the session's. A put with a notification becomes its send.
func (s *Session) finishRequest(op *Op, err error) {
	q := op.request
	r, order := q.remote, q.order
	if err == nil && q.flow != nil {
		if err = q.flow.notify(op); err == nil {
			s.requestOver(r, order)
			return
		}
	}
	if op.kind == put {
		s.putOver(order, op.unseen)
	}
	s.completeRequest(op, err)
	s.requestOver(r, order)
}

// withdrawRequest gives an access up. If it has been asked for, it may happen all the same, in whole or in part.
func (s *Session) withdrawRequest(op *Op, cause error) {
	all := &s.requests
	switch q := op.request; {
	case op.state == accessQueued:
		all.queue.Remove(&op.queue)
		s.finishRequest(op, cause)
	case op.state == accessMoving && op.kind == get:
		s.endTransfer(op, true)
		s.finishRequest(op, cause)
	case op.state == accessMoving: // its data may still land, so it is not over for a flush
		s.endTransfer(op, true)
		all.add(asked{seq: s.control(wire.Header{Kind: wire.Put, Space: q.remote.number}), kind: put, remote: q.remote, order: q.order, fence: true})
		s.completeRequest(op, cause)
		s.touch() // another transfer may have its place
	default:
		waiting := all.asked[all.first:]
		at, _ := slices.BinarySearchFunc(waiting, op.announcement, func(a asked, seq uint64) int { return cmp.Compare(a.seq, seq) })
		waiting[at].op = nil
		s.completeRequest(op, cause)
	}
}

// endRequests is for a session whose messages have stopped.
func (s *Session) endRequests(cause error) {
	all := &s.requests
	for all.first < len(all.asked) {
		s.answered(cause)
	}
	for _, seq := range slices.Sorted(maps.Keys(all.transfers)) {
		op := all.transfers[seq]
		s.endTransfer(op, false)
		s.failRequest(op, cause)
	}
	for op := all.queue.Front(); op != nil; op = all.queue.Front() {
		all.queue.Remove(&op.queue)
		s.failRequest(op, cause)
	}
}
