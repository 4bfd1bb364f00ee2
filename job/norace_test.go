//go:build !race

package job

import (
	"context"
	"errors"
	"fmt"
	"testing"
)

const raceDetector = false

// The race detector makes pools drop their contents.
func TestSteadyCollectivesDoNotAllocate(t *testing.T) {
	const runs = 500
	for _, size := range []int{2, 3} {
		for _, name := range []string{"Barrier", "AllReduce"} {
			joined(t, size, "").all(func(_ context.Context, g *Group) (err error) {
				data := make([]float64, 4)
				once := func() {
					if name == "Barrier" {
						err = errors.Join(err, g.Barrier(context.Background()))
					} else {
						err = errors.Join(err, AllReduce(context.Background(), g, Sum, data))
					}
				}
				for range runs {
					once()
				}
				if g.Rank() != 0 {
					for range runs + 1 {
						once()
					}
				} else if allocations := testing.AllocsPerRun(runs, once); allocations > 0 {
					return fmt.Errorf("%s allocates %v times, over all ranks", name, allocations)
				}
				return err
			})
		}
	}
}

// The lengths give posts that fit in a slot, and posts in the outbox.
func TestSteadyCollectivesInASegmentDoNotAllocate(t *testing.T) {
	const runs = 50
	needSegments(t)
	c := joined(t, 3, "")
	c.all(makeSegment)
	for _, k := range segmentKinds {
		for _, records := range []int{1, 100, 40_000} {
			c.all(inSegment(func(ctx context.Context, g *Group) (err error) {
				v := trial[float32]{operation[float32]{Avg, "Avg", 1, func(_, _ []float32) {}}, 1, records, 0}.invocation(k, g.Rank(), g.Size())
				once := func() { err = errors.Join(err, v.call(ctx, g), g.Barrier(ctx)) }
				for range runs {
					once()
				}
				if g.Rank() != 0 {
					for range runs + 1 {
						once()
					}
				} else if allocations := testing.AllocsPerRun(runs, once); allocations > 0 {
					return fmt.Errorf("%v of %d allocates %v times, over all ranks", k, records, allocations)
				}
				return err
			}))
		}
	}
}

// The context can end, so each wait has to watch both that and the group.
func TestSteadyMessagesDoNotAllocate(t *testing.T) {
	const runs = 500
	joined(t, 2, "").all(func(ctx context.Context, g *Group) (err error) {
		buf, other := make([]byte, 8), 1-g.Rank()
		once := func() {
			posted, failed := g.StartRecv(ctx, other, 1, buf)
			err = errors.Join(err, failed, g.Send(ctx, other, 1, nil), failure(posted.Wait(ctx)),
				g.Send(ctx, other, 2, nil), failure(g.Recv(ctx, other, 2, buf)))
		}
		for range runs {
			once()
		}
		if g.Rank() != 0 {
			for range runs + 1 {
				once()
			}
		} else if allocations := testing.AllocsPerRun(runs, once); allocations > 0 {
			return fmt.Errorf("an exchange allocates %v times, over both ranks", allocations)
		}
		return err
	})
}
