package node_test

import (
	"sync/atomic"
	"testing"

	"github.com/sennit-go/sennit/internal/node"
)

func TestMessagesMoveWhileACallerSpinsForAWord(t *testing.T) {
	for _, mode := range []string{"adaptive", "block", "poll"} {
		t.Run(mode, func(t *testing.T) {
			p := newPair(t, node.Config{Progress: mode})
			spinner := node.Spinner{Node: p.near}
			var word atomic.Uint64
			for round := uint64(1); round <= 20; round++ {
				if spinner.Spin(p.ctx, &word, round, nil); spinner.Glance(&word, round) {
					t.Fatal("a glance saw a value that was never stored")
				}
				r, sent := p.a.StartRecv(node.Match{Peer: p.toB}, make([]byte, 1<<20)), make(chan error)
				go func() {
					err := p.b.Send(p.ctx, p.toA, 0, make([]byte, 1<<20), nil) // which needs the spinner's node to pull
					word.Store(round)
					sent <- err
				}()
				for !spinner.Glance(&word, round) {
					spinner.Spin(p.ctx, &word, round, nil)
				}
				must(t, <-sent)
				_, err := r.Wait(p.ctx, nil)
				must(t, err)
			}
		})
	}
}
