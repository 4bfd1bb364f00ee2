package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/sennit-go/sennit/examples/internal/jobtest"
)

func TestMain(m *testing.M) {
	if os.Getenv(keeperVariable) != "" {
		jobtest.Main(m, keptRank)
	} else {
		jobtest.Main(m, main)
	}
}

// losses gives each round's, and the number of ranks that did the last.
func losses(t *testing.T, o jobtest.Outcome) (byRound []float64, ranks int) {
	t.Helper()
	for line := range strings.Lines(o.Stdout) {
		var round int
		var loss float64
		_, err := fmt.Sscanf(line, "round %d on %d ranks: loss %f\n", &round, &ranks, &loss)
		if byRound = append(byRound, loss); err != nil || round != len(byRound) {
			t.Fatalf("%q is out of place: %+v", line, o)
		}
	}
	if len(byRound) != *rounds {
		t.Fatalf("%d rounds were reported: %+v", len(byRound), o)
	}
	return byRound, ranks
}

func TestItConvergesAsIfNobodyHadDied(t *testing.T) {
	calm := jobtest.Run(t, 3, "")
	want, ranks := losses(t, calm)
	if calm.Status != 0 || calm.Stderr != "" || ranks != 3 || want[0] < 100 || want[*rounds-1] > 0.015 {
		t.Fatalf("with no death: %+v", calm)
	}
	for _, c := range []struct {
		kill, transports string
		respawn          int
	}{{"2", "", 0}, {"0", "tcp", 0}, {"0,1,3", "", 0}, {"0", "", 1}, {"0,1,3", "tcp", 3}} {
		t.Run(fmt.Sprintf("%+v", c), func(t *testing.T) {
			deaths := strings.Count(c.kill, ",") + 1
			wait, status := "-wait=1h", 0
			if c.respawn == 0 {
				wait, status = "-wait=10ms", 128+9
			}
			o := jobtest.Job{Ranks: 5, Respawn: c.respawn, Transports: c.transports, Args: []string{"-kill", c.kill, wait}}.Run(t)
			got, ranks := losses(t, o)
			// The launcher names each rank that fails, so a survivor's failure would add a line.
			if o.Status != status || ranks != 5-deaths+c.respawn || strings.Count(o.Stderr, "\n") != deaths {
				t.Errorf("got %+v", o)
			}
			if !slices.Equal(got, want) { // as after a step that was repeated or skipped, or data left out
				t.Errorf("the losses are %v, and %v with no death", got, want)
			}
		})
	}
}
