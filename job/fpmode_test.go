//go:build amd64 || arm64

package job

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"testing"

	"github.com/sennit-go/sennit/internal/base/sys/fpmode"
)

// In the simulation, messages arrive on other goroutines than the caller's.
func TestAReductionRunsInItsCallersMode(t *testing.T) {
	upward := map[string]fpmode.Mode{"amd64": 0x4000, "arm64": 0x400000}[runtime.GOARCH]
	for _, size := range []int{2, 3} {
		inSim(t, size, func(c *cluster) {
			c.all(func(ctx context.Context, g *Group) (err error) {
				for _, count := range []int{1, 100, 100_000} {
					data := slices.Repeat([]float64{[]float64{1, 1e-20, 0}[g.Rank()]}, count)
					upward.Run(func() { err = AllReduce(ctx, g, Sum, data) })
					if err != nil || slices.Min(data) <= 1 || slices.Min(data) != slices.Max(data) {
						return fmt.Errorf("%d elements gave from %v to %v, %v", count, slices.Min(data), slices.Max(data), err)
					}
				}
				return nil
			})
		})
	}
}
