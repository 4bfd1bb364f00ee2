package job

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/inspect"
)

// describe tells "sennit status" about this rank. The job goes by the name of rank 0's node, which
// no other job has, whatever the launcher.
func (w *world) describe() *inspect.Job {
	j := &inspect.Job{
		ID: w.members[0].ID.String(), Rank: w.rank, Size: len(w.members),
		ControlSpace: w.control.Name(), Nodes: make([]sennit.ID, len(w.members)),
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for rank := range w.members {
		m := &w.members[rank]
		j.Nodes[rank] = m.ID
		if m.dial != nil {
			j.Connecting = append(j.Connecting, rank)
		}
	}
	for _, g := range slices.SortedFunc(maps.Values(w.groups), func(a, b *Group) int { return cmp.Compare(a.id, b.id) }) {
		if g.ended() == nil {
			j.Groups = append(j.Groups, g.describe())
		}
	}
	return j
}

func (g *Group) describe() inspect.Group {
	d := inspect.Group{
		ID: "world", Size: len(g.members), Members: slices.Clone(g.members),
		MessageSpace: g.messages.Name(), CollectiveSpace: g.collectives.Name(),
	}
	if g.id != 0 {
		d.ID = strconv.FormatUint(g.id, 16)
	}
	if last := g.team.Last(); last.Number > 0 {
		d.Number, d.Collective, d.Inside = last.Number, last.String(), g.team.Busy()
	}
	return d
}
