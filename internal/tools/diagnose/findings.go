package diagnose

import (
	"fmt"
	"slices"

	"github.com/sennit-go/sennit/internal/inspect"
	"github.com/sennit-go/sennit/internal/wire"
)

// The nodes are not sampled at one instant, so a short wait is no evidence of anything.
const longWaitSeconds = 1

const (
	mostWaits = 8  // operations that a finding spells out
	mostAlike = 64 // findings of one kind for one job
)

// Finding is something that may explain a hang.
type Finding struct {
	// Kind is one of those in docs/reference/status.md.
	Kind string `json:"kind"`
	// Job is empty for nodes that are in none.
	Job string `json:"job"`
	// Nodes are those that it is about, as far as they are in the view. Ranks has their ranks, and those that are gone.
	Nodes []wire.ID `json:"nodes"`
	Ranks []int     `json:"ranks"`
	Text  string    `json:"text"`
	// Waits has the details, such as the steps of a cycle.
	Waits []string `json:"waits"`

	folded int // how many findings it stands for, if it is not one itself
}

func newFinding(kind string, about []*inspect.Node, text string) Finding {
	f := Finding{Kind: kind, Nodes: []wire.ID{}, Ranks: []int{}, Text: text, Waits: []string{}}
	for _, n := range about {
		f.Nodes = append(f.Nodes, n.ID)
		if n.Job != nil {
			f.Job, f.Ranks = n.Job.ID, append(f.Ranks, n.Job.Rank)
		}
	}
	return f
}

// find gives the findings, with causes before their effects.
func (v *View) find(jobs []*job) []Finding {
	var gone, missing, anyRank []Finding
	for _, j := range jobs {
		stuck := j.stuckCollectives()
		gone = slices.Concat(gone, j.awaitedAndGone(stuck), j.cutOff())
		missing = append(missing, j.missing(stuck)...)
		anyRank = append(anyRank, j.waitsOnAnyRank()...)
	}
	absent := v.absentNodes(jobs)
	all := slices.Concat(gone, v.absent(absent), v.nearMisses(jobs), v.cycles(jobs), missing, anyRank, v.newcomers(jobs), v.closing(absent), v.fullPools())
	return fold(all, mostAlike)
}

// fold keeps up to most findings of each kind for each job, and puts the rest of them in one.
func fold(findings []Finding, most int) []Finding {
	folded := []Finding{}
	for _, alike := range gather(findings, func(f Finding) [2]string { return [2]string{f.Job, f.Kind} }) {
		if len(alike) <= most {
			folded = append(folded, alike...)
			continue
		}
		rest := newFinding(alike[0].Kind, nil, "")
		for _, f := range alike[most:] {
			rest.Job, rest.Nodes, rest.Ranks = f.Job, append(rest.Nodes, f.Nodes...), append(rest.Ranks, f.Ranks...)
			rest.folded += max(1, f.folded)
		}
		slices.Sort(rest.Ranks)
		rest.Ranks = slices.Compact(rest.Ranks)
		about := count(len(rest.Nodes), "node")
		if len(rest.Ranks) > 0 {
			about = fewRanks(rest.Ranks)
		}
		rest.Text = fmt.Sprintf("and %d more like that, about %s", rest.folded, about)
		folded = append(append(folded, alike[:most]...), rest)
	}
	return folded
}

// spellOut describes the first few items, and counts the rest.
func spellOut[T any](items []T, describe func(T) string) []string {
	lines := []string{}
	for _, item := range items[:min(len(items), mostWaits)] {
		lines = append(lines, describe(item))
	}
	if more := len(items) - len(lines); more > 0 {
		lines = append(lines, fmt.Sprintf(moreWaits, more))
	}
	return lines
}

const moreWaits = "and %d more"

// A wait is an operation with the node that it is on.
type wait struct {
	*inspect.Node
	op *inspect.Operation
}

func (w wait) String() string {
	return fmt.Sprintf("%s: %s, %s", name(w.Node), action(w.Node, *w.op), subject(w.Node, *w.op))
}

// waiters gives each node once. The waits of one node must be next to each other.
func waiters(waits []wait) (nodes []*inspect.Node) {
	for _, w := range waits {
		nodes = append(nodes, w.Node)
	}
	return slices.Compact(nodes)
}
