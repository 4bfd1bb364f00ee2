package proto

import (
	"math/rand/v2"
	"testing"

	"github.com/sennit-go/sennit/internal/wire"
)

func noticeFlow() *flow {
	c := New(LeastBufferBytes, nil)
	return c.NewSession(wire.ID{1}, standIn(nil)).flow(c.Space(""))
}

func TestTheRunsAgreeWithAListOfEveryFrame(t *testing.T) {
	for seed := range uint64(20) {
		random, fl := rand.New(rand.NewPCG(seed, 0)), noticeFlow()
		o, messages := &fl.session.out, []int{0} // among the first so many frames
		for range 3000 {
			o.eager++
			if messages = append(messages, messages[o.eager-1]); random.Uint64N(20) < seed {
				fl.markNotice()
			} else {
				messages[o.eager]++
			}
			if random.IntN(50) == 0 {
				o.confirm(random.Uint64N(o.eager + 1))
				o.trimNotices()
			}
			count := random.Uint64N(o.eager + 1)
			if got, want := o.missing(count), max(0, messages[count]-messages[o.eagerAcked]); got != want {
				t.Fatalf("seed %d: %d are missing of the first %d, want %d", seed, got, count, want)
			}
		}
	}
}

func TestAPeerThatNeverAcknowledgesCannotGrowTheRuns(t *testing.T) {
	fl := noticeFlow()
	o := &fl.session.out
	const pairs = 8 * mostRuns
	for range pairs {
		o.eager += 2
		fl.markNotice()
	}
	if room, missing := cap(o.notices.runs), o.missing(o.eager); room > 4*mostRuns || missing < pairs {
		t.Errorf("there is room for %d runs, and %d of %d messages are missing", room, missing, pairs)
	}
	o.confirm(o.eager)
	if fl.session.Tick(); o.notices.runs != nil {
		t.Error("the runs are kept once they are acknowledged")
	}
}
