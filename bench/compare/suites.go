package main

import (
	"context"

	"github.com/sennit-go/sennit/internal/tools/measure"
)

// A figure is one line of mpibench's output.
type figure struct {
	Test  string  `json:"test"`
	Ranks int     `json:"ranks"`
	Bytes int     `json:"bytes"`
	Usec  float64 `json:"usec"`
}

// A suite is Sennit's side of the mpibench suite with the same name.
type suite struct {
	ranks []int // the sizes of job that it runs at by default
	run   func(ctx context.Context, transport string, ranks int) ([]figure, error)
}

var suites = map[string]suite{
	"p2p":      {ranks: []int{2}, run: pointToPoint(measure.Yardstick())},
	"patterns": {ranks: []int{2}, run: pointToPoint(measure.Patterns(measure.Yardstick().Timing))},
	"coll":     {ranks: []int{2, 8}, run: collectives},
}

func pointToPoint(plan measure.Plan) func(context.Context, string, int) ([]figure, error) {
	return func(ctx context.Context, transport string, _ int) ([]figure, error) {
		results, err := measure.Local(ctx, measure.Loopback(transport, ""), []string{stageSecond}, plan, nil)
		return figuresOf(results, 2), err
	}
}

func collectives(ctx context.Context, transport string, ranks int) ([]figure, error) {
	plan := measure.Collectives(measure.Yardstick().Timing)
	results, err := measure.Job(ctx, measure.Loopback(transport, ""), ranks, []string{stageRank}, plan, nil)
	return figuresOf(results, ranks), err
}

func figuresOf(results []measure.Result, ranks int) (figures []figure) {
	for _, r := range results {
		figures = append(figures, figure{Test: string(r.Test), Ranks: ranks, Bytes: r.Bytes, Usec: r.Median * 1e6})
	}
	return figures
}
