package main

import (
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/sennit-go/sennit/internal/testing/faultlab"
)

// Runs that mostly wait overlap. They start this far apart, so that few are set up at once.
const (
	stagger    = 400 * time.Millisecond
	mostAtOnce = 12
)

// A trial is one run of a scenario.
type trial struct {
	scenario faultlab.Scenario
	figures  []faultlab.Figure
	failures []string
}

func (t *trial) run() {
	began := time.Now()
	for _, failure := range faultlab.Failures(func(r faultlab.Reporter) { t.figures = t.scenario.Run(r) }) {
		t.failures = append(t.failures, t.scenario.Name+": "+failure)
	}
	fmt.Fprintf(os.Stderr, "%s: %.1f s, %d failures\n", t.scenario.Name, time.Since(began).Seconds(), len(t.failures))
}

func measure(scenarios []faultlab.Scenario, runs int) *report {
	var trials []*trial
	for range runs {
		for _, s := range scenarios {
			trials = append(trials, &trial{scenario: s})
		}
	}
	var waiting sync.WaitGroup
	turns := make(chan struct{}, mostAtOnce)
	for _, t := range trials {
		if !t.scenario.Alone {
			turns <- struct{}{}
			waiting.Go(func() {
				t.run()
				<-turns
			})
			time.Sleep(stagger)
		}
	}
	waiting.Wait()
	for _, t := range trials {
		if t.scenario.Alone {
			t.run()
		}
	}
	return summarise(trials)
}
