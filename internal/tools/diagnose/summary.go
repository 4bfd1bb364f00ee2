package diagnose

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/sennit-go/sennit/internal/inspect"
)

// A part is some of a summary. It has more lines for a higher mostRows.
type part interface{ lines(mostRows int) []string }

// A section sums up one job, or the nodes that are in none.
type section struct {
	heading      []string
	states, held []row
	otherHeld    int // messages that are in no row
}

func (v *View) sections() (sections []part) {
	for _, j := range v.jobs() {
		sections = append(sections, newSection(append(j.heading(manyRanks), j.hostLines()...), j.nodes))
	}
	var labelled, others []*inspect.Node
	for i := range v.Nodes {
		if n := &v.Nodes[i]; n.Job == nil && n.Label != (inspect.Label{}) {
			labelled = append(labelled, n)
		} else if n.Job == nil {
			others = append(others, n)
		}
	}
	if len(labelled) > 0 {
		sections = append(sections, newRoster(labelled))
	}
	if len(others) > 0 {
		sections = append(sections, newSection([]string{count(len(others), "node") + " in no job" + rateText(others)}, others))
	}
	return sections
}

// heading names the job, and the ranks that have no node in the view.
func (j *job) heading(style rankWriter) []string {
	programs := gather(j.nodes, func(n *inspect.Node) string { return n.Program })
	lines := []string{fmt.Sprintf("job %s: %s of %s%s", j.ID, count(j.Size, "rank"),
		some(programs, func(same []*inspect.Node) string { return cmp.Or(same[0].Program, "?") }), rateText(j.nodes))}
	if len(j.Lost) > 0 {
		lines = append(lines, "  "+lost.told(j.Lost, style))
	}
	if len(j.Left) > 0 {
		lines = append(lines, "  "+left.told(j.Left, style))
	}
	if len(j.Unseen) > 0 {
		lines = append(lines, "  "+style(j.Unseen)+verb(j.Unseen, " is", " are")+" not seen here"+either(j.cutShort, ", and may be gone too", ""))
	}
	if j.Newcomers > 0 {
		lines = append(lines, "  "+atDoorText(j.Newcomers))
	}
	return lines
}

// hostLines says where the ranks are, if the view has other hosts than this one.
func (j *job) hostLines() []string {
	hosts := gather(j.nodes, func(n *inspect.Node) string { return n.Host })
	if len(hosts) == 1 && hosts[0][0].Host == "" {
		return nil
	}
	return []string{"  " + count(len(hosts), "host") + ": " + some(hosts, func(nodes []*inspect.Node) string {
		return names(nodes) + " on " + cmp.Or(nodes[0].Host, "this host")
	})}
}

func rateText(nodes []*inspect.Node) string {
	var sum inspect.Rates
	for _, n := range nodes {
		if n.Rates != nil {
			sum.MessagesSent, sum.BytesSent = sum.MessagesSent+n.Rates.MessagesSent, sum.BytesSent+n.Rates.BytesSent
		}
	}
	return either(sum.MessagesSent > 0, ", sending "+rate(sum.MessagesSent, sum.BytesSent)+" a second", "")
}

func newSection(heading []string, nodes []*inspect.Node) section {
	s := section{heading: heading}
	var states, held []*trait
	for _, n := range nodes {
		traits, rest := heldBy(n)
		states, held, s.otherHeld = append(states, stateOf(n)), append(held, traits...), s.otherHeld+rest
	}
	s.states, s.held = rowsOf(states), rowsOf(held)
	// If some states must be left out, the usual one stays, and the rarest, since a hang's cause is the odd one out.
	slices.SortStableFunc(s.states, func(a, b row) int { return len(a.traits) - len(b.traits) })
	usual := s.states[len(s.states)-1].traits[0]
	urgency := func(r row) int {
		t := r.traits[0]
		return slices.Index([]bool{t == usual, t.node.State != inspect.Running, t.seconds == 0, true}, true)
	}
	slices.SortStableFunc(s.states, func(a, b row) int { return urgency(a) - urgency(b) })
	return s
}

// lines gives at most mostRows states, and half as many rows of unreceived messages.
func (s section) lines(mostRows int) []string {
	lines := slices.Clone(s.heading)
	if len(s.states) == mostRows+1 { // counting one takes a line too
		mostRows++
	}
	shown := slices.Clone(s.states[:min(len(s.states), mostRows)])
	slices.SortFunc(shown, func(a, b row) int { return compareNodes(a.traits[0].node, b.traits[0].node) })
	for _, r := range shown {
		lines = append(lines, "  "+stateLine(r))
	}
	var rest row
	for _, r := range s.states[len(shown):] {
		rest.traits = append(rest.traits, r.traits...)
	}
	if len(rest.traits) > 0 {
		lines = append(lines, fmt.Sprintf("  %s are in %d other states", names(rest.nodes()), len(s.states)-len(shown)))
	}
	more, heldRows := s.otherHeld, (mostRows+1)/2
	for i, r := range s.held {
		var sum inspect.Unreceived
		for _, t := range r.traits {
			sum.Messages, sum.Bytes = sum.Messages+t.messages, sum.Bytes+t.bytes
		}
		if i < heldRows {
			lines = append(lines, fmt.Sprintf("  unreceived at %s: from %s (%s)", names(r.nodes()), r.text(), amount(sum)))
		} else {
			more += sum.Messages
		}
	}
	if more > 0 {
		lines = append(lines, "  and "+count(more, "more unreceived message"))
	}
	return lines
}

func stateLine(r row) string {
	nodes, state := r.nodes(), r.traits[0].before
	who := names(nodes)
	if n := nodes[0]; len(nodes) == 1 {
		program := either(n.Job == nil, cmp.Or(n.Program, "?")+", ", "")
		who, state = fmt.Sprintf("%s (%spid %d%s)", who, program, n.PID, either(n.Host != "", " on "+n.Host, "")), singular(state)
	}
	line := who + " " + state + r.text()
	if longest := slices.MaxFunc(r.traits, func(a, b *trait) int { return cmp.Compare(a.seconds, b.seconds) }); longest.seconds > 0 {
		line += ", for " + either(len(nodes) > 1, "up to ", "") + age(longest.seconds)
	}
	return line
}
