package sim

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/proto"
)

// resetNowAndThen breaks the links a few times in the next while.
func (l *lab) resetNowAndThen(d dice) {
	for range 5 {
		l.net.After(d.span(100*time.Microsecond, 200*time.Millisecond), pick(d, l.a, l.b).host.Reset)
	}
}

// labDice gives choices that differ from seed to seed, as the labs' ages do.
func (l *lab) labDice() dice { return dice{rand.New(rand.NewPCG(uint64(l.net.Now()), 0))} }

func TestReceivesPastAFullBufferKeepTheirOrderThroughResets(t *testing.T) {
	inLab(t, setup{config: sennit.Config{BufferBytes: 1 << 20}, seeds: 10}, func(l *lab) {
		const flood, late = 2600, 60
		d, ctx := l.labDice(), l.Context()
		var tags []sennit.Tag
		var sends []sennit.Request
		for i := range flood + late {
			tag := sennit.Tag(0)
			if i >= flood {
				tag = 8 + sennit.Tag(d.IntN(8))
			}
			tags, sends = append(tags, tag), append(sends, l.a.peer.StartSend(tag, binary.LittleEndian.AppendUint32(nil, uint32(i))))
		}
		l.resetNowAndThen(d)
		var receives []sennit.Request
		got, taken := map[int][]byte{}, make([]bool, len(tags))
		receive := func(from sennit.Match) {
			for i, tag := range tags {
				if !taken[i] && (tag^from.Tag)&^from.Ignore == 0 {
					taken[i], got[i] = true, make([]byte, 4)
					receives = append(receives, l.b.Space("").StartRecv(from, got[i]))
					return
				}
			}
		}
		for range 2 * late {
			receive(sennit.Match{Peer: pick(d, nil, l.b.peer), Tag: 8 + sennit.Tag(d.IntN(8)), Ignore: pick[sennit.Tag](d, 0, 0, 1, 6, 7, sennit.AnyTag)})
			if d.oneIn(10) {
				must(0, sennit.WaitAll(ctx, receives))
			}
		}
		must(0, sennit.WaitAll(ctx, receives))
		for range len(tags) - len(got) {
			receive(sennit.Match{Ignore: sennit.AnyTag})
		}
		must(0, sennit.WaitAll(ctx, append(receives, sends...)))
		for want, buf := range got {
			if i := binary.LittleEndian.Uint32(buf); int(i) != want {
				l.Fatalf("the receive for message %d got message %d", want, i)
			}
		}
	})
}

func TestTooManySpacesAreOpenedInAnyOrderThroughResets(t *testing.T) {
	inLab(t, setup{seeds: 3}, func(l *lab) {
		const count = proto.MaxForeignSpaces + 200
		d := l.labDice()
		var requests []sennit.Request
		for i := range count {
			requests = append(requests, l.a.Space(fmt.Sprint(i)).StartSend(l.a.peer, sennit.Tag(i), nil))
		}
		l.resetNowAndThen(d)
		time.Sleep(d.span(time.Millisecond, time.Second))
		for n, i := range d.Perm(count) {
			r := l.b.Space(fmt.Sprint(i)).StartRecv(sennit.Match{Tag: sennit.Tag(i)}, nil)
			if n < 300 {
				must(r.Wait(l.Context()))
			} else {
				requests = append(requests, r)
			}
		}
		must(0, sennit.WaitAll(l.Context(), requests))
	})
}
