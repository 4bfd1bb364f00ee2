package faultlab

import (
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sennit-go/sennit/internal/testing/netlab"
)

// A Scenario is a fault, and what must come of it.
type Scenario struct {
	Name string
	// Timed says that it gives figures.
	Timed bool
	// Alone says that it needs the processors, or takes them from others. The rest mostly wait.
	Alone bool

	run func(*Trial)
}

// Scenarios lists them all.
func Scenarios() []Scenario {
	return slices.Concat(slowScenarios, deathScenarios, partitionScenarios, firewallScenarios(), resetScenarios, connectScenarios, pathScenarios, memoryScenarios, chaosScenarios)
}

// A Reporter is told what went wrong. A [testing.TB] is one.
type Reporter interface {
	netlab.Reporter
	Errorf(format string, args ...any)
}

// Run fails only for a wrong outcome. Whether the figures are within bounds is the initiator's to judge.
func (s Scenario) Run(r Reporter) []Figure {
	t := &Trial{Reporter: r, lab: netlab.New(r)}
	s.run(t)
	return t.figures
}

// A Figure is a measurement, and the bounds that it should keep on a quiet machine.
type Figure struct {
	Name  string  `json:"name"`
	Unit  string  `json:"unit"`
	Value float64 `json:"-"`
	Least float64 `json:"least,omitempty"`
	Most  float64 `json:"most,omitempty"` // 0 for no bound
}

// overBoth gives a scenario for each transport.
func overBoth(s Scenario, run func(t *Trial, transport string)) []Scenario {
	var each []Scenario
	for _, transport := range []string{"shm", "tcp"} {
		each = append(each, Scenario{s.Name + "/" + transport, s.Timed, s.Alone, func(t *Trial) { run(t, transport) }})
	}
	return each
}

// Schedule calls run for each scenario. Those that mostly wait go first, several at once, and start
// stagger apart. Those that must be alone follow one by one.
func Schedule(scenarios []Scenario, stagger time.Duration, run func(i int, s Scenario)) {
	var overlapping errgroup.Group
	overlapping.SetLimit(12)
	for i, s := range scenarios {
		if !s.Alone {
			overlapping.Go(func() error { run(i, s); return nil })
			time.Sleep(stagger)
		}
	}
	_ = overlapping.Wait() // failures go to each scenario's reporter
	for i, s := range scenarios {
		if s.Alone {
			run(i, s)
		}
	}
}
