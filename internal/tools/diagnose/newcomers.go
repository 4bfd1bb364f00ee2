package diagnose

import (
	"slices"

	"github.com/sennit-go/sennit/internal/inspect"
)

// doorSpace is where a newcomer waits for its answer. See package door.
const doorSpace = "sennit/job/door"

// atDoor gives the receive in which a node that has no job yet waits to be admitted to one, or nil.
func atDoor(n *inspect.Node) *inspect.Operation {
	for i := 0; n.Job == nil && i < len(n.Operations); i++ {
		if op := &n.Operations[i]; op.Space == doorSpace && op.State == "posted" {
			return op
		}
	}
	return nil
}

func isGrowing(n *inspect.Node) bool {
	return slices.ContainsFunc(n.Job.Groups, func(g inspect.Group) bool { return g.Growing })
}

// newcomers finds the processes that wait to be admitted to a job in which some rank is not in Grow.
func (v *View) newcomers(jobs []*job) (findings []Finding) {
	waitsLong := func(n *inspect.Node) bool { return atDoor(n).AgeSeconds >= longWaitSeconds }
	placed := map[*inspect.Node]bool{}
	for _, j := range jobs {
		for _, n := range j.newcomers {
			placed[n] = true
		}
		if j.Newcomers == len(j.newcomers) && !slices.ContainsFunc(j.newcomers, waitsLong) { // the wait of one on another host is not known
			continue
		}
		text := atDoorText(j.Newcomers) + ", and no rank here is in Grow"
		if slices.ContainsFunc(j.nodes, isGrowing) {
			late := slices.DeleteFunc(slices.Clone(j.nodes), func(n *inspect.Node) bool { return isGrowing(n) || j.gone[n.Job.Rank] != 0 })
			if len(late) == 0 {
				continue
			}
			text = atDoorText(j.Newcomers) + ", and " + names(late) + verb(late, " is", " are") + " not in Grow"
		}
		f := newFinding("newcomers", j.newcomers, text)
		f.Job = j.ID
		findings = append(findings, f)
	}
	var others []*inspect.Node
	for i := range v.Nodes {
		if n := &v.Nodes[i]; n.Newcomer && !placed[n] && waitsLong(n) {
			others = append(others, n)
		}
	}
	if len(others) > 0 {
		findings = append(findings, newFinding("newcomers", others, atDoorText(len(others))+" by a rank that is not seen here: the job must call Grow"))
	}
	return findings
}

func atDoorText(newcomers int) string {
	return count(newcomers, "newcomer") + either(newcomers == 1, " waits", " wait") + " to be admitted"
}
