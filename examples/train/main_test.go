package main

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/sennit-go/sennit/examples/internal/jobtest"
)

func TestMain(m *testing.M) { jobtest.Main(m, main) }

// losses gives each round's, and the number of ranks that did the last.
func losses(t *testing.T, o jobtest.Outcome) (byRound [rounds + 1]float64, ranks int) {
	t.Helper()
	found := 0
	for line := range strings.Lines(o.Stdout) {
		var round, size int
		var loss float64
		if _, err := fmt.Sscanf(line, "round %d on %d ranks: loss %f\n", &round, &size, &loss); err == nil {
			if byRound[round], found = loss, found+1; round == rounds {
				ranks = size
			}
		}
	}
	if found != rounds {
		t.Fatalf("%d rounds were reported: %+v", found, o)
	}
	return byRound, ranks
}

func TestItConvergesAsIfNobodyHadDied(t *testing.T) {
	calm := jobtest.Run(t, 3, "")
	want, ranks := losses(t, calm)
	if calm.Status != 0 || calm.Stderr != "" || ranks != 3 || want[1] < 100 || want[rounds] > 0.011 {
		t.Fatalf("with no death: %+v", calm)
	}
	for _, c := range []struct {
		kill, transports string
		left             int
	}{{"2", "", 4}, {"0", "", 4}, {"0", "tcp", 4}, {"0,1,3", "", 2}} {
		t.Run(c.kill+c.transports, func(t *testing.T) {
			o := jobtest.Run(t, 5, c.transports, "-kill", c.kill)
			got, ranks := losses(t, o)
			// The launcher names each rank that fails, so a survivor's failure would add a line.
			if o.Status != 128+9 || ranks != c.left || strings.Count(o.Stderr, "\n") != 5-c.left {
				t.Errorf("got %+v", o)
			}
			// A step that was repeated or skipped, or data left out, would show here.
			for round := range want {
				if math.Abs(got[round]-want[round]) > 2e-6 {
					t.Errorf("round %d has a loss of %v, and of %v with no death", round, got[round], want[round])
				}
			}
		})
	}
}
