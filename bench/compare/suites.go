package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"github.com/sennit-go/sennit/internal/tools/measure"
)

// A figure is one line of mpibench's output.
type figure struct {
	Test  string  `json:"test"`
	Ranks int     `json:"ranks"`
	Bytes int     `json:"bytes"`
	Usec  float64 `json:"usec"`
}

// suites has Sennit's side of each of mpibench's suites.
var suites = map[string]measure.Plan{
	"p2p":      measure.PointToPoint(),
	"patterns": measure.Patterns(measure.PointToPoint().Timing),
	"coll":     measure.Collectives(measure.PointToPoint().Timing),
}

// runSuite measures Sennit, and prints what mpibench would.
func runSuite(ctx context.Context, suite, transport string, ranks int) (err error) {
	var results []measure.Result
	config, child := measure.Loopback(transport, ""), []string{stageChild}
	switch plan, known := suites[suite]; {
	case !known:
		return fmt.Errorf("no suite is called %q", suite)
	case suite == "coll":
		results, err = measure.Job(ctx, config, ranks, child, plan, nil)
	default:
		results, err = measure.Local(ctx, config, child, plan, nil)
	}
	for _, r := range results {
		err = errors.Join(err, json.NewEncoder(os.Stdout).Encode(figure{string(r.Test), ranks, r.Bytes, r.Median * 1e6}))
	}
	return err
}
