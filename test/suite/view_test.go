package suite

import (
	"errors"
	"testing"

	"github.com/sennit-go/sennit"
)

func TestViewShowsEachMessageOnce(t *testing.T) {
	eachSize(t, func(t *testing.T, p *pair, size int) {
		space, from := p.b.Space(""), sennit.Match{Peer: p.ba, Tag: 1}
		for seed, postedFirst := range []bool{true, false, true} {
			var seen [][]byte
			var view sennit.Request
			post := func() {
				view = space.StartView(from, make([]byte, size+1), func(b []byte) { seen = append(seen, append([]byte{}, b...)) })
			}
			if postedFirst {
				post()
			}
			send := p.ab.StartSend(1, payload(seed, size))
			if p.roundTrip(t); !postedFirst {
				post()
			}
			info, err := view.Wait(p.ctx)
			must(t, errors.Join(err, errOf(send.Wait(p.ctx))))
			equal(t, "length", info.Len, size)
			equal(t, "views", len(seen), 1)
			must(t, verify(seen[0], seed, size))
		}
		exchange(t, p.ab, p.ba) // with the same requests, recycled
	})
}

func TestViewThatFailsShowsNothing(t *testing.T) {
	eachSize(t, func(t *testing.T, p *pair, size int) {
		space, from := p.b.Space(""), sennit.Match{Peer: p.ba, Tag: 1}
		never := func([]byte) { t.Error("a failed view was shown a message") }
		is(t, errOf(space.StartView(from, nil, never).Abandon()), sennit.ErrCanceled)
		is(t, errOf(space.StartView(sennit.Match{Peer: p.ab}, nil, never).Abandon()), errOf(space.Recv(p.ctx, sennit.Match{Peer: p.ab}, nil)))
		short := space.StartView(from, make([]byte, size), never)
		send := p.ab.StartSend(1, payload(1, size+1))
		is(t, errOf(short.Wait(p.ctx)), sennit.ErrTruncated)
		must(t, errors.Join(receive(p.ctx, p.ba, 1, 1, size+1), errOf(send.Wait(p.ctx))))
	})
}
