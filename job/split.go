package job

import (
	"context"
	"fmt"
)

// Split divides the group: it gives a new one of the members that pass the same color, ordered by
// key and then by their old rank. A member that passes a negative color gets nil. It is a collective.
func (g *Group) Split(ctx context.Context, color, key int) (*Group, error) {
	ranks, err := g.team.Split(ctx, color, key)
	id := g.state.ChildID("split", g.splits.Add(1), color)
	if color < 0 {
		return nil, err
	} else if err != nil {
		g.state.World.Discard(id)
		return nil, err
	}
	return newGroup(g.state.Child(id, ranks)), nil
}

// Dup gives a new group of the same members, whose messages and collectives never meet this one's.
// It is a collective.
func (g *Group) Dup(ctx context.Context) (*Group, error) { return g.Split(ctx, 0, 0) }

// Subgroup gives a new group of these members, in this order, with no communication. Each of them
// calls it, at any time, with the same ranks and name; the other members take no part. A name
// serves once for the same ranks of one group. It fails if the name has been used, if a rank is out
// of range or listed twice, or if the caller is not listed.
func (g *Group) Subgroup(name string, ranks []int) (*Group, error) {
	listed := make(map[int]bool, len(ranks))
	for _, rank := range ranks {
		if err := g.state.Check(rank); err != nil {
			return nil, err
		}
		if listed[rank] {
			return nil, fmt.Errorf("rank %d is listed twice", rank)
		}
		listed[rank] = true
	}
	if !listed[g.Rank()] {
		return nil, fmt.Errorf("rank %d called Subgroup, and is not listed", g.Rank())
	}
	// The name is quoted in ASCII, as what %q escapes depends on the Unicode tables of the Go release.
	id := g.state.ChildID(fmt.Sprintf("subgroup %+q %v", name, ranks), 0, 0)
	if g.state.World.Used(id) {
		return nil, fmt.Errorf("these ranks have already had a subgroup called %q, and a name serves once", name)
	}
	return newGroup(g.state.Child(id, ranks)), nil
}
