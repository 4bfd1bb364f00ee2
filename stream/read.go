package stream

import (
	"context"
	"errors"

	"github.com/sennit-go/sennit"
)

// An inbound is a message that has been announced or has arrived, and is not yet read.
type inbound struct {
	kind         kind
	cost, size   int
	table        []byte
	piggyback    []byte // the parts that came in the frame, joined
	tag          sennit.Tag
	segmentCount int
	marked       bool // it has parts from a device
	attached     attachments

	allocators *allocators
	allocated  int   // how many of the segments, from the first, came from an allocator
	err        error // an allocator's failure

	segments [][]byte
	requests []sennit.Request // for the last of the segments, which have yet to arrive
	// While interrupt is set, the segments and requests belong to a read that has released the lock.
	interrupt context.CancelFunc
	dropped   bool
	awaited   bool // the reactor has the first request
}

// Read gives the next message, in parts as it was written. They are the caller's, to keep or change.
// Each part of [LargePartBytes] or more is an allocation of its own, into which it was received directly; the
// smaller ones share one. A part that was written from GPU memory comes from [Config.DeviceAllocator], if that is set.
//
// After the last message it gives io.EOF if the other side has closed or half-closed the stream,
// and otherwise the peer's error. If ctx ends first, the message is left for the next read.
func (s *Stream) Read(ctx context.Context) ([][]byte, error) {
	in, err := s.next(ctx, nil, false)
	if err != nil {
		return nil, err
	}
	return in.assemble(), nil
}

// ReadInto is [Stream.Read] into buf, with the parts joined. It gives their length. A message of
// one part that is larger than the window is usually received straight into buf, and so is one of a
// single part from GPU memory. buf may be GPU memory too.
//
// If buf is too small it fails with a *[sennit.TruncatedError], and the message stays readable.
// After any error, buf's contents are unspecified.
func (s *Stream) ReadInto(ctx context.Context, buf []byte) (int, error) {
	in, err := s.next(ctx, buf, true)
	if err != nil {
		return 0, err
	}
	if in.kind == kindInline || in.segments != nil {
		defer in.free()
		for _, part := range in.assemble() {
			if _, err := copyPart(buf, part); err != nil {
				return 0, err
			}
			buf = buf[len(part):]
		}
	}
	return in.size, nil
}

// next takes the next whole message. If that is not inline and has no segments, it is in buf.
func (s *Stream) next(ctx context.Context, buf []byte, into bool) (*inbound, error) {
	if err := takeTurn(ctx, s.readTurn); err != nil {
		return nil, err
	}
	defer func() { <-s.readTurn }()
	s.mux.mu.Lock()
	defer s.mux.mu.Unlock()
	for {
		if len(s.input) == 0 {
			if s.readErr != nil {
				return nil, s.readErr
			}
			if err := s.await(ctx, s.readable, nil); err != nil {
				return nil, err
			}
			continue
		}
		in := s.input[0]
		if into && in.size > len(buf) {
			return nil, &sennit.TruncatedError{MessageBytes: in.size, BufferBytes: len(buf)}
		}
		var err error
		if in.kind != kindInline {
			err = s.complete(ctx, in, buf)
		}
		if err != nil && !in.dropped && errors.Is(err, ctx.Err()) {
			return nil, err
		} else if s.conclude(in, err) {
			return in, nil
		}
	}
}

// conclude takes the first message out of the input, given how its segments have fared. It reports whether that is whole.
func (s *Stream) conclude(in *inbound, err error) bool {
	switch {
	case in.dropped:
	case err == nil:
		s.pop()
		return true
	case errors.Is(err, sennit.ErrWithdrawn):
		s.pop()
		in.drop()
	default:
		s.dropInput(err) // no later message may be read across the gap
		if errors.Is(err, ErrProtocol) {
			s.mux.end(err)
		}
	}
	return false
}

func (s *Stream) pop() {
	s.returnCredit(s.input[0].cost)
	s.input = popFront(s.input)
}

func (s *Stream) returnCredit(cost int) {
	s.creditDue += cost
	if s.creditDue >= s.ours.creditStep() && s.readErr == nil {
		s.mux.sendControl(kindCredit, s.id, numbers(uint64(s.creditDue)))
		s.creditIn, s.creditDue = s.creditIn+s.creditDue, 0
	}
}

func (s *Stream) startReceiving(in *inbound) {
	in.err = in.allocate()
	if in.err != nil {
		return
	}
	for i, segment := range in.segments {
		from := sennit.Match{Peer: s.mux.peer, Tag: in.tag + sennit.Tag(i)}
		in.requests = append(in.requests, s.mux.endpoint.space.StartRecv(from, segment))
	}
}

// complete waits for a message's segments, with the lock released. If ctx ends, receives into our own
// memory go on for the next read. A receive into buf has to be abandoned, so buf is used only for a
// message of one segment, which the node can then put back whole.
func (s *Stream) complete(ctx context.Context, in *inbound, buf []byte) (err error) {
	wait, interrupt := context.WithCancel(ctx)
	defer interrupt()
	in.interrupt = interrupt
	s.mux.mu.Unlock()

	err = s.receive(wait, in, buf)

	s.mux.mu.Lock()
	in.interrupt = nil
	if in.dropped {
		in.drop()
	}
	return err
}

func (s *Stream) receive(ctx context.Context, in *inbound, buf []byte) error {
	if in.segments != nil || in.err != nil {
		return in.collect(ctx)
	}
	if buf != nil && in.kind == kindOffered && in.segmentCount == 1 && len(in.piggyback) == 0 {
		info, err := s.mux.endpoint.space.Recv(ctx, sennit.Match{Peer: s.mux.peer, Tag: in.tag}, buf[:in.size])
		return checkSegment(info, err, in.size)
	}
	if err := in.admit(ctx); err != nil {
		return err
	}
	s.startReceiving(in)
	s.mux.mu.Lock()
	s.fetch(in)
	s.mux.mu.Unlock()
	return in.collect(ctx)
}

// fetch asks for the segments of a held message, whose receives have started.
func (s *Stream) fetch(in *inbound) {
	if in.kind == kindHeld && in.err == nil {
		s.mux.sendControl(kindFetch, s.id, numbers(uint64(in.tag)))
	}
}

func (in *inbound) nextSegmentBytes() int { return len(in.segments[len(in.segments)-len(in.requests)]) }

func (in *inbound) collect(ctx context.Context) error {
	for ; len(in.requests) > 0; in.requests = in.requests[1:] {
		info, err := in.requests[0].Wait(ctx)
		if err := checkSegment(info, err, in.nextSegmentBytes()); err != nil {
			return err
		}
	}
	return in.err
}

func checkSegment(info sennit.Info, err error, size int) error {
	if err == nil && info.Len != size || errors.Is(err, sennit.ErrTruncated) {
		return violation("sent a segment of the wrong size")
	}
	return err
}

// drop gives up a message that has been taken out of its stream's input.
func (in *inbound) drop() {
	in.dropped = true
	if in.interrupt != nil {
		in.interrupt() // that read will call drop again
		return
	}
	for _, r := range in.requests {
		_, _ = r.Abandon()
	}
	in.requests = nil
	in.free()
}
