package call_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/sennit-go/sennit/call"
)

func TestACallThatDiesWithItsSenderHoldsUpNoOtherMessage(t *testing.T) {
	front, back := newNode(t, config("tcp")), newNode(t, config("tcp"))
	ctx := bounded(t)
	peer, err := front.Dial(ctx, back.Addr())
	must(t, err)
	caller, err := back.Accept(ctx)
	must(t, err)
	space, tag := front.Space(call.SpaceName), call.KindNotify|call.HashName("note")
	space.StartSend(peer, tag|1, append(call.AppendHeader(nil, 0, "note"), make([]byte, 1<<20)...))
	must(t, space.Send(ctx, peer, tag|2, append(call.AppendHeader(nil, 0, "note"), "whole"...)))
	peer.Abort()
	take(t, caller.Done())

	notes, server := make(chan string, 2), call.NewServer(back, call.Config{})
	server.Handle("note", func(_ context.Context, request []byte) ([]byte, error) {
		notes <- string(request)
		return nil, nil
	})
	must(t, server.Start())
	if got := take(t, notes); got != "whole" {
		t.Errorf("the handler got %d bytes", len(got))
	}
}

func TestAClientForgetsNamesThatAreNotInUse(t *testing.T) {
	r := newRig(t, "tcp", call.Config{})
	g := r.gate("busy")
	busy := start(r.ctx, r.client, "busy", nil)
	take(t, g.entered)
	for i := range 3 * call.KeptRoutes {
		_, err := r.client.Call(r.ctx, fmt.Sprint(i), nil)
		wantError(t, err, call.ErrUnknown)
	}
	if r.client.Routes() > call.KeptRoutes || r.client.Unanswered("busy") != 1 {
		t.Errorf("it has %d names, and %d calls to the busy one", r.client.Routes(), r.client.Unanswered("busy"))
	}
	close(g.open)
	must(t, take(t, busy))
}

func TestACallThatAShutdownCancelsSaysSo(t *testing.T) {
	r := newRig(t, "tcp", call.Config{})
	g := r.gate("slow")
	slow := start(r.ctx, r.client, "slow", nil)
	take(t, g.entered)
	ended, cancel := context.WithCancel(r.ctx)
	cancel()
	wantError(t, r.server.Shutdown(ended), context.Canceled)
	err := take(t, slow)
	if wantError(t, err, call.ErrFailed); !strings.Contains(err.Error(), call.ErrShutdown.Error()) {
		t.Errorf("the error hides the shutdown: %v", err)
	}
}
