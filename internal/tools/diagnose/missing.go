package diagnose

import (
	"fmt"
	"slices"

	"github.com/sennit-go/sennit/internal/inspect"
)

// A stuckCollective is the earliest collective of a group in which some member has waited long.
type stuckCollective struct {
	*inspect.Group
	inside, behind []*inspect.Node
}

func (s stuckCollective) String() string {
	return fmt.Sprintf("collective %d of group %s (%s)", s.Number, s.ID, s.Collective)
}

func (j *job) stuckCollectives() (all []stuckCollective) {
	type member struct {
		*inspect.Node
		group *inspect.Group
	}
	var members []member
	for _, n := range j.nodes {
		for i := range n.Job.Groups {
			members = append(members, member{n, &n.Job.Groups[i]})
		}
	}
	for _, group := range gather(members, func(m member) string { return m.group.ID }) {
		var s stuckCollective
		for _, m := range group {
			if (s.Group == nil || m.group.Number < s.Number) && waitInside(m.Node, m.group) != nil {
				s.Group = m.group
			}
		}
		if s.Group == nil {
			continue
		}
		for _, m := range group {
			if m.group.Number < s.Number {
				s.behind = append(s.behind, m.Node)
			} else if m.group.Number == s.Number && m.group.Inside {
				s.inside = append(s.inside, m.Node)
			}
		}
		all = append(all, s)
	}
	return all
}

// waitInside gives an operation that has long kept n in the group's collective, or nil.
func waitInside(n *inspect.Node, g *inspect.Group) *inspect.Operation {
	for i := 0; g.Inside && i < len(n.Operations); i++ {
		if op := &n.Operations[i]; op.Space == g.CollectiveSpace && op.AgeSeconds >= longWaitSeconds {
			return op
		}
	}
	return nil
}

// late gives the members that have not entered a stuck collective, and still may.
func (j *job) late(s stuckCollective) []*inspect.Node {
	return slices.DeleteFunc(slices.Clone(s.behind), func(n *inspect.Node) bool { return j.fateFor(s.inside[0], n.Job.Rank) != 0 })
}

func (j *job) missing(stuck []stuckCollective) (findings []Finding) {
	for _, s := range stuck {
		if behind := j.late(s); len(behind) > 0 {
			findings = append(findings, newFinding("missing", behind, fmt.Sprintf("%s %s not entered %v, in which %s %s",
				names(behind), verb(behind, "has", "have"), s, names(s.inside), verb(s.inside, "waits", "wait"))))
		}
	}
	return findings
}
