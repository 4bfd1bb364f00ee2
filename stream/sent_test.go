package stream_test

import (
	"context"
	"testing"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/stream"
)

// The mock takes no frames, so its node's buffer fills, and then a frame stays with its writer.
func TestAWriteWaitsUntilItsMessageHasLeft(t *testing.T) {
	p := newPair(t, sennit.Config{BufferBytes: 1 << 20}, small)
	m := p.mock(1 << 30)
	ended, cancel := context.WithCancel(p.ctx)
	cancel()
	payload, written := make([]byte, 10_000), 0
	for ; m.far.AwaitSent(p.soon()) == nil; written++ {
		if !must(m.far.TryWrite(payload)) {
			t.Fatal("a write was refused while none waited")
		}
	}
	p.want(m.far.AwaitSent(ended), context.Canceled)
	p.want(m.far.Write(p.soon(), []byte("never")), context.DeadlineExceeded)

	other := m.openAnother(1 << 30)
	wrote := start(func() error { return other.Write(p.ctx, payload) })
	select {
	case err := <-wrote:
		t.Fatalf("a write gave %v with its message still in the process", err)
	case <-p.soon().Done():
	}
	for buf := make([]byte, 1<<16); written >= 0; {
		info, err := m.space.Recv(p.ctx, sennit.Match{Peer: p.peer}, buf)
		if p.check(err); info.Len > len(payload) {
			written--
		} else if string(buf[max(0, info.Len-5):info.Len]) == "never" {
			t.Fatal("a write that failed has arrived")
		}
	}
	p.check(<-wrote)
	p.check(m.far.AwaitSent(p.ctx))
	p.check(other.AwaitSent(ended))
}

func (m *mock) openAnother(window uint64) *stream.Stream {
	f := frame(open, []uint64{window, 1 << 20}, []byte("test")...)
	f[5] = 4 // the stream
	m.send(f)
	return must(m.listener.Accept(m.ctx))
}

func TestAWriteWhoseMessageStaysIsNeverNil(t *testing.T) {
	for name, c := range map[string]struct {
		end  func(*pair, *stream.Stream)
		want error
	}{
		"Abort":      {func(_ *pair, s *stream.Stream) { s.Abort() }, stream.ErrClosed},
		"Peer.Abort": {func(_ *pair, s *stream.Stream) { s.Peer().Abort() }, sennit.ErrClosed},
		"the other side's Peer.Close": {func(p *pair, _ *stream.Stream) {
			_ = p.peer.Close(p.ctx) // it refuses the message
		}, sennit.ErrPeerClosed},
		"CloseWrite, and a loss": {func(p *pair, s *stream.Stream) {
			p.check(s.CloseWrite())
			<-p.soon().Done()
			p.peer.Abort()
		}, sennit.ErrPeerLost},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPair(t, sennit.Config{BufferBytes: 1 << 20}, small)
			m, payload := p.mock(1<<30), make([]byte, 10_000)
			for m.far.AwaitSent(p.soon()) == nil {
				must(m.far.TryWrite(payload))
			}
			other := m.openAnother(1 << 30)
			wrote := start(func() error { return other.Write(p.ctx, payload) })
			<-p.soon().Done()
			c.end(p, other)
			p.want(<-wrote, c.want)
			p.peer.Abort()
		})
	}
}
