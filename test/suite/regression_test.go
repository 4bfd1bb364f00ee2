package suite

import (
	"net"
	"testing"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/proto"
)

func TestASendStartedAfterThePeerLeftIsCounted(t *testing.T) {
	eachTransport(t, func(t *testing.T, s setup) {
		p := s.pair(t)
		p.ba.Abort()
		awaitDone(t, p.ab)
		is(t, p.ab.Send(p.ctx, 1, payload(1, small)), sennit.ErrPeerLost)
		must(t, p.ab.Flush(p.ctx)) // its sender has seen that failure

		p.ab.StartSend(1, payload(1, small))
		equal(t, "missing at Flush", as[*sennit.UndeliveredError](t, p.ab.Flush(p.ctx)).Messages, 1)
		equal(t, "missing at Close", as[*sennit.UndeliveredError](t, p.ab.Close(p.ctx)).Messages, 1)
	})
}

func TestAFailureThatWaitsInAQueueIsCounted(t *testing.T) {
	eachTransport(t, func(t *testing.T, s setup) {
		p := s.pair(t)
		q, err := p.a.NewQueue()
		must(t, err)
		defer q.Close()
		must(t, q.Add(p.ab.StartSend(1, payload(1, large)), 7))
		p.ba.Abort()
		awaitDone(t, p.ab)
		equal(t, "missing", as[*sennit.UndeliveredError](t, p.ab.Flush(p.ctx)).Messages, 1)

		out := make([]sennit.Completion, 1)
		equal(t, "results", q.Poll(out), 1)
		is(t, out[0].Err, sennit.ErrPeerLost)
		must(t, p.ab.Flush(p.ctx))
	})
}

func TestCloseAfterALossGivesTheSameResultAgain(t *testing.T) {
	eachTransport(t, func(t *testing.T, s setup) {
		p := s.pair(t)
		send := p.ab.StartSend(1, payload(1, large))
		p.ba.Abort()
		awaitDone(t, p.ab)
		equal(t, "missing", as[*sennit.UndeliveredError](t, p.ab.Close(p.ctx)).Messages, 1)
		is(t, errOf(send.Wait(p.ctx)), sennit.ErrPeerLost)
		equal(t, "missing again", as[*sennit.UndeliveredError](t, p.ab.Close(p.ctx)).Messages, 1)
	})
}

func TestBothCloseWithEveryBufferFull(t *testing.T) {
	const count = 4000 // more than the least buffer has room for
	for _, what := range []string{"peer", "space"} {
		t.Run(what, func(t *testing.T) {
			eachTransport(t, func(t *testing.T, s setup) {
				s.BufferBytes = proto.LeastBufferBytes
				p := s.pair(t)
				a, b := p.a.Space("full"), p.b.Space("full")
				for range count {
					a.StartSend(p.ab, 1, payload(1, tiny))
					b.StartSend(p.ba, 1, payload(1, tiny))
				}
				closeA, closeB := p.ab.Close, p.ba.Close
				if what == "space" {
					closeA, closeB = a.Close, b.Close
				}
				other := background(func() error { return closeB(p.ctx) })
				for _, err := range []error{closeA(p.ctx), <-other} {
					is(t, as[*sennit.UndeliveredError](t, err), sennit.ErrPeerClosed)
				}
				must(t, p.ctx.Err())
			})
		})
	}
}

func TestABusyLinkStarvesNoOther(t *testing.T) {
	run := func(t *testing.T, s setup, edits ...func(*sennit.Config)) {
		ctx, busy := deadline(t), s.node(t, edits...)
		first, _ := connect(t, s.node(t, edits...), busy)
		second, _ := connect(t, s.node(t, edits...), busy)
		self, err := busy.Dial(ctx, busy.Addr())
		must(t, err)
		// Far more than can be copied before the deadline, so the pings must be answered meanwhile.
		from, to := make([]byte, 64<<20), make([]byte, 64<<20)
		for range 50_000 {
			self.StartRecv(1, to)
		}
		for range 50_000 {
			self.StartSend(1, from)
		}
		for range 3 {
			must(t, errOf(first.Ping(ctx)))
			must(t, errOf(second.Ping(ctx)))
		}
	}
	eachTransport(t, func(t *testing.T, s setup) { run(t, s) })
	t.Run("tls", func(t *testing.T) { run(t, setup{Transport: "tcp"}, withTLS(newAuthority(t).mutual())) })
}

func TestAPeerThatComesAfterTheDefaultSpaceHasClosedIsTold(t *testing.T) {
	eachTransport(t, func(t *testing.T, s setup) {
		ctx, a, b := deadline(t), s.node(t), s.node(t)
		must(t, b.Space("").Close(ctx))
		ab, _ := connect(t, a, b)
		is(t, errOf(ab.Recv(ctx, 1, nil)), sennit.ErrPeerClosed)
		is(t, ab.Send(ctx, 1, nil), sennit.ErrPeerClosed)
	})
}

func TestTheRemainsOfACancelledDialDoNotHoldUpClose(t *testing.T) {
	node := setup{Transport: "tcp"}.node(t, func(c *sennit.Config) { c.LostAfter = time.Hour })
	conn, err := net.Dial("tcp", node.HostPort())
	must(t, err)
	prove(t, conn, 1)
	must(t, conn.Close())

	ctx := deadline(t)
	must(t, node.Close(ctx))
	must(t, ctx.Err())
}
