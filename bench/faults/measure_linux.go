package main

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/sennit-go/sennit/internal/faultlab"
)

// Runs that mostly wait overlap. They start this far apart, so that few are set up at once.
const (
	stagger    = 400 * time.Millisecond
	mostAtOnce = 12
)

// A trial is one run of a scenario, and its reporter.
type trial struct {
	scenario faultlab.Scenario
	figures  []faultlab.Figure
	cleanups []func()

	mu       sync.Mutex
	failures []string
}

func (*trial) Helper()            {}
func (t *trial) Cleanup(f func()) { t.cleanups = append(t.cleanups, f) }

func (t *trial) Errorf(format string, args ...any) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.failures = append(t.failures, t.scenario.Name+": "+fmt.Sprintf(format, args...))
}

func (t *trial) Fatalf(format string, args ...any) {
	t.Errorf(format, args...)
	runtime.Goexit()
}

func (t *trial) run() {
	began := time.Now()
	var scenario sync.WaitGroup // for Fatalf to end
	scenario.Go(func() { t.figures = t.scenario.Run(t) })
	scenario.Wait()
	for _, cleanup := range slices.Backward(t.cleanups) {
		cleanup()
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
