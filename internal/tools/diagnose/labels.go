package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/sennit-go/sennit/internal/inspect"
	"github.com/sennit-go/sennit/internal/tools/cli"
	"github.com/sennit-go/sennit/internal/wire"
)

// shareLabels gives a node one label wherever the view has it: its own, or else what some peer has heard.
func (v *View) shareLabels() {
	known := map[wire.ID]inspect.Label{}
	learn := func(id wire.ID, l inspect.Label) { known[id] = cmp.Or(known[id], l.Fit()) }
	for i := range v.Nodes {
		learn(v.Nodes[i].ID, v.Nodes[i].Label)
	}
	for i := range v.Nodes {
		for k := range v.Nodes[i].Peers {
			p := &v.Nodes[i].Peers[k]
			learn(p.ID, p.Label)
		}
	}
	for i := range v.Nodes {
		n := &v.Nodes[i]
		n.Label = known[n.ID]
		for k := range n.Peers {
			n.Peers[k].Label = known[n.Peers[k].ID]
		}
	}
}

// compareLabels puts the name "9" before "10".
func compareLabels(a, b inspect.Label) int {
	return cmp.Or(cmp.Compare(a.Role, b.Role), cmp.Compare(len(a.Name), len(b.Name)), cmp.Compare(a.Name, b.Name))
}

// A roster sums up the nodes that have a label and no rank. It has a list for each role, and the shortest come
// first, which puts a scheduler above its workers.
type roster [][]*inspect.Node

func newRoster(nodes []*inspect.Node) roster {
	slices.SortStableFunc(nodes, func(a, b *inspect.Node) int { return compareLabels(a.Label, b.Label) })
	roles := gather(nodes, func(n *inspect.Node) string { return n.Role })
	slices.SortStableFunc(roles, func(a, b []*inspect.Node) int { return len(a) - len(b) })
	return roles
}

// lines gives a line to each node if there are at most twice mostRows, and otherwise sums up each role.
func (r roster) lines(mostRows int) (lines []string) {
	if all := slices.Concat(r...); len(all) <= 2*mostRows {
		return table(all)
	}
	for _, nodes := range r {
		heading := count(len(nodes), strings.TrimSpace(nodes[0].Role+" node")) + rateText(nodes)
		lines = append(lines, newSection([]string{heading}, nodes).lines(mostRows)...)
	}
	return lines
}

// table has the name last, where a long one does not widen the other lines.
func table(nodes []*inspect.Node) []string {
	rows := [][]string{{"ROLE", "PID", "LISTENS ON", "PEERS", "OUT/s", "NAME"}}
	for _, n := range nodes {
		listen, peers, out := cmp.Or(n.Listen, "-"), fmt.Sprint(len(n.Peers)+n.PeersOmitted), "-"
		if n.State != inspect.Running {
			listen, peers = strings.ToUpper(string(n.State)), "-"
		} else if n.Rates != nil {
			out = rate(n.Rates.MessagesSent, n.Rates.BytesSent)
		}
		rows = append(rows, []string{cmp.Or(n.Role, "-"), fmt.Sprint(n.PID, either(n.Host != "", " on "+n.Host, "")), listen, peers, out, cmp.Or(n.Name, "-")})
	}
	var text strings.Builder
	_ = cli.WriteTable(&text, 0, rows) // a Builder never fails
	return strings.Split(strings.TrimSuffix(text.String(), "\n"), "\n")
}
