package main

import (
	"fmt"
	"io"
	"runtime"
	"slices"

	"github.com/sennit-go/sennit/internal/testing/faultlab"
	"github.com/sennit-go/sennit/internal/tools/cli"
	"github.com/sennit-go/sennit/internal/tools/measure"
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

func summarise(trials []trial) *report {
	r := &report{Go: runtime.Version(), CPUs: runtime.NumCPU()}
	for _, t := range trials {
		for _, failure := range t.failures {
			r.Failures = append(r.Failures, t.name+": "+failure)
		}
		for _, f := range t.figures {
			at := slices.IndexFunc(r.Rows, func(each *row) bool { return each.Scenario == t.name && each.Name == f.Name })
			if at < 0 {
				at, r.Rows = len(r.Rows), append(r.Rows, &row{Scenario: t.name, Figure: f})
			}
			r.Rows[at].Values = append(r.Rows[at].Values, f.Value)
		}
	}
	r.Met = len(r.Failures) == 0
	for _, each := range r.Rows {
		v := each.Values
		slices.Sort(v)
		each.Median = measure.Median(v)
		each.Met = v[0] >= each.Least && (each.Most == 0 || v[len(v)-1] <= each.Most)
		r.Met = r.Met && each.Met
	}
	return r
}

func (r *report) print(w io.Writer) error {
	rows := [][]string{{"scenario", "figure", "least", "median", "most", "unit", "bound", ""}}
	for _, each := range r.Rows {
		bound, verdict := each.verdict()
		least, most := number(slices.Min(each.Values)), number(slices.Max(each.Values))
		rows = append(rows, []string{each.Scenario, each.Name, least, number(each.Median), most, each.Unit, bound, verdict})
	}
	if err := cli.WriteTable(w, 0, rows); err != nil {
		return err
	}
	for _, failure := range r.Failures {
		if _, err := fmt.Fprintln(w, "\nFAILED", failure); err != nil {
			return err
		}
	}
	return nil
}

func (r *row) verdict() (bound, word string) {
	word = "met"
	if !r.Met {
		word = "MISSED"
	}
	switch {
	case r.Least != 0 && r.Most != 0:
		return fmt.Sprintf("%v to %v", r.Least, r.Most), word
	case r.Least != 0:
		return fmt.Sprintf("at least %v", r.Least), word
	case r.Most != 0:
		return fmt.Sprintf("at most %v", r.Most), word
	}
	return "none", ""
}

func number(value float64) string {
	if value < 10 {
		return fmt.Sprintf("%.2f", value)
	}
	return fmt.Sprintf("%.0f", value)
}
