package diagnose

import (
	"fmt"
	"maps"
	"slices"

	"github.com/sennit-go/sennit/internal/inspect"
)

// awaitedAndGone finds the ranks that were lost or have left, and that others wait for, by name or in a collective.
func (j *job) awaitedAndGone(stuck []stuckCollective) (findings []Finding) {
	for _, f := range []fate{lost, left} {
		awaited, waiting := map[int]bool{}, map[*inspect.Node]bool{}
		note := func(n *inspect.Node, rank int) bool {
			if j.fateFor(n, rank) != f {
				return false
			}
			awaited[rank], waiting[n] = true, true
			return true
		}
		var details []fmt.Stringer
		for _, s := range stuck {
			// A rank may well have done its part and left, so a member that is late is the better explanation.
			if f == left && len(j.late(s)) > 0 {
				continue
			}
			if gone := slices.DeleteFunc(j.members(s.Group), func(rank int) bool { return !note(s.inside[0], rank) }); len(gone) > 0 {
				details = append(details, s)
				for _, n := range s.inside {
					waiting[n] = true
				}
			}
		}
		for _, n := range j.nodes {
			for i, op := range n.Operations {
				if first := !waiting[n]; op.Rank != nil && op.AgeSeconds >= longWaitSeconds && note(n, *op.Rank) && first {
					details = append(details, wait{n, &n.Operations[i]})
				}
			}
		}
		if len(awaited) == 0 {
			continue
		}
		them, us := slices.Sorted(maps.Keys(awaited)), slices.Collect(maps.Keys(waiting))
		found := j.findingAbout("gone", them, fmt.Sprintf("%s, and %s %s for %s", f.told(them, fewRanks), names(us), verb(us, "waits", "wait"), verb(them, "it", "them")))
		found.Waits = spellOut(details, fmt.Stringer.String)
		findings = append(findings, found)
	}
	return findings
}

// cutOff finds the ranks that still run, and that others have given up.
func (j *job) cutOff() (findings []Finding) {
	running := func(n *inspect.Node) []int {
		return slices.DeleteFunc(slices.Clone(n.Job.Lost), func(rank int) bool { return !j.runs(rank) || j.gone[rank] == left })
	}
	for _, us := range gather(j.nodes, func(n *inspect.Node) string { return allRanks(running(n)) }) {
		if them := running(us[0]); len(them) > 0 {
			findings = append(findings, j.findingAbout("cut", them, fmt.Sprintf("%s %s %s as lost, though %s",
				names(us), verb(us, "counts", "count"), fewRanks(them), verb(them, "it still runs", "they still run"))))
		}
	}
	return findings
}

// findingAbout is newFinding for ranks that need not be in the view.
func (j *job) findingAbout(kind string, ranks []int, text string) Finding {
	f := newFinding(kind, nil, text)
	f.Job, f.Ranks = j.ID, ranks
	for _, rank := range ranks {
		if n := j.byRank[rank]; n != nil {
			f.Nodes = append(f.Nodes, n.ID)
		}
	}
	return f
}
