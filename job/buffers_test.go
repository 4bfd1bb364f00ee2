package job

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/job/coll"
)

func TestBuffersMayBeLongerThanTheirCounts(t *testing.T) {
	inSim(t, 3, func(c *cluster) {
		c.all(func(ctx context.Context, g *Group) (err error) {
			rank, ones := g.Rank(), []int{1, 1, 1}
			own, each := []int{rank}, []int{rank, rank, rank, 99}
			try := func(want []int, call func(recv []int) error) {
				recv := slices.Repeat([]int{-1}, len(want)+2)
				err = errors.Join(err, compare(call(recv), recv, append(want, -1, -1)))
			}
			all, atRoot := []int{0, 1, 2}, [][]int{{0, 1, 2}, nil, nil}[rank]
			try(all, func(recv []int) error { return AllToAllV(ctx, g, each, ones, recv, ones) })
			try(all, func(recv []int) error { return AllToAll(ctx, g, each[:3], recv) })
			try(all, func(recv []int) error { return AllGatherV(ctx, g, own, recv, ones) })
			try(all, func(recv []int) error { return AllGather(ctx, g, own, recv) })
			try(atRoot, func(recv []int) error { return GatherV(ctx, g, 0, own, recv, ones) })
			try(atRoot, func(recv []int) error { return Gather(ctx, g, 0, own, recv) })
			try([]int{3}, func(recv []int) error { return ReduceScatter(ctx, g, Sum, each, recv, ones) })
			try([]int{2}, func(recv []int) error { return ScatterV(ctx, g, 2, each, ones, recv[:1]) })
			return err
		})
	})
}

// worldCollectives is the space of the collectives of the group that Join gives.
const worldCollectives = "sennit/job/0/collectives"

// A silentGroup tells no other rank when a collective fails.
type silentGroup struct{ *Group }

func (silentGroup) Connect(int)                                    {}
func (silentGroup) Inquire(int, coll.Record)                       {}
func (silentGroup) Fail(_ context.Context, _ int, err error) error { return err }

func silentTeam(g *Group, space string) *coll.Team {
	apart := func(rank int) int { return rank } // so that it sends only messages
	return coll.NewTeam(coll.Config{
		Group: silentGroup{g}, Rank: g.Rank(), Size: g.Size(), Host: apart, Node: g.Node(), Space: g.Node().Space(space), Usable: context.Background(),
	})
}

// Rank 1 withdraws a message that rank 0 is receiving, and dies with no more said.
func TestAWithdrawalDoesNotHideADeath(t *testing.T) {
	inSim(t, 2, func(c *cluster) {
		data, sent := make([]byte, 16<<20), make(chan error)
		brief, cancel := context.WithTimeout(c.Context(), 3*time.Millisecond)
		defer cancel()
		go func() {
			sent <- coll.Run(brief, silentTeam(c.groups[1], worldCollectives), coll.Args{Kind: coll.Broadcast, Root: 1, Count: len(data)}, nil, data)
		}()
		c.net.After(time.Second, c.processes[1].Kill)
		received := Broadcast(c.Context(), c.groups[0], 1, make([]byte, len(data)))
		if err := errors.Join(matches(received, ErrRevoked, sennit.ErrPeerLost), matches(<-sent, context.DeadlineExceeded)); err != nil {
			c.Error(err)
		}
	})
}

// After a failure, the caller may write to what was being sent. A rank that received that would
// finish with a wrong result. Here a receive fails while a send waits for its own receive.
func TestAFailedCollectiveSendsNothingMore(t *testing.T) {
	inSim(t, 2, func(c *cluster) {
		ctx, send, other := c.Context(), make([]byte, 2<<20), c.groups[1]
		space, first := other.Node().Space(worldCollectives), must(other.Peer(ctx, 0))
		if err := space.Send(ctx, first, 1, nil); err != nil {
			c.Fatal(err)
		}
		failed := AllToAll(ctx, c.groups[0], send, make([]byte, len(send)))
		send[1<<20] = 1
		short, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		got := make([]byte, 1<<20)
		if _, err := space.Recv(short, sennit.Match{Ignore: sennit.AnyTag}, got); err == nil && got[0] != 0 {
			c.Error("rank 1 received what was written after the failure")
		}
		if err := errors.Join(matches(failed, ErrRevoked), says(failure(other.Recv(short, AnySource, 1, nil)), "rank 0 called AllToAll")); err != nil {
			c.Error(err)
		}
	})
}

// The second call has the signature of the first, and so its cached schedule.
func TestARepeatedCollectiveIsCheckedAgain(t *testing.T) {
	type celsius float64
	first := NewOp("first", 1, func(dst, left, _ []float64) { copy(dst, left) })
	for phrase, calls := range map[string][2]call{
		"recv has 1": {
			func(ctx context.Context, g *Group) error { return AllGather(ctx, g, []int{1, 2}, make([]int, 2)) },
			func(ctx context.Context, g *Group) error { return AllGather(ctx, g, []int{1, 2}, make([]int, 1, 2)) },
		},
		"not made for job.celsius": {
			func(ctx context.Context, g *Group) error { return AllReduce(ctx, g, first, []float64{1}) },
			func(ctx context.Context, g *Group) error { return AllReduce(ctx, g, first, []celsius{1}) },
		},
	} {
		inSim(t, 1, func(c *cluster) {
			c.all(calls[0])
			c.all(func(ctx context.Context, g *Group) error { return says(calls[1](ctx, g), phrase) })
		})
	}
}

// The one buffer starts in the middle of a block of the other, and the data takes several rounds.
func TestBuffersThatOverlapGiveTheRightResult(t *testing.T) {
	const size, n, offset = 3, 300_000, 1000
	input := trial[byte]{}.input
	want := slices.Concat(input(0, 0, n), input(1, 0, n), input(2, 0, n))
	withSegment(t, size, func(c *cluster) {
		c.all(func(ctx context.Context, g *Group) error {
			all := make([]byte, size*n)
			own := all[offset:][:n]
			copy(own, input(g.Rank(), 0, n))
			if err := compare(AllGather(ctx, g, own, all), all, want); err != nil {
				return err
			}
			return compare(Scatter(ctx, g, 0, all, own), own, input(g.Rank(), 0, n))
		})
	})
}
