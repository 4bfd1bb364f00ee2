package diagnose

import (
	"slices"
	"strings"

	"github.com/sennit-go/sennit/internal/inspect"
	"github.com/sennit-go/sennit/internal/wire"
)

// inLibrary reports whether one of Sennit's own packages has opened the space.
func inLibrary(space string) bool {
	return strings.HasPrefix(space, "sennit/") || strings.HasPrefix(space, "sennit.")
}

// blocks reports whether op has been waiting a long time for another program to act. Packages such as
// call and stream keep receives posted while they are idle, so their spaces do not count.
func blocks(n *inspect.Node, op inspect.Operation) bool {
	if !op.Awaited || op.AgeSeconds < longWaitSeconds || op.State == "moving" {
		return false
	}
	g, _ := groupOf(n, op.Space)
	return (g != nil || !inLibrary(op.Space)) && needsProgram(n, op)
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

// A waitGraph says who waits for whom. Its first vertices are the view's nodes. Each of the others stands for any
// member of a group, so that many receives from any rank do not each need an edge to every rank.
type waitGraph struct {
	edges [][]int
	index map[wire.ID]int
	// stuck has the jobs whose every rank is gone, or is seen to wait in one of its groups.
	stuck     map[string]*job
	anyMember map[[2]string]int // by job and group
}

func newWaitGraph(nodes []inspect.Node, jobs []*job) *waitGraph {
	w := &waitGraph{make([][]int, len(nodes)), map[wire.ID]int{}, map[string]*job{}, map[[2]string]int{}}
	for i := range nodes {
		w.index[nodes[i].ID] = i
	}
	for _, j := range jobs {
		mayAct := func(n *inspect.Node) bool {
			return j.gone[n.Job.Rank] == 0 &&
				!slices.ContainsFunc(n.Operations, func(op inspect.Operation) bool { g, _ := groupOf(n, op.Space); return g != nil && blocks(n, op) })
		}
		if len(j.Unseen) == 0 && !slices.ContainsFunc(j.nodes, mayAct) {
			w.stuck[j.ID] = j
		}
	}
	for i := range nodes {
		for _, op := range nodes[i].Operations {
			if to, waits := w.target(&nodes[i], op); waits {
				w.edges[i] = append(w.edges[i], to)
			}
		}
	}
	return w
}

// target returns the vertex that op waits for. A receive from any rank counts only if the whole job
// is stuck, since otherwise some rank may yet send.
func (w *waitGraph) target(n *inspect.Node, op inspect.Operation) (vertex int, waits bool) {
	if !blocks(n, op) {
		return 0, false
	}
	if op.Peer != nil {
		vertex, waits = w.index[*op.Peer]
		return vertex, waits
	}
	g, _ := groupOf(n, op.Space)
	if g == nil || w.stuck[n.Job.ID] == nil {
		return 0, false
	}
	j, key := w.stuck[n.Job.ID], [2]string{n.Job.ID, g.ID}
	if _, made := w.anyMember[key]; !made {
		var members []int
		for _, rank := range j.members(g) {
			if member := j.byRank[rank]; member != nil && j.gone[rank] == 0 {
				members = append(members, w.index[member.ID])
			}
		}
		w.anyMember[key], w.edges = len(w.edges), append(w.edges, members)
	}
	return w.anyMember[key], true
}

// cycles finds the sets of nodes in which each waits, directly or not, for every other.
func (v *View) cycles(jobs []*job) (findings []Finding) {
	graph := newWaitGraph(v.Nodes, jobs)
	for _, set := range cyclicComponents(graph.edges) {
		nodes, _ := slices.BinarySearch(set, len(v.Nodes))
		if nodes == 1 && !slices.Contains(graph.edges[set[0]], set[0]) { // it is itself among any rank
			continue
		}
		var steps []wait
		for _, i := range set[:nodes] {
			n := &v.Nodes[i]
			at := slices.IndexFunc(n.Operations, func(op inspect.Operation) bool {
				to, waits := graph.target(n, op)
				_, inSet := slices.BinarySearch(set, to)
				return waits && inSet
			})
			steps = append(steps, wait{n, &n.Operations[at]})
		}
		members := waiters(steps)
		f := newFinding("cycle", members, names(members)+" "+verb(members, "waits on itself", "wait on each other"))
		f.Waits = spellOut(steps, wait.String)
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
