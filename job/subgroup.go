package job

import "fmt"

// Subgroup gives a new group of these members, in this order, with no communication. Each of them
// calls it, at any time, with the same ranks and name; the other members take no part. A name
// serves once for the same ranks of one group. It fails if a rank is out of range or listed twice, or
// if the caller is not listed.
func (g *Group) Subgroup(name string, ranks []int) (*Group, error) {
	members, listed := make([]int, len(ranks)), make(map[int]bool, len(ranks))
	for i, rank := range ranks {
		if err := g.check(rank); err != nil {
			return nil, err
		}
		if listed[rank] {
			return nil, fmt.Errorf("rank %d is listed twice", rank)
		}
		members[i], listed[rank] = g.members[rank], true
	}
	if !listed[g.rank] {
		return nil, fmt.Errorf("rank %d called Subgroup, and is not listed", g.rank)
	}
	// In ASCII, as what %q escapes depends on the Unicode tables of the Go release.
	id := g.childID(fmt.Sprintf("subgroup %+q %v", name, ranks), 0, 0)
	g.world.mu.Lock()
	_, taken := g.world.groups[id]
	g.world.mu.Unlock()
	if taken {
		return nil, fmt.Errorf("these ranks already have a subgroup called %q", name)
	}
	return g.world.newGroup(id, members, false), nil
}
