package main

import (
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/sennit-go/sennit/internal/testing/faultlab"
)

type report struct {
	Go       string   `json:"go"`
	CPUs     int      `json:"cpus"`
	Met      bool     `json:"met"`
	Rows     []*row   `json:"figures"`
	Failures []string `json:"failures,omitempty"`
}

// A row is one figure, over all runs.
type row struct {
	Scenario string `json:"scenario"`
	faultlab.Figure
	Values []float64 `json:"values"` // in rising order
	Median float64   `json:"median"`
	Met    bool      `json:"met"` // by every value
}

func summarise(trials []*trial) *report {
	r := &report{Go: runtime.Version(), CPUs: runtime.NumCPU()}
	for _, t := range trials {
		r.Failures = append(r.Failures, t.failures...)
		for _, f := range t.figures {
			at := slices.IndexFunc(r.Rows, func(each *row) bool { return each.Scenario == t.scenario.Name && each.Name == f.Name })
			if at < 0 {
				at, r.Rows = len(r.Rows), append(r.Rows, &row{Scenario: t.scenario.Name, Figure: f})
			}
			r.Rows[at].Values = append(r.Rows[at].Values, f.Value)
		}
	}
	r.Met = len(r.Failures) == 0
	for _, each := range r.Rows {
		v := each.Values
		slices.Sort(v)
		each.Median = (v[(len(v)-1)/2] + v[len(v)/2]) / 2
		each.Met = v[0] >= each.Least && (each.Most == 0 || v[len(v)-1] <= each.Most)
		r.Met = r.Met && each.Met
	}
	return r
}

func (r *report) print(w io.Writer) error {
	lines := []string{"scenario\tfigure\tleast\tmedian\tmost\tunit\tbound\t"}
	for _, each := range r.Rows {
		v := each.Values
		lines = append(lines, strings.Join([]string{each.Scenario, each.Name, number(v[0]), number(each.Median), number(v[len(v)-1]), each.Unit, each.verdict()}, "\t"))
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	if _, err := fmt.Fprintln(table, strings.Join(lines, "\n")); err != nil {
		return err
	}
	if err := table.Flush(); err != nil {
		return err
	}
	for _, failure := range r.Failures {
		if _, err := fmt.Fprintln(w, "\nFAILED", failure); err != nil {
			return err
		}
	}
	return nil
}

// verdict gives two cells: the bound, and whether it was met.
func (r *row) verdict() string {
	word := "met"
	if !r.Met {
		word = "MISSED"
	}
	switch {
	case r.Least != 0 && r.Most != 0:
		return fmt.Sprintf("%v to %v\t%s", r.Least, r.Most, word)
	case r.Least != 0:
		return fmt.Sprintf("at least %v\t%s", r.Least, word)
	case r.Most != 0:
		return fmt.Sprintf("at most %v\t%s", r.Most, word)
	}
	return "none\t"
}

func number(value float64) string {
	if value < 10 {
		return fmt.Sprintf("%.2f", value)
	}
	return fmt.Sprintf("%.0f", value)
}
