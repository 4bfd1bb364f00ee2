package diagnose

import (
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/sennit-go/sennit/internal/inspect"
)

func writeUnreceived(n *inspect.Node, mostRows int, w io.Writer) {
	more := n.UnreceivedOmitted
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for i, u := range n.Unreceived {
		if i == 0 {
			fmt.Fprintf(table, "  UNRECEIVED\tWHAT\tMESSAGES\tSIZE\tANNOUNCED\n")
		}
		if i < mostRows {
			fmt.Fprintf(table, "  from %s\t%s\t%d\t%s\t%d\n", peerName(n, u.Peer, u.Rank), unreceivedSubject(n, u), u.Messages, size(float64(u.Bytes)), u.Announced)
		} else {
			more += u.Messages
		}
	}
	_ = table.Flush()
	if more > 0 {
		fmt.Fprintf(w, "  and %s\n", count(more, "more unreceived message"))
	}
	if n.UnreceivedPartial {
		fmt.Fprintf(w, "  and messages that could not be counted, as they were being received\n")
	}
}

func unreceivedSubject(n *inspect.Node, u inspect.Unreceived) string {
	_, collective := groupOf(n, u.Space)
	return either(collective, "a collective", fmt.Sprint("tag ", u.Tag)) + unreceivedPlace(n, u)
}

func unreceivedPlace(n *inspect.Node, u inspect.Unreceived) string {
	return either(u.Opened, place(n, u.Space), " in a space not opened here")
}

func amount(u inspect.Unreceived) string {
	return count(u.Messages, "message") + ", " + size(float64(u.Bytes))
}
