package stream_test

import (
	"encoding/binary"
	"slices"
	"testing"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/stream"
)

// frame makes a frame as docs/streams.md describes it, for stream 2 and with no sequence number.
func frame(kind byte, numbers []uint64, rest ...byte) []byte {
	b := binary.LittleEndian.AppendUint64([]byte{kind, 0, 0, 0, 0}, 2)
	for _, n := range numbers {
		b = binary.AppendUvarint(b, n)
	}
	return append(b, rest...)
}

func TestMisbehavingPeerLosesOnlyItsStreams(t *testing.T) {
	const open, accept, inline, prepaid, offered, credit, finish = 1, 2, 4, 5, 6, 10, 11
	opening := frame(open, []uint64{windowBytes, 1 << 20}, []byte("test")...)
	for name, frames := range map[string][][]byte{
		"short frame":       {{1}},
		"long frame":        {make([]byte, 1<<16+1)},
		"unknown kind":      {frame(99, nil)},
		"second open":       {opening},
		"stray accept":      {frame(accept, []uint64{windowBytes, 1 << 20})},
		"short payload":     {frame(inline, []uint64{1, 5}, 1)},
		"too many parts":    {frame(inline, []uint64{stream.MaxParts + 1}, make([]byte, stream.MaxParts+1)...)},
		"too large":         {frame(offered, []uint64{1, 1<<30 + 1, 2})},
		"overflowing sizes": {frame(offered, []uint64{2, 1 << 63, 1 << 63, 2})},
		"reserved tag":      {frame(offered, []uint64{1, 1 << 20, 0})},
		"unpaid":            {frame(prepaid, []uint64{1, 1 << 20, 2})},
		"flood of empties":  slices.Repeat([][]byte{frame(inline, []uint64{0})}, 2000),
		"unearned credit":   {frame(credit, []uint64{1})},
		"write after end":   {frame(finish, nil), frame(inline, []uint64{0})},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPair(t, sennit.Config{}, small)
			space := p.client.Space("sennit/stream/1")
			p.check(space.Send(p.ctx, p.peer, 1, nil))
			p.check(space.Send(p.ctx, p.peer, 0, opening))
			far, err := p.listener.Accept(p.ctx)
			p.check(err)
			for i, f := range frames {
				if f = slices.Clone(f); len(f) > 5 {
					binary.LittleEndian.PutUint32(f[1:], uint32(i+1))
				}
				p.check(space.Send(p.ctx, p.peer, 0, f))
			}
			p.wantDone(far, stream.ErrProtocol)
			p.wantReadError(far, stream.ErrProtocol)
			_, err = p.peer.Ping(p.ctx)
			p.check(err)
		})
	}
}
