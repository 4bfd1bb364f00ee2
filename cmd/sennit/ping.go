package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/tools/cli"
	"github.com/sennit-go/sennit/internal/tools/measure"
	"github.com/sennit-go/sennit/internal/wire/address"
)

type ping struct {
	count             int
	interval, timeout time.Duration
	json              bool
}

type pingReport struct {
	Addr      string        `json:"addr"`
	SecretOf  int           `json:"secret_of_pid,omitempty"` // the rank whose job's secret was used
	Tried     []pingAttempt `json:"tried"`
	Peer      sennit.ID     `json:"peer,omitzero"`
	Transport string        `json:"transport,omitempty"`
	Fallback  string        `json:"fallback,omitempty"`
	TLS       bool          `json:"tls"`
	Links     []pingLink    `json:"links"`
	RTTsUS    []float64     `json:"rtt_us"`
	Health    string        `json:"health,omitempty"`
	Error     string        `json:"error,omitempty"`
}

type pingAttempt struct {
	Addr  string `json:"addr"`
	Error string `json:"error,omitempty"`
}

type pingLink struct {
	Local  string `json:"local,omitempty"`
	Remote string `json:"remote,omitempty"`
}

func pingCommand() *cobra.Command {
	p := new(ping)
	command := &cobra.Command{
		Use:   "ping ADDR",
		Short: "Connect to a node, and show the way there, its round-trip time and its health",
		Long: `Connect to a node, and show what was tried, the links chosen, the round-trip time
and the node's health. ADDR is a node's address, a plain host:port, or Dask's
sennit://host:port. The node sees a peer arrive and close, and gets no message.

For a rank of your own "sennit run" job on this host, ping uses that job's secret,
unless SENNIT_SECRET is set.`,
		Args:    cobra.ExactArgs(1),
		PreRunE: func(_ *cobra.Command, args []string) error { return p.check(args[0]) },
		RunE:    func(c *cobra.Command, args []string) error { return p.run(c.Context(), c.OutOrStdout(), args[0]) },
	}
	flags := command.Flags()
	flags.IntVarP(&p.count, "count", "c", 5, "how many round trips to time")
	flags.DurationVar(&p.interval, "interval", 100*time.Millisecond, "the pause between round trips")
	flags.DurationVar(&p.timeout, "timeout", 5*time.Second, "how long to wait for the connection, and for each answer")
	flags.BoolVar(&p.json, "json", false, "print JSON")
	return command
}

func (p *ping) check(addr string) error {
	switch {
	case p.count < 1:
		return fmt.Errorf("--count is %d, but must be at least 1", p.count)
	case p.timeout <= 0:
		return fmt.Errorf("--timeout is %v, but must be positive", p.timeout)
	case p.interval < 0:
		return fmt.Errorf("--interval is %v, but cannot be negative", p.interval)
	}
	_, err := address.Parse(addr)
	return err
}

// run prints what the probe found out, even if the probe then failed.
func (p *ping) run(ctx context.Context, out io.Writer, addr string) error {
	report := pingReport{Addr: addr, Tried: []pingAttempt{}, Links: []pingLink{}, RTTsUS: []float64{}}
	err := p.probe(ctx, &report)
	showProgress("")
	if !p.json {
		return errors.Join(err, report.write(out))
	}
	if err != nil {
		report.Error = err.Error()
	}
	return errors.Join(err, cli.WriteJSON(out, report))
}

func (p *ping) probe(ctx context.Context, report *pingReport) error {
	showProgress("connecting")
	dialling, cancel := context.WithTimeout(ctx, p.timeout)
	defer cancel()
	var config sennit.Config
	addr, rank := report.Addr, findLocalRank(dialling, report.Addr)
	if rank != nil && !secretIsChosen() {
		addr, config.Secret, report.SecretOf = rank.Addr.String(), rank.secret, rank.PID
	}
	node, err := sennit.New(config)
	if err != nil {
		return err
	}
	defer measure.CloseNow(node)
	peer, err := node.TryDial(dialling, addr)
	if failed, ok := errors.AsType[*sennit.DialError](err); ok {
		report.addTried(failed.Tried)
		return fmt.Errorf("cannot connect: %w", adviseOnSecret(p.explain(failed.Cause), rank))
	} else if err != nil {
		return err
	}
	stats := peer.Stats()
	report.addTried(stats.Tried)
	report.Peer, report.Transport, report.Fallback, report.TLS = peer.ID(), stats.Transport, stats.Fallback, stats.TLS
	for _, link := range stats.Links {
		report.Links = append(report.Links, pingLink{link.Local, link.Remote})
	}
	err = p.roundTrips(ctx, peer, report)
	report.Health = peer.Health().String()
	if err != nil {
		return err
	}
	closing, cancel := context.WithTimeout(ctx, p.timeout)
	defer cancel()
	return node.Close(closing)
}

func (p *ping) roundTrips(ctx context.Context, peer *sennit.Peer, report *pingReport) error {
	for i := 1; ; i++ {
		waiting, cancel := context.WithTimeout(ctx, p.timeout)
		rtt, err := peer.Ping(waiting)
		cancel()
		if err != nil {
			return fmt.Errorf("round trip %d: %w", i, p.explain(err))
		}
		report.RTTsUS = append(report.RTTsUS, rtt.Seconds()*1e6)
		if i == p.count {
			return nil
		}
		showProgress(fmt.Sprintf("%d/%d  %s", i, p.count, microseconds(rtt.Seconds()*1e6)))
		select {
		case <-time.After(p.interval):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (p *ping) explain(err error) error {
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("no answer within %v (--timeout)", p.timeout)
	}
	return err
}

func (r *pingReport) addTried(tried []sennit.Attempt) {
	for _, attempt := range tried {
		each := pingAttempt{Addr: attempt.Addr}
		if attempt.Err != nil {
			each.Error = attempt.Err.Error()
		}
		r.Tried = append(r.Tried, each)
	}
}

func (r *pingReport) write(out io.Writer) error {
	var rows [][]string
	add := func(label, format string, args ...any) {
		rows = append(rows, []string{label, fmt.Sprintf(format, args...)})
	}
	if r.SecretOf != 0 {
		add("secret", "that of the job of pid %d", r.SecretOf)
	}
	for _, attempt := range r.Tried {
		if attempt.Error == "" {
			attempt.Error = "answered"
		}
		add("tried", "%s: %s", attempt.Addr, attempt.Error)
	}
	if r.Transport == "" {
		return cli.WriteTable(out, 0, rows)
	}
	add("peer", "%v", r.Peer)
	for _, link := range r.Links {
		switch {
		case link.Remote == "":
			add("link", "shared memory")
		case r.TLS:
			add("link", "tcp %s -> %s, with TLS", link.Local, link.Remote)
		default:
			add("link", "tcp %s -> %s", link.Local, link.Remote)
		}
	}
	if r.Fallback != "" {
		add("not shm", "%s", r.Fallback)
	}
	if times := r.RTTsUS; len(times) > 0 {
		add("round trip", "least %s, median %s, most %s, of %d",
			microseconds(slices.Min(times)), microseconds(measure.Median(times)), microseconds(slices.Max(times)), len(times))
	}
	add("health", "%s", r.Health)
	return cli.WriteTable(out, 0, rows)
}
