package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/tools/measure"
)

func (b *bench) run(ctx context.Context, out io.Writer) error {
	take := b.local
	switch {
	case b.second:
		return measure.Second(ctx, os.Stdin)
	case b.asRank:
		return measure.Rank(ctx, os.Stdin, out)
	case b.listen != "":
		return b.serve(ctx, out)
	case b.connect != "":
		take = b.remote
	}
	report, err := take(ctx)
	showStatus("")
	if err != nil {
		return err
	}
	report.Progress = cmp.Or(b.progress, strings.ToLower(strings.TrimSpace(os.Getenv("SENNIT_PROGRESS"))), "adaptive")
	if b.json {
		return writeJSON(out, report)
	}
	return report.write(out)
}

func (b *bench) local(ctx context.Context) (report benchReport, err error) {
	status := &benchStatus{total: len(b.transports) * (len(b.plan.Cases) + len(b.groupPlan.Cases))}
	if b.plan.Cases != nil {
		report.Results, err = b.messages(ctx, status)
	}
	if b.groupPlan.Cases != nil && err == nil {
		report.Collectives, err = b.collectives(ctx, status)
	}
	return report, err
}

func (b *bench) messages(ctx context.Context, status *benchStatus) (rows []benchRow, err error) {
	for _, status.transport = range b.transports {
		config := measure.Loopback(status.transport, b.progress)
		results, err := measure.Local(ctx, config, []string{"bench", "--second"}, b.plan, status.starting)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", status.transport, err)
		}
		rows = append(rows, benchRows(status.transport, results)...)
	}
	return rows, nil
}

// serve prints its address as soon as it listens, so that a script can pass it on.
func (b *bench) serve(ctx context.Context, out io.Writer) error {
	node, err := sennit.New(sennit.Config{Listen: b.listen, Transports: b.transport, Progress: b.progress})
	if err != nil {
		return err
	}
	defer measure.Drop(node)
	if b.json {
		err = writeJSON(out, listenReport{node.Addr(), node.HostPort()})
	} else {
		_, err = fmt.Fprintf(out, "Listening at %s. On the other host, run:\n  sennit bench --connect '%s'\n", node.HostPort(), node.Addr())
	}
	if err != nil {
		return err
	}
	if err := measure.Follow(ctx, node); err != nil {
		return err
	}
	return measure.Close(ctx, node)
}

func (b *bench) remote(ctx context.Context) (benchReport, error) {
	node, err := sennit.New(sennit.Config{Transports: b.transport, Progress: b.progress})
	if err != nil {
		return benchReport{}, err
	}
	defer measure.Drop(node)
	showStatus("connecting")
	dialling, cancel := context.WithTimeout(ctx, b.timeout)
	defer cancel()
	peer, err := node.Dial(dialling, b.connect)
	if errors.Is(err, context.DeadlineExceeded) {
		return benchReport{}, fmt.Errorf("no listener within %v (--timeout): %w", b.timeout, err)
	} else if err != nil {
		return benchReport{}, err
	}
	status := &benchStatus{total: len(b.plan.Cases), transport: peer.Stats().Transport}
	results, err := measure.Lead(ctx, peer, b.plan, status.starting)
	if err != nil {
		return benchReport{}, err
	}
	return benchReport{Results: benchRows(status.transport, results)}, measure.Close(ctx, node)
}

type benchStatus struct {
	transport   string
	done, total int
}

func (s *benchStatus) starting(c measure.Case) {
	const width = 28
	bar := strings.Repeat("#", width*s.done/s.total)
	s.done++
	showStatus(fmt.Sprintf("[%-*s] %d/%d  %s %s at %s", width, bar, s.done, s.total, s.transport, c.Test, measure.Size(c.Bytes)))
}
