// Package diagnose is the asking end of "sennit status". A [Query] finds this user's nodes and
// collects their reports, and a [View] works out who waits for whom and writes that for people.
package diagnose

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"github.com/sennit-go/sennit/internal/inspect"
	"github.com/sennit-go/sennit/internal/wire"
)

// View is what --json prints.
type View struct {
	// Version changes only if a field goes, or changes its meaning.
	Version  int            `json:"version"`
	Nodes    []inspect.Node `json:"nodes"`
	Jobs     []Job          `json:"jobs"`
	Findings []Finding      `json:"findings"`
}

// NewView takes over nodes, puts them in order, and works out who waits for whom.
func NewView(nodes []inspect.Node) View {
	v := View{Version: 1, Nodes: nodes}
	v.learnRanks()
	v.shareLabels()
	inspect.Sanitize(&v)
	slices.SortFunc(v.Nodes, func(a, b inspect.Node) int { return compareNodes(&a, &b) })
	for i := range v.Nodes {
		n := &v.Nodes[i]
		if n.Newcomer = atDoor(n) != nil; n.Job != nil {
			slices.Sort(n.Job.Lost)
			slices.Sort(n.Job.Left)
		}
		slices.SortStableFunc(n.Peers, func(a, b inspect.Peer) int {
			none := new(-1)
			return cmp.Or(cmp.Compare(*cmp.Or(a.Rank, none), *cmp.Or(b.Rank, none)), compareLabels(a.Label, b.Label))
		})
	}
	jobs := v.jobs()
	for _, j := range jobs {
		v.Jobs = append(v.Jobs, j.Job)
	}
	v.Findings = v.find(jobs)
	return v
}

// learnRanks fills in the rank of each node that could not answer, from the reports of the other ranks.
func (v *View) learnRanks() {
	nodes := byID(v.Nodes)
	for i := range v.Nodes {
		job := v.Nodes[i].Job
		if job == nil {
			continue
		}
		learn := func(id wire.ID, rank int) {
			if n := nodes[id]; n != nil && n.Job == nil && n.State != inspect.Running {
				n.Job = &inspect.Job{ID: job.ID, Rank: rank, Size: job.Size}
			}
		}
		for rank, id := range job.Nodes {
			learn(id, rank)
		}
		for _, p := range v.Nodes[i].Peers {
			if p.Rank != nil {
				learn(p.ID, *p.Rank)
			}
		}
		job.Nodes = nil
	}
}

func compareNodes(a, b *inspect.Node) int {
	ja, jb := cmp.Or(a.Job, noJob), cmp.Or(b.Job, noJob)
	return cmp.Or(cmp.Compare(ja.ID, jb.ID), cmp.Compare(ja.Rank, jb.Rank), cmp.Compare(a.PID, b.PID),
		compareLabels(a.Label, b.Label), bytes.Compare(a.ID[:], b.ID[:]))
}

// noJob stands for the job of a node that is in none. It is never changed.
var noJob = new(inspect.Job)

// Only gives the view with no nodes but those that the layout picks. Its jobs and findings stay whole.
func (v View) Only(l Layout) View {
	v.Nodes = slices.DeleteFunc(slices.Clone(v.Nodes), func(n inspect.Node) bool { return !l.shows(&n) })
	return v
}

// CheckRank says why a rank has no node in the view, if it has none.
func (v View) CheckRank(rank int) error {
	if len(v.Only(Layout{Ranks: []int{rank}}).Nodes) > 0 {
		return nil
	}
	var reasons []string
	for _, j := range v.Jobs {
		switch {
		case slices.Contains(j.Lost, rank):
			reasons = append(reasons, "job "+j.ID+" has lost it")
		case slices.Contains(j.Left, rank):
			reasons = append(reasons, "it has left job "+j.ID)
		case rank < j.Size:
			reasons = append(reasons, "job "+j.ID+" may have it on another host")
		default:
			reasons = append(reasons, "job "+j.ID+" has "+count(j.Size, "rank"))
		}
	}
	return fmt.Errorf("rank %d is not here: %s", rank, cmp.Or(some(reasons, func(reason string) string { return reason }), "no job was found on this host"))
}
