package status

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sennit-go/sennit/internal/wire"
)

// The nodes are not sampled at one instant, so a short wait is no evidence of anything.
const longWaitSeconds = 1

// Finding is something that may explain a hang.
type Finding struct {
	// Kind is "absent", "cycle" or "missing".
	Kind string `json:"kind"`
	// Job is empty for nodes that are in none.
	Job string `json:"job"`
	// Nodes are those that the others wait for, and Ranks their ranks.
	Nodes []wire.ID `json:"nodes"`
	Ranks []int     `json:"ranks"`
	Text  string    `json:"text"`
}

func newFinding(kind string, culprits []*Node, text string) Finding {
	f := Finding{Kind: kind, Ranks: []int{}, Text: text}
	for _, n := range culprits {
		if f.Nodes = append(f.Nodes, n.ID); n.Job != nil {
			f.Job, f.Ranks = n.Job.ID, append(f.Ranks, n.Job.Rank)
		}
	}
	return f
}

func (op Operation) longWait() bool {
	return op.Awaited && op.Peer != nil && op.AgeSeconds >= longWaitSeconds
}

// absent finds the nodes that are waited for, and are stopped, silent, stalled or unreachable.
func (v *View) absent() []Finding {
	type absence struct {
		node    *Node
		how     string
		waiters []*Node
	}
	var order []*absence
	found := map[wire.ID]*absence{}
	type place struct {
		job  string
		rank int
	}
	byRank := map[place]*absence{}
	note := func(n *Node, how string) {
		a := &absence{node: n, how: how}
		if order, found[n.ID] = append(order, a), a; n.Job != nil {
			byRank[place{n.Job.ID, n.Job.Rank}] = a
		}
	}
	for i := range v.Nodes {
		if n := &v.Nodes[i]; n.State != Running {
			note(n, n.State)
		}
	}
	for _, n := range v.Nodes {
		for _, p := range n.Peers {
			if found[p.ID] == nil && (p.Health == "stalled" || p.Health == "unreachable") {
				other := &Node{ID: p.ID}
				if p.Rank != nil && n.Job != nil {
					other.Job = &Job{ID: n.Job.ID, Rank: *p.Rank}
				}
				note(other, p.Health)
			}
		}
	}
	for i := range v.Nodes {
		n := &v.Nodes[i]
		wait := func(a *absence) {
			if a != nil && !slices.Contains(a.waiters, n) {
				a.waiters = append(a.waiters, n)
			}
		}
		for _, op := range n.Operations {
			if op.Peer != nil {
				wait(found[*op.Peer])
			}
		}
		if n.Job != nil {
			for _, rank := range n.Job.Connecting {
				wait(byRank[place{n.Job.ID, rank}])
			}
		}
	}
	var findings []Finding
	for _, a := range order {
		if len(a.waiters) > 0 {
			text := fmt.Sprintf("%s is %s, and %s %s for it", a.node.name(), a.how, names(a.waiters), verb(a.waiters, "waits", "wait"))
			findings = append(findings, newFinding("absent", []*Node{a.node}, text))
		}
	}
	return findings
}

func verb(subjects []*Node, one, many string) string {
	if len(subjects) == 1 {
		return one
	}
	return many
}

// blocks reports whether op needs its peer's program to act. Sennit's other packages keep receives
// posted in their spaces for as long as they are idle, so those say nothing.
func (n *Node) blocks(op Operation) bool {
	g, _ := n.groupOf(op)
	return op.longWait() && op.State != "moving" && (g != nil || !strings.HasPrefix(op.Space, "sennit/"))
}

// cycles finds the sets of nodes in which each waits, directly or not, for every other.
func (v *View) cycles() []Finding {
	const mostSteps = 8 // that a finding spells out
	index := map[wire.ID]int{}
	for i, n := range v.Nodes {
		index[n.ID] = i
	}
	waits := make([][]int, len(v.Nodes))
	for i := range v.Nodes {
		for _, op := range v.Nodes[i].Operations {
			if v.Nodes[i].blocks(op) {
				if other, seen := index[*op.Peer]; seen {
					waits[i] = append(waits[i], other)
				}
			}
		}
	}
	var findings []Finding
	for _, set := range knots(waits) {
		var members []*Node
		var steps []string
		for _, i := range set {
			n := &v.Nodes[i]
			if members = append(members, n); len(steps) == mostSteps {
				continue
			}
			op := n.Operations[slices.IndexFunc(n.Operations, func(op Operation) bool {
				if !n.blocks(op) {
					return false
				}
				other, seen := index[*op.Peer]
				return seen && slices.Contains(set, other)
			})]
			steps = append(steps, fmt.Sprintf("%s: %s %s, %s", n.name(), op.Kind, op.target(), n.subject(op)))
		}
		if len(set) > mostSteps {
			steps = append(steps, fmt.Sprintf("and %d more", len(set)-mostSteps))
		}
		text := fmt.Sprintf("%s %s (%s)", names(members), verb(members, "waits on itself", "wait on each other"), strings.Join(steps, "; "))
		findings = append(findings, newFinding("cycle", members, text))
	}
	return findings
}

// knots gives the strongly connected components that have a cycle, each in order. It searches once
// along the edges, and then against them from the vertex that finished last.
func knots(edges [][]int) (found [][]int) {
	var finished []int
	seen := make([]bool, len(edges))
	var search func(edges [][]int, from int)
	search = func(edges [][]int, from int) {
		if !seen[from] {
			seen[from] = true
			for _, to := range edges[from] {
				search(edges, to)
			}
			finished = append(finished, from)
		}
	}
	reversed := make([][]int, len(edges))
	for from, targets := range edges {
		search(edges, from)
		for _, to := range targets {
			reversed[to] = append(reversed[to], from)
		}
	}
	clear(seen)
	for _, from := range slices.Backward(finished) {
		finished = nil
		if search(reversed, from); len(finished) > 1 || len(finished) == 1 && slices.Contains(edges[from], from) {
			slices.Sort(finished)
			found = append(found, finished)
		}
	}
	slices.SortFunc(found, slices.Compare)
	return found
}

// missing finds, for each group, the members that have not entered the earliest collective in which
// another has waited long.
func (v *View) missing() []Finding {
	type key struct{ job, group string }
	type member struct {
		*Node
		group Group
	}
	var order []key
	groups := map[key][]member{}
	for i := range v.Nodes {
		if n := &v.Nodes[i]; n.Job != nil {
			for _, g := range n.Job.Groups {
				k := key{n.Job.ID, g.ID}
				if groups[k] == nil {
					order = append(order, k)
				}
				groups[k] = append(groups[k], member{n, g})
			}
		}
	}
	var findings []Finding
	for _, k := range order {
		var stuck *Group
		for _, m := range groups[k] {
			if m.group.Inside && (stuck == nil || m.group.Number < stuck.Number) && slices.ContainsFunc(m.Operations, func(op Operation) bool {
				return op.Space == m.group.CollectiveSpace && op.AgeSeconds >= longWaitSeconds
			}) {
				stuck = &m.group
			}
		}
		if stuck == nil {
			continue
		}
		var inside, behind []*Node
		for _, m := range groups[k] {
			if m.group.Number < stuck.Number {
				behind = append(behind, m.Node)
			} else if m.group.Number == stuck.Number && m.group.Inside {
				inside = append(inside, m.Node)
			}
		}
		if len(behind) > 0 {
			findings = append(findings, newFinding("missing", behind, fmt.Sprintf("%s %s not entered collective %d of group %s (%s), in which %s %s",
				names(behind), verb(behind, "has", "have"), stuck.Number, stuck.ID, stuck.Collective, names(inside), verb(inside, "waits", "wait"))))
		}
	}
	return findings
}
