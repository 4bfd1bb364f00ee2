package diagnose

import (
	"strings"
	"testing"

	"github.com/sennit-go/sennit/internal/inspect"
)

func unreceived(from int, space string, tag uint64) inspect.Unreceived {
	return inspect.Unreceived{Space: space, Opened: !strings.HasPrefix(space, "#"), Peer: idOf(from), Rank: &from, Tag: tag, Messages: 2, Bytes: 8}
}

func TestAReceiveThatWaitsBesideAMessage(t *testing.T) {
	// Rank 0 waits for tag 4 from rank 1.
	job := func(messages ...inspect.Unreceived) []inspect.Node {
		nodes := waiting([]int{1}, nil, nil)
		nodes[0].Operations[0].Tag, nodes[0].Unreceived = 4, messages
		nodes[0].Job.Groups = append(nodes[0].Job.Groups, inspect.Group{ID: "a7", MessageSpace: "sennit/m2", CollectiveSpace: "sennit/c2"})
		return nodes
	}
	const waits = "rank 0: receive from rank 1, tag 4, but "
	wantFindings(t, job(unreceived(1, "sennit/m", 5)), "rank 0 waits beside a message with another tag")
	wantWaits(t, job(unreceived(1, "sennit/m2", 4), unreceived(1, "sennit/m", 5), unreceived(1, "sennit/m", 6)), waits+"rank 1 sent tag 5 (2 messages, 8 B), and 2 more wait")
	wantWaits(t, job(unreceived(1, "sennit/m2", 4)), waits+"rank 1 sent tag 4 in group a7 (2 messages, 8 B)")
	wantWaits(t, job(unreceived(1, "", 4)), waits+"rank 1 sent tag 4 in the default space (2 messages, 8 B)")
	wantWaits(t, job(unreceived(1, "#12", 4)), waits+"rank 1 sent tag 4 in a space not opened here (2 messages, 8 B)")
	wantFindings(t, job(unreceived(2, "sennit/m", 5), unreceived(1, "sennit/m2", 5), unreceived(1, "sennit/c", 4), unreceived(1, "sennit/call", 4)))

	nodes := job(unreceived(2, "sennit/m", 4))
	wantFindings(t, nodes) // rank 1 may yet send
	nodes[1].Operations = waiting(nil, []int{2}, nil)[1].Operations
	wantWaits(t, nodes, waits+"rank 2 sent tag 4 (2 messages, 8 B)")

	for _, change := range []func(*inspect.Operation){
		func(op *inspect.Operation) { op.AgeSeconds = 0.5 },
		func(op *inspect.Operation) { op.Awaited = false },
		func(op *inspect.Operation) { op.Ignore = 1 }, // so it came after the look at the operations
		func(op *inspect.Operation) { op.Kind, op.State = "send", "announced" },
	} {
		nodes := job(unreceived(1, "sennit/m", 5))
		change(&nodes[0].Operations[0])
		wantFindings(t, nodes)
	}
}
