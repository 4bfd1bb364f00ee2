package job

import (
	"errors"
	"fmt"

	"github.com/sennit-go/sennit"
)

// Subgroup gives a new group of these members, in this order, with no communication. Each of them
// calls it, at any time, with the same ranks and name; the other members take no part. A name
// serves once for the same ranks of one group. It fails if the name has been used, if a rank is out
// of range or listed twice, or if the caller is not listed.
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
	w := g.world
	w.mu.Lock()
	taken := w.groups[id] != nil || w.departed.has(id)
	w.mu.Unlock()
	if !taken {
		// The node remembers the spaces that it has closed for a time of its own.
		_, collectives := w.spaces(id)
		_, _, err := collectives.TryPeek(anything)
		taken = errors.Is(err, sennit.ErrClosed) && !departure(err) && !w.isLeaving()
	}
	if taken {
		return nil, fmt.Errorf("these ranks have already had a subgroup called %q, and a name serves once", name)
	}
	return w.newGroup(id, members, false), nil
}
