package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/sennit-go/sennit/internal/tools/cli"
	"github.com/sennit-go/sennit/internal/tools/diagnose"
)

type statusOptions struct {
	query       diagnose.Query
	interval    time.Duration
	watch, json bool
}

func statusCommand() *cobra.Command {
	o := new(statusOptions)
	command := &cobra.Command{
		Use:   "status",
		Short: "Show your nodes on this host, and who waits for whom",
		Long: `Show your nodes on this host: their peers, links, rates and pending operations.
Then point out ranks that wait on each other, that are missing from a collective,
or that are stopped. The programs need no set-up, and no payload is shown.`,
		Example: `  sennit status
  sennit status --watch --pid 4242   # the launcher's pid gives its whole job
  sennit status --json | jq .findings`,
		Args:    cobra.NoArgs,
		PreRunE: func(*cobra.Command, []string) error { return o.check() },
		RunE:    func(c *cobra.Command, _ []string) error { return o.run(c.Context(), os.Stdout) },
	}
	flags := command.Flags()
	flags.IntSliceVarP(&o.query.PIDs, "pid", "p", nil, "keep to this `list` of processes, and their descendants")
	flags.BoolVarP(&o.watch, "watch", "w", false, "redraw at each interval, until interrupted")
	flags.DurationVar(&o.interval, "interval", time.Second, "the time that rates are measured over; 0 leaves them out")
	flags.DurationVar(&o.query.Timeout, "timeout", 2*time.Second, "how long a node has to answer")
	flags.BoolVar(&o.json, "json", false, "print JSON; with --watch, one line for each view")
	return command
}

func (o *statusOptions) check() error {
	switch {
	case o.query.Timeout <= 0:
		return fmt.Errorf("--timeout is %v, but must be positive", o.query.Timeout)
	case o.interval < 0:
		return fmt.Errorf("--interval is %v, but cannot be negative", o.interval)
	case o.interval == 0 && o.watch:
		return errors.New("--interval is 0s, but --watch needs it positive")
	}
	for _, pid := range o.query.PIDs {
		if pid < 1 || pid != int(int32(pid)) || errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) {
			return fmt.Errorf("--pid is %d, but there is no such process", pid)
		}
	}
	return nil
}

func (o *statusOptions) run(ctx context.Context, out *os.File) error {
	if o.watch {
		if err := o.watchNodes(ctx, out); ctx.Err() == nil {
			return err
		}
		return nil // an interrupt is how a watch ends
	}
	nodes, err := o.query.Measure(ctx, o.interval)
	if err != nil {
		return err
	}
	view := diagnose.NewView(nodes)
	if o.json {
		return cli.WriteJSON(out, view)
	}
	_, err = fmt.Fprintln(out, view.Text())
	return err
}
