package rdma

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/sennit-go/sennit/internal/links/rdma/nic"
	"github.com/sennit-go/sennit/internal/testing/fakenic"
	"github.com/sennit-go/sennit/job"
)

const ranks = 3

func TestCollectives(t *testing.T) {
	before, meter := nic.System, &fakenic.Meter{Driver: newHost(t).driver()}
	nic.System = meter
	defer func() { nic.System = before }()
	ctx, id, results := deadline(t), rand.Text(), make(chan error)
	for rank := range ranks {
		go func() {
			g, err := job.Join(ctx, config("rdma"), job.WithRank(rank, ranks), job.WithID(id), job.WithRoot("127.0.0.1"))
			if err == nil {
				err = errors.Join(collectives(ctx, g, 1), collectives(ctx, g, 40_000), g.Barrier(ctx), allUseRDMA(ctx, g), g.Barrier(ctx), g.Leave(ctx))
			}
			results <- err
		}()
	}
	for range ranks {
		if err := <-results; err != nil {
			t.Error(err)
		}
	}
	if c := meter.Counts(); c.ReadBytes < 3<<20 || c.Slots != 0 {
		t.Errorf("the devices have %+v", c)
	}
}

func allUseRDMA(ctx context.Context, g *job.Group) error {
	peer, err := g.Peer(ctx, (g.Rank()+1)%ranks)
	if err == nil && peer.Stats().Transport != "rdma" {
		err = fmt.Errorf("a peer has %+v", peer.Stats())
	}
	return err
}

// collectives runs each on blocks of n elements.
func collectives(ctx context.Context, g *job.Group, n int) (err error) {
	const root = 1
	me, all := g.Rank(), ranks*n
	fill := func(length int, element func(i int) int) []int32 {
		made := make([]int32, length)
		for i := range made {
			made[i] = int32(element(i))
		}
		return made
	}
	mine := func(length int) []int32 { return fill(length, func(i int) int { return i + me }) }
	sum := func(i int) int { return ranks*i + ranks*(ranks-1)/2 }
	gathered := func(i int) int { return i%n + i/n }
	// check runs a collective that leaves its result in got.
	check := func(name string, got []int32, want func(i int) int, run func(got []int32) error) {
		if failure := run(got); failure != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", name, failure))
		} else if want != nil && !slices.Equal(got, fill(len(got), want)) {
			err = errors.Join(err, fmt.Errorf("%s of %d is wrong at rank %d", name, n, me))
		}
	}
	atRoot := func(want func(int) int) func(int) int {
		if me != root {
			return nil
		}
		return want
	}
	counts := slices.Repeat([]int{n}, ranks)
	check("Broadcast", mine(all), func(i int) int { return i + root }, func(got []int32) error { return job.Broadcast(ctx, g, root, got) })
	check("Reduce", mine(all), atRoot(sum), func(got []int32) error { return job.Reduce(ctx, g, job.Sum, root, got) })
	check("AllReduce", mine(all), sum, func(got []int32) error { return job.StartAllReduce(g, job.Sum, got).Wait(ctx) })
	check("Gather", mine(all), atRoot(gathered), func(got []int32) error { return job.Gather(ctx, g, root, mine(n), got) })
	check("Scatter", mine(n), func(i int) int { return me*n + i + root }, func(got []int32) error { return job.Scatter(ctx, g, root, mine(all), got) })
	check("AllGather", mine(all), gathered, func(got []int32) error { return job.AllGather(ctx, g, mine(n), got) })
	check("AllToAll", mine(all), func(i int) int { return me*n + gathered(i) }, func(got []int32) error { return job.AllToAll(ctx, g, mine(all), got) })
	check("ReduceScatter", mine(n), func(i int) int { return sum(me*n + i) }, func(got []int32) error { return job.ReduceScatter(ctx, g, job.Sum, mine(all), got, counts) })
	check("Scan", mine(n), func(i int) int { return (me+1)*i + me*(me+1)/2 }, func(got []int32) error { return job.Scan(ctx, g, job.Sum, got) })
	return err
}
