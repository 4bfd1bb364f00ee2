package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/tools/cli"
	"github.com/sennit-go/sennit/internal/tools/measure"
	"github.com/sennit-go/sennit/internal/wire/address"
)

func (b *bench) run(ctx context.Context, out io.Writer) error {
	take := b.local
	switch {
	case b.child:
		return measure.Child(ctx)
	case b.listen != "":
		return b.serve(ctx, out)
	case b.connect != "":
		take = b.remote
	}
	report, err := take(ctx)
	showProgress("")
	if err != nil {
		return err
	}
	report.Progress = cmp.Or(b.progress, strings.ToLower(strings.TrimSpace(os.Getenv("SENNIT_PROGRESS"))), "adaptive")
	if b.json {
		return cli.WriteJSON(out, report)
	}
	return report.write(out)
}

// local measures messages over each transport, and then collectives over each.
func (b *bench) local(ctx context.Context) (report benchReport, err error) {
	if slices.Contains(b.transports, "rdma") { // or the figures of TCP would bear its name
		if err := tryTransport(ctx, "rdma"); err != nil {
			return report, fmt.Errorf("rdma: %w; sennit info says more", err)
		}
	}
	bar := &progressBar{total: len(b.transports) * (len(b.plan.Cases) + len(b.groupPlan.Cases))}
	child := []string{"bench", "--child"}
	for _, bar.transport = range b.transports {
		if b.plan.Cases != nil {
			results, err := measure.Local(ctx, measure.Loopback(bar.transport, b.progress), child, b.plan, bar.starting)
			if err != nil {
				return report, fmt.Errorf("%s: %w", bar.transport, err)
			}
			report.Results = append(report.Results, benchRows(bar.transport, results)...)
		}
	}
	for _, bar.transport = range b.transports {
		if b.groupPlan.Cases != nil {
			results, err := measure.Job(ctx, measure.Loopback(bar.transport, b.progress), b.ranks, child, b.groupPlan, bar.starting)
			if err != nil {
				return report, fmt.Errorf("%s: %w", bar.transport, err)
			}
			for _, r := range results {
				report.Collectives = append(report.Collectives, collectiveRow{bar.transport, b.ranks, string(r.Test), r.Bytes, r.Median * 1e6})
			}
		}
	}
	return report, nil
}

// serve prints its address as soon as it listens, so that a script can pass it on.
func (b *bench) serve(ctx context.Context, out io.Writer) error {
	node, err := sennit.New(sennit.Config{Listen: strings.TrimPrefix(b.listen, address.Scheme), Transports: b.transport, Progress: b.progress})
	if err != nil {
		return err
	}
	defer measure.CloseNow(node)
	if b.json {
		err = cli.WriteJSON(out, listenReport{node.Addr(), node.HostPort()})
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
	defer measure.CloseNow(node)
	showProgress("connecting")
	dialling, cancel := context.WithTimeout(ctx, b.timeout)
	defer cancel()
	peer, err := node.Dial(dialling, b.connect)
	if errors.Is(err, context.DeadlineExceeded) {
		return benchReport{}, fmt.Errorf("no listener within %v (--timeout): %w", b.timeout, err)
	} else if err != nil {
		return benchReport{}, err
	}
	bar := &progressBar{total: len(b.plan.Cases), transport: peer.Stats().Transport}
	leading, giveUp := context.WithCancel(ctx)
	defer giveUp()
	lift := context.AfterFunc(dialling, giveUp) // any other node takes the connection too, but never the plan
	results, err := measure.Lead(leading, peer, b.plan, func(c measure.Case) { lift(); bar.starting(c) })
	if err != nil && leading.Err() != nil {
		return benchReport{}, fmt.Errorf("the node there has not begun within %v (--timeout): it is no sennit bench --listen, or is in use. To time any node, use sennit ping", b.timeout)
	} else if err != nil {
		return benchReport{}, err
	}
	return benchReport{Results: benchRows(bar.transport, results)}, measure.Close(ctx, node)
}

type progressBar struct {
	transport   string
	done, total int
}

func (p *progressBar) starting(c measure.Case) {
	const width = 28
	bar := strings.Repeat("#", width*p.done/p.total)
	p.done++
	showProgress(fmt.Sprintf("[%-*s] %d/%d  %s %s at %s", width, bar, p.done, p.total, p.transport, c.Test, measure.Size(c.Bytes)))
}
