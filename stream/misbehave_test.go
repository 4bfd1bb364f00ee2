package stream_test

import (
	"encoding/binary"
	"errors"
	"slices"
	"testing"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/stream"
)

const open, accept, inline, prepaid, offered, credit, finish, quit = 1, 2, 4, 5, 6, 10, 11, 15

// frame makes a frame as docs/internals/streams.md describes it, for stream 2 and with no sequence number.
func frame(kind byte, numbers []uint64, rest ...byte) []byte {
	b := binary.LittleEndian.AppendUint64([]byte{kind, 0, 0, 0, 0}, 2)
	for _, n := range numbers {
		b = binary.AppendUvarint(b, n)
	}
	return append(b, rest...)
}

// A mock is the pair's client, writing its own frames and reading none.
type mock struct {
	*pair
	space *sennit.Space
	far   *stream.Stream
	seq   uint32
}

func (p *pair) mock(window uint64) *mock {
	m := &mock{pair: p, space: p.client.Space("sennit/stream/1")}
	p.check(m.space.Send(p.ctx, p.peer, 1, nil))
	m.send(frame(open, []uint64{window, 1 << 20}, []byte("test")...))
	var err error
	m.far, err = p.listener.Accept(p.ctx)
	p.check(err)
	return m
}

func (m *mock) send(frames ...[]byte) {
	for _, f := range frames {
		if f = slices.Clone(f); len(f) > 5 {
			binary.LittleEndian.PutUint32(f[1:], m.seq)
		}
		m.seq++
		m.check(m.space.Send(m.ctx, m.peer, 0, f))
	}
}

func TestMisbehavingPeerLosesOnlyItsStreams(t *testing.T) {
	opening := frame(open, []uint64{windowBytes, 1 << 20}, []byte("test")...)
	for name, frames := range map[string][][]byte{
		"short frame":         {{1}},
		"long frame":          {make([]byte, 1<<16+1)},
		"unknown kind":        {frame(99, nil)},
		"second open":         {opening},
		"stray accept":        {frame(accept, []uint64{windowBytes, 1 << 20})},
		"short payload":       {frame(inline, []uint64{1, 5}, 1)},
		"too many parts":      {frame(inline, []uint64{stream.MaxParts + 1}, make([]byte, stream.MaxParts+1)...)},
		"too large":           {frame(offered, []uint64{1, 1<<30 + 1, 2})},
		"overflowing sizes":   {frame(offered, []uint64{2, 1 << 63, 1 << 63, 2})},
		"too few riders":      {frame(offered, []uint64{2, 1 << 20, 5, 2}, 1, 2, 3, 4)},
		"too many riders":     {frame(offered, []uint64{2, 1 << 20, 5, 2}, 1, 2, 3, 4, 5, 6)},
		"reserved tag":        {frame(offered, []uint64{1, 1 << 20, 0})},
		"unpaid":              {frame(prepaid, []uint64{1, 1 << 20, 2})},
		"too many marked":     {frame(offered, []uint64{1<<14 + stream.MaxParts + 1}, make([]byte, stream.MaxParts+2)...)},
		"empty on a device":   {frame(offered, []uint64{1<<14 + 1, 1, 2})},
		"inline device part":  {frame(inline, []uint64{1<<14 + 1, 3}, 'a')},
		"prepaid device part": {frame(prepaid, []uint64{1<<14 + 1, 3, 2})},
		"flood of empties":    slices.Repeat([][]byte{frame(inline, []uint64{0})}, 2000),
		"unearned credit":     {frame(credit, []uint64{1})},
		"complaint":           {frame(quit, nil)},
		"write after end":     {frame(finish, nil), frame(inline, []uint64{0})},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPair(t, sennit.Config{}, small)
			m := p.mock(windowBytes)
			m.send(frames...)
			p.wantDone(m.far, stream.ErrProtocol)
			p.wantReadError(m.far, stream.ErrProtocol)
			_, err := p.peer.Ping(p.ctx)
			p.check(err)
		})
	}
}

func TestSegmentOfTheWrongSizeEndsTheStreams(t *testing.T) {
	for _, size := range []int{1<<20 - 1, 1<<20 + 1} {
		p := newPair(t, sennit.Config{}, small)
		m := p.mock(windowBytes)
		m.send(frame(offered, []uint64{1, 1 << 20, 2}))
		segment := m.space.StartSend(p.peer, 2, make([]byte, size))
		p.wantReadError(m.far, stream.ErrProtocol)
		p.want(m.far.Err(), stream.ErrProtocol)
		_, _ = segment.Abandon()
	}
}

// A node that is closing refuses the frames that are only announced, and takes the whole ones.
func TestGapWhileClosingKeepsWhatArrived(t *testing.T) {
	p := newPair(t, sennit.Config{}, small)
	m := &mock{pair: p, space: p.client.Space("sennit/stream/1")}
	back, err := p.server.Accept(p.ctx)
	p.check(err)
	m.send(frame(open, []uint64{windowBytes, 1 << 20}, []byte("test")...), frame(inline, []uint64{1, 1}, 'a'))
	held := back.StartSend(0, make([]byte, 1<<20)) // keeps Close waiting
	closed := start(func() error { return back.Close(p.ctx) })
	p.want(m.space.SendSync(p.ctx, p.peer, 0, frame(inline, []uint64{1, 1}, 'b')), sennit.ErrPeerClosed)
	m.seq++
	m.send(frame(inline, []uint64{1, 1}, 'c'))

	p.check(m.space.Send(p.ctx, p.peer, 1, nil)) // only now are the frames read
	m.far, err = p.listener.Accept(p.ctx)
	p.check(err)
	p.wantDone(m.far, sennit.ErrClosed)
	p.wantRead(m.far, []byte("a"))
	p.wantReadError(m.far, sennit.ErrClosed)

	_, err = p.peer.Recv(p.ctx, 0, make([]byte, 1<<20))
	p.check(errors.Join(err, sennit.WaitAll(p.ctx, []sennit.Request{held}), <-closed))
}

func TestWindowIsNotTakenOnTrust(t *testing.T) {
	p := newPair(t, sennit.Config{BufferBytes: 1 << 20}, small)
	m := p.mock(1 << 30)
	payload, written := make([]byte, 60_000), 0
	try := func() bool { return must(m.far.TryWrite(payload)) }
	for ; try() || m.far.Write(p.soon(), payload) == nil; written += len(payload) {
		if written > 16<<20 {
			t.Fatal("it holds whatever a peer that takes nothing has given credit for")
		}
	}
	wrote := start(func() error { return m.far.Write(p.ctx, payload) })
	for buf := make([]byte, 1<<16); written >= 0; {
		info, err := m.space.Recv(p.ctx, sennit.Match{Peer: p.peer}, buf)
		p.check(err)
		if info.Len > len(payload) {
			written -= len(payload)
		}
	}
	p.check(<-wrote)
}
