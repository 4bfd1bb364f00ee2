package job

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/job/coll"
	"github.com/sennit-go/sennit/internal/testing/simnet"
)

// A spread says how a group's ranks lie on hosts.
type spread struct {
	hosts []int
	keys  []int // if set, the group is split from the job in this order
}

var spreads = []spread{
	{[]int{2, 2, 2}, nil},
	{[]int{3, 3}, []int{0, 2, 4, 1, 3, 5}},
	{[]int{1, 3, 2}, nil},
	{[]int{3, 3}, nil},
	{[]int{3, 2, 1}, []int{5, 0, 3, 1, 4, 2}},
	{[]int{2, 2}, []int{3, 2, 1, 0}},
}

// onSpreads runs a program on two levels, with segments and without. It gives each run's results, by rank, to compare.
func onSpreads[R any](t *testing.T, program func(context.Context, *Group) (R, error), compare func(t *testing.T, without, with []R)) {
	for _, s := range spreads[:scaled(len(spreads), 3)] {
		t.Run(fmt.Sprint(s), func(t *testing.T) {
			var results [2][]R
			for run, transports := range []string{"tcp", "shm,tcp"} {
				results[run] = make([]R, total(s.hosts))
				sharingWith(t, s.hosts, func(_ int, _ *simnet.Process, config *sennit.Config) { config.Transports = transports }, func(c *cluster) {
					c.all(func(ctx context.Context, g *Group) error {
						host := c.processes[g.Rank()].Host()
						alone := !slices.ContainsFunc(membersOf(g), func(rank int) bool { return rank != g.Rank() && c.processes[rank].Host() == host })
						if s.keys != nil {
							g = must(g.Split(ctx, 0, s.keys[g.Rank()]))
						}
						rounds, err := roundsOf(ctx, g, func(ctx context.Context, g *Group) (err error) {
							if err = errors.Join(warmUp(ctx, g), g.Barrier(ctx)); err == nil {
								results[run][g.Rank()], err = program(ctx, g)
							}
							return err
						})
						if err == nil && (rounds > 1) != (run == 1 && !alone) {
							return fmt.Errorf("over %s, it took %d rounds of a segment", transports, rounds)
						}
						return err
					})
				})
			}
			if compare != nil {
				compare(t, results[0], results[1])
			}
		})
	}
}

// Only a built-in operation may be regrouped by host where the hosts' ranks are interleaved.
func TestCollectivesOnTwoLevelsMatchTheModel(t *testing.T) {
	onSpreads(t, func(ctx context.Context, g *Group) (none struct{}, err error) {
		err = errors.Join(everyKind(matrices(), 0, 1, 5, 200)(ctx, g), everyKind(summing[int64](), 1, 2, 3, 4, 600, 601)(ctx, g))
		for _, k := range []coll.Kind{coll.Broadcast, coll.Reduce, coll.AllReduce} {
			err = errors.Join(err, calling(k, matrices(), g.Size()-1, 12_001)(ctx, g), calling(k, summing[int64](), 1, 36_001)(ctx, g))
		}
		return none, errors.Join(err, calling(coll.Split, summing[int64](), 0, 0)(ctx, g))
	}, nil)
}

// Such data goes through both levels in several parts.
func TestVeryLongDataOnTwoLevels(t *testing.T) {
	for _, hosts := range [][]int{{2, 2}, {1, 2}}[:scaled(2, 1)] {
		sharing(t, hosts, func(c *cluster) {
			c.all(func(ctx context.Context, g *Group) (err error) {
				err = warmUp(ctx, g)
				for _, k := range []coll.Kind{coll.AllReduce, coll.Broadcast, coll.Reduce}[:scaled(3, 1)] {
					err = errors.Join(err, calling(k, matrices(), 2, 180_001)(ctx, g))
				}
				return err
			})
		})
	}
}

func TestFloatsOnTwoLevelsHaveTheSameBitsEverywhere(t *testing.T) {
	type bits struct{ common, own string }
	onSpreads(t, func(ctx context.Context, g *Group) (bits, error) {
		common, own, err := roundedSums(ctx, g, 20, 3000, 36_001)
		return bits{string(common), string(own)}, err
	}, func(t *testing.T, without, with []bits) {
		for rank := range with {
			if with[rank].common != with[0].common {
				t.Errorf("AllReduce gave rank %d other bits than rank 0", rank)
			}
			if with[rank] != without[rank] {
				t.Errorf("rank %d got other bits with segments than without", rank)
			}
		}
	})
}
