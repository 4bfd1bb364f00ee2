//go:build !race

package sennit_test

import (
	"context"
	"testing"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/testing/testkit"
)

// The handles convert their arguments and results, which must not move a caller's lists to the heap.
func TestHandlesAllocateNothing(t *testing.T) {
	ctx, buf := t.Context(), make([]byte, 8)
	node, err := sennit.New(sennit.Config{Listen: "127.0.0.1:0", Secret: testkit.Secret})
	check(err)
	defer func() { check(node.Close(context.Background())) }()
	self, err := node.Dial(ctx, node.Addr())
	check(err)
	queue, err := node.NewQueue()
	check(err)
	defer queue.Close()
	space, from, out := node.Space(""), sennit.Match{Peer: self}, make([]byte, 8)
	for name, round := range map[string]func() error{
		"WaitAll": func() error {
			return sennit.WaitAll(ctx, []sennit.Request{self.StartRecv(0, buf), space.StartSendParts(self, 0, out[:4], out[4:])})
		},
		"WaitAny": func() error {
			check(space.SendParts(ctx, self, 0, out[:4], out[4:]))
			_, _, err := sennit.WaitAny(ctx, []sennit.Request{self.StartRecv(0, buf)})
			return err
		},
		"Claim": func() error {
			check(self.Send(ctx, 0, out))
			m, err := space.Claim(ctx, from)
			check(err)
			_, err = m.Recv(ctx, buf)
			return err
		},
		"Queue and Abandon": func() error {
			var results [1]sennit.Completion
			r := self.StartRecv(0, buf)
			check(queue.Add(r, 0))
			_, _ = r.Abandon()
			_, err := queue.Wait(ctx, results[:])
			queue.Poll(results[:])
			return err
		},
	} {
		if allocations := testing.AllocsPerRun(1000, func() { check(round()) }); allocations != 0 {
			t.Errorf("%s makes %v allocations", name, allocations)
		}
	}
}
