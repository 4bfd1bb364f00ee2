package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/sennit-go/sennit/internal/inspect"
)

// stateOf says in a few words what a node is doing. Its before is said of several nodes: see [singular].
func stateOf(n *inspect.Node) *trait {
	t := &trait{node: n}
	if n.State != inspect.Running {
		t.before = "are " + strings.ToUpper(string(n.State))
		return t
	}
	if op := atDoor(n); op != nil {
		t.before, t.seconds = "wait to be admitted to a job", op.AgeSeconds
		return t
	}
	job := cmp.Or(n.Job, noJob)
	var inside *inspect.Group
	for i := range job.Groups {
		if g := &job.Groups[i]; g.Inside && (inside == nil || waitInside(n, inside) == nil) {
			inside = g
		}
	}
	pending, awaited := false, false
	for _, op := range n.Operations { // the awaited come first, and then the oldest
		g, collective := groupOf(n, op.Space)
		switch {
		case g == nil && op.State == "posted" && inLibrary(op.Space) && (op.Peer == nil || n.Role != ""): // an idle server
		case !op.Awaited || op.AgeSeconds < longWaitSeconds:
			pending, awaited = true, awaited || op.Awaited
		case collective && g.Inside:
			return t.inCollective("wait in ", g, op.AgeSeconds)
		default:
			return t.inOperation(op)
		}
	}
	switch {
	case n.Job != nil && isGrowing(n):
		t.before = "are in Grow"
	case inside != nil && waitInside(n, inside) != nil:
		return t.inCollective("wait in ", inside, waitInside(n, inside).AgeSeconds)
	case n.Rates != nil && n.Rates.MessagesSent+n.Rates.MessagesReceived > 0:
		t.before = "are busy passing messages"
	case awaited:
		t.before = fmt.Sprintf("have waited less than %ds", longWaitSeconds)
	case inside != nil:
		return t.inCollective("are in ", inside, 0)
	case len(job.Connecting) > 0:
		t.before = "are connecting to other ranks"
	case pending:
		t.before = "have only operations that are not awaited"
	default:
		t.before = "have nothing pending"
	}
	return t
}

func (t *trait) inCollective(verb string, g *inspect.Group, seconds float64) *trait {
	kind, arguments, _ := strings.Cut(g.Collective, " ")
	t.before, t.group, t.seconds = strings.TrimSpace(fmt.Sprintf("%s%s #%d %s", verb, kind, g.Number, arguments)), groupName(g), seconds
	return t
}

func (t *trait) inOperation(op inspect.Operation) *trait {
	t.before, t.seconds = "wait in "+op.Kind+preposition(op), op.AgeSeconds
	t.after, t.group = locate(t.node, op.Space)
	if op.Kind == "close" {
		t.after = " of a region"
		return t
	}
	t.peer, t.rank = peerText(t.node, op), op.Rank
	if !onRegion(op) && op.State != "waiting" {
		if t.tagText = tagText(op); op.Ignore == 0 {
			t.tag = &op.Tag
		}
	}
	return t
}

// singular turns a state that is said of several nodes into the same said of one.
func singular(state string) string {
	verb, rest, _ := strings.Cut(state, " ")
	return map[string]string{"are": "is", "have": "has", "wait": "waits"}[verb] + " " + rest
}

// mostHeld is how many of a node's tags a summary looks at.
const mostHeld = 4

// heldBy describes a node's unreceived messages, by tag. It leaves out those of collectives, which any
// rank that is early leaves at the others. rest counts the messages that no trait describes.
func heldBy(n *inspect.Node) (traits []*trait, rest int) {
	type key struct {
		space string
		tag   uint64
	}
	rest = n.UnreceivedOmitted
	for _, same := range gather(n.Unreceived, func(u inspect.Unreceived) key { return key{u.Space, u.Tag} }) {
		first := same[0]
		if _, collective := groupOf(n, first.Space); collective {
			continue
		}
		t := &trait{node: n, peer: peerName(n, first.Peer, first.Rank), rank: first.Rank, tagText: fmt.Sprint("tag ", first.Tag), tag: &first.Tag}
		if t.after, t.group = locate(n, first.Space); !first.Opened {
			t.after = unreceivedPlace(n, first)
		}
		var senders []int
		for _, u := range same {
			if t.messages, t.bytes = t.messages+u.Messages, t.bytes+u.Bytes; u.Rank != nil {
				senders = append(senders, *u.Rank)
			}
		}
		if slices.Sort(senders); len(same) > 1 {
			t.peer, t.rank = either(len(senders) == len(same), fewRanks(senders), count(len(same), "peer")), nil
		}
		if len(traits) < mostHeld {
			traits = append(traits, t)
		} else {
			rest += t.messages
		}
	}
	return traits, rest
}
