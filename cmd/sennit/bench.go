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
	listen, connect               string
	duration, timeout             time.Duration
	json, second                  bool

	transports []string
	plan       measure.Plan
}

type benchReport struct {
	Progress string     `json:"progress"`
	Results  []benchRow `json:"results"`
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
		Short: "Measure latency, message rate and bandwidth between two processes",
		Long: `Measure latency, message rate and bandwidth between two processes.

By default it starts the second process itself, and measures each transport on
loopback. Between two hosts, which must share a secret, run --listen on one and
--connect on the other.`,
		Example: `  sennit bench
  sennit bench --transport shm --sizes 8,1MiB --progress poll --json
  sennit bench --listen :7000
  sennit bench --connect otherhost:7000`,
		Args:    cobra.NoArgs,
		PreRunE: func(c *cobra.Command, _ []string) error { return b.parse(c) },
		RunE:    func(c *cobra.Command, _ []string) error { return b.run(c.Context(), c.OutOrStdout()) },
	}
	flags := command.Flags()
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
	b.plan = measure.Sweep(sizes, measure.Timing{Batches: benchBatches, Batch: b.duration / benchBatches})
	return err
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
	case b.listen != "":
		return b.serve(ctx, out)
	case b.connect != "":
		take = b.remote
	}
	rows, err := take(ctx)
	showStatus("")
	if err != nil {
		return err
	}
	mode := cmp.Or(b.progress, strings.ToLower(strings.TrimSpace(os.Getenv("SENNIT_PROGRESS"))), "adaptive")
	report := benchReport{Progress: mode, Results: rows}
	if b.json {
		return writeJSON(out, report)
	}
	return report.write(out)
}

func (b *bench) local(ctx context.Context) (rows []benchRow, err error) {
	status := &benchStatus{total: len(b.transports) * len(b.plan.Cases)}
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
		err = writeJSON(out, map[string]string{"addr": node.Addr(), "host_port": node.HostPort()})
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

func (b *bench) remote(ctx context.Context) ([]benchRow, error) {
	node, err := sennit.New(sennit.Config{Transports: b.transport, Progress: b.progress})
	if err != nil {
		return nil, err
	}
	defer measure.Drop(node)
	showStatus("connecting")
	dialling, cancel := context.WithTimeout(ctx, b.timeout)
	defer cancel()
	peer, err := node.Dial(dialling, b.connect)
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("no listener within %v (--timeout): %w", b.timeout, err)
	} else if err != nil {
		return nil, err
	}
	status := &benchStatus{total: len(b.plan.Cases), transport: peer.Stats().Transport}
	results, err := measure.Lead(ctx, peer, b.plan, status.starting)
	if err != nil {
		return nil, err
	}
	return benchRows(status.transport, results), measure.Close(ctx, node)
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
