package job

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
)

func TestSubgroupNeedsOnlyItsMembers(t *testing.T) {
	inSim(t, 5, func(c *cluster) {
		c.all(func(ctx context.Context, g *Group) error {
			ranks := []int{4, 0, 3}
			first, err := g.Subgroup("a", ranks)
			if !slices.Contains(ranks, g.Rank()) {
				return errors.Join(says(err, "not listed"), g.Barrier(ctx))
			}
			second := must(g.Subgroup("b", ranks))
			all := make([]int, 3)
			if err := AllGather(ctx, second, []int{g.Rank()}, all); err != nil || !slices.Equal(all, ranks) {
				return fmt.Errorf("gathered %v: %w", all, err)
			}
			return errors.Join(err, first.Barrier(ctx),
				says(failure(g.Subgroup("a", ranks)), "already"),
				says(failure(g.Subgroup("c", []int{g.Rank(), g.Rank()})), "twice"),
				says(failure(g.Subgroup("c", []int{g.Rank(), 5})), "no rank 5"),
				first.Leave(ctx), second.Leave(ctx), says(failure(g.Subgroup("a", ranks)), "already"), g.Barrier(ctx))
		})
	})
}

func TestCombine(t *testing.T) {
	data := []int{1, 5}
	if err := Combine(Max, data, []int{3, 2}, data); err != nil || !slices.Equal(data, []int{3, 5}) {
		t.Errorf("got %v, %v", data, err)
	}
	floats := []float64{1}
	if err := errors.Join(says(Combine(Sum, data, data[:1], data), "1 elements"), says(Combine(Xor, floats, floats, floats), "integers")); err != nil {
		t.Error(err)
	}
}
