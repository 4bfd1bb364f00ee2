package wireup

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/base/safe"
	"github.com/sennit-go/sennit/internal/boot/directory"
)

// A relay cannot know how many ranks its host has, so it sends a batch when none has come for a while.
// That while grows with each batch, so ranks that come slowly make few batches too.
const leastLull, mostLull, lullGrowth = 8 * time.Millisecond, 512 * time.Millisecond, 4

// forward sends the root the relay's batches, and any failure, until ctx ends. A send fails only if the
// root has gone, which the relay's own rank finds out.
func (r *relay) forward(ctx context.Context, root *sennit.Peer) {
	var lull <-chan time.Time
	for length := leastLull; ; {
		select {
		case <-r.arrived:
			lull = time.After(length)
		case <-lull:
			r.sendHeld(ctx, root)
			length = min(lullGrowth*length, mostLull)
		case cause := <-r.failure:
			q, a := r.request(), failed(cause)
			q.Reason, q.TimedOut = safe.Clip(a.Reason, mostTextBytes), a.TimedOut
			_ = r.client.send(ctx, root, tagFail, q)
			return
		case <-ctx.Done():
			return
		}
	}
}

func (r *relay) sendHeld(ctx context.Context, root *sennit.Peer) {
	r.mu.Lock()
	held := r.held
	r.held = nil
	r.mu.Unlock()
	for batch := range slices.Chunk(held, mostBatchRanks) {
		q := r.request()
		var members []directory.Entry
		for _, each := range batch {
			q.Ranks, members = append(q.Ranks, each.Rank), append(members, each.Member)
		}
		_ = r.client.Node.Space(spaceName).Send(ctx, root, tagBatch, encodeWith(q, directory.New(directory.Job{}, members).Bytes()))
	}
}

func (r *relay) answerRollCall(ctx context.Context, root *sennit.Peer) {
	q := r.request()
	r.mu.Lock()
	q.Ranks = slices.Sorted(maps.Keys(r.present))
	r.mu.Unlock()
	_ = r.client.send(ctx, root, tagPresent, q)
}
