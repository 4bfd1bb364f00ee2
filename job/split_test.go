package job

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/sennit-go/sennit/internal/testing/simnet"
)

// A large group gathers only the bytes in which the colors and keys differ.
func TestSplitOfALargeGroup(t *testing.T) {
	const size = 260
	scatter := func(rank int) int { return int(uint64(rank) * 0x9e3779b97f4a7c15 >> 1) }
	splits := map[string]func(rank int) (color, key int){
		"all alike":       func(int) (int, int) { return 7, -3 },
		"by rank":         func(rank int) (int, int) { return rank % 3, rank - 100 },
		"reversed":        func(rank int) (int, int) { return rank / 100 << 16, size - rank },
		"some left out":   func(rank int) (int, int) { return rank%4 - 2, rank % 5 },
		"all left out":    func(rank int) (int, int) { return -rank - 1, 0 },
		"scattered":       func(rank int) (int, int) { return scatter(rank%2) & math.MaxInt, scatter(rank) },
		"keys that wrap":  func(rank int) (int, int) { return math.MaxInt, math.MaxInt - 50 + rank },
		"one key differs": func(rank int) (int, int) { return 0, -(rank / (size - 1)) },
	}
	onHosts(t, size, 20, simnet.Config{}, func(c *cluster) {
		for name, split := range splits {
			want := map[int][]int{}
			for rank := range size {
				color, _ := split(rank)
				want[color] = append(want[color], rank)
			}
			key := func(rank int) int { _, key := split(rank); return key }
			for _, ranks := range want {
				slices.SortStableFunc(ranks, func(a, b int) int { return cmp.Compare(key(a), key(b)) })
			}
			c.all(func(ctx context.Context, g *Group) error {
				color, key := split(g.Rank())
				part, err := g.Split(ctx, color, key)
				if err != nil || color < 0 && part == nil {
					return err
				}
				if got := membersOf(part); color < 0 || !slices.Equal(got, want[color]) {
					return fmt.Errorf("%s: color %d has the ranks %v", name, color, got)
				}
				return nil
			})
		}
	})
}
