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
