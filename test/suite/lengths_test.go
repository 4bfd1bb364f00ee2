package suite

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/sennit-go/sennit"
)

// The lengths are around those at which a message is copied in another way. Each goes there and back,
// so its receive is usually waiting while it is written.
func TestAReceiveWritesOnlyItsMessage(t *testing.T) {
	const guardBytes = 64
	var sizes []int
	for _, edge := range []int{24, 224, 2 << 10, 8 << 10, 16 << 10} {
		for size := edge - 9; size <= edge+9; size++ {
			sizes = append(sizes, size, size) // for Recv, and for Wait
		}
	}
	eachPair(t, func(t *testing.T, p *pair) {
		play := func(peer *sennit.Peer, first bool) error {
			for i, size := range sizes {
				if first {
					if err := peer.Send(p.ctx, 1, payload(i, size)); err != nil {
						return err
					}
				}
				got := bytes.Repeat([]byte{0xa5}, size+3*guardBytes)
				want, buf := bytes.Clone(got), got[guardBytes:][:size+guardBytes]
				fill(want[guardBytes:][:size], i)
				var info sennit.Info
				var err error
				if i%2 == 0 {
					info, err = peer.Recv(p.ctx, 1, buf)
				} else {
					info, err = peer.StartRecv(1, buf).Wait(p.ctx)
				}
				if err == nil && !first {
					err = peer.Send(p.ctx, 1, buf[:size])
				}
				if err != nil {
					return err
				} else if info.Len != size || !bytes.Equal(got, want) {
					return fmt.Errorf("message %d, of %d bytes, came with %d, or wrote the wrong bytes", i, size, info.Len)
				}
			}
			return nil
		}
		echo := background(func() error { return play(p.ba, false) })
		must(t, play(p.ab, true))
		must(t, <-echo)
	})
}
