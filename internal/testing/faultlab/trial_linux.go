package faultlab

import (
	"math/rand/v2"
	"strings"
	"time"

	"github.com/sennit-go/sennit/internal/testing/netlab"
)

const (
	// waitLimit is the deadline for anything that should happen.
	waitLimit = 40 * time.Second
	pollEvery = 25 * time.Millisecond

	lostAfter = 2 * time.Second
	// longFault is how long a fault lasts that must not make a peer Lost.
	longFault = 4 * lostAfter
	// neverLost is for scenarios in which LostAfter must play no part.
	neverLost = "SENNIT_LOST_AFTER=1h"
)

// A Trial is one run of a scenario.
type Trial struct {
	Reporter
	lab     *netlab.Lab
	nodes   int
	figures []Figure
}

func (t *Trial) record(f Figure) { t.figures = append(t.figures, f) }

func (t *Trial) timed(name string, took, most time.Duration) {
	t.record(Figure{Name: name, Unit: "ms", Value: milliseconds(took), Most: milliseconds(most)})
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

func (t *Trial) check(err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func (t *Trial) wantWords(text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Errorf("%q should say %q", text, word)
		}
	}
}

// randomisePhase sleeps for a random time, to make the next fault fall anywhere between heartbeats and keepalive probes.
func randomisePhase() { time.Sleep(rand.N(time.Second)) }

func (t *Trial) until(what string, test func() bool) {
	t.Helper()
	for began := now(); !test(); time.Sleep(pollEvery) {
		if now()-began > waitLimit {
			t.Fatalf("waited in vain for %s", what)
		}
	}
}
