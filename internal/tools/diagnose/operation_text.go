package diagnose

import (
	"fmt"
	"math"

	"github.com/sennit-go/sennit/internal/inspect"
)

// action gives an operation's kind and peer.
func action(n *inspect.Node, op inspect.Operation) string {
	return op.Kind + preposition(op) + either(op.Kind == "close", "", peerText(n, op))
}

func preposition(op inspect.Operation) string {
	switch op.Kind {
	case "close":
		return ""
	case "send", "put", "flush", "ping":
		return " to "
	case "open", "atomic":
		return " at "
	}
	return " from "
}

func peerText(n *inspect.Node, op inspect.Operation) string {
	if op.Peer == nil {
		return "any"
	}
	return peerName(n, *op.Peer, op.Rank)
}

// subject gives an operation's tag and space, in the terms of the program that started it.
func subject(n *inspect.Node, op inspect.Operation) string {
	text := tagText(op)
	switch g, collective := groupOf(n, op.Space); {
	case onRegion(op):
		text = "a region"
	case op.State == "waiting":
		text = "no tag"
	case collective:
		text = fmt.Sprint("collective ", g.Number)
	}
	return text + place(n, op.Space)
}

func tagText(op inspect.Operation) string {
	switch op.Ignore {
	case 0:
		return fmt.Sprint("tag ", op.Tag)
	case math.MaxUint64:
		return "any tag"
	}
	return fmt.Sprintf("tag %d ignoring %#x", op.Tag, op.Ignore)
}

// place gives a space's group, or else its name. It is empty for the whole job, and for the default space.
func place(n *inspect.Node, space string) string {
	if g, _ := groupOf(n, space); g != nil {
		return either(g.ID == worldGroup, "", " in group "+g.ID)
	}
	return either(space == "", "", " in space "+space)
}
