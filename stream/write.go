package stream

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/base/device"
)

// An outbound is a message whose segments are on their way.
type outbound struct {
	tag              sennit.Tag
	segments         [][]byte // and their sends, if an event loop has started them
	sends            []sennit.Request
	offered          int             // segments
	ctx              context.Context // that interrupt ends
	interrupt        context.CancelFunc
	fetched, revoked bool // a message that is not held counts as fetched
}

// Write sends the parts as one message. There may be none, and any may be empty. When it returns,
// for whatever reason, they are the caller's again.
//
// It waits until the message has left this process, as [sennit.Peer.Send] does. It does not wait for
// the other side to read while the unread messages, with this one, fit that side's window. A message
// of about 64 KiB or more does wait for the other process to take it, and one larger than the window
// waits for its read. Parts may be in GPU memory, from package cuda. A message with such a part waits
// for its read, whatever its size.
//
// If ctx ends first, the message arrives whole or not at all, and the stream stays usable. For one
// under about 64 KiB in host memory, an error means not at all. So if ctx ends when it is too late to take
// such a message back, Write gives nil with the message still on its way out: see [Stream.AwaitSent]. A Close
// or an Abort at that point gives [ErrClosed], and the message may still arrive.
func (s *Stream) Write(ctx context.Context, parts ...[]byte) error {
	size, marked, err := s.measure(parts)
	if err != nil {
		return err
	}
	if err := takeTurn(ctx, s.writeTurn); err != nil {
		return err
	}
	defer func() { <-s.writeTurn }()
	table := appendTable(make([]byte, 0, 32), parts, marked)
	if marked || len(table)+size > maxBodyBytes {
		return s.writeSegments(ctx, table, size, marked, parts)
	}
	s.mux.mu.Lock()
	defer s.mux.mu.Unlock()
	if err := s.awaitUnsent(ctx, func() bool { return s.writeErr != nil }); err != nil {
		return cmp.Or(s.writeErr, err)
	}
	if err := s.takeCredit(ctx, cost(len(table), size)); err != nil {
		return err
	}
	if err := s.mux.send(kindInline, s.id, table, parts...); err != nil {
		return err
	}
	return s.awaitWritten(ctx)
}

// awaitWritten ends the write of an inline message. It is too late to take that back, so the end of ctx ends only the wait.
func (s *Stream) awaitWritten(ctx context.Context) error {
	if s.awaitUnsent(ctx, func() bool { return s.closedHere }) == nil && s.unsent > 0 {
		return ErrClosed
	}
	return s.sendErr
}

// awaitUnsent waits until the stream's inline messages have all left the process, or giveUp reports true.
func (s *Stream) awaitUnsent(ctx context.Context, giveUp func() bool) (err error) {
	for err == nil && s.unsent > 0 && !giveUp() {
		err = s.await(ctx, s.writable, nil)
	}
	return err
}

// AwaitSent waits until every message that [Stream.Write] or [Stream.TryWrite] has taken has left this
// process, so that on a healthy link an exit loses none. If ctx has ended, it only looks.
func (s *Stream) AwaitSent(ctx context.Context) error {
	s.mux.mu.Lock()
	sent, err := s.unsent == 0, s.sendErr
	s.mux.mu.Unlock()
	if sent {
		return err
	}
	if err := takeTurn(ctx, s.writeTurn); err != nil {
		return err
	}
	defer func() { <-s.writeTurn }()
	s.mux.mu.Lock()
	defer s.mux.mu.Unlock()
	if err := s.awaitUnsent(ctx, func() bool { return false }); err != nil {
		return err
	}
	return s.sendErr
}

// TryWrite is [Stream.Write] with no waiting. It sends nothing, and reports false, unless the message
// is under about 64 KiB and in host memory, there is room for it, and no other write is in progress. The
// message may not have left the process when it returns: see [Stream.AwaitSent].
func (s *Stream) TryWrite(parts ...[]byte) (sent bool, err error) {
	size, marked, err := s.measure(parts)
	if err != nil {
		return false, err
	}
	table := appendTable(make([]byte, 0, 32), parts, marked)
	price := cost(len(table), size)
	s.mux.mu.Lock()
	defer s.mux.mu.Unlock()
	waits := marked || len(s.writeTurn) > 0 || len(table)+size > maxBodyBytes || price > s.creditOut || s.mux.full()
	if waits || s.writeErr != nil {
		return false, s.writeErr
	}
	s.creditOut -= price
	err = s.mux.send(kindInline, s.id, table, parts...)
	return err == nil, err
}

// measure gives a message's size, and whether any part is in device memory.
func (s *Stream) measure(parts [][]byte) (size int, marked bool, err error) {
	for _, part := range parts {
		size += len(part)
		marked = marked || device.Holds(part)
	}
	if len(parts) > MaxParts {
		return 0, false, fmt.Errorf("%w: %d parts, and the most is %d", ErrTooLarge, len(parts), MaxParts)
	}
	if size > s.theirs.messageBytes {
		return 0, false, fmt.Errorf("%w: %d bytes, and the other side's MaxMessageBytes is %d", ErrTooLarge, size, s.theirs.messageBytes)
	}
	return size, marked, nil
}

// cost is the credit that a message takes, given how many of its bytes the other side holds before the read.
func cost(tableBytes, heldBytes int) int { return overheadBytes + tableBytes + heldBytes }

// takeCredit waits until there is both the credit for a message, and room to queue its frame.
func (s *Stream) takeCredit(ctx context.Context, cost int) (err error) {
	for err == nil && s.writeErr == nil {
		switch {
		case cost > s.creditOut:
			err = s.await(ctx, s.writable, nil)
		case s.mux.full():
			err = s.await(ctx, s.writable, s.mux.room)
			s.mux.offerRoom() // to the next write that waits
		default:
			s.creditOut -= cost
			return nil
		}
	}
	return cmp.Or(err, s.writeErr)
}

func (s *Stream) writeSegments(ctx context.Context, table []byte, size int, marked bool, parts [][]byte) error {
	m := s.mux
	segments, piggyback := split(parts)
	m.mu.Lock()
	defer m.mu.Unlock()
	k, price := s.segmented(table, size, marked, piggyback)
	if err := s.takeCredit(ctx, price); err != nil {
		return err
	}
	out, err := s.beginOutput(ctx, k, table, len(segments), piggyback)
	for err == nil && !out.fetched {
		err = s.await(out.ctx, s.writable, nil)
	}
	if err == nil {
		m.mu.Unlock()
		err = awaitSends(out.ctx, m.startSends(out.tag, segments))
		m.mu.Lock()
	}
	return s.endSegments(ctx, out, err)
}

// segmented gives the kind and the cost of a message that is not inline. One that is held may yet be offered.
func (s *Stream) segmented(table []byte, size int, marked bool, piggyback []byte) (kind, int) {
	if price := cost(len(table), size); !marked && price <= s.theirs.windowBytes {
		return kindPrepaid, price
	}
	return kindHeld, cost(len(table), len(piggyback))
}

// beginOutput sends such a message's frame. endSegments must follow, even if it fails.
func (s *Stream) beginOutput(ctx context.Context, k kind, table []byte, segments int, piggyback []byte) (*outbound, error) {
	m := s.mux
	out := &outbound{tag: m.tagOut}
	out.ctx, out.interrupt = context.WithCancel(ctx)
	if k == kindHeld && m.offeredSegments+segments <= maxOfferedSegments {
		k, out.offered = kindOffered, segments
	}
	m.offeredSegments += out.offered
	m.tagOut += sennit.Tag(segments)
	s.output, out.fetched = out, k != kindHeld
	return out, m.send(k, s.id, binary.AppendUvarint(table, uint64(out.tag)), piggyback)
}

// endSegments gives the write's result, from that of its sends.
func (s *Stream) endSegments(ctx context.Context, out *outbound, err error) error {
	out.interrupt()
	s.output = nil
	s.mux.offeredSegments -= out.offered
	if err == nil && !out.revoked {
		return nil
	}
	s.revoke(out)
	if errors.Is(err, sennit.ErrPeerLost) {
		return err
	}
	return cmp.Or(s.writeErr, ctx.Err(), err)
}

// startSends sends synchronously, so that a segment which is given up leaves nothing behind in the
// other node's buffer.
func (m *mux) startSends(tag sennit.Tag, segments [][]byte) []sennit.Request {
	requests := make([]sennit.Request, len(segments))
	for i, segment := range segments {
		requests[i] = m.endpoint.space.StartSendSync(m.peer, tag+sennit.Tag(i), segment)
	}
	return requests
}

func awaitSends(ctx context.Context, requests []sennit.Request) (err error) {
	for _, r := range requests {
		if err != nil {
			_, _ = r.Abandon()
			continue
		}
		_, err = r.Wait(ctx)
		if err != nil && ctx.Err() != nil {
			_, err = r.Abandon() // nil if it has completed after all
		}
	}
	return err
}

// revoke tells the reader not to wait for a message.
func (s *Stream) revoke(out *outbound) {
	if !out.revoked && s.state != detached {
		out.revoked = true
		s.mux.sendControl(kindRevoke, s.id, numbers(uint64(out.tag)))
	}
}
