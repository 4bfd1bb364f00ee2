package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/sennit-go/sennit/internal/inspect"
)

// The screen that a view fits, unless it is asked for more.
const (
	ScreenLines   = 40
	ScreenColumns = 100
)

const summaryHint = "This is a summary. For more, run sennit status with an address, --rank, --pid or --all."

// A Layout says how much of a view to show. The zero value fits it on a screen.
type Layout struct {
	// All shows every node, with every row, and every finding.
	All bool
	// Ranks and PIDs, unless both are empty, show these ranks and these processes' nodes in full, and no other node.
	Ranks, PIDs []int
	// Lines and Columns are the screen's size, if it is not the usual one.
	Lines, Columns int
}

func (l Layout) picks() bool { return len(l.Ranks)+len(l.PIDs) > 0 }

func (l Layout) shows(n *inspect.Node) bool {
	return !l.picks() || slices.Contains(l.PIDs, n.PID) || n.Job != nil && slices.Contains(l.Ranks, n.Job.Rank)
}

// A Page is a view for people. Neither part has a final newline, and Findings may be empty.
type Page struct{ Nodes, Findings string }

// String puts the findings last, nearest the prompt.
func (p Page) String() string { return p.Nodes + either(p.Findings != "", "\n\n"+p.Findings, "") }

// Text is the view on one screen.
func (v View) Text() string { return v.Page(Layout{}).String() }

// Page shows each node in full if the layout has room for that, and otherwise a summary.
func (v View) Page(l Layout) Page {
	lines, columns := cmp.Or(l.Lines, ScreenLines), cmp.Or(l.Columns, ScreenColumns)
	switch {
	case len(v.Nodes) == 0:
		return Page{Nodes: "No node of this user was found on this host."}
	case l.All:
		return Page{v.nodesText(l), strings.Join(findingLines(v.Findings, mostWaits), "\n")}
	}
	findings := fitted(lines/2, columns, func(detail int) []string { return findingLines(fold(v.Findings, (detail+1)/2), detail) })
	page := Page{Findings: strings.Join(findings, "\n")}
	if len(findings) > 0 {
		lines -= len(findings) + 1
	}
	if l.picks() || len(v.Nodes) < lines {
		page.Nodes = v.nodesText(l)
		if l.picks() || len(wrap(strings.Split(page.Nodes, "\n"), columns)) <= lines {
			return page
		}
	}
	sections, hint := v.sections(), wrap([]string{summaryHint}, columns)
	summary := fitted(lines-len(hint), columns, func(detail int) (text []string) {
		for _, s := range sections {
			text = append(text, s.lines(2*detail)...)
		}
		return text
	})
	page.Nodes = strings.Join(append(summary, hint...), "\n")
	return page
}

// fitted gives the most detailed text that has room, and cuts the least detailed one if none has.
func fitted(lines, columns int, write func(detail int) []string) (text []string) {
	for detail := mostWaits; detail > 0; detail-- {
		if text = wrap(write(detail), columns); len(text) <= lines {
			return text
		}
	}
	kept := max(lines-1, 0)
	return append(text[:kept], fmt.Sprintf("and %d more lines", len(text)-kept))
}

// findingLines spells out at most so many of each finding's waits.
func findingLines(findings []Finding, waits int) (lines []string) {
	for i, f := range findings {
		if i == 0 {
			lines = append(lines, "Who waits for whom:")
		}
		lines = append(lines, "  "+either(f.Job != "", "job "+f.Job+": ", "")+f.Text)
		shown := f.Waits
		if len(shown) > waits+1 && f.Kind != "any" { // whose few lines are its point
			uncounted := 1
			_, _ = fmt.Sscanf(shown[len(shown)-1], moreWaits, &uncounted) // any other line stands for one wait
			shown = append(shown[:waits:waits], fmt.Sprintf(moreWaits, len(shown)-waits-1+uncounted))
		}
		for _, wait := range shown {
			lines = append(lines, "    "+wait)
		}
	}
	return lines
}

// wrap breaks long lines, between words if it can, and indents what follows.
func wrap(lines []string, columns int) (wrapped []string) {
	for _, line := range lines {
		indent := min(len(line)-len(strings.TrimLeft(line, " "))+4, columns/2)
		runes := []rune(line)
		for len(runes) > columns {
			at := columns
			for at > indent && runes[at] != ' ' {
				at--
			}
			if at == indent {
				at = columns
			}
			wrapped = append(wrapped, string(runes[:at]))
			runes = []rune(strings.Repeat(" ", indent) + strings.TrimLeft(string(runes[at:]), " "))
		}
		wrapped = append(wrapped, string(runes))
	}
	return wrapped
}
