// Command compare times Sennit, UCX and Open MPI on the same work, in short alternating turns. It
// prints the ratio of Sennit's time to the faster peer's, with an interval, and draws it against
// size. It needs Linux, root, iproute2 and a C compiler, and micromamba the first time, to install
// the peers. docs/reference/performance.md has the method.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sennit-go/sennit/internal/tools/cli"
)

const standardRounds, sweepRounds = 45, 9

type options struct {
	rows, works, sizes, transports, from []string
	ranks, hosts                         []int
	rounds                               int
	sweep, mpi, json                     bool
	chart, peersDir                      string
}

// A launcher gives the command that starts a library's job, as [programs.command] does.
type launcher func(library string, s setting, slots, agent string) []string

func main() { cli.Main("compare", command().ExecuteContext) }

func command() *cobra.Command {
	var o options
	root := cli.Command("compare [flags] [WORK:SIZE]...", "Time Sennit beside UCX and Open MPI, and print and draw the ratios", func(c *cobra.Command) error {
		o.rows, o.sweep = c.Flags().Args(), o.sweep || o.works != nil || o.sizes != nil
		if !c.Flags().Changed("rounds") {
			o.rounds = map[bool]int{false: standardRounds, true: sweepRounds}[o.sweep]
		}
		return o.run(c.Context(), c.OutOrStdout(), c.ErrOrStderr())
	})
	root.Args = cobra.ArbitraryArgs
	root.Example = "  compare\n  compare --ranks 2,8 allreduce:64KiB barrier\n  compare --sweep --json >sweep.json"
	flags := root.Flags()
	flags.BoolVar(&o.sweep, "sweep", false, "measure every work at every size, in place of the standard rows")
	flags.StringSliceVar(&o.works, "works", nil, "sweep these works (default "+strings.Join(works, ",")+")")
	flags.StringSliceVar(&o.sizes, "sizes", nil, "sweep these sizes (default "+strings.Join(sweepSizes, ",")+")")
	flags.StringSliceVar(&o.transports, "transport", nil, "within a host: shm, tcp or both (default shm for named rows and sweeps)")
	flags.IntSliceVar(&o.ranks, "ranks", nil, "the sizes of job (default 2 for named rows, and 2,3,5,8 for sweeps)")
	flags.IntSliceVar(&o.hosts, "hosts", nil, "1, 2 or both: the network namespaces that share the ranks (default 1 for named rows and sweeps)")
	flags.IntVar(&o.rounds, "rounds", 0, fmt.Sprintf("the turns of each library for a row (default %d, and %d for sweeps)", standardRounds, sweepRounds))
	flags.BoolVar(&o.mpi, "mpi", false, "run the peers' C program on Sennit's MPI library, in place of its twin in Go")
	flags.BoolVar(&o.json, "json", false, "print JSON with every round's times, and move the table to standard error")
	flags.StringVar(&o.chart, "chart", "build/ratios.svg", "where to draw the chart; if empty, nowhere")
	flags.StringSliceVar(&o.from, "from", nil, "measure nothing, and show the rows of these files from --json")
	flags.StringVar(&o.peersDir, "peers", "", "where UCX and Open MPI are installed (default sennit-peers in the user's cache)")
	for _, name := range []string{"sweep", "works", "sizes", "transport", "ranks", "hosts", "rounds", "mpi", "peers"} {
		root.MarkFlagsMutuallyExclusive("from", name)
	}
	return root
}

func (o *options) run(ctx context.Context, out, log io.Writer) (err error) {
	table, obtain := out, o.measure
	if o.json {
		table = log
	}
	if o.from != nil {
		obtain = o.recall
	}
	p, err := obtain(ctx, table, log)
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	p.writeEnd(table)
	if o.json {
		err = cli.WriteJSON(out, p)
	}
	if o.chart != "" && err == nil {
		if err = p.draw(o.chart); err == nil {
			fmt.Fprintln(log, "\nThe chart is in", o.chart)
		}
	}
	return err
}

func (o *options) recall(_ context.Context, table, _ io.Writer) (report, error) {
	if len(o.rows) > 0 || len(o.from) == 0 {
		return report{}, errors.New("--from takes files with commas between, and no rows")
	}
	p, err := load(o.from)
	if err == nil {
		fmt.Fprint(table, heading)
		for _, r := range p.Results {
			writeRow(table, r)
		}
	}
	return p, err
}

// measure prints each row as soon as it has it.
func (o *options) measure(ctx context.Context, table, log io.Writer) (p report, err error) {
	heats, err := o.plan(log)
	if err != nil {
		return p, err
	} else if os.Geteuid() != 0 {
		return p, errors.New("making network namespaces takes root")
	}
	dir, err := os.MkdirTemp("", "sennit-compare-")
	if err != nil {
		return p, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	built, err := build(ctx, o.peersDir, dir, o.mpi, log)
	if err != nil {
		return p, err
	}
	p.Peers = built.versions()
	fmt.Fprint(table, heading)
	for _, h := range heats {
		err := withContenders(ctx, built.command, h.setting, log, func(contenders []contender) error {
			for _, r := range h.rows {
				res, err := compete(contenders, h.setting, r, o.rounds)
				if err != nil {
					return err
				}
				writeRow(table, res)
				p.Results = append(p.Results, res)
			}
			return nil
		})
		if err != nil {
			return p, fmt.Errorf("%v: %w", h.setting, err)
		}
	}
	return p, nil
}
