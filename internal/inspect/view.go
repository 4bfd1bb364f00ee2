package inspect

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/sennit-go/sennit/internal/wire"
)

// Deprecated: this file is replaced by internal/tools/diagnose.

// View is what --json prints.
type View struct {
	// Version changes only if a field goes, or changes its meaning.
	Version  int       `json:"version"`
	Nodes    []Node    `json:"nodes"`
	Findings []Finding `json:"findings"`
}

// NewView takes over nodes, puts them in order, and works out who waits for whom.
func NewView(nodes []Node) View {
	v := View{Version: 1, Nodes: nodes}
	v.learnRanks()
	Sanitize(&v)
	slices.SortFunc(v.Nodes, func(a, b Node) int {
		ja, jb := cmp.Or(a.Job, &Job{}), cmp.Or(b.Job, &Job{})
		return cmp.Or(cmp.Compare(ja.ID, jb.ID), cmp.Compare(ja.Rank, jb.Rank), cmp.Compare(a.PID, b.PID), bytes.Compare(a.ID[:], b.ID[:]))
	})
	for _, n := range v.Nodes {
		slices.SortStableFunc(n.Peers, func(a, b Peer) int {
			none := new(-1)
			return cmp.Compare(*cmp.Or(a.Rank, none), *cmp.Or(b.Rank, none))
		})
	}
	v.Findings = append(v.Findings, slices.Concat(v.absent(), v.cycles(), v.missing())...)
	return v
}

// learnRanks gives the nodes that could not answer the ranks that the others know them by.
func (v *View) learnRanks() {
	nodes := byID(v.Nodes)
	for i := range v.Nodes {
		job := v.Nodes[i].Job
		if job == nil {
			continue
		}
		learn := func(id wire.ID, rank int) {
			if n := nodes[id]; n != nil && n.Job == nil && n.State != Running {
				n.Job = &Job{ID: job.ID, Rank: rank, Size: job.Size}
			}
		}
		for rank, id := range job.Nodes {
			learn(id, rank)
		}
		for _, p := range v.Nodes[i].Peers {
			if p.Rank != nil {
				learn(p.ID, *p.Rank)
			}
		}
		job.Nodes = nil
	}
}

func (n *Node) rank() *int {
	if n.Job == nil {
		return nil
	}
	return &n.Job.Rank
}

func (n *Node) name() string { return nameOf(n.ID, n.rank()) }

func nameOf(id wire.ID, rank *int) string {
	if rank != nil {
		return fmt.Sprint("rank ", *rank)
	}
	return "node " + id.String()
}

// names gives "rank 2", "ranks 0-3, 7", or a list with nodes in it. Ranks must be in order.
func names(nodes []*Node) string {
	var ranks []int
	var all []string
	for _, n := range nodes {
		if all = append(all, n.name()); n.Job != nil && n.Job.ID == cmp.Or(nodes[0].Job, &Job{}).ID {
			ranks = append(ranks, n.Job.Rank)
		}
	}
	if len(ranks) < len(nodes) {
		return strings.Join(all, ", ")
	}
	return rankList(ranks)
}

func rankList(ranks []int) string {
	if len(ranks) == 1 {
		return fmt.Sprint("rank ", ranks[0])
	}
	var runs []string
	for len(ranks) > 0 {
		n := 1
		for n < len(ranks) && ranks[n] == ranks[0]+n {
			n++
		}
		if n > 2 {
			runs = append(runs, fmt.Sprintf("%d-%d", ranks[0], ranks[n-1]))
		} else {
			n, runs = 1, append(runs, fmt.Sprint(ranks[0]))
		}
		ranks = ranks[n:]
	}
	return "ranks " + strings.Join(runs, ", ")
}

// groupOf finds the group that an operation belongs to, if any.
func (n *Node) groupOf(op Operation) (g *Group, collective bool) {
	if n.Job == nil || op.Space == "" {
		return nil, false
	}
	for i := range n.Job.Groups {
		if g := &n.Job.Groups[i]; op.Space == g.MessageSpace || op.Space == g.CollectiveSpace {
			return g, op.Space == g.CollectiveSpace
		}
	}
	return nil, false
}

// The nodes are not sampled at one instant, so a short wait is no evidence of anything.
const longWaitSeconds = 1

// Finding is something that may explain a hang.
type Finding struct {
	// Kind is "absent", "cycle" or "missing".
	Kind string `json:"kind"`
	// Job is empty for nodes that are in none.
	Job string `json:"job"`
	// Nodes are those that the others wait for, and Ranks their ranks.
	Nodes []wire.ID `json:"nodes"`
	Ranks []int     `json:"ranks"`
	Text  string    `json:"text"`
	// Waits spells out a cycle, with one operation of each node.
	Waits []string `json:"waits"`
}

func newFinding(kind string, culprits []*Node, text string) Finding {
	f := Finding{Kind: kind, Ranks: []int{}, Text: text, Waits: []string{}}
	for _, n := range culprits {
		if f.Nodes = append(f.Nodes, n.ID); n.Job != nil {
			f.Job, f.Ranks = n.Job.ID, append(f.Ranks, n.Job.Rank)
		}
	}
	return f
}

// absent finds the nodes that are waited for, and are stopped, silent, stalled or unreachable.
func (v *View) absent() []Finding {
	type absence struct {
		node    *Node
		how     string
		waiters []*Node
	}
	var order []*absence
	found := map[wire.ID]*absence{}
	type place struct {
		job  string
		rank int
	}
	byRank := map[place]*absence{}
	note := func(n *Node, how string) {
		a := &absence{node: n, how: how}
		if order, found[n.ID] = append(order, a), a; n.Job != nil {
			byRank[place{n.Job.ID, n.Job.Rank}] = a
		}
	}
	for i := range v.Nodes {
		if n := &v.Nodes[i]; n.State != Running {
			note(n, string(n.State))
		}
	}
	for _, n := range v.Nodes {
		for _, p := range n.Peers {
			if found[p.ID] == nil && (p.Health == "stalled" || p.Health == "unreachable") {
				other := &Node{ID: p.ID}
				if p.Rank != nil && n.Job != nil {
					other.Job = &Job{ID: n.Job.ID, Rank: *p.Rank}
				}
				note(other, p.Health)
			}
		}
	}
	for i := range v.Nodes {
		n := &v.Nodes[i]
		wait := func(a *absence) {
			if a != nil && !slices.Contains(a.waiters, n) {
				a.waiters = append(a.waiters, n)
			}
		}
		for _, op := range n.Operations {
			if op.Peer != nil {
				wait(found[*op.Peer])
			}
		}
		if n.Job != nil {
			for _, rank := range n.Job.Connecting {
				wait(byRank[place{n.Job.ID, rank}])
			}
		}
	}
	var findings []Finding
	for _, a := range order {
		if len(a.waiters) > 0 {
			text := fmt.Sprintf("%s is %s, and %s %s for it", a.node.name(), a.how, names(a.waiters), verb(a.waiters, "waits", "wait"))
			findings = append(findings, newFinding("absent", []*Node{a.node}, text))
		}
	}
	return findings
}

func verb(subjects []*Node, one, many string) string {
	if len(subjects) == 1 {
		return one
	}
	return many
}

// missing finds, for each group, the members that have not entered the earliest collective in which
// another has waited long.
func (v *View) missing() []Finding {
	type key struct{ job, group string }
	type member struct {
		*Node
		group Group
	}
	var order []key
	groups := map[key][]member{}
	for i := range v.Nodes {
		if n := &v.Nodes[i]; n.Job != nil {
			for _, g := range n.Job.Groups {
				k := key{n.Job.ID, g.ID}
				if groups[k] == nil {
					order = append(order, k)
				}
				groups[k] = append(groups[k], member{n, g})
			}
		}
	}
	var findings []Finding
	for _, k := range order {
		var stuck *Group
		for _, m := range groups[k] {
			if m.group.Inside && (stuck == nil || m.group.Number < stuck.Number) && slices.ContainsFunc(m.Operations, func(op Operation) bool {
				return op.Space == m.group.CollectiveSpace && op.AgeSeconds >= longWaitSeconds
			}) {
				stuck = &m.group
			}
		}
		if stuck == nil {
			continue
		}
		var inside, behind []*Node
		for _, m := range groups[k] {
			if m.group.Number < stuck.Number {
				behind = append(behind, m.Node)
			} else if m.group.Number == stuck.Number && m.group.Inside {
				inside = append(inside, m.Node)
			}
		}
		if len(behind) > 0 {
			findings = append(findings, newFinding("missing", behind, fmt.Sprintf("%s %s not entered collective %d of group %s (%s), in which %s %s",
				names(behind), verb(behind, "has", "have"), stuck.Number, stuck.ID, stuck.Collective, names(inside), verb(inside, "waits", "wait"))))
		}
	}
	return findings
}

// blocks reports whether op has long needed another program to act. Sennit's other packages keep
// receives posted in their spaces for as long as they are idle, so those say nothing.
func (n *Node) blocks(op Operation) bool {
	g, _ := n.groupOf(op)
	return op.Awaited && op.AgeSeconds >= longWaitSeconds && op.State != "moving" && (g != nil || !strings.HasPrefix(op.Space, "sennit/"))
}

// A waitGraph says which nodes an operation waits for. It names them by their index in the view.
type waitGraph struct {
	index map[wire.ID]int
	// blocked has each job's ranks that wait in one of its groups.
	blocked map[string]map[int]int
}

func newWaitGraph(nodes []Node) waitGraph {
	w := waitGraph{map[wire.ID]int{}, map[string]map[int]int{}}
	for i := range nodes {
		n := &nodes[i]
		w.index[n.ID] = i
		if slices.ContainsFunc(n.Operations, func(op Operation) bool { g, _ := n.groupOf(op); return g != nil && n.blocks(op) }) {
			if w.blocked[n.Job.ID] == nil {
				w.blocked[n.Job.ID] = map[int]int{}
			}
			w.blocked[n.Job.ID][n.Job.Rank] = i
		}
	}
	return w
}

// targets counts a receive from any rank only if the whole job is seen to wait, since otherwise
// some rank may yet send.
func (w waitGraph) targets(n *Node, op Operation) (targets []int) {
	if !n.blocks(op) {
		return nil
	}
	if op.Peer != nil {
		if other, seen := w.index[*op.Peer]; seen {
			return []int{other}
		}
	} else if g, _ := n.groupOf(op); g != nil && len(w.blocked[n.Job.ID]) == n.Job.Size {
		for _, rank := range g.Members {
			if other, seen := w.blocked[n.Job.ID][rank]; seen && (rank != n.Job.Rank || g.Size == 1) {
				targets = append(targets, other)
			}
		}
	}
	return targets
}

// cycles finds the sets of nodes in which each waits, directly or not, for every other.
func (v *View) cycles() []Finding {
	const mostWaits = 8 // that a finding spells out
	graph, edges := newWaitGraph(v.Nodes), make([][]int, len(v.Nodes))
	for i := range v.Nodes {
		for _, op := range v.Nodes[i].Operations {
			edges[i] = append(edges[i], graph.targets(&v.Nodes[i], op)...)
		}
		slices.Sort(edges[i])
		edges[i] = slices.Clone(slices.Compact(edges[i]))
	}
	var findings []Finding
	for _, set := range knots(edges) {
		var members []*Node
		for _, i := range set {
			members = append(members, &v.Nodes[i])
		}
		f := newFinding("cycle", members, names(members)+" "+verb(members, "waits on itself", "wait on each other"))
		inSet := func(i int) bool { return slices.Contains(set, i) }
		for _, n := range members[:min(len(members), mostWaits)] {
			op := n.Operations[slices.IndexFunc(n.Operations, func(op Operation) bool { return slices.ContainsFunc(graph.targets(n, op), inSet) })]
			f.Waits = append(f.Waits, fmt.Sprintf("%s: %s %s, %s", n.name(), op.Kind, op.target(), n.subject(op)))
		}
		if len(members) > mostWaits {
			f.Waits = append(f.Waits, fmt.Sprintf("and %d more", len(members)-mostWaits))
		}
		findings = append(findings, f)
	}
	return findings
}

// knots gives the strongly connected components that have a cycle, each in order. It searches once
// along the edges, and then against them from the vertex that finished last.
func knots(edges [][]int) (found [][]int) {
	var finished []int
	seen := make([]bool, len(edges))
	var search func(edges [][]int, from int)
	search = func(edges [][]int, from int) {
		if !seen[from] {
			seen[from] = true
			for _, to := range edges[from] {
				search(edges, to)
			}
			finished = append(finished, from)
		}
	}
	reversed := make([][]int, len(edges))
	for from, targets := range edges {
		search(edges, from)
		for _, to := range targets {
			reversed[to] = append(reversed[to], from)
		}
	}
	clear(seen)
	for _, from := range slices.Backward(finished) {
		finished = nil
		if search(reversed, from); len(finished) > 1 || len(finished) == 1 && slices.Contains(edges[from], from) {
			slices.Sort(finished)
			found = append(found, finished)
		}
	}
	slices.SortFunc(found, slices.Compare)
	return found
}

// mostRows is how many of a node's peers, and of its operations, Text shows.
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
		v.Nodes[i].write(&text)
		text.WriteByte('\n')
	}
	return strings.TrimRight(text.String(), "\n")
}

func (n *Node) write(w io.Writer) {
	if n.Job != nil {
		say(w, "rank %d of %d in job %s, ", n.Job.Rank, n.Job.Size, n.Job.ID)
	}
	say(w, "node %v: %s, pid %d", n.ID, cmp.Or(n.Program, "?"), n.PID)
	if n.Host != "" {
		say(w, " on %s", n.Host)
	}
	switch n.State {
	case Stopped:
		say(w, "\n  STOPPED by a signal or a debugger\n")
		return
	case Silent:
		say(w, "\n  SILENT: %s\n", n.Error)
		return
	}
	where := "dials only"
	if n.Listen != "" {
		where = "listens on " + n.Listen
	}
	say(w, "\n  up %s, %s, buffers %s of %s", age(n.UptimeSeconds), where, size(float64(n.BufferedBytes)), size(float64(n.BufferLimit)))
	if n.PeersLost+n.PeersClosed > 0 {
		say(w, "; past peers: %d lost, %d closed", n.PeersLost, n.PeersClosed)
	}
	say(w, "\n")
	if n.Job != nil {
		n.Job.write(w)
	}
	n.writePeers(w)
	n.writeOperations(w)
}

// say writes to memory, which does not fail.
func say(w io.Writer, format string, args ...any) { _, _ = fmt.Fprintf(w, format, args...) }

func (j *Job) write(w io.Writer) {
	for _, g := range j.Groups {
		if g.Inside {
			say(w, "  group %s: in collective %d, %s\n", g.ID, g.Number, g.Collective)
		} else if g.Number > 0 {
			say(w, "  group %s: finished collective %d, %s\n", g.ID, g.Number, g.Collective)
		}
	}
	if j.GroupsOmitted > 0 {
		say(w, "  and %d more groups\n", j.GroupsOmitted)
	}
	if len(j.Connecting) > 0 {
		say(w, "  connecting to %s\n", rankList(j.Connecting))
	}
}

func (n *Node) writePeers(w io.Writer) {
	if len(n.Peers) == 0 {
		say(w, "  no peers\n")
		return
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	say(table, "  PEER\tHEALTH\tOUT/s\tIN/s\tBUFFERED\tRESUMES\tLINKS\n")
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
		say(table, "  %s\t%s\t%s\t%s\t%s\t%d\t%s (%s)\n", nameOf(p.ID, p.Rank), p.Health, out, in, size(float64(p.BufferedBytes)), p.Resumes, transport, p.Why)
		for _, l := range p.Links {
			if l.Remote != "" {
				say(table, "\t\t\t\t\t\t%s -> %s\n", l.Local, l.Remote)
			}
		}
		for _, attempt := range p.Failed {
			say(table, "\t\t\t\t\t\tnot %s: %s\n", attempt.Addr, attempt.Error)
		}
	}
	_ = table.Flush()
	if more > 0 {
		say(w, "  and %d more peers\n", more)
	}
}

func (n *Node) writeOperations(w io.Writer) {
	if len(n.Operations)+n.OperationsOmitted == 0 {
		say(w, "  nothing pending\n")
		return
	}
	shown := n.Operations[:min(len(n.Operations), mostRows)]
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	say(table, "  PENDING\tWHAT\tSIZE\tAGE\tSTATE\n")
	for _, op := range shown {
		state := op.State
		if !op.Awaited {
			state += ", not awaited"
		}
		say(table, "  %s %s\t%s\t%s\t%s\t%s\n", op.Kind, op.target(), n.subject(op), size(float64(op.Bytes)), age(op.AgeSeconds), state)
	}
	_ = table.Flush()
	if more := len(n.Operations) - len(shown) + n.OperationsOmitted; more > 0 {
		say(w, "  and %d more operations\n", more)
	}
}

func (op Operation) target() string {
	switch {
	case op.Peer == nil:
		return "from any"
	case op.State == "waiting" || op.Kind == "send":
		return "to " + nameOf(*op.Peer, op.Rank)
	}
	return "from " + nameOf(*op.Peer, op.Rank)
}

// subject gives an operation's tag and space, in the terms of the program that started it.
func (n *Node) subject(op Operation) string {
	g, collective := n.groupOf(op)
	var text string
	switch {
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
func byID(nodes []Node) map[wire.ID]*Node {
	index := make(map[wire.ID]*Node, len(nodes))
	for i := range nodes {
		index[nodes[i].ID] = &nodes[i]
	}
	return index
}
