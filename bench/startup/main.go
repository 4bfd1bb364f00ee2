// Command startup measures what a job costs apart from its work: the time to start and end one
// under "sennit run", and the CPU that one uses while it waits. It needs Linux, and keeps to loopback.
package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/sennit-go/sennit/internal/tools/cli"
)

type options struct {
	sennit            string
	sizes             []int
	rounds, idleRanks int
	idleTime          time.Duration
	json              bool
}

type report struct {
	Starts []start `json:"startup"`
	Idles  []idle  `json:"idle"`
}

func main() { cli.Main("startup", command().ExecuteContext) }

func command() *cobra.Command {
	var o options
	root := cli.Command("startup", "Measure the time to start and end a job, and the CPU of an idle one", func(c *cobra.Command) error {
		return o.run(c.Context(), c.OutOrStdout())
	})
	flags := root.Flags()
	flags.IntSliceVar(&o.sizes, "ranks", []int{64, 256}, "the sizes of job to start")
	flags.IntVar(&o.rounds, "rounds", 5, "how many times to start each; 0 for none")
	flags.IntVar(&o.idleRanks, "idle-ranks", 32, "the size of the idle job")
	flags.DurationVar(&o.idleTime, "idle-time", 10*time.Second, "how long to watch it over each transport; 0 for not at all")
	flags.StringVar(&o.sennit, "sennit", "", "the sennit command (default one built from this checkout)")
	flags.BoolVar(&o.json, "json", false, "print JSON, with every round's time")
	root.AddCommand(rankCommands()...)
	return root
}

func (o *options) run(ctx context.Context, out io.Writer) error {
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
	if o.sennit == "" {
		dir, err := os.MkdirTemp("", "sennit-startup")
		if err != nil {
			return err
		}
		defer func() { _ = os.RemoveAll(dir) }() // the figures matter more
		o.sennit = filepath.Join(dir, "sennit")
		build := exec.CommandContext(ctx, "go", "build", "-o", o.sennit, "github.com/sennit-go/sennit/cmd/sennit")
		if output, err := build.CombinedOutput(); err != nil {
			return fmt.Errorf("building sennit, which --sennit avoids: %w\n%s", err, output)
		}
	}
	r, err := o.measure(ctx)
	if err != nil {
		return err
	} else if !o.json {
		return r.write(out)
	}
	return cli.WriteJSON(out, r)
}

func (r report) write(out io.Writer) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', tabwriter.AlignRight)
	if len(r.Starts) > 0 {
		fmt.Fprintln(w, "Seconds for sennit run to start a job that joins, runs a barrier and leaves:")
		fmt.Fprintln(w, "ranks\tmedian\tleast\tmost\trounds\t")
	}
	for _, s := range r.Starts {
		fmt.Fprintf(w, "%d\t%.3f\t%.3f\t%.3f\t%d\t\n", s.Ranks, s.Median, slices.Min(s.Rounds), slices.Max(s.Rounds), len(s.Rounds))
	}
	if len(r.Idles) > 0 {
		fmt.Fprintln(w, "Share of a core for each rank of a fully connected job that waits in Recv:")
		fmt.Fprintln(w, "ranks\ttransport\tmean\tbusiest\tseconds\t")
	}
	for _, i := range r.Idles {
		fmt.Fprintf(w, "%d\t%s\t%.3f%%\t%.3f%%\t%g\t\n", i.Ranks, i.Transport, 100*i.Mean, 100*i.Most, i.Seconds)
	}
	return w.Flush()
}
