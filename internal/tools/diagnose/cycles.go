package diagnose

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sennit-go/sennit/internal/inspect"
	"github.com/sennit-go/sennit/internal/wire"
)

// blocks reports whether op has been waiting a long time for another program to act. Packages such as
// call and stream keep receives posted while they are idle, so their spaces do not count.
func blocks(n *inspect.Node, op inspect.Operation) bool {
	g, _ := groupOf(n, op)
	return op.Awaited && op.AgeSeconds >= longWaitSeconds && op.State != "moving" && (g != nil || !strings.HasPrefix(op.Space, "sennit/")) &&
		needsProgram(n, op)
}

// needsProgram is false for what a peer's node does by itself, however long it takes. That is any operation on a region,
// and a flush with no send before it, as a remote's flush is.
func needsProgram(n *inspect.Node, op inspect.Operation) bool {
	if op.Kind != "flush" || op.Peer == nil {
		return !onRegion(op)
	}
	return n.OperationsOmitted > 0 || slices.ContainsFunc(n.Operations, func(send inspect.Operation) bool {
		return send.Kind == "send" && send.Peer != nil && *send.Peer == *op.Peer
	})
}

// A waitGraph says which nodes an operation waits for. It names them by their index in the view.
type waitGraph struct {
	index map[wire.ID]int
	// blocked has each job's ranks that wait in one of its groups.
	blocked map[string]map[int]int
}

func newWaitGraph(nodes []inspect.Node) waitGraph {
	w := waitGraph{map[wire.ID]int{}, map[string]map[int]int{}}
	for i := range nodes {
		n := &nodes[i]
		w.index[n.ID] = i
		if slices.ContainsFunc(n.Operations, func(op inspect.Operation) bool { g, _ := groupOf(n, op); return g != nil && blocks(n, op) }) {
			if w.blocked[n.Job.ID] == nil {
				w.blocked[n.Job.ID] = map[int]int{}
			}
			w.blocked[n.Job.ID][n.Job.Rank] = i
		}
	}
	return w
}

// targets returns the nodes that op waits for. A receive from any rank counts only if the whole job
// is seen to wait, since otherwise some rank may yet send.
func (w waitGraph) targets(n *inspect.Node, op inspect.Operation) (targets []int) {
	if !blocks(n, op) {
		return nil
	}
	if op.Peer != nil {
		if other, seen := w.index[*op.Peer]; seen {
			return []int{other}
		}
	} else if g, _ := groupOf(n, op); g != nil && len(w.blocked[n.Job.ID]) == n.Job.Size {
		for _, rank := range g.Members {
			if other, seen := w.blocked[n.Job.ID][rank]; seen && (rank != n.Job.Rank || g.Size == 1) {
				targets = append(targets, other)
			}
		}
	}
	return targets
}

// cycles finds the sets of nodes in which each waits, directly or not, for every other.
func (v *View) cycles() []Finding {
	graph, edges := newWaitGraph(v.Nodes), make([][]int, len(v.Nodes))
	for i := range v.Nodes {
		for _, op := range v.Nodes[i].Operations {
			edges[i] = append(edges[i], graph.targets(&v.Nodes[i], op)...)
		}
		slices.Sort(edges[i])
		edges[i] = slices.Clone(slices.Compact(edges[i]))
	}
	var findings []Finding
	for _, set := range cyclicComponents(edges) {
		var members []*inspect.Node
		for _, i := range set {
			members = append(members, &v.Nodes[i])
		}
		f := newFinding("cycle", members, names(members)+" "+verb(members, "waits on itself", "wait on each other"))
		inSet := func(i int) bool { return slices.Contains(set, i) }
		for _, n := range members[:min(len(members), mostWaits)] {
			op := n.Operations[slices.IndexFunc(n.Operations, func(op inspect.Operation) bool { return slices.ContainsFunc(graph.targets(n, op), inSet) })]
			f.Waits = append(f.Waits, step(n, op))
		}
		if len(members) > mostWaits {
			f.Waits = append(f.Waits, fmt.Sprintf("and %d more", len(members)-mostWaits))
		}
		findings = append(findings, f)
	}
	return findings
}

// cyclicComponents returns the strongly connected components that hold a cycle, each sorted. It is Kosaraju's
// algorithm: a search along the edges, and then one against them, starting from the vertex that finished last.
func cyclicComponents(edges [][]int) (found [][]int) {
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
		search(reversed, from)
		if len(finished) > 1 || len(finished) == 1 && slices.Contains(edges[from], from) {
			slices.Sort(finished)
			found = append(found, finished)
		}
	}
	slices.SortFunc(found, slices.Compare)
	return found
}
