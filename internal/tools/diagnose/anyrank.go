package diagnose

import (
	"fmt"
	"slices"

	"github.com/sennit-go/sennit/internal/inspect"
)

// waitsOnAnyRank finds the ranks that have long waited for a message from any member of a group, and says what
// each member that could send it is doing.
func (j *job) waitsOnAnyRank() (findings []Finding) {
	var all []wait
	for _, n := range j.nodes {
		for i, op := range n.Operations {
			if g, collective := groupOf(n, op.Space); g != nil && !collective && op.Peer == nil && op.State == "posted" && blocks(n, op) {
				all = append(all, wait{n, &n.Operations[i]})
			}
		}
	}
	for _, waits := range gather(all, func(w wait) string { return w.op.Space }) {
		first, us := waits[0], waiters(waits)
		g, _ := groupOf(first.Node, first.op.Space)
		tags := some(gather(waits, func(w wait) string { return tagText(*w.op) }), func(same []wait) string { return tagText(*same[0].op) })
		text := fmt.Sprintf("%s %s for a message from any rank%s, with %s", names(us), verb(us, "waits", "wait"), place(first.Node, first.op.Space), tags)
		senders := j.members(g)
		unlisted := g.Size - len(senders)
		if len(us) == 1 {
			senders = slices.DeleteFunc(senders, func(rank int) bool { return rank == first.Job.Rank })
		}
		if unlisted <= 0 && !slices.ContainsFunc(senders, func(rank int) bool { return j.fateFor(first.Node, rank) == 0 }) {
			text += ", and no other rank is left to send it"
		}
		f := newFinding("any", us, text)
		f.Waits = j.describeSenders(first.Node, senders)
		if unlisted > 0 {
			f.Waits = append(f.Waits, fmt.Sprintf("the group has %s not seen here", count(unlisted, "more rank")))
		}
		findings = append(findings, f)
	}
	return findings
}

// A doing is what a possible sender does, said of one rank and of several. The likeliest causes have the lowest order.
type doing struct {
	order     int
	one, many string
}

func (j *job) describeSenders(waiter *inspect.Node, senders []int) []string {
	health := map[int]string{}
	for _, p := range waiter.Peers {
		if p.Rank != nil && p.Health != "alive" {
			health[*p.Rank] = p.Health
		}
	}
	what := func(rank int) doing {
		n, f := j.byRank[rank], j.fateFor(waiter, rank)
		switch {
		case f == lost:
			return doing{0, "was lost", "were lost"}
		case f == left:
			return doing{1, "has left", "have left"}
		case n != nil && n.State != inspect.Running:
			return doing{2, "is " + string(n.State), "are " + string(n.State)}
		case n == nil && health[rank] != "":
			return doing{2, "is " + health[rank], "are " + health[rank]}
		case n == nil:
			return doing{5, "is not seen here, and may be on another host", "are not seen here, and may be on other hosts"}
		case isBlocked(n):
			return doing{4, "is waiting too", "are waiting too"}
		}
		return doing{3, "is not waiting, and may yet send", "are not waiting, and may yet send"}
	}
	lists := gather(senders, what)
	slices.SortStableFunc(lists, func(a, b []int) int { return what(a[0]).order - what(b[0]).order })
	return spellOut(lists, func(ranks []int) string {
		d := what(ranks[0])
		return fewRanks(ranks) + " " + verb(ranks, d.one, d.many)
	})
}

func isBlocked(n *inspect.Node) bool {
	return slices.ContainsFunc(n.Operations, func(op inspect.Operation) bool { return blocks(n, op) })
}
