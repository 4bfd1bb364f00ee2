//go:build system

package faults

import (
	"os"
	"testing"

	"github.com/sennit-go/sennit/internal/testing/faultlab"
	"github.com/sennit-go/sennit/internal/testing/netlab"
	"github.com/sennit-go/sennit/internal/testing/testkit"
)

func TestMain(m *testing.M) {
	faultlab.ServeIfAgent()
	os.Exit(m.Run())
}

// TestFaults asserts outcomes. The times are logged, and are for bench/faults to judge.
func TestFaults(t *testing.T) {
	testkit.NeedRoot(t)
	testkit.NeedPrograms(t, netlab.Programs...)
	faultlab.Schedule(faultlab.Scenarios(), 0, func(_ int, s faultlab.Scenario) {
		t.Run(s.Name, func(t *testing.T) {
			for _, f := range s.Run(t) {
				t.Logf("%s: %.2f %s", f.Name, f.Value, f.Unit)
			}
		})
	})
}
