//go:build system

package faults

import (
	"os"
	"sync"
	"testing"

	"github.com/sennit-go/sennit/internal/testing/faultlab"
	"github.com/sennit-go/sennit/internal/testing/netlab"
	"github.com/sennit-go/sennit/internal/testing/testkit"
)

// How many of the scenarios that mostly wait run at once. t.Parallel would allow one a processor.
const mostAtOnce = 12

func TestMain(m *testing.M) {
	faultlab.ServeIfAgent()
	os.Exit(m.Run())
}

// TestFaults asserts outcomes. The times are logged, and are for bench/faults to judge.
func TestFaults(t *testing.T) {
	testkit.NeedRoot(t)
	testkit.NeedPrograms(t, netlab.Programs...)
	run := func(s faultlab.Scenario) {
		t.Run(s.Name, func(t *testing.T) {
			for _, f := range s.Run(t) {
				t.Logf("%s: %.2f %s", f.Name, f.Value, f.Unit)
			}
		})
	}
	var waiting sync.WaitGroup
	turns := make(chan struct{}, mostAtOnce)
	for _, s := range faultlab.Scenarios() {
		if !s.Alone {
			turns <- struct{}{}
			waiting.Go(func() {
				defer func() { <-turns }()
				run(s)
			})
		}
	}
	waiting.Wait()
	for _, s := range faultlab.Scenarios() {
		if s.Alone {
			run(s)
		}
	}
}
