// Command startup measures what a job costs apart from its work: the time to start and end one
// under "sennit run", and the CPU and memory that one uses while it waits. It needs Linux, and keeps to this host.
package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/sennit-go/sennit/internal/tools/cli"
)

type options struct {
	sennit, peers     string
	sizes             []int
	rounds, idleRanks int
	idleTime          time.Duration
	mpi, json         bool
}

func main() { cli.Main("startup", command().ExecuteContext) }

func command() *cobra.Command {
	var o options
	root := cli.Command("startup", "Measure the time to start and end a job, and the CPU and memory of an idle one", func(c *cobra.Command) error {
		return o.run(c.Context(), c.OutOrStdout(), c.ErrOrStderr())
	})
	flags := root.Flags()
	flags.IntSliceVar(&o.sizes, "ranks", []int{64, 256}, "the sizes of job to start")
	flags.IntVar(&o.rounds, "rounds", 5, "how many times to start each; 0 for none")
	flags.IntVar(&o.idleRanks, "idle-ranks", 32, "the size of the idle job")
	flags.DurationVar(&o.idleTime, "idle-time", 10*time.Second, "how long to watch it over each transport; 0 for not at all")
	flags.StringVar(&o.sennit, "sennit", "", "the sennit command (default one built from this checkout)")
	flags.BoolVar(&o.mpi, "mpi", false, "also start a job of the first size with Open MPI and with MPICH")
	flags.StringVar(&o.peers, "peers", "", "where those are installed, or will be (default sennit-peers in the user's cache)")
	flags.BoolVar(&o.json, "json", false, "print JSON, with every round's time")
	root.AddCommand(rankCommands()...)
	return root
}

func (o *options) run(ctx context.Context, out, log io.Writer) error {
	switch {
	case slices.ContainsFunc(o.sizes, func(n int) bool { return n < 1 }):
		return fmt.Errorf("--ranks is %v, but each must be at least 1", o.sizes)
	case o.idleRanks < 2:
		return fmt.Errorf("--idle-ranks is %d, but must be at least 2", o.idleRanks)
	case o.rounds < 0:
		return fmt.Errorf("--rounds is %d, but must not be negative", o.rounds)
	case o.idleTime < 0:
		return fmt.Errorf("--idle-time is %v, but must not be negative", o.idleTime)
	}
	dir, err := os.MkdirTemp("", "sennit-startup")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }() // the figures matter more
	if o.sennit == "" {
		o.sennit = filepath.Join(dir, "sennit")
		build := exec.CommandContext(ctx, "go", "build", "-o", o.sennit, "github.com/sennit-go/sennit/cmd/sennit")
		if output, err := build.CombinedOutput(); err != nil {
			return fmt.Errorf("building sennit, which --sennit avoids: %w\n%s", err, output)
		}
	}
	ours, err := o.ours(barrierRank)
	if err != nil {
		return err
	}
	contenders := []contender{ours}
	if o.mpi && o.rounds > 0 {
		peers, err := buildPeers(ctx, o.peers, dir, log)
		if err != nil {
			return err
		}
		contenders = append(contenders, peers...)
	}
	r, err := o.measure(ctx, contenders)
	if err != nil {
		return err
	} else if !o.json {
		return r.write(out)
	}
	return cli.WriteJSON(out, r)
}
