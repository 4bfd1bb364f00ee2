package job

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/sennit-go/sennit/internal/job/coll"
)

// remembered is how many collectives package coll keeps for comparing.
const remembered = 64

type call func(context.Context, *Group) error

func calling[T Number](k coll.Kind, op operation[T], root, records int) call {
	return func(ctx context.Context, g *Group) error { return trial[T]{op, root, records, 0}.run(ctx, g, k) }
}

// disagree has one rank make another call than the rest. A rank that needed nothing from the other
// side may finish, with the right result; then it gets the error from the barriers that follow.
func disagree(t *testing.T, size, odd int, usual, other call, phrases ...string) {
	t.Helper()
	inSim(t, size, func(c *cluster) {
		c.all(func(ctx context.Context, g *Group) error {
			mine := usual
			if g.Rank() == odd {
				mine = other
			}
			err := mine(ctx, g)
			for i := 0; i < 2 && err == nil; i++ {
				err = g.Barrier(ctx)
			}
			if err := errors.Join(matches(err, ErrMismatch, ErrRevoked), says(err, phrases...)); err != nil {
				return fmt.Errorf("with rank %d the odd one: %w", odd, err)
			}
			return nil
		})
	})
}

func TestDisagreementOnKind(t *testing.T) {
	sum, turn := summing[int32](), 0
	for _, usual := range allKinds() {
		for _, other := range allKinds() {
			if turn++; usual == other || raceDetector && turn%5 != 0 {
				continue
			}
			size := 2 + turn%3
			t.Run(usual.String()+"-"+other.String(), func(t *testing.T) {
				disagree(t, size, turn/3%size, calling(usual, sum, 0, 4), calling(other, sum, 0, 4), "rank")
			})
		}
	}
}

func TestDisagreementOnArguments(t *testing.T) {
	sum := summing[int32]()
	for _, k := range allKinds() {
		if k == coll.Barrier || k == coll.Split {
			continue
		}
		cases := map[string][2]call{
			"type":         {calling(k, sum, 0, 4), calling(k, summing[float32](), 0, 4)},
			"same bytes":   {calling(k, sum, 0, 4), calling(k, summing[int64](), 0, 2)},
			"length":       {calling(k, sum, 0, 4), calling(k, sum, 0, 8)},
			"no length":    {calling(k, sum, 0, 4), calling(k, sum, 0, 0)},
			"other method": {calling(k, sum, 0, 4), calling(k, sum, 0, largeBroadcastBytes/4)},
		}
		if slices.Contains(rootedKinds, k) {
			cases["root"] = [2]call{calling(k, sum, 0, 4), calling(k, sum, 1, 4)}
			cases["root of long data"] = [2]call{calling(k, sum, 1, roundBytes/2), calling(k, sum, 0, roundBytes/2)}
		}
		if slices.Contains(combiningKinds, k) {
			cases["operation"] = [2]call{calling(k, sum, 0, 4), calling(k, arithmetic[int32]()[3], 0, 4)}
			cases["custom operation"] = [2]call{calling(k, matrices(), 0, 4), calling(k, summing[uint64](), 0, 12)}
		}
		for name, calls := range cases {
			t.Run(k.String()+"/"+name, func(t *testing.T) {
				for _, at := range [][2]int{{2, 1}, {3, 0}, {5, 4}} {
					disagree(t, at[0], at[1], calls[0], calls[1], k.String())
				}
			})
		}
	}
}

func TestTheErrorDescribesBothCalls(t *testing.T) {
	sum, most := summing[int32](), arithmetic[float64]()[3]
	disagree(t, 4, 2, calling(coll.AllReduce, sum, 0, 4), calling(coll.AllReduce, most, 0, 5),
		"rank 2 called AllReduce of 5 float64 with Max", "called AllReduce of 4 int32 with Sum")
	disagree(t, 2, 0, calling(coll.Barrier, sum, 0, 0), calling(coll.Reduce, sum, 0, 7), "rank 0 called Reduce of 7 int32 with Sum at root 0", "rank 1 called Barrier")
	disagree(t, 2, 1, calling(coll.GatherV, sum, 0, 4), calling(coll.GatherV, sum, 0, 6), "GatherV of int32 at root 0", "expected 8 bytes from rank 1, which sent 12")
}

// No message is sent, so there is none to show the disagreement.
func TestDisagreementWhenAllOnlyWait(t *testing.T) {
	data := func() []int32 { return make([]int32, 1) }
	for name, wait := range map[string]func(ctx context.Context, g *Group, next int) error{
		"Broadcast": func(ctx context.Context, g *Group, next int) error { return Broadcast(ctx, g, next, data()) },
		"Scatter":   func(ctx context.Context, g *Group, next int) error { return Scatter(ctx, g, next, nil, data()) },
		"ScatterV":  func(ctx context.Context, g *Group, next int) error { return ScatterV(ctx, g, next, nil, nil, data()) },
		"Reduce":    func(ctx context.Context, g *Group, _ int) error { return Reduce(ctx, g, Sum, g.Rank(), data()) },
		"Gather": func(ctx context.Context, g *Group, _ int) error {
			return Gather(ctx, g, g.Rank(), data(), make([]int32, g.Size()))
		},
	} {
		for _, size := range []int{2, 3, 8} {
			t.Run(fmt.Sprint(name, size), func(t *testing.T) {
				inSim(t, size, func(c *cluster) {
					c.all(func(ctx context.Context, g *Group) error {
						time.Sleep(time.Duration(g.Rank()) * 7 * time.Second) // after the first ones have asked
						err := wait(ctx, g, (g.Rank()+1)%size)
						return errors.Join(matches(err, ErrMismatch), says(err, name, "at root"))
					})
				})
			})
		}
	}
}

// The rank that disagrees runs far ahead, since it only sends, and then has nothing more to say.
func TestDisagreementLongAgo(t *testing.T) {
	for _, ahead := range []int{0, 1, remembered, 300} {
		inSim(t, 3, func(c *cluster) {
			errs := c.each(func(ctx context.Context, g *Group) error {
				if g.Rank() == 0 {
					return Broadcast(ctx, g, 1, []int32{0})
				}
				for range 1 + ahead {
					if err := GatherV(ctx, g, 0, []int32{1}, nil, nil); err != nil {
						return err
					}
				}
				return nil
			})
			if err := matches(errs[0], ErrMismatch); err != nil {
				c.Errorf("%d ahead: %v", ahead, err)
			}
		})
	}
}

func TestALateRankIsNoDisagreement(t *testing.T) {
	inSim(t, 4, func(c *cluster) {
		c.all(func(ctx context.Context, g *Group) error {
			for i := range 300 {
				if i%(remembered-1) == 0 && g.Rank() == i%4 {
					time.Sleep(3 * time.Second)
				}
				if err := calling([]coll.Kind{coll.Broadcast, coll.Scatter, coll.Broadcast}[i%3], summing[int8](), 0, i)(ctx, g); err != nil {
					return err
				}
			}
			return g.Barrier(ctx)
		})
	})
}

func TestTwoCollectivesAtOnce(t *testing.T) {
	inSim(t, 2, func(c *cluster) {
		first := make(chan error)
		go func() { first <- c.groups[0].Barrier(c.Context()) }()
		time.Sleep(time.Second)
		if err := errors.Join(says(c.groups[0].Barrier(c.Context()), "at once"), says(<-first, "at once")); err != nil {
			c.Error(err)
		}
	})
}
