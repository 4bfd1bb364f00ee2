package proto

import (
	"errors"
	"maps"
	"slices"

	"github.com/sennit-go/sennit/internal/base/atomics"
	"github.com/sennit-go/sennit/internal/base/memory"
	"github.com/sennit-go/sennit/internal/wire"
	"github.com/sennit-go/sennit/link"
)

// serving is the owner's half of the accesses that come as frames. Those are sequenced, so each happens once, whatever
// becomes of the links. A small one is done as it arrives. A transfer moves bulk data as a rendezvous does.
type serving struct {
	grants     map[uint64]*grant // by the region's number
	transfers  map[uint64]*Op    // by the name of their data
	unanswered uint64            // the last Put that no Reply has covered, or 0
	grantsPeak int
}

var errBadAccess = errors.New("it asked for an access that its region does not allow")

// onRequest handles a frame that names a region. The opener checks each access, so one that is not allowed is a violation.
func (s *Session) onRequest(h *wire.Header, payload []byte) error {
	var notification wire.Header
	if h.Kind == wire.Put && h.Flags&wire.Notifies != 0 {
		if len(payload) < 16 {
			return errBadAccess
		}
		notification, payload = wire.Header{Kind: wire.Eager, Space: wire.Word(payload, 0), Tag: wire.Word(payload, 1)}, payload[16:]
	}
	g := s.serving.grants[h.Space]
	switch {
	case s.close.phase >= byeSent && (h.Kind != wire.Put || g == nil || g.region.closing):
		// The goodbye tells the peer that it has no answer. A put is still done, as a message may follow it.
	case h.Kind == wire.Open:
		s.onOpen(h, payload)
	case h.Kind == wire.Left:
		if g != nil && g.region.closing {
			g.close()
		}
	case g == nil || g.region.closing:
		s.reply(h, wire.Refused, nil)
	case h.Kind == wire.Transfer:
		g.accessed()
		return s.onTransfer(g, h, payload)
	default:
		g.accessed()
		err := s.serve(g.region, h, payload)
		if err == nil && notification.Kind != 0 {
			err = s.onEager(&notification, nil)
		}
		return err
	}
	if notification.Kind == 0 {
		return nil
	}
	s.in.eager++ // the message is dropped with its put
	fl, err := s.flowFor(&notification)
	if fl != nil {
		err = fl.spend(0)
	}
	return err
}

func (g *grant) accessed() {
	g.expectFrames()
	g.session.core.pool.Accessed()
}

// part gives n bytes of the region from offset, or nil if the peer may not have them. n must not be 0.
func (r *Region) part(offset, n uint64, write bool) []byte {
	if size := uint64(len(r.mem)); n == 0 || n > size || offset > size-n || write && !r.writable {
		return nil
	}
	return r.mem[offset:][:n]
}

func (s *Session) serve(r *Region, h *wire.Header, payload []byte) error {
	if r.onDevice != nil && len(payload) > 0 { // only a transfer reaches that, and an empty put is a fence
		return errBadAccess
	}
	atomics.Order()
	defer atomics.Order()
	switch h.Kind {
	case wire.Put:
		part := r.part(h.Tag, uint64(len(payload)), true)
		if part == nil && len(payload) > 0 {
			return errBadAccess
		}
		copy(part, payload)
		if s.close.phase < byeSent {
			s.serving.unanswered = h.Seq
			s.touch()
		}
	case wire.Get:
		part := r.part(h.Tag, wire.Word(payload, 0), false)
		if part == nil || len(part) > s.smallAccessBytes() {
			return errBadAccess
		}
		s.reply(h, 0, part)
	default:
		op, width := atomics.Op(payload[0]), uint64(payload[1])
		word := r.part(h.Tag, width, op != atomics.Load)
		if word == nil || !op.Valid() || width != 4 && width != 8 || uint64(memory.Address(word))%width != 0 {
			return errBadAccess
		}
		old := atomics.Apply(op, word, int64(wire.Word(payload, 1)), int64(wire.Word(payload, 2)))
		s.reply(h, 0, s.core.encode(uint64(old)))
	}
	return nil
}

func (s *Session) reply(to *wire.Header, flags wire.Flags, payload []byte) {
	if to.Kind == wire.Transfer {
		flags |= wire.Bulk
	} else {
		s.serving.unanswered = 0
	}
	atomics.Order()
	s.emit(wire.Header{Kind: wire.Reply, Flags: flags, Tag: to.Seq}, payload)
}

// answerPuts confirms all the puts so far with one Reply.
func (s *Session) answerPuts() {
	if seq := s.serving.unanswered; seq != 0 {
		s.reply(&wire.Header{Kind: wire.Put, Seq: seq}, 0, nil)
	}
}

func (s *Session) onTransfer(g *grant, h *wire.Header, ranges []byte) error {
	if s.close.requested { // or else the peer could put the goodbye off for ever
		s.reply(h, wire.Refused|wire.Leaving, nil)
		return nil
	}
	if len(s.serving.transfers) == mostTransfers || len(ranges)%16 != 0 {
		return errBadAccess
	}
	writes := h.Flags&wire.Writes != 0
	op := s.core.newOp(serveGet, s, 0)
	for i := 0; i < len(ranges)/8; i += 2 {
		part := g.region.part(wire.Word(ranges, i), wire.Word(ranges, i+1), writes)
		if op.addPart(part); part == nil || op.Len < 0 {
			return errBadAccess
		}
	}
	if g.region.onDevice != nil {
		op.useDevice()
	}
	atomics.Order()
	op.useRequest().grant, op.announcement, op.pull = g, h.Seq, 0
	g.transfers++
	s.noteSize(op.Len)
	if writes {
		op.kind, op.pull = servePut, wire.AheadPull
		if h.Flags&wire.Ahead == 0 || h.Seq <= s.pulls.overtaken {
			op.pull = s.control(wire.Header{Kind: wire.Pull, Tag: h.Seq})
		}
		s.addSink(op)
	} else {
		op.announcement += wire.GetMessage
		s.pushes.announced[op.announcement] = op
		s.startPush(op, h.Seq)
	}
	if s.serving.transfers == nil {
		s.serving.transfers = map[uint64]*Op{}
	}
	s.serving.transfers[op.announcement] = op
	return nil
}

// addPart appends part to the memory of a transfer.
func (op *Op) addPart(part []byte) {
	op.Len += len(part)
	op.buffer.Parts, op.buffer.Ends = append(op.buffer.Parts, part), append(op.buffer.Ends, op.Len)
}

func (s *Session) addSink(op *Op) {
	if s.pulls.sinks == nil {
		s.pulls.sinks = map[uint64]*Op{}
	}
	op.spans.Reset()
	s.pulls.sinks[op.announcement] = op
}

// endBulk ends a transfer's bulk data, in either direction. The channel does not touch its memory again.
func (s *Session) endBulk(op *Op) {
	if op.kind == put || op.kind == serveGet {
		s.forgetAnnouncement(op)
	} else {
		delete(s.pulls.sinks, op.announcement)
		s.out.channel.Release(&op.buffer)
	}
	op.leaveDevice()
	atomics.Order()
	if clear(op.buffer.Parts); cap(op.buffer.Parts) > keptParts {
		op.buffer = link.Buffer{}
	}
	op.buffer.Parts, op.buffer.Ends, op.pull = op.buffer.Parts[:0], op.buffer.Ends[:0], 0
}

// transfers lists those that this end serves, in an order that repeats.
func (s *Session) transfers() (ops []*Op) {
	for _, name := range slices.Sorted(maps.Keys(s.serving.transfers)) {
		ops = append(ops, s.serving.transfers[name])
	}
	return ops
}

// finishTransfer is dropTransfer with a Reply, which goes before any Revoke.
func (s *Session) finishTransfer(op *Op, flags wire.Flags) {
	s.endBulk(op)
	s.reply(&wire.Header{Kind: wire.Transfer, Seq: op.announcement &^ wire.GetMessage}, flags, nil)
	s.forgetTransfer(op)
}

func (s *Session) dropTransfer(op *Op) {
	s.endBulk(op)
	s.forgetTransfer(op)
}

func (s *Session) forgetTransfer(op *Op) {
	g := op.request.grant
	delete(s.serving.transfers, op.announcement)
	op.request.reset()
	s.core.Recycle(op)
	if g.transfers--; g.region.closing {
		g.close()
	}
	if s.close.requested {
		s.touch()
	}
}

// endServing is for a session whose messages have stopped.
func (s *Session) endServing() {
	for _, op := range s.transfers() {
		s.dropTransfer(op)
	}
	for _, number := range slices.Sorted(maps.Keys(s.serving.grants)) {
		s.serving.grants[number].close()
	}
}
