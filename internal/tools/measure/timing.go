// Package measure times Sennit through its public API, for "sennit bench" and the programs in bench.
//
// Every process of a [Team] runs the same steps, and the leader's clock decides how many. [Pair] is
// the team for point-to-point work; a job's group is the one for [Collectives].
package measure

import (
	"context"
	"math"
	"slices"
	"time"
)

// Team is the processes that take part in a measurement.
type Team interface {
	// Barrier returns once every member has called it.
	Barrier(ctx context.Context) error
	// Share gives every member the leader's value.
	Share(ctx context.Context, value float64) (float64, error)
}

// Step is one member's part in the smallest piece of work that is repeated.
type Step func(ctx context.Context) error

// Timing says how long a figure is measured for.
type Timing struct {
	Batches int
	Batch   time.Duration // a batch is at least one step, however long that takes
}

// Run warms up, finds how many steps fill a batch, and gives each batch's seconds per step. The
// clock is read only around a batch. messageBytes sets the length of the trial.
func (t Timing) Run(ctx context.Context, team Team, step Step, messageBytes int) ([]float64, error) {
	if _, err := timed(ctx, team, step, 1); err != nil {
		return nil, err
	}
	trial := 50
	if messageBytes >= 64<<10 {
		trial = 2
	}
	each, err := timed(ctx, team, step, trial)
	if err != nil {
		return nil, err
	}
	steps := t.steps(each)
	batches := make([]float64, t.Batches)
	for i := range batches {
		if batches[i], err = timed(ctx, team, step, steps); err != nil {
			return nil, err
		}
	}
	return batches, nil
}

func (t Timing) steps(secondsEach float64) int {
	return 1 + int(t.Batch.Seconds()/max(secondsEach, 1e-9))
}

func timed(ctx context.Context, team Team, step Step, steps int) (secondsEach float64, err error) {
	if err := team.Barrier(ctx); err != nil {
		return 0, err
	}
	began := time.Now()
	for range steps {
		if err := step(ctx); err != nil {
			return 0, err
		}
	}
	return team.Share(ctx, time.Since(began).Seconds()/float64(steps))
}

const leastSamples, mostSamples = 5, 1 << 20

// Sample gives the seconds of each of about two batches' worth of steps. It is a pass of its own
// because reading the clock is a good part of the fastest steps.
func (t Timing) Sample(ctx context.Context, team Team, step Step, secondsEach float64) ([]float64, error) {
	samples := make([]float64, min(max(2*t.steps(secondsEach), leastSamples), mostSamples))
	clear(samples) // takes the page faults now
	if err := team.Barrier(ctx); err != nil {
		return nil, err
	}
	began, last := time.Now(), time.Duration(0)
	for i := range samples {
		if err := step(ctx); err != nil {
			return nil, err
		}
		now := time.Since(began)
		samples[i], last = (now - last).Seconds(), now
	}
	return samples, nil
}

// Median gives the middle value, or the mean of the middle two. There must be at least one.
func Median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// Mean gives the average of the values.
func Mean(values []float64) (sum float64) {
	for _, v := range values {
		sum += v
	}
	return sum / float64(len(values))
}

// percentile gives one of the values, and does not interpolate.
func percentile(sorted []float64, percent float64) float64 {
	return sorted[int(math.Ceil(percent*float64(len(sorted))/100))-1]
}
