package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/sennit-go/sennit/internal/inspect"
	"github.com/sennit-go/sennit/internal/tools/cli"
	"github.com/sennit-go/sennit/internal/tools/diagnose"
	"github.com/sennit-go/sennit/internal/wire/address"
)

type statusOptions struct {
	query       diagnose.Query
	layout      diagnose.Layout
	addresses   []address.Address
	interval    time.Duration
	watch, json bool
}

func statusCommand() *cobra.Command {
	o := new(statusOptions)
	command := &cobra.Command{
		Use:   "status [ADDR...]",
		Short: "Show your nodes on this host, and who waits for whom",
		Long: `Show your nodes on this host: their peers, links, rates, buffers, regions, pending
operations and unreceived messages. If that does not fit a screen, group the ranks
that are in the same state. Then point out ranks that are gone or stopped, that wait
on each other or on any rank, that wait beside a message with another tag, or that
are missing from a collective. The programs need no set-up, and no payload or key
is shown.

Dask's schedulers, workers, nannies and clients are shown by role and name. With
addresses, show in full the processes that listen there, and no other.`,
		Example: `  sennit status
  sennit status --rank 0,17          # these ranks in full
  sennit status sennit://host:8786   # the process that listens there, in full
  sennit status --watch --pid 4242   # the launcher's pid gives its whole job
  sennit status --json | jq .findings`,
		PreRunE: func(_ *cobra.Command, args []string) error { return o.check(args) },
		RunE:    func(c *cobra.Command, _ []string) error { return o.run(c.Context(), os.Stdout) },
	}
	flags := command.Flags()
	flags.IntSliceVarP(&o.query.PIDs, "pid", "p", nil, "keep to this `list` of processes, and their descendants")
	flags.IntSliceVarP(&o.layout.Ranks, "rank", "r", nil, "show this `list` of ranks in full, and no other node")
	flags.BoolVarP(&o.layout.All, "all", "a", false, "show every node and finding in full, however long that is")
	flags.BoolVarP(&o.watch, "watch", "w", false, "redraw at each interval, until interrupted")
	flags.DurationVar(&o.interval, "interval", time.Second, "the time that rates are measured over; 0 leaves them out")
	flags.DurationVar(&o.query.Timeout, "timeout", 2*time.Second, "how long a node has to answer")
	flags.BoolVar(&o.json, "json", false, "print JSON; with --watch, one line for each view")
	return command
}

func (o *statusOptions) check(addresses []string) error {
	for _, text := range addresses {
		at, err := address.Parse(text)
		if err != nil {
			return err
		}
		o.addresses = append(o.addresses, at)
	}
	switch {
	case o.query.Timeout <= 0:
		return fmt.Errorf("--timeout is %v, but must be positive", o.query.Timeout)
	case o.interval < 0:
		return fmt.Errorf("--interval is %v, but cannot be negative", o.interval)
	case o.interval == 0 && o.watch:
		return errors.New("--interval is 0s, but --watch needs it positive")
	}
	for _, rank := range o.layout.Ranks {
		if rank < 0 {
			return fmt.Errorf("--rank is %d, but ranks count from 0", rank)
		}
	}
	for _, pid := range o.query.PIDs {
		if pid < 1 || pid != int(int32(pid)) || errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) {
			return fmt.Errorf("--pid is %d, but there is no such process", pid)
		}
	}
	return nil
}

func (o *statusOptions) run(ctx context.Context, out *os.File) error {
	if err := o.findListeners(ctx); err != nil {
		return err
	}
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
	for _, rank := range o.layout.Ranks {
		if err := view.CheckRank(rank); err != nil {
			return err
		}
	}
	if o.json {
		return cli.WriteJSON(out, view.Only(o.layout))
	}
	_, err = fmt.Fprintln(out, view.Page(o.layout))
	return err
}

// findListeners has the layout pick the process that listens at each address.
func (o *statusOptions) findListeners(ctx context.Context) error {
	for _, at := range o.addresses {
		listener, found := diagnose.FindListener(ctx, at)
		if !found {
			return fmt.Errorf("no node of yours on this host listens at %v. For another host's, run this there, or try sennit ping", at)
		}
		if !o.query.Covers(listener.PID) {
			return fmt.Errorf("pid %d listens at %v, but --pid leaves it out", listener.PID, at)
		}
		o.layout.PIDs = append(o.layout.PIDs, listener.PID)
	}
	return nil
}

func (o *statusOptions) watchNodes(ctx context.Context, out *os.File) (err error) {
	var nodes []inspect.Node
	for {
		if nodes, err = o.query.Sample(ctx, nodes); err != nil {
			return err
		}
		if err := o.draw(out, diagnose.NewView(nodes)); err != nil {
			return err
		}
		select {
		case <-time.After(o.interval):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// draw replaces the last view on a terminal, and elsewhere follows it.
func (o *statusOptions) draw(out *os.File, view diagnose.View) error {
	if o.json {
		return json.NewEncoder(out).Encode(view.Only(o.layout))
	}
	heading := "sennit status at " + time.Now().Format(time.TimeOnly)
	width, height, err := term.GetSize(int(out.Fd()))
	if err != nil || width < 2 || height < 2 || os.Getenv("TERM") == "dumb" {
		_, err := fmt.Fprintf(out, "%s\n\n%s\n\n", heading, view.Page(o.layout))
		return err
	}
	// A screen is cut at the bottom, so here the findings come first.
	layout := o.layout
	layout.Lines, layout.Columns = max(height-3, 1), width-1
	page, text := view.Page(layout), heading+"\n\n"
	if page.Findings != "" {
		text += page.Findings + "\n\n"
	}
	const home, clearLine, clearBelow = "\x1b[H", "\x1b[K", "\x1b[J"
	lines := fit(text+page.Nodes, width-1, height-1)
	_, err = io.WriteString(out, home+strings.Join(lines, clearLine+"\n")+clearLine+"\n"+clearBelow)
	return err
}

// fit cuts text to a screen, since one that wraps or scrolls cannot be redrawn.
func fit(text string, width, height int) []string {
	lines := strings.Split(text, "\n")
	if len(lines) > height {
		lines = append(lines[:height-1], fmt.Sprintf("and %d more lines: run without --watch, or with --pid", len(lines)-height+1))
	}
	for i, line := range lines {
		if runes := []rune(line); len(runes) > width {
			lines[i] = string(runes[:width])
		}
	}
	return lines
}
