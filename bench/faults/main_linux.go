package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"regexp"
	"runtime"
	"slices"
	"time"

	"github.com/sennit-go/sennit/internal/testing/faultlab"
	"github.com/sennit-go/sennit/internal/tools/cli"
	"github.com/sennit-go/sennit/internal/tools/measure"
)

func main() {
	faultlab.ServeIfAgent()
	met, err := run()
	if err != nil {
		fmt.Fprintln(os.Stderr, "faults:", err)
		os.Exit(2)
	}
	if !met {
		os.Exit(1)
	}
}

func run() (met bool, err error) {
	runs := flag.Int("runs", 3, "how many times to run each scenario")
	only := flag.String("only", "", "run the scenarios whose names match this regular expression")
	asJSON := flag.Bool("json", false, "print JSON, with every run's value")
	flag.Parse()
	chosen, err := choose(*only)
	switch {
	case err != nil:
		return false, err
	case *runs < 1 || flag.NArg() > 0:
		return false, errors.New("--runs accepts 1 or more, and there are no arguments")
	}
	if err := faultlab.Possible(); err != nil {
		return false, err
	}

	r := runTrials(slices.Repeat(chosen, *runs))
	if *asJSON {
		return r.Met, cli.WriteJSON(os.Stdout, r)
	}
	return r.Met, r.print(os.Stdout)
}

func choose(only string) ([]faultlab.Scenario, error) {
	pattern, err := regexp.Compile(only)
	if err != nil {
		return nil, fmt.Errorf("--only: %w", err)
	}
	chosen := slices.DeleteFunc(faultlab.Scenarios(), func(s faultlab.Scenario) bool { return !s.Timed || !pattern.MatchString(s.Name) })
	if len(chosen) == 0 {
		return nil, fmt.Errorf("--only: no timed scenario matches %q", only)
	}
	return chosen, nil
}

// A trial is the outcome of one run of a scenario.
type trial struct {
	name     string
	figures  []faultlab.Figure
	failures []string
}

func runTrials(scenarios []faultlab.Scenario) *report {
	const stagger = 400 * time.Millisecond // so that few are being set up at once
	trials := make([]trial, len(scenarios))
	faultlab.Schedule(scenarios, stagger, func(i int, s faultlab.Scenario) {
		t, began := trial{name: s.Name}, time.Now()
		t.failures = faultlab.Failures(func(r faultlab.Reporter) { t.figures = s.Run(r) })
		fmt.Fprintf(os.Stderr, "%s: %.1f s, %d failures\n", s.Name, time.Since(began).Seconds(), len(t.failures))
		trials[i] = t
	})
	return summarise(trials)
}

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
