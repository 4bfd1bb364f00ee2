package diagnose

import (
	"fmt"

	"github.com/sennit-go/sennit/internal/inspect"
)

// mostCompared is how many of a node's receives are compared with its unreceived messages.
const mostCompared = 32

// A difference is the one thing that keeps a message from matching a receive. The likeliest mistake is the first.
type difference int

const (
	otherTag difference = iota
	otherSpace
	otherSender
	noNearMiss
)

var differenceTexts = [...]string{
	otherTag: "with another tag", otherSpace: "with that tag in another group or space", otherSender: "with that tag from another sender",
}

// A nearMiss is a receive that has waited long, and the messages that it all but matches.
type nearMiss struct {
	wait
	difference
	messages []inspect.Unreceived
}

func (m nearMiss) String() string {
	first := m.messages[0]
	sent := unreceivedSubject(m.Node, first)
	if m.difference == otherSpace && place(m.Node, first.Space) == "" { // what usually goes without saying
		sent += either(first.Space == "", " in the default space", " in group "+worldGroup)
	}
	text := fmt.Sprintf("%v, but %s sent %s (%s)", m.wait, peerName(m.Node, first.Peer, first.Rank), sent, amount(first))
	others := 0
	for _, u := range m.messages[1:] {
		others += u.Messages
	}
	return text + either(others > 0, fmt.Sprintf(", and %d more wait%s", others, either(others == 1, "s", "")), "")
}

// nearMisses finds the receives that wait beside a message that differs in only one way.
func (v *View) nearMisses(jobs []*job) (findings []Finding) {
	nodes, jobOf := byID(v.Nodes), byJobID(jobs)
	var misses []nearMiss
	for i := range v.Nodes {
		n := &v.Nodes[i]
		// To take each sender's message in turn is usual, so another's matters only if the awaited one is not coming.
		notComing := func(op inspect.Operation) bool {
			return op.Peer != nil && nodes[*op.Peer] != nil && isBlocked(nodes[*op.Peer]) ||
				op.Rank != nil && n.Job != nil && jobOf[n.Job.ID].fateFor(n, *op.Rank) != 0
		}
		if m := nearestMiss(n, notComing); m.difference != noNearMiss {
			misses = append(misses, m)
		}
	}
	for _, alike := range gather(misses, func(m nearMiss) [2]string { return [2]string{jobID(m.Node), differenceTexts[m.difference]} }) {
		var us []*inspect.Node
		for _, m := range alike {
			us = append(us, m.Node)
		}
		f := newFinding("unmatched", us, fmt.Sprintf("%s %s beside a message %s", names(us), verb(us, "waits", "each wait"), differenceTexts[alike[0].difference]))
		f.Waits = spellOut(alike, nearMiss.String)
		findings = append(findings, f)
	}
	return findings
}

func nearestMiss(n *inspect.Node, notComing func(inspect.Operation) bool) nearMiss {
	best, compared := nearMiss{difference: noNearMiss}, 0
	for i := 0; i < len(n.Operations) && len(n.Unreceived) > 0 && compared < mostCompared; i++ {
		op := &n.Operations[i]
		if _, collective := groupOf(n, op.Space); op.State != "posted" || collective || !blocks(n, *op) {
			continue
		}
		compared++
		senderMatters := notComing(*op)
		for _, u := range n.Unreceived {
			switch d := differ(n, op, u); {
			case d == noNearMiss || d == otherSender && !senderMatters:
			case d < best.difference:
				best = nearMiss{wait{n, op}, d, []inspect.Unreceived{u}}
			case d == best.difference && best.op == op:
				best.messages = append(best.messages, u)
			}
		}
	}
	return best
}

func differ(n *inspect.Node, op *inspect.Operation, u inspect.Unreceived) difference {
	tag, sender, space := (op.Tag^u.Tag)&^op.Ignore == 0, op.Peer == nil || *op.Peer == u.Peer, u.Opened && op.Space == u.Space
	switch {
	case !tag && sender && space:
		return otherTag
	case tag && !sender && space:
		return otherSender
	case tag && sender && !space && isPrograms(n, u.Space):
		return otherSpace
	}
	return noNearMiss
}

// isPrograms reports whether the program chooses the tags in a space, and not the library.
func isPrograms(n *inspect.Node, space string) bool {
	g, collective := groupOf(n, space)
	return !collective && (g != nil || !inLibrary(space))
}
