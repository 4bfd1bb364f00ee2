package stream

import (
	"cmp"
	"context"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/evented"
	"github.com/sennit-go/sennit/internal/node"
)

// An eventedStream is a stream as an event loop uses it. Its waits are callbacks of the node's reactor.
type eventedStream struct{ *Stream }

func init() {
	evented.Adopt = func(stream any, readable func()) evented.Stream {
		s := stream.(*Stream)
		near := s.Peer().Stats().Transport == "shm"
		s.mux.mu.Lock()
		defer s.mux.mu.Unlock()
		if s.onReadable = readable; near && s.state == open {
			s.takesBuffers = true
			s.mux.sendControl(kindInvite, s.id, nil)
		}
		return eventedStream{s}
	}
}

// post is receive for a node that has a reactor.
func (m *mux) post(buf []byte) {
	var done func(node.Info, error)
	start := func() {
		m.endpoint.reactor.Add(node.Request(m.endpoint.space.StartRecv(m.frames(), buf)), done)
	}
	done = func(info node.Info, err error) {
		if m.onReceived(buf[:min(info.Len, len(buf))], err) {
			start()
		} else {
			go m.discard()
		}
	}
	start()
}

func (s eventedStream) TryRead() (evented.Message, evented.Found, error) {
	s.mux.mu.Lock()
	defer s.mux.mu.Unlock()
	for len(s.input) > 0 {
		in := s.input[0]
		if in.marked {
			return evented.Message{}, evented.Slow, nil
		}
		if in.kind != kindInline && in.segments == nil && in.err == nil {
			s.startReceiving(in)
			s.fetch(in)
		}
		if in.err == nil && len(in.requests) > 0 {
			s.awaitSegment(in)
			return evented.Message{}, evented.Nothing, nil
		}
		if s.conclude(in, in.err) {
			return in.withAttached(), evented.Whole, nil
		}
	}
	return evented.Message{}, evented.Nothing, s.readErr
}

func (s eventedStream) AwaitRead(ctx context.Context) (evented.Message, error) {
	in, err := s.next(ctx, nil, false)
	if err != nil {
		return evented.Message{}, err
	}
	return in.withAttached(), nil
}

func (s eventedStream) awaitSegment(in *inbound) {
	if in.awaited {
		return
	}
	in.awaited = true
	s.mux.endpoint.reactor.Add(node.Request(in.requests[0]), func(info node.Info, err error) {
		s.mux.mu.Lock()
		defer s.mux.mu.Unlock()
		if in.awaited = false; !in.dropped {
			in.err = checkSegment(sennit.Info{Len: info.Len}, err, in.nextSegmentBytes())
			in.requests = in.requests[1:]
			s.wakeReader()
		}
	})
}

func (s eventedStream) TakesBuffers() bool { return s.invited.Load() }

func (s eventedStream) MayRebase() bool { return (*node.Peer)(s.Peer()).MayRebase() }

func (s eventedStream) Rebase(part, twin []byte) {
	s.mux.mu.Lock()
	defer s.mux.mu.Unlock()
	if out := s.output; out != nil {
		for i, segment := range out.segments {
			if &segment[0] == &part[0] && len(segment) == len(part) {
				node.Request(out.sends[i]).Rebase(twin)
			}
		}
	}
}

// mostCost bounds the credit that a message takes, whichever of its buffers are handed over.
func (s eventedStream) mostCost(table []byte, size int) int {
	return min(cost(len(table), size), s.theirs.windowBytes)
}

func (s eventedStream) AwaitRoom(ctx context.Context, message evented.Message) {
	size, _, err := s.measure(message.Parts)
	if err != nil || takeTurn(ctx, s.writeTurn) != nil {
		return
	}
	defer func() { <-s.writeTurn }()
	s.mux.mu.Lock()
	defer s.mux.mu.Unlock()
	if price := s.mostCost(appendTable(nil, message.Parts, false), size); s.takeCredit(ctx, price) == nil {
		s.creditOut += price
	}
}

func (s eventedStream) StartWrite(ctx context.Context, message evented.Message, done func(error)) bool {
	size, marked, err := s.measure(message.Parts)
	if err != nil || marked || ctx.Err() != nil {
		return false
	}
	select {
	case s.writeTurn <- struct{}{}:
	default:
		return false
	}
	finish := func(err error) {
		<-s.writeTurn
		done(err)
	}
	m, table := s.mux, appendTable(nil, message.Parts, false)
	m.mu.Lock()
	if s.writeErr != nil || m.full() || s.mostCost(table, size) > s.creditOut || m.offeredSegments+len(message.Parts) > maxOfferedSegments && cost(len(table), size) > s.theirs.windowBytes {
		m.mu.Unlock()
		<-s.writeTurn
		return false
	}
	parts, attached := s.attach(message)
	if size -= attached; attached > 0 {
		table = appendTable(table[:0], parts, false)
	}
	if len(table)+size > maxBodyBytes {
		s.startSegments(ctx, table, size, attached, parts, finish)
		m.mu.Unlock()
		return true
	}
	s.creditOut -= s.theirs.withAttached(cost(len(table), size), attached)
	err = m.send(kindInline, s.id, table, parts...)
	unsent := s.unsent > 0
	m.mu.Unlock()
	if err != nil || !unsent {
		finish(err)
		return true
	}
	go func() {
		m.mu.Lock()
		err := s.awaitWritten(ctx)
		m.mu.Unlock()
		finish(err)
	}()
	return true
}

// startSegments is writeSegments for a message that has credit, and need not be held. It calls done later, without the lock.
func (s eventedStream) startSegments(ctx context.Context, table []byte, size, attached int, parts [][]byte, done func(error)) {
	m, reactor := s.mux, s.mux.endpoint.reactor
	segments, piggyback := split(parts)
	k, price := s.segmented(table, size, false, piggyback)
	s.creditOut -= s.theirs.withAttached(price, attached)
	out, err := s.beginOutput(ctx, k, table, len(segments), piggyback)
	finish := func() {
		m.mu.Lock()
		err = s.endSegments(ctx, out, err)
		m.mu.Unlock()
		done(err)
	}
	if err != nil {
		reactor.Soon(finish)
		return
	}
	requests := m.startSends(out.tag, segments)
	out.segments, out.sends = segments, requests
	stop := context.AfterFunc(out.ctx, func() {
		for _, r := range requests {
			_, _ = r.Abandon() // the reactor gives that result too
		}
	})
	left := len(requests)
	for _, r := range requests {
		reactor.Add(node.Request(r), func(_ node.Info, failure error) {
			if err = cmp.Or(err, failure); err != nil {
				out.interrupt()
			}
			if left--; left == 0 {
				stop()
				finish()
			}
		})
	}
}
