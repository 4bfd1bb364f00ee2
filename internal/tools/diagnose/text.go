package diagnose

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/sennit-go/sennit/internal/inspect"
)

// usualRows is how many rows each of a node's tables has, unless all are asked for.
const usualRows = 32

// nodesText shows nodes in full, and then what they cannot show of their jobs.
func (v View) nodesText(l Layout) string {
	mostRows, style := usualRows, manyRanks
	if l.All {
		mostRows, style = math.MaxInt, allRanks
	}
	var text strings.Builder
	for i := range v.Nodes {
		if n := &v.Nodes[i]; l.shows(n) {
			writeNode(n, mostRows, &text)
			text.WriteByte('\n')
		}
	}
	for _, rank := range l.Ranks {
		if err := v.CheckRank(rank); err != nil {
			fmt.Fprintln(&text, err)
		}
	}
	for _, j := range v.jobs() {
		if lines := j.heading(style); len(lines) > 1 {
			fmt.Fprintln(&text, strings.Join(lines, "\n"))
		}
	}
	return strings.TrimRight(text.String(), "\n")
}

func writeNode(n *inspect.Node, mostRows int, w io.Writer) {
	if n.Job != nil {
		fmt.Fprintf(w, "rank %d of %d in job %s, ", n.Job.Rank, n.Job.Size, n.Job.ID)
	} else if n.Newcomer {
		fmt.Fprintf(w, "newcomer that waits to be admitted, ")
	}
	if label := n.Text(); label != "" {
		fmt.Fprintf(w, "%s, ", label)
	}
	fmt.Fprintf(w, "node %v: %s, pid %d", n.ID, cmp.Or(n.Program, "?"), n.PID)
	if n.Host != "" {
		fmt.Fprintf(w, " on %s", n.Host)
	}
	switch n.State {
	case inspect.Stopped:
		fmt.Fprintf(w, "\n  STOPPED by a signal or a debugger\n")
		return
	case inspect.Silent:
		fmt.Fprintf(w, "\n  SILENT: %s\n", n.Error)
		return
	}
	where := "dials only"
	if n.Listen != "" {
		where = "listens on " + n.Listen
	}
	fmt.Fprintf(w, "\n  up %s, %s, buffered %s of %s", age(n.UptimeSeconds), where, size(float64(n.BufferedBytes)), size(float64(n.BufferLimit)))
	if n.PeersLost+n.PeersClosed > 0 {
		fmt.Fprintf(w, "; past peers: %d lost, %d closed", n.PeersLost, n.PeersClosed)
	}
	fmt.Fprintf(w, "\n")
	if n.Job != nil {
		writeJob(n.Job, w)
	}
	writePeers(n, mostRows, w)
	if n.Memory != nil {
		writeMemory(n.Memory, mostRows, w)
	}
	writeOperations(n, mostRows, w)
	writeUnreceived(n, mostRows, w)
}

func writeJob(j *inspect.Job, w io.Writer) {
	for _, g := range j.Groups {
		if g.Growing {
			fmt.Fprintf(w, "  group %s: in Grow\n", g.ID)
		} else if g.Inside {
			fmt.Fprintf(w, "  group %s: in collective %d, %s\n", g.ID, g.Number, g.Collective)
		} else if g.Number > 0 {
			fmt.Fprintf(w, "  group %s: finished collective %d, %s\n", g.ID, g.Number, g.Collective)
		}
	}
	if j.GroupsOmitted > 0 {
		fmt.Fprintf(w, "  and %d more groups\n", j.GroupsOmitted)
	}
	if len(j.Connecting) > 0 {
		fmt.Fprintf(w, "  connecting to %s\n", manyRanks(j.Connecting))
	}
}

func writePeers(n *inspect.Node, mostRows int, w io.Writer) {
	if len(n.Peers) == 0 {
		fmt.Fprintf(w, "  no peers\n")
		return
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "  PEER\tHEALTH\tOUT/s\tIN/s\tBUFFERED\tRESUMES\tLINKS\n")
	more := n.PeersOmitted
	for i, p := range n.Peers {
		if i >= mostRows && p.Health == "alive" {
			more++
			continue
		}
		out, in := "-", "-"
		if r := p.Rates; r != nil {
			out, in = rate(r.MessagesSent, r.BytesSent), rate(r.MessagesReceived, r.BytesReceived)
		}
		transport := p.Transport
		if p.TLS {
			transport += " with TLS"
		} else if p.Encrypted {
			transport += ", encrypted"
		}
		fmt.Fprintf(table, "  %s\t%s\t%s\t%s\t%s\t%d\t%s (%s)\n", nameOf(p.ID, p.Rank, p.Label), p.Health, out, in, size(float64(p.BufferedBytes)), p.Resumes, transport, p.Why)
		for _, l := range p.Links {
			if l.Remote != "" {
				fmt.Fprintf(table, "\t\t\t\t\t\t%s -> %s\n", l.Local, l.Remote)
			}
		}
		for _, attempt := range p.Failed {
			fmt.Fprintf(table, "\t\t\t\t\t\tnot %s: %s\n", attempt.Addr, attempt.Error)
		}
	}
	_ = table.Flush()
	if more > 0 {
		fmt.Fprintf(w, "  and %d more peers\n", more)
	}
}

func writeOperations(n *inspect.Node, mostRows int, w io.Writer) {
	if len(n.Operations)+n.OperationsOmitted == 0 {
		fmt.Fprintf(w, "  nothing pending\n")
		return
	}
	shown := n.Operations[:min(len(n.Operations), mostRows)]
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "  PENDING\tWHAT\tSIZE\tAGE\tSTATE\n")
	for _, op := range shown {
		state := op.State
		if !op.Awaited {
			state += ", not awaited"
		}
		fmt.Fprintf(table, "  %s\t%s\t%s\t%s\t%s\n", action(n, op), subject(n, op), size(float64(op.Bytes)), age(op.AgeSeconds), state)
	}
	_ = table.Flush()
	if more := len(n.Operations) - len(shown) + n.OperationsOmitted; more > 0 {
		fmt.Fprintf(w, "  and %d more operations\n", more)
	}
}

func rate(messages, bytes float64) string {
	if messages == 0 {
		return "0"
	}
	return fmt.Sprintf("%.0f msg, %s", math.Ceil(messages), size(bytes))
}

func size(bytes float64) string {
	units := []string{"B", "KiB", "MiB", "GiB", "TiB"}
	for ; bytes >= 1024 && len(units) > 1; units = units[1:] {
		bytes /= 1024
	}
	return strings.TrimSuffix(fmt.Sprintf("%.1f", bytes), ".0") + " " + units[0]
}

func age(seconds float64) string {
	if seconds < 10 {
		return fmt.Sprintf("%.1fs", seconds)
	}
	return (time.Duration(seconds) * time.Second).String()
}
