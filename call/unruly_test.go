package call_test

import (
	"context"
	"sync/atomic"
	"testing"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/call"
)

// raw sends a call as a client would, but with no window, and takes no reply.
func (r *rig) raw(t *testing.T, name string, id int, message []byte) {
	t.Helper()
	must(t, r.front.Space(call.SpaceName).Send(r.ctx, r.client.Peer(), call.HashName(name)|sennit.Tag(id), message))
}

// rawID is above those that the tests' clients use.
const rawID = 1 << 20

func TestFloodIsRefusedAndHurtsNoOtherPeer(t *testing.T) {
	r := newRig(t, "tcp", call.Config{})
	r.gate("gate", call.Serial())
	for i := range call.MaxPeerCalls + 10 {
		r.raw(t, "gate", rawID+i, call.AppendHeader(nil, 0, "gate"))
	}
	_, err := r.client.Call(r.ctx, "echo", nil)
	wantError(t, err, call.ErrOverloaded)
	if held := r.server.Held(); held != call.MaxPeerCalls {
		t.Errorf("the server holds %d calls", held)
	}
	_, other := r.dial(t)
	_, err = other.Call(r.ctx, "echo", nil)
	must(t, err)
	r.client.Peer().Abort()
	eventually(t, "its calls were dropped", func() bool { return r.server.Held() == 0 })
}

func TestUntakenRepliesPauseOnlyTheirPeer(t *testing.T) {
	eachTransport(t, func(t *testing.T, r *rig) {
		var runs atomic.Int32
		reply := make([]byte, 4<<20)
		r.server.Handle("big", func(context.Context, []byte) ([]byte, error) {
			runs.Add(1)
			return reply, nil
		}, call.Serial())
		for i := range 50 {
			r.raw(t, "big", rawID+i, call.AppendHeader(nil, 0, "big"))
		}
		eventually(t, "16 MiB waited", func() bool { return runs.Load() >= 4 })
		_, other := r.dial(t)
		for range 10 {
			_, err := other.Call(r.ctx, "big", nil)
			must(t, err)
		}
		if n := runs.Load() - 10; n > 5 {
			t.Errorf("%d replies were made for a peer that takes none", n)
		}
	})
}

func TestBadRequestsNeverReachAHandler(t *testing.T) {
	r := newRig(t, "tcp", call.Config{})
	g := r.gate("gate")
	const unknown, malformed = 3, 7 // as docs/internals/calls.md has them
	for message, want := range map[string]byte{
		"": malformed,
		string(call.AppendHeader(nil, -1, "gate")):     malformed,
		string(call.AppendHeader(nil, 0, "gate")[:11]): malformed,
		string(call.AppendHeader(nil, 0, "other")):     unknown,
	} {
		r.raw(t, "gate", rawID, []byte(message))
		reply, _, err := r.front.Space(call.SpaceName).RecvNew(r.ctx, sennit.Match{Tag: call.KindReply | rawID}, 2000)
		if err != nil || reply[0] != want || len(g.entered) != 0 {
			t.Errorf("%q was answered with %q: %v", message, reply, err)
		}
	}
}

func TestBadRepliesAreMalformed(t *testing.T) {
	r := newRig(t, "tcp", call.Config{})
	r.sync(t)
	client, space := call.NewClient(r.back, r.back.Peer(r.front.ID())), r.front.Space(call.SpaceName)
	for _, reply := range []string{"", "\xff"} {
		result := start(r.ctx, client, "any", nil)
		_, info, err := space.RecvNew(r.ctx, call.ToServer, 100)
		must(t, err)
		must(t, space.Send(r.ctx, info.Peer, call.KindReply|info.Tag&call.IDMask, []byte(reply)))
		wantError(t, take(t, result), call.ErrMalformed)
	}
}
