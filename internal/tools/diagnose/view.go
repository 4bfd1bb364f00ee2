// Package diagnose is the asking end of "sennit status". A [Query] finds this user's nodes and
// collects their reports, and a [View] works out who waits for whom and writes that for people.
package diagnose

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/sennit-go/sennit/internal/base/ranklist"
	"github.com/sennit-go/sennit/internal/inspect"
	"github.com/sennit-go/sennit/internal/wire"
)

// View is what --json prints.
type View struct {
	// Version changes only if a field goes, or changes its meaning.
	Version  int            `json:"version"`
	Nodes    []inspect.Node `json:"nodes"`
	Findings []Finding      `json:"findings"`
}

// NewView takes over nodes, puts them in order, and works out who waits for whom.
func NewView(nodes []inspect.Node) View {
	v := View{Version: 1, Nodes: nodes}
	v.learnRanks()
	inspect.Sanitize(&v)
	slices.SortFunc(v.Nodes, func(a, b inspect.Node) int {
		ja, jb := cmp.Or(a.Job, &inspect.Job{}), cmp.Or(b.Job, &inspect.Job{})
		return cmp.Or(cmp.Compare(ja.ID, jb.ID), cmp.Compare(ja.Rank, jb.Rank), cmp.Compare(a.PID, b.PID), bytes.Compare(a.ID[:], b.ID[:]))
	})
	for _, n := range v.Nodes {
		slices.SortStableFunc(n.Peers, func(a, b inspect.Peer) int {
			none := new(-1)
			return cmp.Compare(*cmp.Or(a.Rank, none), *cmp.Or(b.Rank, none))
		})
	}
	v.Findings = append(v.Findings, slices.Concat(v.absent(), v.cycles(), v.missing(), v.closing(), v.fullPools())...)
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

func name(n *inspect.Node) string {
	if n.Job == nil {
		return nameOf(n.ID, nil)
	}
	return nameOf(n.ID, &n.Job.Rank)
}

func nameOf(id wire.ID, rank *int) string {
	if rank != nil {
		return fmt.Sprint("rank ", *rank)
	}
	return "node " + id.String()
}

// names gives "rank 2" or "ranks 0-3, 7" for ranks of one job, which must be in order. Any other
// nodes are listed one by one.
func names(nodes []*inspect.Node) string {
	var ranks []int
	var all []string
	for _, n := range nodes {
		all = append(all, name(n))
		if n.Job != nil && n.Job.ID == cmp.Or(nodes[0].Job, &inspect.Job{}).ID {
			ranks = append(ranks, n.Job.Rank)
		}
	}
	if len(ranks) < len(nodes) {
		return strings.Join(all, ", ")
	}
	return rankStyle.Text(ranks)
}

var rankStyle = ranklist.Style{Separator: ", ", ShortestRange: 3}

// groupOf finds the group that an operation belongs to, if any.
func groupOf(n *inspect.Node, op inspect.Operation) (g *inspect.Group, collective bool) {
	if n.Job == nil || op.Space == "" {
		return nil, false
	}
	for i := range n.Job.Groups {
		if g := &n.Job.Groups[i]; op.Space == g.MessageSpace || op.Space == g.CollectiveSpace {
			return g, op.Space == g.CollectiveSpace
		}
	}
	return nil, false
}
