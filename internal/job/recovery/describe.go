package recovery

import (
	"maps"
	"slices"
	"strconv"

	"github.com/sennit-go/sennit/internal/inspect"
)

// describe tells "sennit status" about this rank. The job goes by the name of rank 0's node, which
// no other job has, whatever the launcher. It takes the lock.
func (w *World) describe() *inspect.Job {
	members := w.Members()
	j := &inspect.Job{ID: members[0].ID.String(), Rank: w.Self.Rank, Size: len(members), ControlSpace: w.control.Name()}
	w.Lock()
	defer w.Unlock()
	for rank, m := range members {
		j.Nodes = append(j.Nodes, m.ID)
		if m.Dialling() != nil {
			j.Connecting = append(j.Connecting, rank)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(w.groups.byID)) {
		if g := w.groups.byID[id]; g.Ended() == nil {
			j.Groups = append(j.Groups, g.describe())
		}
	}
	return j
}

func (g *Group) describe() inspect.Group {
	d := inspect.Group{
		ID: "world", Size: len(g.Members), Members: g.worldRanks(),
		MessageSpace: g.Messages.Name(), CollectiveSpace: g.CollectiveSpace.Name(),
	}
	if g.id != 0 {
		d.ID = strconv.FormatUint(g.id, 16)
	}
	if last := g.Team.Last(); last.Number > 0 {
		d.Number, d.Collective, d.Inside = last.Number, last.String(), g.Team.Busy()
	}
	return d
}
