package call_test

import (
	"bytes"
	"context"
	"errors"
	"testing"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/call"
)

func TestShutdownFinishesCallsThenClosesCleanly(t *testing.T) {
	eachTransport(t, func(t *testing.T, r *rig) {
		g := r.gate("gate", call.Serial())
		var results []<-chan error
		for _, size := range []int{1, 1 << 20, 1, 1 << 20} {
			results = append(results, start(r.ctx, r.client, "gate", make([]byte, size)))
		}
		eventually(t, "all had arrived", func() bool { return r.server.Held() == len(results) })
		closed := make(chan error, 1)
		go func() { closed <- errors.Join(r.server.Shutdown(r.ctx), r.back.Close(r.ctx)) }()
		var err error
		eventually(t, "a call was refused", func() bool { _, err = r.client.Call(r.ctx, "echo", nil); return err != nil })
		wantError(t, err, call.ErrShutdown)
		wantError(t, err, sennit.ErrPeerClosed)
		if r.server.Start() == nil {
			t.Error("it started while shutting down")
		}

		close(g.open)
		for _, result := range results {
			must(t, take(t, result))
		}
		must(t, take(t, closed))
		_, err = r.client.Call(r.ctx, "echo", nil)
		wantError(t, err, sennit.ErrPeerClosed)
		must(t, r.front.Close(r.ctx))
		wantError(t, r.server.Start(), sennit.ErrClosed)
	})
}

func TestShutdownOutOfTimeEndsTheCalls(t *testing.T) {
	r := newRig(t, "tcp", call.Config{})
	g := r.gate("gate", call.Serial())
	running := start(r.ctx, r.client, "gate", nil)
	take(t, g.entered)
	queued := start(r.ctx, r.client, "gate", nil)
	eventually(t, "it was queued", func() bool { return r.server.Held() == 2 })
	ctx, cancel := context.WithCancel(r.ctx)
	cancel()
	wantError(t, r.server.Shutdown(ctx), context.Canceled)
	wantError(t, take(t, g.ended), call.ErrShutdown)
	wantError(t, take(t, running), call.ErrFailed) // ErrShutdown would say that it had not run
	wantError(t, take(t, queued), call.ErrShutdown)
}

func TestServersComeAndGo(t *testing.T) {
	r := newRig(t, "tcp", call.Config{})
	other := call.NewServer(r.back, call.Config{})
	other.Handle("echo", echo)
	if other.Start() == nil {
		t.Fatal("two servers ran at once")
	}
	must(t, r.server.Shutdown(r.ctx))
	for _, server := range []*call.Server{other, r.server, r.server} {
		_, err := r.client.Call(r.ctx, "echo", nil)
		wantError(t, err, call.ErrShutdown)
		must(t, server.Start())
		r.sync(t)
		must(t, server.Shutdown(r.ctx))
	}
	if health := r.client.Peer().Health(); health == sennit.Closed || health == sennit.Lost {
		t.Errorf("the peer is %v", health)
	}
}

func TestMessagesOutliveTheirSenderAndCallsDoNot(t *testing.T) {
	eachTransport(t, func(t *testing.T, r *rig) {
		calls, messages := r.gate("calls"), r.gate("messages", call.Serial())
		result := start(r.ctx, r.client, "calls", nil)
		take(t, calls.entered)
		for i := range 100 {
			must(t, r.client.Notify(r.ctx, "messages", []byte{byte(i)}))
		}
		must(t, r.front.Close(r.ctx))
		wantError(t, take(t, result), sennit.ErrClosed)
		wantError(t, take(t, calls.ended), sennit.ErrPeerClosed)
		close(messages.open)
		for i := range 100 {
			if got := take(t, messages.entered); got[0] != byte(i) {
				t.Fatalf("message %d came as number %d", got[0], i)
			}
		}
		must(t, errors.Join(r.server.Shutdown(r.ctx), r.back.Close(r.ctx)))
		if len(messages.ended) != 0 {
			t.Error("a message was cancelled")
		}
	})
}

// The answers to one-way messages are still being sent as the client leaves.
func TestLeavingAfterMessagesIsQuiet(t *testing.T) {
	eachTransport(t, func(t *testing.T, r *rig) {
		for range 20 {
			node, client := r.dial(t)
			for range 200 {
				must(t, client.Notify(r.ctx, "echo", nil))
			}
			must(t, node.Close(r.ctx))
		}
		must(t, errors.Join(r.server.Shutdown(r.ctx), r.back.Close(r.ctx)))
	})
}

// The server still has answers to send when both close. Nobody wants them, so that is no loss.
func TestUnsentRefusalsAreNoLoss(t *testing.T) {
	r := newRig(t, "tcp", call.Config{})
	cramped := config("tcp")
	cramped.BufferBytes = 1 << 20
	r.front = newNode(t, cramped)
	peer, err := r.front.Dial(r.ctx, r.back.Addr())
	must(t, err)
	r.client = call.NewClient(r.front, peer)
	g := r.gate("gate")
	for i := range 5000 {
		r.raw(t, "missing", rawID+i, call.AppendHeader(nil, 0, "missing"))
	}
	must(t, r.client.Notify(r.ctx, "gate", nil))
	take(t, g.entered)
	close(g.open)
	closed := make(chan error, 1)
	go func() { closed <- r.back.Close(r.ctx) }()
	wantError(t, r.front.Space("").SendSync(r.ctx, peer, 0, nil), sennit.ErrPeerClosed) // so it has begun
	must(t, errors.Join(r.front.Close(r.ctx), take(t, closed)))
}

// The messages have all reached the node, and the server has had no time to look at them.
func TestShutdownRunsWhatHasArrived(t *testing.T) {
	for _, transport := range transports {
		t.Run(transport, func(t *testing.T) {
			r := &rig{ctx: bounded(t), transport: transport, back: newNode(t, config(transport))}
			node, client := r.dial(t)
			var sent, got []byte
			for i := range call.WindowCalls {
				sent = append(sent, byte(i))
				must(t, client.Notify(r.ctx, "add", sent[i:]))
			}
			must(t, node.Close(r.ctx))

			server := call.NewServer(r.back, call.Config{})
			server.Handle("add", func(_ context.Context, b []byte) ([]byte, error) {
				got = append(got, b...)
				return nil, nil
			}, call.Serial())
			must(t, server.Start())
			must(t, errors.Join(server.Shutdown(r.ctx), r.back.Close(r.ctx)))
			if !bytes.Equal(got, sent) {
				t.Errorf("of %d messages, these ran: %v", len(sent), got)
			}
		})
	}
}

func TestShutdownRacesWithItselfAndClose(t *testing.T) {
	for range 50 {
		r := newRig(t, "tcp", call.Config{})
		r.sync(t)
		results := make(chan error, 3)
		for _, end := range []func(context.Context) error{r.server.Shutdown, r.back.Close, r.server.Shutdown} {
			go func() { results <- end(r.ctx) }()
		}
		must(t, errors.Join(take(t, results), take(t, results), take(t, results), r.server.Shutdown(r.ctx)))
	}
}
