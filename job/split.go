package job

import (
	"cmp"
	"context"
	"slices"
)

// Split divides the group: it gives a new one of the members that pass the same color, ordered by
// key and then by their old rank. A member that passes a negative color gets nil. It is a collective.
func (g *Group) Split(ctx context.Context, color, key int) (*Group, error) {
	all, err := g.team.Split(ctx, color, key)
	id := g.childID("split", g.splits.Add(1), color)
	if color < 0 {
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
