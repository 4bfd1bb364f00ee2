package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"

	"github.com/sennit-go/sennit/internal/testing/faultlab"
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

	r := measure(chosen, *runs)
	if *asJSON {
		encoder := json.NewEncoder(os.Stdout)
		encoder.SetIndent("", "  ")
		return r.Met, encoder.Encode(r)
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
