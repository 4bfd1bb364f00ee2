package stream_test

import (
	"bytes"
	"context"
	"runtime"
	"slices"
	"testing"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/evented"
	"github.com/sennit-go/sennit/internal/node"
	"github.com/sennit-go/sennit/internal/testing/testkit"
	"github.com/sennit-go/sennit/stream"
)

const invite, attach, tagBuffer = 16, 17, 1<<64 - 1

func newLoopPair(t *testing.T, transport string) *pair {
	return newPairOf(t, func(c sennit.Config) (*sennit.Node, error) {
		n, err := node.NewForLoops(node.Config(c))
		return (*sennit.Node)(n), err
	}, sennit.Config{Transports: transport}, stream.Config{WindowBytes: 4 << 20, MaxMessageBytes: 16 << 20})
}

// A loop uses a stream as a binding does.
type loop struct {
	*pair
	evented.Stream
	readable chan struct{}
}

func (p *pair) adopt(s *stream.Stream) *loop {
	l := &loop{pair: p, readable: make(chan struct{}, 1)}
	l.Stream = evented.Adopt(s, func() {
		select {
		case l.readable <- struct{}{}:
		default:
		}
	})
	return l
}

func (l *loop) read() (evented.Message, error) {
	for {
		if m, found, err := l.TryRead(); found == evented.Whole || err != nil {
			return m, err
		}
		select {
		case <-l.readable:
		case <-l.ctx.Done():
			l.Fatal("the reader was never told of its message")
		}
	}
}

func (l *loop) start(ctx context.Context, m evented.Message) <-chan error {
	result := make(chan error, 1)
	if l.AwaitRoom(ctx, m); !l.StartWrite(ctx, m, func(err error) { result <- err }) {
		l.Fatal("a write with room did not start")
	}
	return result
}

func (l *loop) wantMessage(want [][]byte) (handedOver int) {
	got, err := l.read()
	if l.check(err); !slices.EqualFunc(got.Parts, want, bytes.Equal) {
		l.Fatal("the message has changed")
	}
	for _, b := range got.Buffers {
		if b != nil {
			b.Release()
			handedOver++
		}
	}
	return handedOver
}

func TestLoopsExchangeEveryKindOfMessage(t *testing.T) {
	for _, transport := range transports {
		p := newLoopPair(t, transport)
		near, far := p.open()
		writer, reader := p.adopt(near), p.adopt(far)
		polling, stop := context.WithCancel(p.ctx)
		looked := start(func() error { // a loop that comes and goes must lose no callback
			for r := (*node.Node)(p.server).Reactor(); polling.Err() == nil; r.Rest() {
				r.Look()
				runtime.Gosched()
			}
			return nil
		})
		for range 20 {
			for _, sizes := range [][]int{{}, {9}, {70_000, 0, 5}, {5000, 1 << 20, 60_000}, {5 << 20}} {
				sent := random(sizes...)
				written := writer.start(p.ctx, evented.Message{Parts: sent})
				reader.wantMessage(sent)
				p.check(<-written)
			}
		}
		stop()
		<-looked
		held := random(slices.Repeat([]int{70_000}, 65)...)
		written := start(func() error { return near.Write(p.ctx, held...) })
		reader.wantMessage(held)
		p.check(<-written)
	}
}

func TestACancelledWriteOfALoopLeavesNothing(t *testing.T) {
	p := newLoopPair(t, "tcp")
	near, far := p.open()
	writer, reader := p.adopt(near), p.adopt(far)
	ctx, cancel := context.WithCancel(p.ctx)
	written := writer.start(ctx, evented.Message{Parts: random(5<<20, 1<<20)})
	cancel()
	p.want(<-written, context.Canceled)
	next := random(1 << 20)
	written = writer.start(p.ctx, evented.Message{Parts: next})
	reader.wantMessage(next)
	p.check(<-written)
}

func TestARebasedWriteLeavesItsFirstMemoryAlone(t *testing.T) {
	p := newLoopPair(t, "tcp")
	near, far := p.open()
	writer, reader := p.adopt(near), p.adopt(far)
	if !writer.MayRebase() {
		t.Fatal("a TCP stream cannot be rebased")
	}
	for turn := range 40 {
		first := random(100_000 << (turn % 7))[0]
		twin := bytes.Clone(first)
		written := writer.start(p.ctx, evented.Message{Parts: [][]byte{first}})
		for range turn * 10 {
			runtime.Gosched()
		}
		writer.Rebase(first, twin)
		clear(first)
		reader.wantMessage([][]byte{twin})
		p.check(<-written)
	}
}

// mapped gives a buffer that the server has mapped, so that it can be handed over at once.
func (p *pair) mapped(size int) *sennit.Buffer {
	if runtime.GOOS != "linux" {
		testkit.Lacking(p, "only Linux shares memory")
	}
	b, err := p.client.Alloc(size)
	p.check(err)
	sent := p.peer.StartSend(1, b.Bytes())
	_, err = p.server.Recv(p.ctx, 1, make([]byte, size))
	p.check(err)
	_, err = sent.Wait(p.ctx)
	p.check(err)
	return b
}

func TestBuffersAreHandedOverAndComeBack(t *testing.T) {
	p := newLoopPair(t, "shm")
	near, far := p.open()
	writer, reader := p.adopt(near), p.adopt(far)
	write := func(sizes ...int) (sent [][]byte) {
		m, b := evented.Message{Parts: random(sizes...), Buffers: make([]*node.Buffer, len(sizes))}, p.mapped(sizes[1])
		copy(b.Bytes(), m.Parts[1])
		sent = slices.Clone(m.Parts)
		m.Parts[1], m.Buffers[1] = b.Bytes(), (*node.Buffer)(b)
		p.check(near.Write(p.ctx)) // so that the stream's flow was the last in use
		reader.wantMessage(nil)
		p.check(<-writer.start(p.ctx, m))
		b.Release()
		return sent
	}
	for _, sizes := range [][]int{{3, 1 << 20}, {0, 9 << 20, 70_000, 5000}} {
		if handedOver := reader.wantMessage(write(sizes...)); handedOver != 1 || !writer.TakesBuffers() {
			t.Errorf("%d buffers of %v were handed over, want 1", handedOver, sizes)
		}
	}
	write(3, 1<<20)
	p.check(near.Close(p.ctx))
	if far.Abort(); p.server.Stats().Memory.Buffers != 0 {
		t.Error("a buffer that was never read is still held")
	}
}

func TestAMisbehavingGiverLosesOnlyItsStreams(t *testing.T) {
	first := frame(attach, []uint64{0})
	for name, each := range map[string]struct {
		bytes  int // of the buffer that goes before each attach
		frames [][]byte
	}{
		"nothing given":    {0, [][]byte{first}},
		"not invited":      {1 << 20, [][]byte{first}},
		"lent":             {1 << 20, [][]byte{first}},
		"too large":        {17 << 20, [][]byte{first}},
		"twice":            {1 << 20, [][]byte{first, first}},
		"beyond the parts": {1 << 20, [][]byte{frame(attach, []uint64{stream.MaxParts})}},
		"beyond the table": {1 << 20, [][]byte{frame(attach, []uint64{1}), frame(inline, []uint64{1, 0})}},
		"not empty":        {1 << 20, [][]byte{first, frame(inline, []uint64{1, 1}, 'a')}},
		"on a device":      {1 << 20, [][]byte{first, frame(offered, []uint64{1<<14 + 2, 0, 3, 2})}},
		"unpaid":           {3 << 20, slices.Repeat([][]byte{first, frame(inline, []uint64{1, 0})}, 2)},
		"long invitation":  {0, [][]byte{frame(invite, []uint64{1})}},
	} {
		t.Run(name, func(t *testing.T) {
			p := newLoopPair(t, "shm")
			m, give := p.mock(windowBytes), (*sennit.Space).Give
			if name == "lent" {
				give = (*sennit.Space).Lend
			}
			if name != "not invited" {
				p.adopt(m.far)
			}
			for _, f := range each.frames {
				if f[0] == attach && each.bytes > 0 {
					p.check(give(m.space, p.ctx, p.peer, tagBuffer, p.mapped(each.bytes)))
				}
				m.send(f)
			}
			p.wantDone(m.far, stream.ErrProtocol)
			if _, err := p.peer.Ping(p.ctx); err != nil || p.server.Stats().Memory.Buffers != 0 {
				t.Errorf("the ping gave %v, and %d buffers are held", err, p.server.Stats().Memory.Buffers)
			}
		})
	}
}
