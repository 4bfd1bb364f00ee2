package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"time"

	"github.com/sennit-go/sennit/internal/testing/faultlab"
	"github.com/sennit-go/sennit/internal/tools/cli"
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
