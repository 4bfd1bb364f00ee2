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

// mostRows is how many of a node's peers, of its regions and of its operations Text shows.
const mostRows = 32

// Text is the view for people, with no final newline. The findings come last, nearest the prompt.
func (v View) Text() string {
	if len(v.Findings) == 0 {
		return v.NodesText()
	}
	return v.NodesText() + "\n\n" + v.FindingsText()
}

// FindingsText is the second part of Text.
func (v View) FindingsText() string {
	lines := []string{"Who waits for whom:"}
	for _, f := range v.Findings {
		text := f.Text
		if f.Job != "" {
			text = "job " + f.Job + ": " + text
		}
		lines = append(lines, "  "+text)
		for _, wait := range f.Waits {
			lines = append(lines, "    "+wait)
		}
	}
	return strings.Join(lines, "\n")
}

// NodesText is the first part of Text.
func (v View) NodesText() string {
	if len(v.Nodes) == 0 {
		return "No node of this user was found on this host."
	}
	var text strings.Builder
	for i := range v.Nodes {
		writeNode(&v.Nodes[i], &text)
		text.WriteByte('\n')
	}
	return strings.TrimRight(text.String(), "\n")
}

func writeNode(n *inspect.Node, w io.Writer) {
	if n.Job != nil {
		fmt.Fprintf(w, "rank %d of %d in job %s, ", n.Job.Rank, n.Job.Size, n.Job.ID)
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
	writePeers(n, w)
	if n.Memory != nil {
		writeMemory(n.Memory, w)
	}
	writeOperations(n, w)
}

func writeJob(j *inspect.Job, w io.Writer) {
	for _, g := range j.Groups {
		if g.Inside {
			fmt.Fprintf(w, "  group %s: in collective %d, %s\n", g.ID, g.Number, g.Collective)
		} else if g.Number > 0 {
			fmt.Fprintf(w, "  group %s: finished collective %d, %s\n", g.ID, g.Number, g.Collective)
		}
	}
	if j.GroupsOmitted > 0 {
		fmt.Fprintf(w, "  and %d more groups\n", j.GroupsOmitted)
	}
	if len(j.Connecting) > 0 {
		fmt.Fprintf(w, "  connecting to %s\n", rankStyle.Text(j.Connecting))
	}
}

func writePeers(n *inspect.Node, w io.Writer) {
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
		fmt.Fprintf(table, "  %s\t%s\t%s\t%s\t%s\t%d\t%s (%s)\n", nameOf(p.ID, p.Rank), p.Health, out, in, size(float64(p.BufferedBytes)), p.Resumes, transport, p.Why)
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

func writeOperations(n *inspect.Node, w io.Writer) {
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
		fmt.Fprintf(table, "  %s\t%s\t%s\t%s\t%s\n", action(op), subject(n, op), size(float64(op.Bytes)), age(op.AgeSeconds), state)
	}
	_ = table.Flush()
	if more := len(n.Operations) - len(shown) + n.OperationsOmitted; more > 0 {
		fmt.Fprintf(w, "  and %d more operations\n", more)
	}
}

// step describes an operation for a finding.
func step(n *inspect.Node, op inspect.Operation) string {
	return fmt.Sprintf("%s: %s, %s", name(n), action(op), subject(n, op))
}

// action gives an operation's kind and peer.
func action(op inspect.Operation) string {
	if op.Kind == "close" {
		return op.Kind
	} else if op.Peer == nil {
		return op.Kind + " from any"
	}
	preposition := " from "
	switch op.Kind {
	case "send", "put", "flush", "ping":
		preposition = " to "
	case "open", "atomic":
		preposition = " at "
	}
	return op.Kind + preposition + nameOf(*op.Peer, op.Rank)
}

// subject gives an operation's tag and space, in the terms of the program that started it.
func subject(n *inspect.Node, op inspect.Operation) string {
	g, collective := groupOf(n, op)
	var text string
	switch {
	case onRegion(op):
		text = "a region"
	case op.State == "waiting":
		text = "no tag"
	case collective:
		text = fmt.Sprint("collective ", g.Number)
	case op.Ignore == math.MaxUint64:
		text = "any tag"
	case op.Ignore != 0:
		text = fmt.Sprintf("tag %d ignoring %#x", op.Tag, op.Ignore)
	default:
		text = fmt.Sprint("tag ", op.Tag)
	}
	if g != nil && g.ID != "world" {
		return text + " in group " + g.ID
	} else if g == nil && op.Space != "" {
		return text + " in space " + op.Space
	}
	return text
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
