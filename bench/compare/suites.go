package main

import (
	"context"

	"github.com/sennit-go/sennit/internal/measure"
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
	ranks int
	run   func(ctx context.Context, transport string) ([]figure, error)
}

var suites = map[string]suite{
	"p2p": {ranks: 2, run: pointToPoint},
}

func pointToPoint(ctx context.Context, transport string) (figures []figure, err error) {
	results, err := measure.Local(ctx, measure.Loopback(transport, ""), []string{stageSecond}, measure.Yardstick(), nil)
	for _, r := range results {
		figures = append(figures, figure{Test: string(r.Test), Ranks: 2, Bytes: r.Bytes, Usec: r.Median * 1e6})
	}
	return figures, err
}
