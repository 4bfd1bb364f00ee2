package suite

import (
	"context"
	"errors"
	"testing"

	"github.com/sennit-go/sennit"
)

func TestSpacesNeverMeet(t *testing.T) {
	eachSize(t, func(t *testing.T, p *pair, size int) {
		names := []string{"", "one", "two"}
		var sends []sennit.Request
		for seed, name := range names { // before the other side has opened them
			equal(t, "the space opened again", p.a.Space(name), p.a.Space(name))
			equal(t, "name", p.a.Space(name).Name(), name)
			sends = append(sends, p.a.Space(name).StartSend(p.ab, 1, payload(seed, size)))
		}
		p.roundTrip(t)
		for seed := len(names) - 1; seed >= 0; seed-- {
			space := p.b.Space(names[seed])
			buf, _, err := space.RecvNew(p.ctx, sennit.Match{Ignore: sennit.AnyTag}, size)
			must(t, errors.Join(err, verify(buf, seed, size)))
			nothingWaits(t, space)
		}
		must(t, sennit.WaitAll(p.ctx, sends))
	})
}

func TestDiscardTruncated(t *testing.T) {
	eachSize(t, func(t *testing.T, p *pair, size int) {
		out, in := p.a.Space("strict"), p.b.Space("strict")
		in.DiscardTruncated()
		from := sennit.Match{Peer: p.ba, Tag: 1}
		for _, postedFirst := range []bool{true, false} {
			var short, next sennit.Request
			buf := make([]byte, size+1)
			post := func() { short, next = in.StartRecv(from, make([]byte, size)), in.StartRecv(from, buf) }
			if postedFirst {
				post()
			}
			sends := []sennit.Request{out.StartSend(p.ab, 1, payload(1, size+1)), out.StartSend(p.ab, 1, payload(2, size+1))}
			if p.roundTrip(t); !postedFirst {
				post()
			}
			equal(t, "length", as[*sennit.TruncatedError](t, errOf(short.Wait(p.ctx))).MessageBytes, size+1)
			must(t, errOf(next.Wait(p.ctx)))
			must(t, errors.Join(verify(buf, 2, size+1), sennit.WaitAll(p.ctx, sends)))
			nothingWaits(t, in)
		}
		send := out.StartSend(p.ab, 1, payload(3, size+1))
		_, _, err := in.RecvNew(p.ctx, from, size)
		is(t, err, sennit.ErrTruncated)
		nothingWaits(t, in)
		must(t, errOf(send.Wait(p.ctx)))

		send = out.StartSendSync(p.ab, 1, payload(4, size+1))
		claimed, err := in.Claim(p.ctx, from)
		must(t, err)
		is(t, errOf(claimed.Recv(p.ctx, make([]byte, size))), sennit.ErrTruncated)
		is(t, errOf(claimed.Recv(p.ctx, make([]byte, size+1))), sennit.ErrSpent)
		must(t, errOf(send.Wait(p.ctx)))
	})
}

func TestSpaceClose(t *testing.T) {
	eachPair(t, func(t *testing.T, p *pair) {
		mine, theirs := p.a.Space("library"), p.b.Space("library")
		from := sennit.Match{Peer: p.ba, Tag: 1}
		local, remote := mine.StartRecv(sennit.Match{Tag: 9}, nil), theirs.StartRecv(sennit.Match{Peer: p.ba, Tag: 9}, nil)
		must(t, theirs.Send(p.ctx, p.ba, 5, nil)) // never received
		must(t, mine.Send(p.ctx, p.ab, 1, payload(1, small)))
		mine.StartSend(p.ab, 2, payload(2, large))
		closed := background(func() error { return mine.Close(p.ctx) })
		untilClosing(t, func() error { return mine.Send(p.ctx, p.ab, 3, nil) })
		buf, _, err := theirs.RecvNew(p.ctx, sennit.Match{Tag: 2}, large)
		must(t, errors.Join(err, verify(buf, 2, large), <-closed, mine.Close(p.ctx)))

		is(t, errOf(local.Wait(p.ctx)), sennit.ErrClosed)
		equal(t, "closed space", as[*sennit.ClosedError](t, errOf(remote.Wait(p.ctx))).Space, "library")
		buf, _, err = theirs.RecvNew(p.ctx, from, small)
		must(t, errors.Join(err, verify(buf, 1, small)))
		is(t, errOf(theirs.Recv(p.ctx, from, nil)), sennit.ErrPeerClosed)
		is(t, theirs.Send(p.ctx, p.ba, 1, nil), sennit.ErrPeerClosed)
		is(t, p.a.Space("library").Send(p.ctx, p.ab, 1, nil), sennit.ErrClosed)
		exchange(t, p.ab, p.ba)
		must(t, errors.Join(theirs.Close(p.ctx), p.a.Close(p.ctx), p.b.Close(p.ctx)))
	})
}

func TestASpaceClosedBeforeThePeerUsedIt(t *testing.T) {
	eachPair(t, func(t *testing.T, p *pair) {
		must(t, errors.Join(p.a.Space("in").Close(p.ctx), p.a.Space("out").Close(p.ctx)))
		is(t, errOf(p.b.Space("in").Recv(p.ctx, sennit.Match{Peer: p.ba}, nil)), sennit.ErrPeerClosed)
		is(t, p.b.Space("out").Send(p.ctx, p.ba, 1, nil), sennit.ErrPeerClosed)
	})
}

func TestSpaceCloseCountsWhatWasNotDelivered(t *testing.T) {
	eachPair(t, func(t *testing.T, p *pair) {
		space := p.a.Space("library")
		send := space.StartSend(p.ab, 1, payload(1, large))
		err := space.Close(brief(t))
		is(t, err, context.DeadlineExceeded)
		equal(t, "undelivered", as[*sennit.UndeliveredError](t, err).Messages, 1)
		is(t, errOf(send.Wait(p.ctx)), sennit.ErrClosed)

		p.a.Space("both").StartSend(p.ab, 1, payload(1, large))
		p.b.Space("both").StartSend(p.ba, 1, payload(1, large))
		other := background(func() error { return p.a.Space("both").Close(p.ctx) })
		for _, err := range []error{p.b.Space("both").Close(p.ctx), <-other} {
			equal(t, "undelivered", as[*sennit.UndeliveredError](t, err).Messages, 1)
		}
		must(t, p.ctx.Err())
	})
}

func TestSpaceAbort(t *testing.T) {
	eachPair(t, func(t *testing.T, p *pair) {
		mine, theirs := p.a.Space("library"), p.b.Space("library")
		requests := []sennit.Request{mine.StartSend(p.ab, 1, payload(1, large)), mine.StartRecv(sennit.Match{Tag: 2}, nil)}
		incoming := theirs.StartSend(p.ba, 3, payload(3, large))
		claimed, err := mine.Claim(p.ctx, sennit.Match{Tag: 3})
		must(t, err)
		mine.Abort()
		for _, r := range append(requests, claimed.StartRecv(make([]byte, large))) {
			_, _, err := r.Test()
			is(t, err, sennit.ErrClosed)
		}
		is(t, errOf(incoming.Wait(p.ctx)), sennit.ErrPeerClosed)
		is(t, errOf(theirs.Recv(p.ctx, sennit.Match{Peer: p.ba, Tag: 1}, make([]byte, large))), sennit.ErrPeerClosed)
		exchange(t, p.ab, p.ba)
	})
}
