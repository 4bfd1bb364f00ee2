package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/sennit-go/sennit/internal/tools/measure"
)

// The hidden commands with which this program starts itself.
const (
	stageIsolated = "isolated" // brings loopback up in a new namespace, and becomes its arguments
	stageSennit   = "sennit"   // does as mpibench does
	stageChild    = "child"    // is one of the other processes of that
)

const runTime = 2 * time.Minute

func stages() []*cobra.Command {
	return []*cobra.Command{{
		Use: stageIsolated, Hidden: true, DisableFlagParsing: true, Args: cobra.MinimumNArgs(1),
		RunE: func(_ *cobra.Command, argv []string) error {
			if err := loopbackUp(); err != nil {
				return fmt.Errorf("bringing loopback up: %w", err)
			}
			return syscall.Exec(argv[0], argv, os.Environ())
		},
	}, {
		Use: stageSennit, Hidden: true, Args: cobra.ExactArgs(3),
		RunE: func(c *cobra.Command, args []string) error {
			ranks, err := strconv.Atoi(args[2])
			if err != nil {
				return err
			}
			return runSuite(c.Context(), args[0], args[1], ranks)
		},
	}, {
		Use: stageChild, Hidden: true, Args: cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error { return measure.Child(c.Context()) },
	}}
}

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

// runIsolated runs argv with every library's default settings, in a network namespace that has
// only loopback.
func runIsolated(ctx context.Context, self string, argv []string) ([]figure, error) {
	ctx, cancel := context.WithTimeout(ctx, runTime)
	defer cancel()
	var stderr bytes.Buffer
	run := exec.CommandContext(ctx, self, append([]string{stageIsolated}, argv...)...)
	run.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return strings.HasPrefix(entry, "SENNIT_") || strings.HasPrefix(entry, "UCX_") || strings.HasPrefix(entry, "OMPI_")
	})
	run.Stderr, run.WaitDelay = &stderr, 10*time.Second
	run.Cancel = func() error { return run.Process.Signal(syscall.SIGTERM) } // so that mpirun ends its ranks
	if err := isolate(run); err != nil {
		return nil, err
	}
	output, err := run.Output()
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	} else if errors.Is(err, syscall.EPERM) {
		return nil, fmt.Errorf("making a network namespace takes root: %w", err)
	} else if err != nil {
		return nil, fmt.Errorf("%w\n%s", err, stderr.Bytes())
	}
	return parseFigures(output)
}

// parseFigures passes over the lines that are not JSON, as UCX logs to standard output.
func parseFigures(output []byte) (figures []figure, err error) {
	for line := range bytes.Lines(output) {
		var f figure
		if line[0] != '{' {
			continue
		} else if err := json.Unmarshal(line, &f); err != nil || f.Usec <= 0 {
			return nil, fmt.Errorf("%q is not a figure", line)
		}
		figures = append(figures, f)
	}
	if figures == nil {
		return nil, fmt.Errorf("there is no figure in %q", output)
	}
	return figures, nil
}
