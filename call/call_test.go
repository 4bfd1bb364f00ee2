package call_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/call"
)

func TestEverySizeComesBack(t *testing.T) {
	eachTransport(t, func(t *testing.T, r *rig) {
		for _, size := range []int{0, 1, 4083, 4084, 4095, 4096, 16 << 10, 64 << 10, 3 << 20} {
			request := make([]byte, size)
			_, _ = rand.NewChaCha8([32]byte{}).Read(request)
			reply, err := r.client.Call(r.ctx, "echo", request)
			if err != nil || !bytes.Equal(reply, request) {
				t.Fatalf("%d bytes came back as %d: %v", size, len(reply), err)
			}
		}
	})
}

func TestFailuresAreTheCallersErrors(t *testing.T) {
	var log bytes.Buffer
	r := newRig(t, "tcp", call.Config{MaxRequestBytes: 10, Logger: slog.New(slog.NewTextHandler(&log, nil))})
	r.server.Handle("fail", func(context.Context, []byte) ([]byte, error) { return nil, errors.New("é\x1b[2J\n\xff") })
	r.server.Handle("panic", func(context.Context, []byte) ([]byte, error) { panic("oh no") }, call.Serial())
	r.server.Handle("exit", func(context.Context, []byte) ([]byte, error) { runtime.Goexit(); return nil, nil })
	r.server.Handle("grow", func(_ context.Context, b []byte) ([]byte, error) { return make([]byte, 1<<len(b)<<10), nil })
	r.server.MarkQuick("exit")
	r.client.MaxReplyBytes = 1000
	for _, c := range []struct {
		name string
		size int
		kind error
		text string
	}{
		{"fail", 0, call.ErrFailed, `é\x1b[2J\n\xff`},
		{"panic", 0, call.ErrPanic, "oh no"},
		{"panic", 0, call.ErrPanic, "oh no"},
		{"exit", 0, call.ErrPanic, "Goexit"},
		{"missing", 0, call.ErrUnknown, ""},
		{"missing", 1 << 20, call.ErrUnknown, ""},
		{"echo", 11, call.ErrTooLarge, "MaxRequestBytes is 10"},
		{"echo", 1 << 20, call.ErrTooLarge, "MaxRequestBytes is 10"},
		{"grow", 0, call.ErrTooLarge, "MaxReplyBytes is 1000"},
		{"grow", 10, call.ErrTooLarge, "MaxReplyBytes is 1000"},
	} {
		_, err := r.client.Call(r.ctx, c.name, make([]byte, c.size))
		wantError(t, err, c.kind)
		if e, _ := errors.AsType[*call.Error](err); e == nil || e.Name != c.name || e.Peer != r.back.ID() || !strings.Contains(e.Text, c.text) {
			t.Errorf("%s gave %#v, want the text %q", c.name, e, c.text)
		}
	}
	must(t, r.server.Shutdown(r.ctx))
	if !strings.Contains(log.String(), "call_test.go") {
		t.Errorf("the log has no stack: %s", &log)
	}
	if _, err := r.client.Call(r.ctx, strings.Repeat("n", 256), nil); err == nil || errors.Is(err, call.ErrShutdown) {
		t.Errorf("a name that is too long gave %v", err)
	}
}

func TestBadHandlersPanicAtOnce(t *testing.T) {
	server := newRig(t, "tcp", call.Config{}).server
	for want, add := range map[string]func(){
		"clashes":     func() { server.Handle("echo", echo) },
		"1 to 255":    func() { server.Handle("", echo) },
		"is nil":      func() { server.Handle("new", nil) },
		"concurrency": func() { server.Handle("new", echo, call.Concurrency(0)) },
	} {
		func() {
			defer func() {
				if got, _ := recover().(string); !strings.Contains(got, want) {
					t.Errorf("the panic %q does not say %q", got, want)
				}
			}()
			add()
		}()
	}
}

func TestUndecodableValuesAreMalformed(t *testing.T) {
	r := newRig(t, "tcp", call.Config{})
	call.Method[int, int]{Name: "same"}.Handle(r.server, func(_ context.Context, n int) (int, error) { return n, nil })
	_, err := call.Method[string, int]{Name: "same"}.Call(r.ctx, r.client, "one")
	wantError(t, err, call.ErrMalformed)
	_, err = call.Method[int, string]{Name: "same"}.Call(r.ctx, r.client, 1)
	wantError(t, err, call.ErrMalformed)
}

func TestCancellationReachesTheHandler(t *testing.T) {
	eachTransport(t, func(t *testing.T, r *rig) {
		g := r.gate("gate")
		r.server.MarkQuick("gate")
		ctx, cancel := context.WithCancel(r.ctx)
		result := start(ctx, r.client, "gate", nil)
		take(t, g.entered)
		r.sync(t) // the reader is in the handler, so another must have taken over
		cancel()
		wantError(t, take(t, result), context.Canceled)
		wantError(t, take(t, g.ended), context.Canceled)
	})
}

func TestDeadlineReachesTheHandler(t *testing.T) {
	r := newRig(t, "tcp", call.Config{})
	left := call.Method[int, time.Duration]{Name: "left"}
	left.Handle(r.server, func(ctx context.Context, _ int) (time.Duration, error) {
		if deadline, ok := ctx.Deadline(); ok {
			return time.Until(deadline), nil
		}
		return -1, nil
	})
	if got, err := left.Call(r.ctx, r.client, 0); err != nil || got <= 0 || got > patience {
		t.Errorf("the handler had %v left: %v", got, err)
	}
	if got, err := left.Call(t.Context(), r.client, 0); err != nil || got != -1 {
		t.Errorf("with no deadline, the handler had %v left: %v", got, err)
	}

	// A caller that never cancels, as a frozen one would not.
	g := r.gate("gate")
	ctx := farOff{r.ctx, time.Now().Add(20 * time.Millisecond)}
	_, err := r.client.Call(ctx, "gate", nil)
	wantError(t, err, context.DeadlineExceeded)
	if _, answered := errors.AsType[*call.Error](err); !answered || len(g.entered) != len(g.ended) {
		t.Errorf("the server did not end the call: %v", err)
	}
}

// farOff states a deadline, and does not end at it.
type farOff struct {
	context.Context
	deadline time.Time
}

func (f farOff) Deadline() (time.Time, bool) { return f.deadline, true }

func TestCancellationRemovesAQueuedCall(t *testing.T) {
	eachTransport(t, func(t *testing.T, r *rig) {
		g := r.gate("gate", call.Serial())
		first := start(r.ctx, r.client, "gate", []byte("first"))
		take(t, g.entered)
		ctx, cancel := context.WithCancel(r.ctx)
		var results []<-chan error
		for _, size := range []int{1, 1 << 20, 1, 1 << 20} {
			results = append(results, start(ctx, r.client, "gate", make([]byte, size)))
		}
		eventually(t, "all were queued", func() bool { return r.server.Held() == 5 })
		cancel()
		for _, result := range results {
			wantError(t, take(t, result), context.Canceled)
		}
		eventually(t, "they were removed", func() bool { return r.server.Held() == 1 && r.client.Unanswered("gate") == 1 })
		close(g.open)
		must(t, take(t, first))
		if must(t, r.server.Shutdown(r.ctx)); len(g.entered) != 0 {
			t.Error("a cancelled call ran")
		}
	})
}

func TestBackPressureHoldsUpOnlyItsOwnHandler(t *testing.T) {
	eachTransport(t, func(t *testing.T, r *rig) {
		g := r.gate("gate", call.Concurrency(3))
		for range call.WindowCalls {
			must(t, r.client.Notify(r.ctx, "gate", nil))
		}
		r.sync(t)
		eventually(t, "three ran", func() bool { return len(g.entered) >= 3 })
		ctx, cancel := context.WithTimeout(r.ctx, 20*time.Millisecond)
		defer cancel()
		wantError(t, r.client.Notify(ctx, "gate", nil), context.DeadlineExceeded)
		if len(g.entered) != 3 {
			t.Fatalf("%d ran at once", len(g.entered))
		}
		waiting := start(r.ctx, r.client, "gate", nil)
		close(g.open)
		must(t, take(t, waiting))
		if must(t, r.client.Flush(r.ctx)); len(g.entered) != call.WindowCalls+1 {
			t.Fatalf("%d ran in all", len(g.entered))
		}
	})
}

func TestFullHandlerCanCallBackAndForth(t *testing.T) {
	eachTransport(t, func(t *testing.T, r *rig) {
		r.server.Handle("outer", func(ctx context.Context, b []byte) ([]byte, error) {
			return call.NewClient(r.back, call.Caller(ctx)).Call(ctx, "middle", b)
		}, call.Serial())
		front := call.NewServer(r.front, call.Config{})
		front.Handle("middle", func(ctx context.Context, b []byte) ([]byte, error) { return r.client.Call(ctx, "echo", b) })
		must(t, front.Start())
		var results []<-chan error
		for range call.WindowCalls + 50 {
			results = append(results, start(r.ctx, r.client, "outer", nil))
		}
		for _, result := range results {
			must(t, take(t, result))
		}
	})
}

func TestSerialHandlerKeepsOrder(t *testing.T) {
	eachTransport(t, func(t *testing.T, r *rig) {
		var got []byte // unlocked, for the race detector to judge
		r.server.Handle("add", func(_ context.Context, b []byte) ([]byte, error) {
			got = append(got, b[0])
			return bytes.Clone(got), nil
		}, call.Serial())
		var want []byte
		for i := range 1000 {
			request := make([]byte, 1)
			if i%50 == 0 {
				request = make([]byte, 200<<10)
			}
			request[0], want = byte(i), append(want, byte(i))
			must(t, r.client.Notify(r.ctx, "add", request))
		}
		reply, err := r.client.Call(r.ctx, "add", []byte{7})
		if err != nil || !bytes.Equal(reply, append(want, 7)) {
			t.Fatalf("got %v: %v", reply, err)
		}
	})
}

func TestFlushReportsAFailedMessageOnce(t *testing.T) {
	r := newRig(t, "tcp", call.Config{})
	must(t, r.client.Notify(r.ctx, "missing", nil))
	wantError(t, r.client.Flush(r.ctx), call.ErrUnknown)
	must(t, r.client.Flush(r.ctx))
}

// Calls of all sizes are given up at random moments, while their ids are used again and again.
func TestAbandonedCallsRunAtMostOnceAndLeaveNothing(t *testing.T) {
	eachTransport(t, func(t *testing.T, r *rig) {
		const callers, each = 8, 200
		var runs [callers][each]atomic.Int32
		r.server.Handle("count", func(_ context.Context, b []byte) ([]byte, error) {
			runs[b[0]][b[1]].Add(1)
			return b, nil
		}, call.Concurrency(2))
		var group sync.WaitGroup
		for c := range callers {
			group.Go(func() {
				for i := range each {
					request := make([]byte, []int{2, 2, 10 << 10, 100 << 10}[rand.N(4)])
					request[0], request[1] = byte(c), byte(i)
					timeout := patience
					if i%4 != 0 {
						timeout = rand.N(time.Millisecond)
					}
					ctx, cancel := context.WithTimeout(r.ctx, timeout)
					reply, err := r.client.Call(ctx, "count", request)
					cancel()
					if err == nil && !bytes.Equal(reply, request) || err != nil && (timeout == patience || !errors.Is(err, context.DeadlineExceeded)) {
						t.Errorf("call %d of %d gave %d bytes: %v", i, c, len(reply), err)
					}
				}
			})
		}
		group.Wait()
		eventually(t, "all were settled", func() bool { return r.client.Unanswered("count") == 0 && r.server.Held() == 0 })
		for _, node := range []*sennit.Node{r.front, r.back} {
			if info, found, err := node.Space(call.SpaceName).TryPeek(sennit.Match{Ignore: sennit.AnyTag}); found || err != nil {
				t.Errorf("a message was left: %+v, %v", info, err)
			}
		}
		for c := range callers {
			for i := range each {
				if n := runs[c][i].Load(); n > 1 {
					t.Errorf("call %d of %d ran %d times", i, c, n)
				}
			}
		}
	})
}

// Each client has a window of its own, so only a limit on them all keeps the answers that a server
// owes within what it will hold. The caller's small buffer makes the server hold them.
func TestManyClientsLoseNoAnswer(t *testing.T) {
	r := newRig(t, "tcp", call.Config{})
	cramped := config("tcp")
	cramped.BufferBytes = 1 << 20
	front, idle := newNode(t, cramped), newNode(t, config("tcp")) // idle has no server yet
	peer, err := front.Dial(r.ctx, idle.Addr())
	must(t, err)
	var clients []*call.Client
	for range call.MaxPeerCalls / call.WindowCalls {
		client := call.NewClient(front, peer)
		for range call.WindowCalls {
			must(t, client.Notify(r.ctx, "missing", nil))
		}
		clients = append(clients, client)
	}
	extra := call.NewClient(front, peer)
	wantError(t, extra.Notify(r.ctx, "missing", nil), call.ErrOverloaded)
	r.sync(t) // another peer is not affected

	must(t, call.NewServer(idle, call.Config{}).Start())
	for _, client := range clients {
		wantError(t, client.Flush(r.ctx), call.ErrUnknown)
	}
	_, err = extra.Call(r.ctx, "missing", nil)
	wantError(t, err, call.ErrUnknown)
}
