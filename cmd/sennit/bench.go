package main

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sennit-go/sennit/internal/settings"
	"github.com/sennit-go/sennit/internal/tools/measure"
)

const benchBatches = 5

type bench struct {
	transport, sizeList, progress string
	suite                         string
	ranks                         int
	listen, connect               string
	duration, timeout             time.Duration
	json, child                   bool

	transports      []string
	plan, groupPlan measure.Plan // one that is not asked for has no cases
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
	flags.StringVar(&b.transport, "transport", "", "shm, tcp, rdma, or several with commas between (default SENNIT_TRANSPORTS, else shm,tcp)")
	flags.StringVar(&b.sizeList, "sizes", "8,1KiB,8KiB,64KiB,1MiB,16MiB,64MiB", "message sizes, up to 1GiB")
	flags.StringVar(&b.progress, "progress", "", "adaptive, block or poll (default SENNIT_PROGRESS, else adaptive)")
	flags.DurationVar(&b.duration, "time", 200*time.Millisecond, "how long to measure each figure for")
	flags.StringVar(&b.listen, "listen", "", "wait at `host:port` for one --connect, then exit")
	flags.StringVar(&b.connect, "connect", "", "measure against the --listen at `address`")
	flags.DurationVar(&b.timeout, "timeout", 30*time.Second, "how long --connect waits for the listener")
	flags.BoolVar(&b.json, "json", false, "print JSON")
	flags.BoolVar(&b.child, "child", false, "be one of the other processes")
	flags.Lookup("child").Hidden = true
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
		b.transport = "tcp"
		if runtime.GOOS == "linux" {
			b.transport = "shm,tcp"
		}
	}
	for name := range strings.SplitSeq(strings.ToLower(b.transport), ",") {
		if name = strings.TrimSpace(name); name != "shm" && name != "tcp" && name != "rdma" {
			return fmt.Errorf("%s is %q, but accepts shm, tcp, rdma, or several with commas between", source, b.transport)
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
	case b.ranks < 2 || b.ranks > measure.MostMeasuredRanks:
		return fmt.Errorf("--ranks is %d, but accepts 2 to %d", b.ranks, measure.MostMeasuredRanks)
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
