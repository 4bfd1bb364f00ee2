package stream_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"testing"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/stream"
)

var small = stream.Config{WindowBytes: windowBytes}

func TestMessagesKeepTheirShape(t *testing.T) {
	shapes := [][]int{
		{}, {0}, {0, 0}, {1}, {3, 0, 5}, {65519}, {65520}, {65535}, {65536}, {100_000}, {1 << 20},
		{7, 70_000, 0, 9}, {4096, 1 << 20}, {1 << 20, 4097}, {1 << 20, 0, 60_000, 1 << 17, 60_000}, slices.Repeat([]int{65536}, 70),
		slices.Repeat([]int{20}, stream.MaxParts),
	}
	overEach(t, small, func(p *pair) {
		near, far := p.open()
		for _, shape := range shapes {
			parts := random(shape...)
			wrote := start(func() error { return errors.Join(near.Write(p.ctx, parts...), near.Write(p.ctx, parts...)) })
			for _, part := range p.wantRead(far, parts...) {
				if cap(part) != len(part) {
					p.Fatalf("a part of %d bytes has room for %d, which may be another's", len(part), cap(part))
				}
			}
			joined := bytes.Join(parts, nil)
			buf := make([]byte, len(joined)+1)
			if len(joined) > 0 {
				_, err := far.ReadInto(p.ctx, buf[:len(joined)-1])
				p.want(err, sennit.ErrTruncated)
			}
			n, err := far.ReadInto(p.ctx, buf)
			p.check(err)
			if !bytes.Equal(buf[:n], joined) {
				p.Fatalf("ReadInto garbled a message of %d bytes in %d parts", len(joined), len(parts))
			}
			p.check(<-wrote)
		}
	})
}

func TestWritesWaitOnlyBeyondTheWindow(t *testing.T) {
	overEach(t, small, func(p *pair) {
		near, far := p.open()
		large, little := random(100_000)[0], random(20_000)[0]
		for range 10 {
			p.check(near.Write(p.ctx, large))
			p.check(near.Write(p.ctx, little))
			p.want(near.Write(p.soon(), large), context.DeadlineExceeded)
			p.wantRead(far, large)
			p.wantRead(far, little)
		}
	})
}

// The nodes' buffers are far smaller than what the streams hold, in bytes and in messages.
func TestFullStreamsHoldUpNoOther(t *testing.T) {
	const full = 3000
	large, chunk := random(1 << 20)[0], random(60_000)[0]
	for _, transport := range transports {
		t.Run(transport, func(t *testing.T) {
			p := newPair(t, sennit.Config{Transports: transport, BufferBytes: 1 << 20}, small)
			ctx, cancel := context.WithCancel(p.ctx)
			defer cancel()
			var blocked []<-chan error
			var last *stream.Stream
			for i := range full {
				near, far := p.open()
				payload := large
				if last = far; i%10 == 0 {
					p.check(errors.Join(near.Write(ctx, chunk), near.Write(ctx, chunk)))
					payload = chunk
				}
				blocked = append(blocked, start(func() error { return near.Write(ctx, payload) }))
			}
			near, far := p.open()
			for _, payload := range [][]byte{chunk, large, nil, large} {
				wrote := start(func() error { return near.Write(p.ctx, payload) })
				p.wantRead(far, payload)
				p.check(<-wrote)
			}
			p.check(near.Close(p.ctx))
			p.wantRead(last, large)
			p.check(<-blocked[full-1])
			cancel()
			for _, result := range blocked[:full-1] {
				p.want(<-result, context.Canceled)
			}
		})
	}
}

func TestHalfCloseThenClose(t *testing.T) {
	overEach(t, small, func(p *pair) {
		near, far := p.open()
		request, reply := random(5, 70_000), random(9)
		p.check(near.Write(p.ctx, request...))
		p.check(near.CloseWrite())
		p.want(near.Write(p.ctx), stream.ErrClosed)
		p.wantRead(far, request...)
		p.wantReadError(far, io.EOF)
		p.check(far.Err())

		p.check(far.Write(p.ctx, reply...))
		p.check(far.Write(p.ctx, request...))
		p.check(far.Close(p.ctx))
		p.wantReadError(far, net.ErrClosed)
		near.Peer().Abort() // a nil Close means that the messages no longer need the peer
		p.wantDone(near, stream.ErrRemoteClosed)
		p.wantRead(near, reply...)
		p.wantRead(near, request...)
		p.wantReadError(near, io.EOF)
		p.check(near.Close(p.ctx))
	})
}

func TestEndingWakesEveryCall(t *testing.T) {
	large := make([]byte, 1<<20)
	overEach(t, small, func(p *pair) {
		for _, c := range []struct {
			end         func(near, far *stream.Stream)
			read, write error
		}{
			{func(_, far *stream.Stream) { far.Abort() }, stream.ErrAborted, stream.ErrAborted},
			{func(_, far *stream.Stream) { p.check(far.Close(p.ctx)) }, io.EOF, stream.ErrRemoteClosed},
			{func(near, _ *stream.Stream) { near.Abort() }, stream.ErrClosed, stream.ErrClosed},
			{func(near, far *stream.Stream) {
				p.check(near.Close(p.ctx))
				p.wantReadError(far, io.EOF)
			}, stream.ErrClosed, stream.ErrClosed},
			{func(_, far *stream.Stream) { far.Peer().Abort() }, sennit.ErrPeerLost, sennit.ErrPeerLost},
		} {
			near, far := p.open()
			read := start(func() error { _, err := near.Read(p.ctx); return err })
			wrote := start(func() error { return near.Write(p.ctx, large) })
			_, err := far.ReadInto(p.ctx, nil) // shows that the write is under way
			p.want(err, sennit.ErrTruncated)
			c.end(near, far)
			p.want(<-read, c.read)
			p.want(<-wrote, c.write)
			p.wantDone(near, c.write)
		}
	})
}

func TestPeerEndsAfterWhatArrived(t *testing.T) {
	for target, end := range map[error]func(*pair){
		sennit.ErrPeerClosed: func(p *pair) { p.check(p.client.Close(p.ctx)) },
		sennit.ErrPeerLost:   func(p *pair) { p.check(p.peer.Flush(p.ctx)); p.peer.Abort() },
	} {
		overEach(t, small, func(p *pair) {
			near, far := p.open()
			first, second := random(70_000), random(3, 4)
			p.check(near.Write(p.ctx, first...))
			p.check(near.Write(p.ctx, second...))
			end(p)
			p.wantDone(far, target)
			p.wantRead(far, first...)
			p.wantRead(far, second...)
			p.wantReadError(far, target)
			p.want(far.Write(p.ctx), target)
		})
	}
}

// Both sides give up at random moments. Every write that succeeded must arrive, once and in order,
// and whatever arrives must be whole.
func TestCancellationLeavesTheStreamWhole(t *testing.T) {
	shapes := [][][]byte{random(100), random(70_000), random(1 << 20), random(1<<18, 1<<18, 5), random(slices.Repeat([]int{65536}, 65)...)}
	numbered := func(i uint32) [][]byte {
		parts := slices.Clone(shapes[int(i)%len(shapes)])
		parts[0] = append(binary.BigEndian.AppendUint32(nil, i), parts[0]...)
		return parts
	}
	overEach(t, small, func(p *pair) {
		hasty := func() (context.Context, context.CancelFunc) {
			return context.WithTimeout(p.ctx, rand.N(time.Microsecond<<rand.N(14)))
		}
		near, far := p.open()
		var written, arrived []uint32
		wrote := start(func() error {
			for i := uint32(0); i < 300 || len(written) < 20; i++ {
				parts := numbered(i)
				ctx, cancel := hasty()
				err := near.Write(ctx, parts...)
				cancel()
				if clear(parts[0]); err == nil {
					written = append(written, i)
				} else if !errors.Is(err, context.DeadlineExceeded) || p.ctx.Err() != nil {
					return err
				}
			}
			return near.Close(p.ctx)
		})
		for buf := make([]byte, 5<<20); ; {
			ctx, cancel := hasty()
			n, err := far.ReadInto(ctx, buf)
			cancel()
			if err == io.EOF {
				break
			} else if err != nil {
				p.want(err, context.DeadlineExceeded)
				p.check(p.ctx.Err())
				continue
			}
			i := binary.BigEndian.Uint32(buf)
			if !bytes.Equal(buf[:n], bytes.Join(numbered(i), nil)) || len(arrived) > 0 && i <= arrived[len(arrived)-1] {
				p.Fatalf("message %d is garbled or out of order, after %v", i, arrived)
			}
			arrived = append(arrived, i)
		}
		p.check(<-wrote)
		for _, i := range written {
			if !slices.Contains(arrived, i) {
				p.Errorf("message %d was written and never arrived", i)
			}
		}
		if held := p.server.Stats().BufferedBytes; held > 1<<16 {
			p.Errorf("the node still holds %d bytes", held)
		}
	})
}

func TestListenerLimitsAndReopening(t *testing.T) {
	p := newPair(t, sennit.Config{}, stream.Config{Backlog: 1, MaxStreams: 2, MaxMessageBytes: 1 << 16})
	open := func(name string) (*stream.Stream, error) { return stream.Open(p.ctx, p.client, p.peer, name) }
	refused := func(name, why string) {
		t.Helper()
		_, err := open(name)
		if p.want(err, stream.ErrRefused); !bytes.Contains(fmt.Append(nil, err), []byte(why)) {
			t.Fatalf("%q does not mention %q", err, why)
		}
	}
	_, err := stream.Listen(p.server, "test")
	p.want(err, stream.ErrInUse)
	if _, err := (stream.Config{WindowBytes: 1}).Listen(p.server, "other"); err == nil {
		t.Error("a window of one byte was accepted")
	}
	refused("other", "nothing listens")

	near, far := p.open()
	p.want(near.Write(p.ctx, make([]byte, 1<<16), []byte{1}), stream.ErrTooLarge)
	p.want(near.Write(p.ctx, make([][]byte, stream.MaxParts+1)...), stream.ErrTooLarge)
	unaccepted, err := open("test")
	p.check(err)
	refused("test", "MaxStreams")

	p.listener.Close()
	p.wantDone(unaccepted, stream.ErrAborted)
	_, err = p.listener.Accept(p.ctx)
	p.want(err, stream.ErrClosed)
	refused("test", "nothing listens")
	p.check(near.Write(p.ctx))
	p.wantRead(far)
	p.check(near.Close(p.ctx))

	stale := p.listener
	p.listener, err = p.config.Listen(p.server, "test")
	p.check(err)
	stale.Close()
	p.open()
	p.check(p.server.Close(p.ctx))
	_, err = p.listener.Accept(p.ctx)
	p.want(err, sennit.ErrClosed)
	_, err = stream.Listen(p.server, "late")
	p.want(err, sennit.ErrClosed)
}

func TestBacklogIsBounded(t *testing.T) {
	p := newPair(t, sennit.Config{}, stream.Config{Backlog: 1})
	for _, want := range []error{nil, stream.ErrRefused} {
		_, err := stream.Open(p.ctx, p.client, p.peer, "test")
		p.want(err, want)
	}
}

func TestOpenWaitsForANodesFirstListener(t *testing.T) {
	p := newPair(t, sennit.Config{}, small)
	back, err := p.server.Accept(p.ctx)
	p.check(err)
	_, err = stream.Open(p.soon(), p.server, back, "back")
	p.want(err, context.DeadlineExceeded)
	opened := start(func() error { _, err := stream.Open(p.ctx, p.server, back, "back"); return err })
	_, err = stream.Listen(p.client, "back")
	p.check(err)
	p.check(<-opened)
	p.open()
}

func TestNodeOpensToItself(t *testing.T) {
	p := newPair(t, sennit.Config{}, small)
	self, err := p.server.Dial(p.ctx, p.server.Addr())
	p.check(err)
	p.client, p.peer = p.server, self
	near, far := p.open()
	for _, parts := range [][][]byte{random(1), random(70_000), random(1<<20, 2)} {
		wrote := start(func() error { return errors.Join(near.Write(p.ctx, parts...), far.Write(p.ctx, parts...)) })
		p.wantRead(far, parts...)
		p.wantRead(near, parts...)
		p.check(<-wrote)
	}
	p.check(near.Close(p.ctx))
	p.wantReadError(far, io.EOF)
}
