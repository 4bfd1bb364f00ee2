package links

import (
	"errors"
	"testing"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/errs"
	"github.com/sennit-go/sennit/internal/proto"
)

func (s *side) notify(space *proto.Space, buf []byte) {
	space.StartSend(s.session, proto.Send, 1, buf, nil).BestEffort()
}

// wantLost checks the count in the result of a flush or a close.
func (p *pair) wantLost(what string, err error, want int) {
	p.Helper()
	loss, _ := errors.AsType[*errs.UndeliveredError](err)
	if want == 0 && err != nil || want > 0 && (loss == nil || loss.Messages != want) {
		p.Errorf("%s gave %v, want %d lost", what, err, want)
	}
}

// The peer acknowledges one mixture of messages and notices, and then exits without reading another.
// Some of those have gone as frames, some are announced, and some wait for room or for credit.
func TestConformanceOnlyNoticesAreNoLoss(t *testing.T) {
	eachKind(t, 60, func(p *pair) {
		a, quiet := p.a, p.a.core.Space("only notices")
		inTen := []int{0, 1, 5, 9}[p.random.IntN(4)] // how many are messages
		mix := func(count int, sizes ...int) (messages int) {
			for range count {
				switch buf := pattern(0, sizes[p.random.IntN(len(sizes))]); {
				case p.random.IntN(10) < inTen:
					a.send(1, buf)
					messages++
				case p.random.IntN(2) == 0:
					a.notify(a.space, buf)
				default:
					a.notify(quiet, buf)
				}
			}
			return messages
		}
		a.notify(quiet, nil)
		mix(p.random.IntN(100), 8)
		flush := a.session.StartFlush(nil)
		if p.settle(); !flush.Succeeded() {
			p.Fatalf("a flush to a live peer gave %v", flush.Err)
		}

		a.notify(quiet, nil)
		a.notify(a.space, nil)
		early := mix(p.random.IntN(200), 0, 8, 8, 2000, largeBytes)
		type wait struct {
			*proto.Op
			lost int
		}
		waits := map[string]wait{
			"the peer's early flush":   {a.session.StartFlush(nil), early},
			"the space's early flush":  {a.session.StartFlush(a.space), early},
			"the notices' early flush": {a.session.StartFlush(quiet), 0},
		}
		p.run(a)
		all := early + mix(p.random.IntN(200), 0, 8, 2000)
		p.run(a)
		for name, w := range waits {
			loss, _ := errors.AsType[*errs.UndeliveredError](a.session.Unflushed(w.Op, errAbandoned))
			if w.Done() || loss.Messages != w.lost {
				p.Errorf("%s: done is %v, and giving up reports %d, want %d", name, w.Done(), loss.Messages, w.lost)
			}
		}

		a.session.Abort(&errs.LostError{Cause: errAbandoned})
		waits["the peer's late flush"] = wait{a.session.StartFlush(nil), all}
		for name, w := range waits {
			if p.wantLost(name, w.Err, w.lost); !w.Done() {
				p.Errorf("%s has not ended", name)
			}
		}
		p.wantLost("the peer's close", a.session.Outcome(), all)
		for space, lost := range map[*proto.Space]int{a.space: all, quiet: 0} {
			var err error
			for _, flush := range space.StartClose() {
				err = errors.Join(err, flush.Err)
			}
			p.wantLost("a space's close", err, lost)
		}
	})
}

// Nobody flushes here, so the session has to see to the acknowledgements that let it forget.
func TestConformanceNoticesAreForgotten(t *testing.T) {
	eachKind(t, 1, func(p *pair) {
		buf := make([]byte, 8)
		for range 5000 {
			p.a.notify(p.a.space, buf)
			p.a.send(1, buf)
			p.b.recv(1, buf)
			p.b.recv(1, buf)
			p.settle()
		}
		p.a.session.Abort(errAbandoned)
		// What is known to have arrived needs no record.
		if loss, _ := errors.AsType[*errs.UndeliveredError](p.a.session.Outcome()); loss != nil && loss.Messages > 1500 {
			p.Errorf("%d messages were never acknowledged", loss.Messages)
		}
	})
}

// This link acknowledges only when it is asked, so all that was sent is unacknowledged when it breaks.
func TestNoCloseReportsAnUnacknowledgedNotice(t *testing.T) {
	for name, end := range map[string]func(*plugin, *sennit.Node, *sennit.Peer) error{
		"Node.Close":  func(g *plugin, n *sennit.Node, _ *sennit.Peer) error { return n.Close(g.ctx) },
		"Peer.Close":  func(g *plugin, _ *sennit.Node, p *sennit.Peer) error { return p.Close(g.ctx) },
		"Peer.Flush":  func(g *plugin, _ *sennit.Node, p *sennit.Peer) error { return p.Flush(g.ctx) },
		"Space.Close": func(g *plugin, n *sennit.Node, _ *sennit.Peer) error { return n.Space("s").Close(g.ctx) },
		"Space.Flush": func(g *plugin, n *sennit.Node, p *sennit.Peer) error { return n.Space("s").Flush(g.ctx, p) },
	} {
		for order, lost := range map[string]int{"nn": 0, "nmnnmmn": 3} {
			t.Run(name+" "+order, func(t *testing.T) {
				g := newPlugin(t)
				a, b := g.node(g.name), g.node(g.name)
				ab, _ := g.connect(a, b, b.Addr())
				for _, kind := range order {
					start := a.Space("s").StartSend
					if kind == 'n' {
						start = a.Space("s").StartNotice
					}
					_, err := start(ab, 1, nil).Wait(g.ctx)
					g.must(err)
				}
				g.cut(errAbandoned)
				<-ab.Done()
				(&pair{T: t}).wantLost(name, end(g, a, ab), lost)
			})
		}
	}
}
