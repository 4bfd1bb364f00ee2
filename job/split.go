package job

import (
	"cmp"
	"context"
	"slices"
)

// Split divides the group: it gives a new one of the members that pass the same color, ordered by
// key and then by their old rank. A member that passes a negative color gets nil. It is a collective.
func (g *Group) Split(ctx context.Context, color, key int) (*Group, error) {
	r, err := g.begin(ctx, signKind(split))
	if err != nil {
		return nil, err
	}
	g.splits++
	number, all := g.splits, make([]int64, 2*g.Size())
	own := bytesOf([]int64{int64(color), int64(key)})
	r.allGather(own, blocks{buf: bytesOf(all), each: len(own)})
	id := g.childID("split", number, color)
	if err := r.finish(); color < 0 {
		return nil, err
	} else if err != nil {
		g.world.forgo(id)
		return nil, err
	}
	var members []int
	for rank := range g.Size() {
		if all[2*rank] == int64(color) {
			members = append(members, rank)
		}
	}
	slices.SortStableFunc(members, func(a, b int) int { return cmp.Compare(all[2*a+1], all[2*b+1]) })
	for i, rank := range members {
		members[i] = g.members[rank]
	}
	return g.world.newGroup(id, members, false), nil
}

// Dup gives a new group of the same members, whose messages and collectives never meet this one's.
// It is a collective.
func (g *Group) Dup(ctx context.Context) (*Group, error) { return g.Split(ctx, 0, 0) }
