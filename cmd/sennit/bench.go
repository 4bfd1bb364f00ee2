package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/measure"
	"github.com/sennit-go/sennit/internal/settings"
)

const benchBatches = 5

type bench struct {
	transport, sizeList, progress string
	suite                         string
	ranks                         int
	listen, connect               string
	duration, timeout             time.Duration
	json, second, asRank          bool

	transports      []string
	plan, groupPlan measure.Plan // one that is not asked for has no cases
}

type benchReport struct {
	Progress    string          `json:"progress"`
	Results     []benchRow      `json:"results,omitempty"`
	Collectives []collectiveRow `json:"collectives,omitempty"`
}

type listenReport struct {
	Addr     string `json:"addr"`
	HostPort string `json:"host_port"`
}

type benchRow struct {
	Transport         string  `json:"transport"`
	Bytes             int     `json:"bytes"`
	MeanUS            float64 `json:"latency_mean_us"`
	P50US             float64 `json:"latency_p50_us"`
	P99US             float64 `json:"latency_p99_us"`
	Samples           int     `json:"latency_samples"`
	MessagesPerSecond float64 `json:"messages_per_second"`
	BytesPerSecond    float64 `json:"bytes_per_second"`
}

func benchCommand() *cobra.Command {
	b := new(bench)
	command := &cobra.Command{
		Use:   "bench",
		Short: "Measure latency, message rate, bandwidth and collectives",
		Long: `Measure latency, message rate and bandwidth between two processes, and then
the collectives in a job.

By default it starts the other processes itself, and measures each transport on
loopback. For messages between two hosts, which must share a secret, run --listen
on one and --connect on the other.`,
		Example: `  sennit bench
  sennit bench --transport shm --sizes 8,1MiB --progress poll --json
  sennit bench --suite coll --ranks 8
  sennit bench --listen :7000
  sennit bench --connect otherhost:7000`,
		Args:    cobra.NoArgs,
		PreRunE: func(c *cobra.Command, _ []string) error { return b.parse(c) },
		RunE:    func(c *cobra.Command, _ []string) error { return b.run(c.Context(), c.OutOrStdout()) },
	}
	flags := command.Flags()
	flags.StringVar(&b.suite, "suite", "all", "p2p for messages, coll for collectives, or all")
	flags.IntVarP(&b.ranks, "ranks", "n", 2, "how many ranks run the collectives")
	flags.StringVar(&b.transport, "transport", "", "shm, tcp or shm,tcp (default SENNIT_TRANSPORTS, else both)")
	flags.StringVar(&b.sizeList, "sizes", "8,1KiB,8KiB,64KiB,1MiB,16MiB,64MiB", "message sizes, up to 1GiB")
	flags.StringVar(&b.progress, "progress", "", "adaptive, block or poll (default SENNIT_PROGRESS, else adaptive)")
	flags.DurationVar(&b.duration, "time", 200*time.Millisecond, "how long to measure each figure for")
	flags.StringVar(&b.listen, "listen", "", "wait at `host:port` for one --connect, then exit")
	flags.StringVar(&b.connect, "connect", "", "measure against the --listen at `address`")
	flags.DurationVar(&b.timeout, "timeout", 30*time.Second, "how long --connect waits for the listener")
	flags.BoolVar(&b.json, "json", false, "print JSON")
	flags.BoolVar(&b.second, "second", false, "be the second process")
	flags.Lookup("second").Hidden = true
	flags.BoolVar(&b.asRank, "as-rank", false, "be a rank of the job")
	flags.Lookup("as-rank").Hidden = true
	return command
}

func (b *bench) parse(c *cobra.Command) error {
	given := c.Flags().Changed
	for _, name := range []string{"transport", "progress", "listen", "connect"} {
		if given(name) && c.Flag(name).Value.String() == "" {
			return fmt.Errorf("--%s needs a value", name)
		}
	}
	for _, name := range []string{"connect", "sizes", "time", "timeout"} {
		if given("listen") && given(name) {
			return fmt.Errorf("--%s is for the other host, and does not go with --listen", name)
		}
	}
	if err := b.checkSuite(given); err != nil {
		return err
	}
	source := "--transport"
	if b.transport == "" {
		source, b.transport = "SENNIT_TRANSPORTS", strings.TrimSpace(os.Getenv("SENNIT_TRANSPORTS"))
	}
	if b.transport == "" {
		if b.transport = "tcp"; runtime.GOOS == "linux" {
			b.transport = "shm,tcp"
		}
	}
	for name := range strings.SplitSeq(strings.ToLower(b.transport), ",") {
		if name = strings.TrimSpace(name); name != "shm" && name != "tcp" {
			return fmt.Errorf("%s is %q, but accepts shm, tcp, or both with a comma between", source, b.transport)
		} else if !slices.Contains(b.transports, name) {
			b.transports = append(b.transports, name)
		}
	}
	switch {
	case !slices.Contains([]string{"", "adaptive", "block", "poll"}, b.progress):
		return fmt.Errorf("--progress is %q, but accepts adaptive, block or poll", b.progress)
	case b.duration < time.Millisecond || b.duration > time.Minute:
		return fmt.Errorf("--time is %v, but accepts 1ms to 1m", b.duration)
	case b.timeout <= 0:
		return fmt.Errorf("--timeout is %v, but must be positive", b.timeout)
	}
	sizes, err := parseSizes(b.sizeList)
	timing := measure.Timing{Batches: benchBatches, Batch: b.duration / benchBatches}
	if b.suite != "coll" {
		b.plan = measure.Sweep(sizes, timing)
	}
	if b.suite != "p2p" {
		b.groupPlan = measure.Collectives(timing)
	}
	return err
}

func (b *bench) checkSuite(given func(flag string) bool) error {
	twoHosts := given("listen") || given("connect")
	if twoHosts && !given("suite") {
		b.suite = "p2p"
	}
	switch {
	case !slices.Contains([]string{"p2p", "coll", "all"}, b.suite):
		return fmt.Errorf("--suite is %q, but accepts p2p, coll or all", b.suite)
	case twoHosts && (b.suite != "p2p" || given("ranks")):
		return errors.New("the collectives run on one host, and do not go with --listen or --connect")
	case b.suite == "p2p" && given("ranks"):
		return errors.New("--ranks is for the collectives, and does not go with --suite p2p")
	case b.suite == "coll" && given("sizes"):
		return errors.New("--sizes is for messages, and does not go with --suite coll")
	case b.ranks < 2 || b.ranks > measure.MostRanks:
		return fmt.Errorf("--ranks is %d, but accepts 2 to %d", b.ranks, measure.MostRanks)
	}
	return nil
}

func parseSizes(list string) (sizes []int, err error) {
	for text := range strings.SplitSeq(list, ",") {
		size, err := settings.ParseBytes(text)
		if err != nil {
			return nil, fmt.Errorf("--sizes: %w", err)
		} else if size > measure.MostBytes {
			return nil, fmt.Errorf("--sizes: %q is over the limit of %s", text, measure.Size(measure.MostBytes))
		}
		sizes = append(sizes, size)
	}
	if len(sizes) > measure.MostCases/2 {
		return nil, fmt.Errorf("--sizes takes at most %d", measure.MostCases/2)
	}
	return sizes, nil
}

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

// benchRows joins each size's two results.
func benchRows(transport string, results []measure.Result) (rows []benchRow) {
	for pair := range slices.Chunk(results, 2) {
		latency, stream := pair[0], pair[1]
		rows = append(rows, benchRow{
			Transport: transport, Bytes: latency.Bytes,
			MeanUS: latency.Mean * 1e6, P50US: latency.P50 * 1e6, P99US: latency.P99 * 1e6, Samples: latency.Samples,
			MessagesPerSecond: 1 / stream.Median, BytesPerSecond: float64(stream.Bytes) / stream.Median,
		})
	}
	return rows
}

func (r benchReport) write(out io.Writer) error {
	if r.Results != nil {
		if err := r.writeMessages(out); err != nil || r.Collectives == nil {
			return err
		}
		fmt.Fprintln(out)
	}
	return r.writeCollectives(out)
}

func (r benchReport) writeMessages(out io.Writer) error {
	rows := [][]string{{"transport", "size", "latency", "p50", "p99", "messages", "bandwidth"}}
	for _, row := range r.Results {
		rows = append(rows, []string{
			row.Transport, measure.Size(row.Bytes), microseconds(row.MeanUS), microseconds(row.P50US), microseconds(row.P99US),
			scaled(row.MessagesPerSecond, "/s", "k/s", "M/s"), scaled(row.BytesPerSecond, "B/s", "kB/s", "MB/s", "GB/s"),
		})
	}
	if err := writeTable(out, tabwriter.AlignRight, rows); err != nil {
		return err
	}
	_, err := fmt.Fprintf(out, "\nLatency is the mean of half a round trip. Progress: %s. Payloads checked.\n", r.Progress)
	return err
}
