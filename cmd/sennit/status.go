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
		Long: `Show your nodes on this host: their peers, links, rates, buffers, regions and
pending operations. Then point out ranks that wait on each other, that are missing
from a collective, that are stopped, or whose pool is nearly full. The programs
need no set-up, and no payload or key is shown.`,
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
		return json.NewEncoder(out).Encode(view)
	}
	heading := "sennit status at " + time.Now().Format(time.TimeOnly)
	width, height, err := term.GetSize(int(out.Fd()))
	if err != nil || width < 2 || height < 2 || os.Getenv("TERM") == "dumb" {
		_, err := fmt.Fprintf(out, "%s\n\n%s\n\n", heading, view.Text())
		return err
	}
	// A screen is cut at the bottom, so here the findings come first.
	text := heading + "\n\n"
	if len(view.Findings) > 0 {
		text += wrap(view.FindingsText(), width-1) + "\n\n"
	}
	const home, clearLine, clearBelow = "\x1b[H", "\x1b[K", "\x1b[J"
	lines := fit(text+view.NodesText(), width-1, height-1)
	_, err = io.WriteString(out, home+strings.Join(lines, clearLine+"\n")+clearLine+"\n"+clearBelow)
	return err
}

func wrap(text string, width int) string {
	var lines []string
	for line := range strings.SplitSeq(text, "\n") {
		runes := []rune(line)
		for ; len(runes) > width; runes = runes[width:] {
			lines = append(lines, string(runes[:width]))
		}
		lines = append(lines, string(runes))
	}
	return strings.Join(lines, "\n")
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
