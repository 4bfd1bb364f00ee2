package main

import (
	"fmt"
	"math"
	"slices"

	"github.com/sennit-go/sennit/internal/tools/measure"
)

const (
	// A turn is so short that the three of a round see the machine in one state.
	turnSeconds = 0.02

	leastRounds, mostRounds = 6, 1000
)

var libraries = []string{"Sennit", "UCX", "Open MPI"}

// A contender is a running job of one library. It takes warmup steps of a row, and times steps more.
type contender func(r row, warmup, steps int) (turn, error)

type turn struct {
	seconds float64    // of the timed steps
	crossed [2]float64 // bytes from the first host and to it, in all the steps; a lone host's are those of its loopback
}

// fill gives the steps that fill a turn, at the pace at which t took that many.
func (t turn) fill(steps int) int { return int(math.Ceil(turnSeconds * float64(steps) / t.seconds)) }

// A result compares the libraries on one row. Its figures are for one message, collective or one-sided operation.
type result struct {
	setting
	row
	Ratio   float64               `json:"ratio"`
	Low     float64               `json:"ratio_low"`
	High    float64               `json:"ratio_high"`
	Usec    map[string][]float64  `json:"rounds_usec"`             // by library
	Crossed map[string][2]float64 `json:"crossed_bytes,omitempty"` // by library
}

// stepsInATurn tries more and more steps, until they fill a good part of a turn. The first try
// pays for connecting and for page faults, so its time is not used.
func stepsInATurn(c contender, r row) (int, error) {
	if _, err := c(r, 0, 1); err != nil {
		return 0, err
	}
	for steps := 1; ; {
		t, err := c(r, 0, steps)
		if err != nil {
			return 0, err
		}
		fill := t.fill(steps)
		if fill <= 4*steps {
			return fill, nil
		}
		steps = min(fill/2, 50*steps)
	}
}

// compete gives each library's contender one turn a round, and rotates who goes first.
func compete(contenders []contender, s setting, r row, rounds int) (res result, err error) {
	res = result{setting: s, row: r, Usec: map[string][]float64{}, Crossed: map[string][2]float64{}}
	steps := make([]int, len(contenders))
	for i, c := range contenders {
		if steps[i], err = stepsInATurn(c, r); err != nil {
			return res, fmt.Errorf("%v, in the turn of %s: %w", r, libraries[i], err)
		}
	}
	for round := range rounds {
		for place := range contenders {
			i := (round + place) % len(contenders)
			warmup := steps[i]/3 + 1
			if slices.Max(steps) == 1 { // a step outlasts a turn, and is its own warm-up
				warmup = 0
			}
			t, err := contenders[i](r, warmup, steps[i])
			name := libraries[i]
			if err != nil {
				return res, fmt.Errorf("%v, in the turn of %s: %w", r, name, err)
			}
			res.Usec[name] = append(res.Usec[name], 1e6*t.seconds/float64(steps[i]*r.operations()))
			if s.Hosts > 1 {
				sum, all := res.Crossed[name], float64(rounds*(warmup+steps[i])*r.operations())
				res.Crossed[name] = [2]float64{sum[0] + t.crossed[0]/all, sum[1] + t.crossed[1]/all}
			}
			if fill := t.fill(steps[i]); fill > 2*steps[i] || fill < steps[i]/2 { // a stall spoilt the last estimate
				steps[i] = fill
			}
		}
	}
	// The faster peer is chosen once, as the lesser of two noisy times in each round would be too low.
	for _, peer := range libraries[1:] {
		ratios := slices.Clone(res.Usec[libraries[0]])
		for round := range ratios {
			ratios[round] /= res.Usec[peer][round]
		}
		if ratio := measure.Median(ratios); ratio > res.Ratio {
			res.Ratio = ratio
			res.Low, res.High = interval(ratios)
		}
	}
	return res, nil
}

// interval gives the narrowest pair of values, equally far from the ends, that has the true median
// between them in 95% of samples or more. The number of values below that median is binomial,
// whatever their distribution.
func interval(values []float64) (low, high float64) {
	sorted, n := slices.Sorted(slices.Values(values)), len(values)
	exactly := math.Ldexp(1, -n) // the chance that k values are below the median
	atMost, k := exactly, 0
	for ; ; k++ {
		exactly *= float64(n-k) / float64(k+1)
		if atMost += exactly; atMost > 0.025 {
			return sorted[k], sorted[n-1-k]
		}
	}
}
