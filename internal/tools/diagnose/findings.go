package diagnose

import (
	"fmt"
	"slices"

	"github.com/sennit-go/sennit/internal/inspect"
	"github.com/sennit-go/sennit/internal/wire"
)

// The nodes are not sampled at one instant, so a short wait is no evidence of anything.
const longWaitSeconds = 1

// mostWaits is how many operations a finding spells out.
const mostWaits = 8

// Finding is something that may explain a hang.
type Finding struct {
	// Kind is "absent", "cycle", "missing", "closing" or "pool".
	Kind string `json:"kind"`
	// Job is empty for nodes that are in none.
	Job string `json:"job"`
	// Nodes are those that the others wait for, or the one whose region or pool it is. Ranks are their ranks.
	Nodes []wire.ID `json:"nodes"`
	Ranks []int     `json:"ranks"`
	Text  string    `json:"text"`
	// Waits has the details: the steps of a cycle, the accesses to an absent node, or who may hold up a close.
	Waits []string `json:"waits"`
}

func newFinding(kind string, awaited []*inspect.Node, text string) Finding {
	f := Finding{Kind: kind, Ranks: []int{}, Text: text, Waits: []string{}}
	for _, n := range awaited {
		f.Nodes = append(f.Nodes, n.ID)
		if n.Job != nil {
			f.Job, f.Ranks = n.Job.ID, append(f.Ranks, n.Job.Rank)
		}
	}
	return f
}

// absent finds the nodes that are waited for, and are stopped, silent, stalled or unreachable.
func (v *View) absent() (findings []Finding) {
	for _, absent := range v.absentNodes() {
		var waiters []*inspect.Node
		for i := range v.Nodes {
			if waitsFor(&v.Nodes[i], &absent) {
				waiters = append(waiters, &v.Nodes[i])
			}
		}
		if len(waiters) > 0 {
			text := fmt.Sprintf("%s is %s, and %s %s for it", name(&absent), absent.State, names(waiters), verb(waiters, "waits", "wait"))
			f := newFinding("absent", []*inspect.Node{&absent}, text)
			f.Waits = append(f.Waits, accessesTo(&absent, waiters)...)
			findings = append(findings, f)
		}
	}
	return findings
}

// absentNodes lists the nodes that did not answer, and then the peers that some node finds stalled or
// unreachable. Such a peer's health stands for its State.
func (v *View) absentNodes() []inspect.Node {
	absent := slices.DeleteFunc(slices.Clone(v.Nodes), func(n inspect.Node) bool { return n.State == inspect.Running })
	listed := byID(absent)
	for _, n := range v.Nodes {
		for _, p := range n.Peers {
			if listed[p.ID] == nil && (p.Health == "stalled" || p.Health == "unreachable") {
				other := inspect.Node{ID: p.ID, State: inspect.State(p.Health)}
				if p.Rank != nil && n.Job != nil {
					other.Job = &inspect.Job{ID: n.Job.ID, Rank: *p.Rank}
				}
				absent, listed[p.ID] = append(absent, other), &other
			}
		}
	}
	return absent
}

// waitsFor reports whether n is trying to connect to other, or has an operation with it.
func waitsFor(n, other *inspect.Node) bool {
	connecting := n.Job != nil && other.Job != nil && n.Job.ID == other.Job.ID && slices.Contains(n.Job.Connecting, other.Job.Rank)
	return connecting || slices.ContainsFunc(n.Operations, func(op inspect.Operation) bool { return op.Peer != nil && *op.Peer == other.ID })
}

func verb(subjects []*inspect.Node, one, many string) string {
	if len(subjects) == 1 {
		return one
	}
	return many
}

// missing finds, for each group, the members that have not entered the earliest collective in which
// another has waited long.
func (v *View) missing() []Finding {
	type key struct{ job, group string }
	type member struct {
		*inspect.Node
		group inspect.Group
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
		var stuck *inspect.Group
		for _, m := range groups[k] {
			if m.group.Inside && (stuck == nil || m.group.Number < stuck.Number) && slices.ContainsFunc(m.Operations, func(op inspect.Operation) bool {
				return op.Space == m.group.CollectiveSpace && op.AgeSeconds >= longWaitSeconds
			}) {
				stuck = &m.group
			}
		}
		if stuck == nil {
			continue
		}
		var inside, behind []*inspect.Node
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
