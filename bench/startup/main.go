// Command startup measures what a job costs apart from its work: the time to start and end one
// under "sennit run", and the CPU that one uses while it waits. It needs Linux, and keeps to loopback.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/sennit-go/sennit/internal/tools/cli"
	"github.com/sennit-go/sennit/internal/tools/measure"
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

const jobTime = 2 * time.Minute // beyond any time spent idle

type start struct {
	Ranks  int       `json:"ranks"`
	Median float64   `json:"median_seconds"`
	Rounds []float64 `json:"rounds_seconds"`
}

type idle struct {
	Transport string  `json:"transport"`
	Ranks     int     `json:"ranks"`
	Seconds   float64 `json:"seconds"`
	Mean      float64 `json:"core_share_mean"` // 1 is a whole core
	Most      float64 `json:"core_share_most"`
}

func (o *options) measure(ctx context.Context) (report, error) {
	r := report{Starts: []start{}, Idles: []idle{}}
	for _, ranks := range o.sizes {
		s := start{Ranks: ranks}
		for range o.rounds {
			began := time.Now()
			if _, err := o.launch(ctx, ranks, barrierRank); err != nil {
				return r, err
			}
			s.Rounds = append(s.Rounds, time.Since(began).Seconds())
		}
		if s.Rounds != nil {
			s.Median = measure.Median(s.Rounds)
			r.Starts = append(r.Starts, s)
		}
	}
	if o.idleTime == 0 {
		return r, nil
	}
	for _, transport := range []string{"shm", "tcp"} {
		output, err := o.launch(ctx, o.idleRanks, idleRank, transport, o.idleTime.String())
		if err != nil {
			return r, err
		}
		var shares []float64
		if err := json.Unmarshal(output, &shares); err != nil || len(shares) != o.idleRanks {
			return r, fmt.Errorf("%q is not a share for each rank", output)
		}
		r.Idles = append(r.Idles, idle{transport, o.idleRanks, o.idleTime.Seconds(), measure.Mean(shares), slices.Max(shares)})
	}
	return r, nil
}

// launch runs this program as a job with default settings, which must succeed and print nothing on standard error.
func (o *options) launch(ctx context.Context, ranks int, args ...string) ([]byte, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, jobTime+o.idleTime)
	defer cancel()
	var stderr bytes.Buffer
	run := exec.CommandContext(ctx, o.sennit, append([]string{"run", "-n", strconv.Itoa(ranks), self}, args...)...)
	run.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "SENNIT_") })
	run.Stderr = &stderr
	output, err := run.Output()
	if ctx.Err() != nil {
		err = ctx.Err()
	}
	if err != nil {
		return nil, fmt.Errorf("a job of %d ranks: %w\n%s", ranks, err, &stderr)
	} else if stderr.Len() > 0 {
		return nil, fmt.Errorf("a job of %d ranks complained:\n%s", ranks, &stderr)
	}
	return output, nil
}
