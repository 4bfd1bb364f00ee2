package diagnose

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/sennit-go/sennit/internal/inspect"
	"github.com/sennit-go/sennit/internal/wire"
)

// absent finds the nodes that are waited for, and are stopped, silent, stalled or unreachable.
func (v *View) absent(absent []*inspect.Node) (findings []Finding) {
	type seat struct {
		job  string
		rank int
	}
	type link struct {
		absent *inspect.Node
		wait   // with no operation for a rank that is connecting
	}
	withID, at := map[wire.ID]*inspect.Node{}, map[seat]*inspect.Node{}
	for _, n := range absent {
		if withID[n.ID] = n; n.Job != nil {
			at[seat{n.Job.ID, n.Job.Rank}] = n
		}
	}
	var links []link
	for i := range v.Nodes {
		n := &v.Nodes[i]
		for k, op := range n.Operations {
			if op.Peer != nil && withID[*op.Peer] != nil {
				links = append(links, link{withID[*op.Peer], wait{n, &n.Operations[k]}})
			}
		}
		for _, rank := range cmp.Or(n.Job, noJob).Connecting {
			if other := at[seat{n.Job.ID, rank}]; other != nil {
				links = append(links, link{other, wait{Node: n}})
			}
		}
	}
	for _, alike := range gather(links, func(l link) [2]string { return [2]string{jobID(l.absent), string(l.absent.State)} }) {
		var waits, accesses []wait
		awaited := map[*inspect.Node]bool{}
		for _, l := range alike {
			waits, awaited[l.absent] = append(waits, l.wait), true
			// These are easy to overlook as a cause, since the owner's program makes no call for them.
			if l.op != nil && (onRegion(*l.op) || l.op.Kind == "flush") && (len(accesses) == 0 || accesses[len(accesses)-1].Node != l.Node) {
				accesses = append(accesses, l.wait)
			}
		}
		them, us := slices.DeleteFunc(slices.Clone(absent), func(n *inspect.Node) bool { return !awaited[n] }), waiters(waits)
		f := newFinding("absent", them, fmt.Sprintf("%s %s %s, and %s %s for %s",
			names(them), verb(them, "is", "are"), them[0].State, names(us), verb(us, "waits", "wait"), verb(them, "it", "them")))
		f.Waits = spellOut(accesses, wait.String)
		findings = append(findings, f)
	}
	return findings
}

// absentNodes lists the nodes that did not answer, and the peers that some node finds stalled or
// unreachable, unless they are known to be gone. Such a peer's health stands for its State.
func (v *View) absentNodes(jobs []*job) (absent []*inspect.Node) {
	listed, jobOf := map[wire.ID]bool{}, byJobID(jobs)
	for i := range v.Nodes {
		if n := &v.Nodes[i]; n.State != inspect.Running {
			absent, listed[n.ID] = append(absent, n), true
		}
	}
	for i := range v.Nodes {
		n := &v.Nodes[i]
		for _, p := range n.Peers {
			if p.Health != "stalled" && p.Health != "unreachable" || listed[p.ID] {
				continue
			}
			other := &inspect.Node{ID: p.ID, Label: p.Label, State: inspect.State(p.Health)}
			if p.Rank != nil && n.Job != nil {
				if jobOf[n.Job.ID].gone[*p.Rank] != 0 {
					continue
				}
				other.Job = &inspect.Job{ID: n.Job.ID, Rank: *p.Rank}
			}
			absent, listed[p.ID] = append(absent, other), true
		}
	}
	slices.SortFunc(absent, compareNodes)
	return absent
}

func byJobID(jobs []*job) map[string]*job {
	index := map[string]*job{}
	for _, j := range jobs {
		index[j.ID] = j
	}
	return index
}
