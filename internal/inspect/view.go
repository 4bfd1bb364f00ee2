package inspect

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/sennit-go/sennit/internal/wire"
)

// View is what --json prints.
type View struct {
	// Version changes only if a field goes, or changes its meaning.
	Version  int       `json:"version"`
	Nodes    []Node    `json:"nodes"`
	Findings []Finding `json:"findings"`
}

// NewView takes over nodes, puts them in order, and works out who waits for whom.
func NewView(nodes []Node) View {
	v := View{Version: 1, Nodes: nodes}
	v.learnRanks()
	tidy(&v)
	slices.SortFunc(v.Nodes, func(a, b Node) int {
		ja, jb := cmp.Or(a.Job, &Job{}), cmp.Or(b.Job, &Job{})
		return cmp.Or(cmp.Compare(ja.ID, jb.ID), cmp.Compare(ja.Rank, jb.Rank), cmp.Compare(a.PID, b.PID), bytes.Compare(a.ID[:], b.ID[:]))
	})
	for _, n := range v.Nodes {
		slices.SortStableFunc(n.Peers, func(a, b Peer) int {
			none := new(-1)
			return cmp.Compare(*cmp.Or(a.Rank, none), *cmp.Or(b.Rank, none))
		})
	}
	v.Findings = append(v.Findings, slices.Concat(v.absent(), v.cycles(), v.missing())...)
	return v
}

// learnRanks gives the nodes that could not answer the ranks that the others know them by.
func (v *View) learnRanks() {
	nodes := byID(v.Nodes)
	for i := range v.Nodes {
		job := v.Nodes[i].Job
		if job == nil {
			continue
		}
		learn := func(id wire.ID, rank int) {
			if n := nodes[id]; n != nil && n.Job == nil && n.State != Running {
				n.Job = &Job{ID: job.ID, Rank: rank, Size: job.Size}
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

func (n *Node) rank() *int {
	if n.Job == nil {
		return nil
	}
	return &n.Job.Rank
}

func (n *Node) name() string { return nameOf(n.ID, n.rank()) }

func nameOf(id wire.ID, rank *int) string {
	if rank != nil {
		return fmt.Sprint("rank ", *rank)
	}
	return "node " + id.String()
}

// names gives "rank 2", "ranks 0-3, 7", or a list with nodes in it. Ranks must be in order.
func names(nodes []*Node) string {
	var ranks []int
	var all []string
	for _, n := range nodes {
		if all = append(all, n.name()); n.Job != nil && n.Job.ID == cmp.Or(nodes[0].Job, &Job{}).ID {
			ranks = append(ranks, n.Job.Rank)
		}
	}
	if len(ranks) < len(nodes) {
		return strings.Join(all, ", ")
	}
	return rankList(ranks)
}

func rankList(ranks []int) string {
	if len(ranks) == 1 {
		return fmt.Sprint("rank ", ranks[0])
	}
	var runs []string
	for len(ranks) > 0 {
		n := 1
		for n < len(ranks) && ranks[n] == ranks[0]+n {
			n++
		}
		if n > 2 {
			runs = append(runs, fmt.Sprintf("%d-%d", ranks[0], ranks[n-1]))
		} else {
			n, runs = 1, append(runs, fmt.Sprint(ranks[0]))
		}
		ranks = ranks[n:]
	}
	return "ranks " + strings.Join(runs, ", ")
}

// groupOf finds the group that an operation belongs to, if any.
func (n *Node) groupOf(op Operation) (g *Group, collective bool) {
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
