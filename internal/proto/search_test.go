package proto_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/sennit-go/sennit/internal/errs"
	"github.com/sennit-go/sennit/internal/proto"
	"github.com/sennit-go/sennit/internal/proto/match"
	"github.com/sennit-go/sennit/internal/wire"
)

const fewSlotsBytes = 8 << 10 // a budget with 20 slots

// A pair is a sender and a receiver, with the default space of each.
type pair struct {
	*testing.T
	random   *rand.Rand
	from, to *end
	out, in  *proto.Space
}

func newPair(t *testing.T, seed uint64, budget int) *pair {
	p := &pair{T: t, random: rand.New(rand.NewPCG(seed, 1)), from: newEnd(1), to: newEndWith(2, budget)}
	if p.out, p.in = p.from.core.Space(""), p.to.core.Space(""); seed%2 == 0 {
		joinByRing(p.from, p.to)
	} else {
		joinByStream(p.from, p.to, p.random)
	}
	return p
}

func eachLink(t *testing.T, budget int, test func(*pair)) {
	for seed, name := range []string{"ring", "stream"} {
		t.Run(name, func(t *testing.T) { test(newPair(t, uint64(seed), budget)) })
	}
}

func (p *pair) settle() { settle(p.from, p.to) }

func (p *pair) send(tag uint64, size int) *proto.Op {
	return p.out.StartSend(p.from.session, proto.Send, tag, contents(tag%1000, size), nil)
}

func (p *pair) start(kind proto.Kind, from proto.Selector) *proto.Op {
	return p.in.StartRecv(kind, from, make([]byte, 100), 100)
}

func (p *pair) named(tag, ignore uint64) proto.Selector {
	return proto.Selector{Session: p.to.session, Tag: tag, Ignore: ignore}
}

// A jam is a random story on a flow that is mostly out of slots. Each message has its own size.
type jam struct {
	*pair
	sends    []*jamSend // in order
	receives []*jamReceive
	claims   []*jamReceive
	count    int
}

type jamSend struct {
	op             *proto.Op
	tag            uint64
	size           int
	taken, givenUp bool
}

type jamReceive struct {
	op      *proto.Op
	kind    proto.Kind
	pattern match.Pattern
	buf     []byte
	want    *jamSend
}

const mostJamBytes = 2000

func (j *jam) sendSome() {
	tag := j.random.Uint64N(8)
	for range 1 + j.random.IntN(1<<j.random.IntN(6)) {
		if j.count++; j.count < mostJamBytes {
			j.sends = append(j.sends, &jamSend{op: j.send(tag, j.count), tag: tag, size: j.count})
		}
	}
}

func (j *jam) post() *jamReceive {
	r := &jamReceive{kind: []proto.Kind{proto.Recv, proto.Recv, proto.Recv, proto.Peek, proto.Claim}[j.random.IntN(5)], buf: make([]byte, mostJamBytes)}
	r.pattern = match.Pattern{Tag: j.random.Uint64N(8), Ignore: []uint64{0, 0, 0, 0, 1, 2, 4, 6, ^uint64(0)}[j.random.IntN(9)]}
	from := j.named(r.pattern.Tag, r.pattern.Ignore)
	if j.random.IntN(3) == 0 {
		from.Session = nil
	}
	r.op = j.in.StartRecv(r.kind, from, r.buf, len(r.buf))
	j.receives = append(j.receives, r)
	return r
}

func (j *jam) firstFor(r *jamReceive) *jamSend {
	for _, m := range j.sends {
		if !m.taken && !m.givenUp && r.pattern.Matches(1, m.tag) {
			return m
		}
	}
	return nil
}

// stir does what must make no difference to who gets what.
func (j *jam) stir() {
	switch what := j.random.IntN(40); {
	case what == 0:
		j.to.session.Tick()
	case what == 1 && j.to.stream != nil:
		j.from.link.Close()
		j.to.link.Close()
		joinByStream(j.from, j.to, j.random)
	case what < 6 && len(j.claims) > 0:
		at := j.random.IntN(len(j.claims))
		r := j.claims[at]
		j.claims = slices.Delete(j.claims, at, at+1)
		r.kind, r.op = proto.Recv, j.to.core.Receive(r.op.Claimed(), r.buf)
		j.receives = append(j.receives, r)
	case what < 23:
		j.from.poll()
	default:
		j.to.poll()
	}
	if held := j.to.core.Buffered(); held < 0 || held > fewSlotsBytes+64<<10 {
		j.Fatalf("%d bytes are buffered", held)
	}
}

// collect takes out the receives that have completed, and gives each one's message to check.
func (j *jam) collect(check func(*jamReceive, *jamSend)) {
	j.receives = slices.DeleteFunc(j.receives, func(r *jamReceive) bool {
		if !r.op.Done() {
			return false
		}
		if err := r.op.Err; err == errAbandoned || errors.Is(err, errs.ErrWithdrawn) {
			return true
		} else if err != nil {
			j.Fatalf("%+v failed: %v", r.pattern, err)
		}
		m := j.sends[r.op.Len-1]
		if r.op.Tag != m.tag || !r.pattern.Matches(1, m.tag) || r.kind == proto.Recv && !bytes.Equal(r.buf[:m.size], contents(m.tag, m.size)) {
			j.Fatalf("%+v got a wrong message: %+v", r.pattern, m)
		}
		if check(r, m); r.kind == proto.Claim {
			j.claims = append(j.claims, r)
		}
		return true
	})
}

func eachJam(t *testing.T, tell func(*jam)) {
	for seed := range *stories {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			j := &jam{pair: newPair(t, seed, fewSlotsBytes)}
			tell(j)
			j.from.session.StartClose()
			j.to.session.StartClose()
			j.settle()
			if !j.from.session.Gone() || !j.to.session.Gone() || j.from.core.PendingCount() != 0 || j.from.core.Load() != 0 || errors.Is(j.to.session.Err(), errs.ErrPeerLost) {
				t.Fatalf("the close is stuck or has failed: %v, %v", j.from.session.Err(), j.to.session.Err())
			}
		})
	}
}

// With no cancelling, timing makes no difference: each receive in turn has the first message left.
func TestAFullFlowMatchesAsAnEmptyOneWould(t *testing.T) {
	eachJam(t, func(j *jam) {
		for range 1500 {
			switch what := j.random.IntN(100); {
			case what < 8:
				j.sendSome()
			case what < 30:
				j.post()
			case what < 32:
				j.settle()
			default:
				j.stir()
			}
			for _, r := range j.receives {
				if r.want == nil {
					if r.want = j.firstFor(r); r.want != nil && r.kind != proto.Peek {
						r.want.taken = true
					}
				}
			}
			j.collect(func(r *jamReceive, m *jamSend) {
				if m != r.want {
					j.Fatalf("%+v got %+v, want %+v", r.pattern, m, r.want)
				}
			})
		}
		j.settle()
		for _, r := range j.receives {
			if r.want != nil && !r.op.Done() {
				j.Fatalf("%+v is stuck, and %+v is there for it", r.pattern, r.want)
			}
		}
	})
}

func TestAFullFlowKeepsItsOrderThroughCancelling(t *testing.T) {
	eachJam(t, func(j *jam) {
		once := func(r *jamReceive, m *jamSend) {
			if r.kind != proto.Peek && r.want == nil {
				if m.taken {
					j.Fatalf("%+v came twice", m)
				}
				m.taken, r.want = true, m
			}
		}
		for range 1500 {
			switch what := j.random.IntN(100); {
			case what < 8:
				j.sendSome()
			case what < 28:
				j.post()
			case what < 40 && len(j.receives) > 0:
				r := j.receives[len(j.receives)-1-j.random.IntN(min(3, len(j.receives)))]
				if !r.op.Done() && r.want != nil { // it was claimed, and goes back
					r.want.taken = false
				}
				j.to.core.Abandon(r.op, errAbandoned)
			case what < 46 && len(j.sends) > 0:
				if m := j.sends[j.random.IntN(len(j.sends))]; !m.op.Done() && what < 43 {
					j.from.core.Cancel(m.op)
				} else if !m.op.Done() && !m.op.Unsent() {
					j.from.core.Abandon(m.op, errAbandoned)
				}
			case what < 49:
				j.checkAtRest(once)
			default:
				j.stir()
			}
			j.collect(once)
		}
		j.checkAtRest(once)
	})
}

// checkAtRest checks that no receive waits for a message that is there, and that a new one gets the first.
func (j *jam) checkAtRest(once func(*jamReceive, *jamSend)) {
	j.settle()
	j.collect(once)
	for _, m := range j.sends {
		m.givenUp = m.op.Done() && m.op.Err != nil
	}
	for _, r := range j.receives {
		if m := j.firstFor(r); m != nil {
			j.Fatalf("%+v is stuck, and %+v is there for it", r.pattern, m)
		}
	}
	r := j.post()
	want := j.firstFor(r)
	if j.settle(); r.op.Done() != (want != nil) || want != nil && r.op.Len != want.size {
		j.Fatalf("%+v got %+v, want %+v", r.pattern, r.op.Result, want)
	}
}

// bytesFor counts the bytes that cross the link for rounds of do, behind a backlog.
func bytesFor(t *testing.T, backlog, idle int, do func(p *pair, round uint64)) uint64 {
	p := newPair(t, 0, fewSlotsBytes)
	for range backlog {
		p.send(0, 1)
	}
	for i := range idle {
		p.start(proto.Recv, p.named(uint64(1<<32+i), 0))
	}
	p.start(proto.Recv, p.named(1<<40, 0))
	p.settle()
	before := p.to.link.Traffic()
	for round := range uint64(50) {
		do(p, 1+round)
	}
	after := p.to.link.Traffic()
	return after.BytesSent + after.BytesReceived - before.BytesSent - before.BytesReceived
}

func TestTheCostOfALateTagDoesNotGrowWithTheBacklog(t *testing.T) {
	for _, receiveFirst := range []bool{true, false} {
		do := func(p *pair, tag uint64) {
			if !receiveFirst {
				p.send(tag, 1)
				p.settle()
			}
			op := p.start(proto.Recv, proto.Selector{Tag: tag})
			if p.settle(); receiveFirst {
				p.send(tag, 1)
			}
			if p.settle(); !op.Succeeded() {
				t.Fatalf("the receive of tag %d has not succeeded: %v", tag, op.Err)
			}
		}
		if few, many := bytesFor(t, 100, 0, do), bytesFor(t, 20_000, 10_000, do); many > few+few/4 {
			t.Errorf("%d bytes crossed with a small backlog, and %d with a large one", few, many)
		}
	}
}

// Each message that is taken frees a slot, so the flow is blocked anew for each.
func TestDrainingABacklogListsItOnce(t *testing.T) {
	const sends = 4000
	for _, other := range []string{"waits", "polls"} {
		p := newPair(t, 0, proto.LeastBufferBytes)
		waiting := p.start(proto.Recv, p.named(99, 0))
		for range sends {
			p.send(1, 0)
		}
		for range sends {
			p.settle()
			if p.wantSize(p.start(proto.Recv, p.named(1, 0)), 0); other == "polls" {
				p.to.core.Abandon(waiting, errs.ErrCanceled)
				waiting = p.start(proto.Recv, p.named(99, 0))
			}
		}
		if each := p.from.link.Traffic().BytesSent / sends; each > 300 {
			t.Errorf("%d bytes crossed for each empty message, beside a receive that %s", each, other)
		}
	}
}

// More receives than are sought one by one, and more found messages than are kept.
func TestThousandsOfReceivesAndProbesBehindABacklog(t *testing.T) {
	const count = 6000
	eachLink(t, fewSlotsBytes, func(p *pair) {
		for tag := range uint64(2 * count) {
			p.send(tag, 1)
		}
		p.settle()
		for tag := range uint64(200) {
			p.to.core.Abandon(p.start(proto.Peek, p.named(count+tag, 0)), errAbandoned)
			p.settle()
		}
		if held := p.to.session.Buffered(); held > fewSlotsBytes+64<<10 {
			p.Errorf("%d bytes are buffered", held)
		}
		var receives []*proto.Op
		for i := range uint64(count) {
			receives = append(receives, p.start(proto.Recv, p.named(2*count-1-i, 0)))
		}
		if p.settle(); countDone(receives) != count {
			p.Errorf("%d receives are done", countDone(receives))
		}
	})
}

func TestPollingFindsAMessageBehindABacklog(t *testing.T) {
	eachLink(t, fewSlotsBytes, func(p *pair) {
		for range 1000 {
			p.send(0, 1)
		}
		p.send(6, 6)
		p.send(7, 7)
		try := func(kind proto.Kind, tag, ignore uint64) int {
			op := p.start(kind, proto.Selector{Tag: tag, Ignore: ignore})
			p.to.core.Abandon(op, errAbandoned)
			p.settle()
			return op.Len
		}
		p.settle()
		for _, kind := range []proto.Kind{proto.Peek, proto.Claim} {
			try(kind, 7, 0)
			try(kind, 5, 0) // which is not there
			if size := try(kind, 7, 0); size != 7 {
				p.Fatalf("the second try gave %d bytes", size)
			}
			if size := max(try(kind, 7, 1), try(kind, 7, 1)); size != 6 {
				p.Fatalf("two tries with a mask gave %d bytes", size)
			}
		}
	})
}

func TestASenderThatNeverTakesAnythingBackCannotFillTheReceiver(t *testing.T) {
	l := newListener()
	seq := uint64(0)
	say := func(h wire.Header, words ...uint64) {
		seq++
		h.Seq = seq
		l.hear(frame(h, words...))
	}
	// answer finds a message for each Seek that has been written, and gives the credit.
	answer := func() (slots uint64) {
		for out := l.stream.out; out.Len() > 0; {
			var h wire.Header
			if err := h.Parse(out.Bytes()); err != nil {
				t.Fatal(err)
			}
			payload := bytes.Clone(out.Next(wire.HeaderBytes + int(h.Len))[wire.HeaderBytes:])
			switch h.Kind {
			case wire.Credit:
				slots += wire.Word(payload, 1)
			case wire.Seek:
				say(wire.Header{Kind: wire.Found, Tag: h.Tag}, 8)
			}
		}
		return slots
	}
	for slots := answer(); slots > 0; slots = answer() {
		for range slots {
			say(wire.Header{Kind: wire.Announce, Tag: 2}, 8)
		}
		say(wire.Header{Kind: wire.Want}, 0, 1<<20)
	}
	full := l.session.Buffered()
	for tag := range uint64(2000) {
		l.core.Abandon(l.core.Space("").StartRecv(proto.Peek, proto.Selector{Tag: 10 + tag}, nil, 0), errAbandoned)
		settle(l.end)
		answer()
	}
	if grown := l.session.Buffered() - full; l.session.Err() != nil || grown <= 0 || grown > 64<<10 {
		t.Errorf("%d more bytes are buffered, with error %v", grown, l.session.Err())
	}
}
