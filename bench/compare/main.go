// Command compare runs Sennit, UCX and Open MPI on the same work, in alternating rounds, and prints
// the ratio of Sennit's time to the better peer's. It needs Linux, root and a C compiler, and
// micromamba the first time, to install the peers.
package main

import (
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sennit-go/sennit/internal/tools/cli"
	"github.com/sennit-go/sennit/internal/tools/measure"
)

type options struct {
	suite      string
	transports []string
	ranks      []int
	rounds     int
	peersDir   string
	json       bool
	mpi        bool
}

func main() { cli.Main("compare", command().ExecuteContext) }

func command() *cobra.Command {
	var o options
	root := cli.Command("compare", "Run Sennit, UCX and Open MPI on the same work, and print the ratios", func(c *cobra.Command) error {
		return o.run(c.Context(), c.OutOrStdout(), c.ErrOrStderr())
	})
	flags := root.Flags()
	flags.StringVar(&o.suite, "suite", "p2p", "the work to compare: "+suiteNames())
	flags.StringSliceVar(&o.transports, "transport", []string{"shm", "tcp"}, "shm, tcp or both")
	flags.IntSliceVar(&o.ranks, "ranks", nil, "the sizes of job for coll (default 2,8)")
	flags.IntVar(&o.rounds, "rounds", 5, "how many times to run each library, at about 5 s a run")
	flags.StringVar(&o.peersDir, "peers", "", "where UCX and Open MPI are installed (default sennit-peers in the user's cache)")
	flags.BoolVar(&o.json, "json", false, "print JSON, with every round's times")
	flags.BoolVar(&o.mpi, "mpi", false, "run the peers' C program on Sennit's MPI library, in place of Sennit's own in Go")
	root.AddCommand(stages()...)
	return root
}

func suiteNames() string { return strings.Join(slices.Sorted(maps.Keys(suites)), ", ") }

func (o *options) check() error {
	if _, known := suites[o.suite]; !known {
		return fmt.Errorf("--suite is %q, but accepts %s", o.suite, suiteNames())
	}
	if o.ranks == nil && o.suite == "coll" {
		o.ranks = []int{2, 8}
	} else if o.ranks == nil {
		o.ranks = []int{2}
	}
	o.ranks = slices.Compact(slices.Sorted(slices.Values(o.ranks)))
	if len(o.ranks) == 0 || slices.ContainsFunc(o.ranks, func(n int) bool { return n < 2 || n > measure.MostMeasuredRanks || n > 2 && o.suite != "coll" }) {
		return fmt.Errorf("--ranks is %v, but accepts 2 to %d for coll, and otherwise 2", o.ranks, measure.MostMeasuredRanks)
	}
	if o.rounds < 1 {
		return fmt.Errorf("--rounds is %d, but must be at least 1", o.rounds)
	}
	o.transports = slices.Compact(slices.Sorted(slices.Values(o.transports)))
	if len(o.transports) == 0 || slices.ContainsFunc(o.transports, func(t string) bool { return t != "shm" && t != "tcp" }) {
		return fmt.Errorf("--transport is %q, but accepts shm, tcp, or both with a comma between", strings.Join(o.transports, ","))
	}
	return nil
}

func (o *options) run(ctx context.Context, out, log io.Writer) error {
	if err := o.check(); err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	peers, err := installPeers(ctx, o.peersDir, log)
	if err != nil {
		return err
	}
	var ours *mpiLibrary
	if o.mpi {
		if ours, err = buildMPI(ctx, filepath.Dir(peers.prefix), log); err != nil {
			return err
		}
	}
	var results table
	for round := range o.rounds {
		for _, transport := range o.transports {
			for _, ranks := range o.ranks {
				for turn := range libraries {
					library := libraries[(round+turn)%len(libraries)] // each goes first in turn
					fmt.Fprintf(log, "round %d of %d: %s over %s, %d ranks\n", round+1, o.rounds, library, transport, ranks)
					argv := []string{self, stageSennit, o.suite, transport, strconv.Itoa(ranks)}
					if library != sennitName {
						argv = peers.command(library, o.suite, transport, ranks)
					} else if o.mpi {
						argv = ours.command(o.suite, transport, ranks)
					}
					figures, err := runIsolated(ctx, self, argv)
					if err != nil {
						return fmt.Errorf("%s over %s, %d ranks: %w", library, transport, ranks, err)
					}
					results.add(library, transport, figures)
				}
			}
		}
	}
	if err := results.summarise(o.rounds); err != nil {
		return err
	}
	if o.json {
		return cli.WriteJSON(out, map[string]any{"suite": o.suite, "mpi": o.mpi, "rounds": o.rounds, "versions": peers.versions(), "rows": results})
	}
	return results.write(out, o.rounds, peers.versions())
}
