// Command crowd measures a node that is not alone with its peer: the latency of one active peer among
// many idle ones, and the rate of many goroutines that share one peer. It needs three descriptors for
// each idle peer in one process, and about nine in another.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"text/tabwriter"

	"github.com/sennit-go/sennit/internal/tools/cli"
	"github.com/sennit-go/sennit/internal/tools/measure"
)

type options struct{ idle, goroutines, rounds int }

func main() {
	var o options
	flag.IntVar(&o.idle, "idle", 500, "peers that only stay connected")
	flag.IntVar(&o.goroutines, "goroutines", 64, "that share the active peer")
	flag.IntVar(&o.rounds, "rounds", 5, "of each measurement")
	flag.Parse()
	if flag.Arg(0) == childCommand {
		cli.Main("crowd", child)
	} else {
		cli.Main("crowd", o.run)
	}
}

func (o options) run(ctx context.Context) error {
	if min(o.idle, o.goroutines, o.rounds) < 1 {
		return fmt.Errorf("-idle, -goroutines and -rounds are %d, %d and %d, but must be at least 1", o.idle, o.goroutines, o.rounds)
	}
	scenarios := []struct {
		name string
		scenario
	}{
		{"alone", scenario{Goroutines: 1}},
		{fmt.Sprintf("among %d idle peers", o.idle), scenario{Goroutines: 1, Idle: o.idle}},
		{fmt.Sprintf("%d goroutines", o.goroutines), scenario{Goroutines: o.goroutines}},
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintln(table, "transport\tpeer\tµs a message\tover alone\t")
	for _, transport := range []string{"shm", "tcp"} {
		times, ratios := make([][]float64, len(scenarios)), make([][]float64, len(scenarios))
		for round := range o.rounds {
			for i, s := range scenarios {
				seconds, err := s.measure(ctx, transport)
				if err != nil {
					return fmt.Errorf("%s over %s: %w", s.name, transport, err)
				}
				times[i] = append(times[i], seconds)
				ratios[i] = append(ratios[i], seconds/times[0][round])
			}
		}
		for i, s := range scenarios {
			fmt.Fprintf(table, "%s\t%s\t%.3f\t%.2f\t\n", transport, s.name, 1e6*measure.Median(times[i]), measure.Median(ratios[i]))
		}
	}
	return table.Flush()
}
