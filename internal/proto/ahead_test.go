package proto_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/sennit-go/sennit/internal/proto"
)

const aheadSize = 70 << 10 // announced, and within a stream's room

type transfer struct {
	*testing.T
	a, b       *end
	number     uint64
	send, recv *proto.Op
	buf        []byte
}

// awaitedOnce gives two ends after a message whose receive came first.
func awaitedOnce(t *testing.T) *transfer {
	x := &transfer{T: t, a: newEnd(2), b: newEnd(1)}
	joinByStream(x.a, x.b, rand.New(rand.NewPCG(1, 2)))
	x.post()
	x.start()
	x.finish()
	return x
}

func (x *transfer) post() {
	x.buf = make([]byte, aheadSize)
	x.recv = x.b.core.Space("").StartRecv(proto.Recv, proto.Selector{Session: x.b.session}, x.buf, aheadSize)
}

// start writes all that the sender will before it hears from the receiver, and gives how much.
func (x *transfer) start() (written int) {
	x.number++
	x.send = x.a.core.Space("").StartSend(x.a.session, proto.Send, 0, contents(x.number, aheadSize), nil)
	settle(x.a)
	return x.a.stream.out.Len()
}

func (x *transfer) finish() {
	x.Helper()
	settle(x.a, x.b)
	if !x.send.Succeeded() || !x.recv.Succeeded() || !bytes.Equal(x.buf, contents(x.number, aheadSize)) {
		x.Fatalf("message %d: sent %v, received %v", x.number, x.send.Succeeded(), x.recv.Succeeded())
	}
}

func TestDataGoesAheadOnlyWhileReceivesComeFirst(t *testing.T) {
	x := awaitedOnce(t)
	for i, step := range []struct{ late, ahead bool }{{false, true}, {true, true}, {true, false}, {false, false}, {false, true}} {
		if !step.late {
			x.post()
		}
		if ahead := x.start() > aheadSize; ahead != step.ahead {
			t.Fatalf("step %d: the data went ahead: %v", i, ahead)
		}
		if settle(x.b); step.late {
			x.post()
		} else if x.recv.Done() != step.ahead {
			t.Fatalf("step %d: received with no round trip: %v", i, x.recv.Done())
		}
		x.finish()
	}
}

func TestDataThatOvertakesItsAnnouncementIsPulledAgain(t *testing.T) {
	x := awaitedOnce(t)
	firstA, firstB := *x.a, *x.b
	x.post()
	x.a.stream.room = 0 // so that the data is still there when a second link joins
	x.start()
	joinByStream(x.a, x.b, rand.New(rand.NewPCG(3, 4)))
	if settle(x.a); x.a.stream.out.Len() < 1<<10 {
		t.Fatal("no data went on the second link")
	}
	firstA.stream.room = x.a.stream.room
	settle(x.a, x.b) // the second link alone, which does not carry the announcement
	settle(&firstA, &firstB, x.a, x.b)
	x.finish()
}

// A braid is a story over several links, with one message at a time, so that most go unasked.
type braid struct {
	story
	links [][2]end // each a copy of the ends, as they were with that link
}

func (b *braid) join() {
	joinByStream(b.ends[0], b.ends[1], b.random)
	b.links = append(b.links, [2]end{*b.ends[0], *b.ends[1]})
}

func (b *braid) cut(i int) {
	b.links[i][0].link.Close()
	b.links[i][1].link.Close()
	b.links = slices.Delete(b.links, i, i+1)
}

func (b *braid) underWay(side int) *call {
	if at := slices.IndexFunc(b.calls, func(c *call) bool { return c.side == side }); at >= 0 {
		return b.calls[at]
	}
	return nil
}

func (b *braid) step() {
	send, receive := b.underWay(0), b.underWay(1)
	switch what, victim := b.random.IntN(400), b.underWay(b.random.IntN(2)); {
	case what < 80 && receive == nil:
		b.receive(1, 0, mostStoryBytes>>(b.random.IntN(10)/9*4))
	case what < 40 && send == nil:
		b.send(0, 0, []int{0, 300, aheadSize, aheadSize, mostStoryBytes}[b.random.IntN(5)])
	case what == 100 && victim != nil:
		b.ends[victim.side].core.Abandon(victim.op, errAbandoned)
	case what == 101 && victim != nil:
		victim.canceled = true
		b.ends[victim.side].core.Cancel(victim.op)
	case what == 102 && len(b.links) > 0:
		b.cut(b.random.IntN(len(b.links)))
	case what == 103 && len(b.links) < 3 || len(b.links) == 0:
		b.join()
	default:
		b.links[b.random.IntN(len(b.links))][b.random.IntN(2)].poll()
	}
	b.collect(false)
}

func TestUnaskedDataSurvivesCancellationsAndBrokenLinks(t *testing.T) {
	for seed := range 3 * *stories {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			b := &braid{story: story{T: t, random: rand.New(rand.NewPCG(seed, 0)), ends: [2]*end{newEnd(1), newEnd(2)}}}
			for range 1 + seed%3 {
				b.join()
			}
			for range b.random.IntN(3000) {
				b.step()
			}
			for len(b.links) > 0 {
				b.cut(0)
			}
			b.join()
			closing := seed%4 == 0
			if closing {
				b.ends[b.random.IntN(2)].session.StartClose()
			}
			settle(b.ends[:]...)
			if b.drain(closing); b.underWay(0) != nil {
				t.Fatalf("the send of %+v is stuck", b.underWay(0).message)
			}
			b.ends[0].session.StartClose()
			settle(b.ends[:]...)
			if closing {
				b.drainPastGaps()
			}
			b.finish(closing)
		})
	}
}
