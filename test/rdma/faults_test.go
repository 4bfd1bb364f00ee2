package rdma

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/sennit-go/sennit"
)

// A flow sends numbered messages, large and small, until it is stopped. The receiver checks each.
type flow struct {
	received atomic.Int64
	stopping atomic.Bool
	results  chan error
}

func startFlow(t *testing.T, from, to *end) *flow {
	const more, last = 1, 2
	sizes := []int{8, 1200 << 10, 20 << 10, 100 << 10}
	f, ctx := &flow{results: make(chan error, 2)}, deadline(t)
	go func() {
		var err error
		for number := 0; err == nil && !f.stopping.Load(); number++ {
			err = from.peer.Send(ctx, more, payload(number, sizes[number%len(sizes)]))
		}
		f.results <- errors.Join(err, from.peer.Send(ctx, more, make([]byte, last)))
	}()
	go func() {
		buf := make([]byte, 1200<<10)
		for number := 0; ; number++ {
			info, err := to.peer.Recv(ctx, more, buf)
			if err == nil && info.Len != last && !bytes.Equal(buf[:info.Len], payload(number, sizes[number%len(sizes)])) {
				err = fmt.Errorf("message %d is wrong", number)
			}
			if f.received.Add(1); err != nil || info.Len == last {
				f.results <- err
				return
			}
		}
	}()
	return f
}

// goesOn waits for a message of each size.
func (f *flow) goesOn(t *testing.T) {
	t.Helper()
	from := f.received.Load()
	until(t, "more messages have come", func() bool { return f.received.Load() > from+4 || len(f.results) > 0 })
	if len(f.results) > 0 {
		t.Fatalf("the flow has ended with %v", <-f.results)
	}
}

func (f *flow) stop(t *testing.T) {
	t.Helper()
	f.stopping.Store(true)
	must(t, errors.Join(<-f.results, <-f.results))
}

func TestAQueuePairThatFailsLosesNothingAndIsReplaced(t *testing.T) {
	a, b := newPair(t, newHost(t))
	widen(t, a, b)
	there, back := startFlow(t, a, b), startFlow(t, b, a)
	for round, e := range []*end{a, b, a} {
		e.Sabotage()
		until(t, "a rail has broken", func() bool { return e.peer.Stats().Resumes > uint64(round) })
		there.goesOn(t)
		back.goesOn(t)
		until(t, "it is replaced", func() bool { return len(a.rails()) == 2 && len(b.rails()) == 2 })
	}
	there.stop(t)
	back.stop(t)
}

func TestTrafficLeavesDevicesThatGoDownAndComesBack(t *testing.T) {
	h := newHost(t)
	a, b := newPair(t, h)
	widen(t, a, b)
	f := startFlow(t, a, b)
	for _, step := range []struct {
		device int
		down   bool
		rails  int
	}{{0, true, 1}, {1, true, 0}, {0, false, 1}, {1, false, 2}} {
		f.goesOn(t)
		h.setDown(t, step.device, step.down)
		until(t, fmt.Sprintf("there are %d rails", step.rails), func() bool { return len(a.rails()) == step.rails && len(b.rails()) == step.rails })
		reads := b.Counts().Reads
		f.goesOn(t)
		if step.rails == 0 {
			wantTransport(t, "tcp", a, b)
		} else {
			until(t, "data goes by RDMA", func() bool { return b.Counts().Reads > reads })
		}
	}
	f.stop(t)
	if a.peer.Health() != sennit.Alive || a.warnings()+b.warnings() != "" {
		t.Errorf("the peer is %v, with the warnings %s", a.peer.Health(), a.warnings()+b.warnings())
	}
}

func TestACancelledCallLeavesNoRegistration(t *testing.T) {
	const size = 8 << 20
	for _, name := range []string{"send", "receive"} {
		t.Run(name, func(t *testing.T) {
			h, buf, got := newHost(t), bytes.Repeat([]byte{1}, size), make([]byte, size)
			a, b := start(t, h, config("rdma")), start(t, h, config("rdma"))
			ctx := deadline(t)
			short, cancel := context.WithCancel(ctx)
			defer cancel()
			// The last ranges cannot be registered until the call has returned, so it cannot finish.
			var registered atomic.Int32
			returned := make(chan struct{})
			other := map[string]*end{"send": b, "receive": a}[name]
			other.OnRegister = func([]byte) {
				if registered.Add(1) == 6 {
					cancel()
				}
				if registered.Load() >= 6 {
					<-returned
				}
			}
			connect(t, a, b)
			var err error
			var left int
			var request sennit.Request
			if name == "send" {
				request = b.peer.StartRecv(1, got)
				err = a.peer.Send(short, 1, buf)
				left = a.Counts().Regions
				copy(buf, bytes.Repeat([]byte{2}, size))
			} else {
				request = a.peer.StartSend(1, buf)
				_, err = b.peer.Recv(short, 1, got)
				left = b.Counts().Regions
				clear(got)
			}
			close(returned)
			if !errors.Is(err, context.Canceled) || left != 0 {
				t.Errorf("the call gave %v, and left %d regions", err, left)
			}
			if name == "receive" { // the message is still there
				again := make([]byte, size)
				_, err := b.peer.Recv(ctx, 1, again)
				if must(t, err); !bytes.Equal(again, buf) {
					t.Error("the message is wrong")
				}
			}
			if _, err = request.Wait(ctx); errors.Is(err, sennit.ErrWithdrawn) != (name == "send") {
				t.Errorf("the other end has %v", err)
			}
			carry(t, a, b, 0, 1<<20)
			if bytes.IndexByte(got, map[string]byte{"send": 2, "receive": 1}[name]) >= 0 {
				t.Error("the buffer was touched after its call had returned")
			}
		})
	}
}
