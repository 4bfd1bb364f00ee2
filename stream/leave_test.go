package stream_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/sennit-go/sennit"
)

func TestCloseAfterThePeerHasLeft(t *testing.T) {
	overEach(t, small, func(p *pair) {
		near, far := p.open()
		p.check(near.Write(p.ctx, []byte("a")))
		p.wantRead(far, []byte("a"))
		p.check(p.server.Close(p.ctx))
		p.check(near.Close(p.ctx))
		p.check(p.client.Close(p.ctx))
	})
}

func TestCloseAfterThePeerIsLost(t *testing.T) {
	overEach(t, small, func(p *pair) {
		near, far := p.open()
		far.Peer().Abort()
		p.want(near.Close(p.ctx), sennit.ErrPeerLost)
	})
}

// The server still has refusals to send when both close. No message is lost, so neither may say so.
func TestUnsentAnswersAreNoLoss(t *testing.T) {
	p := newPair(t, sennit.Config{BufferBytes: 1 << 20}, small)
	m := p.mock(windowBytes)
	unknown := frame(open, []uint64{windowBytes, 1 << 20})
	unknown[5] = 4
	m.send(slices.Repeat([][]byte{unknown}, 5000)...)
	m.send(frame(inline, []uint64{0}))
	p.wantRead(m.far)
	closed := start(func() error { return p.server.Close(p.ctx) })
	p.awaitClosing()
	p.check(errors.Join(p.client.Close(p.ctx), <-closed))
}
