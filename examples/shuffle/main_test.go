package main

import (
	"fmt"
	"slices"
	"strconv"
	"testing"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/examples/internal/jobtest"
	"github.com/sennit-go/sennit/internal/testing/testkit"
	"github.com/sennit-go/sennit/job"
)

func TestMain(m *testing.M) { jobtest.Main(m, main) }

func TestItShuffles(t *testing.T) {
	for _, c := range []struct {
		ranks, pairs int
		transports   string
	}{{1, 1000, ""}, {4, 100_000, ""}, {3, 100_000, "tcp"}, {5, 1, ""}} {
		o := jobtest.Run(t, c.ranks, c.transports, "-pairs", strconv.Itoa(c.pairs))
		var pairs, ranks int
		var seconds, speed float64
		_, err := fmt.Sscanf(o.Stdout, "shuffled and verified %d pairs on %d ranks: %f s, %g GB/s\n", &pairs, &ranks, &seconds, &speed)
		if err != nil || o.Status != 0 || o.Stderr != "" || pairs != c.pairs*c.ranks || ranks != c.ranks || speed <= 0 {
			t.Errorf("%+v gave %+v", c, o)
		}
	}
}

func TestVerifyFindsDamage(t *testing.T) {
	g, err := job.Join(t.Context(), sennit.Config{Secret: testkit.Secret}, job.WithRank(0, 1))
	if err != nil {
		t.Fatal(err)
	}
	before := generate(0, 3)
	b := before
	for name, after := range map[string]partition{
		"a lost pair":     b[2:],
		"a repeated pair": slices.Concat(b[:2], b[:4]),
		"swapped values":  {b[0], b[3], b[2], b[1], b[4], b[5]},
	} {
		if verify(t.Context(), g, before, after) == nil {
			t.Errorf("%s passed", name)
		}
	}
	if err := verify(t.Context(), g, before, slices.Concat(b[2:], b[:2])); err != nil {
		t.Errorf("another order failed: %v", err)
	}
	if err := g.Leave(t.Context()); err != nil {
		t.Error(err)
	}
}
