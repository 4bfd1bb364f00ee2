// Command grpc compares packages call and stream with gRPC over loopback TCP, on the same work.
//
// It starts a second process as the server, and measures in alternating rounds. It is a module of
// its own, so that the library does not depend on gRPC:
//
//	go run -C bench/grpc .
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/sennit-go/sennit/internal/tools/measure"
)

const (
	smallBytes = 64
	largeBytes = 1 << 20
)

// A contender is a connection to the server, of one kind.
type contender struct {
	name string
	// call has a small request echoed.
	call func(ctx context.Context, request []byte) ([]byte, error)
	// upload sends message on a new stream for as long as more says so, and gives the server's count
	// of the bytes.
	upload func(ctx context.Context, message []byte, more func() bool) (uint64, error)
	close  func() error
}

// A row is one contender's result on one kind of work.
type row struct {
	Work      string    `json:"work"`
	Contender string    `json:"contender"`
	Unit      string    `json:"unit"`
	Median    float64   `json:"median"`
	Rounds    []float64 `json:"rounds"`
	// Ratio is the median, over the rounds, of this contender's figure over gRPC's.
	Ratio  float64 `json:"ratio"`
	Target *target `json:"target,omitempty"`
}

type target struct {
	AtMost  float64 `json:"at_most,omitempty"`
	AtLeast float64 `json:"at_least,omitempty"`
	Met     bool    `json:"met"`
}

var works = []struct {
	name, unit string
	measure    func(context.Context, contender, time.Duration) (float64, error)
	targets    map[string]target
}{
	{"64 B call", "µs", roundTrip, map[string]target{"sennit shm": {AtMost: 0.2}, "sennit tcp": {AtMost: 0.5}}},
	{"1 MiB stream", "GB/s", throughput, map[string]target{"sennit shm": {AtLeast: 3}}},
}

func main() {
	run := func() error { return compare(os.Args[1:], os.Stdout) }
	if slices.Contains(os.Args, serverCommand) {
		run = serve
	}
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func compare(args []string, out io.Writer) error {
	flags := flag.NewFlagSet("grpc", flag.ExitOnError)
	rounds := flags.Int("rounds", 7, "how many times to measure each contender")
	each := flags.Duration("time", 300*time.Millisecond, "how long one measurement takes")
	asJSON := flags.Bool("json", false, "print JSON")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if *rounds < 1 || *each <= 0 || flags.NArg() > 0 {
		return errors.New("--rounds and --time must be positive, and there are no arguments")
	}
	return withServer(func(contenders []contender) error {
		rows, err := measureAll(context.Background(), contenders, *rounds, *each)
		if err != nil {
			return err
		}
		if *asJSON {
			return json.NewEncoder(out).Encode(rows)
		}
		return printTable(out, rows)
	})
}

// measureAll takes the first contender as the baseline.
func measureAll(ctx context.Context, contenders []contender, rounds int, each time.Duration) (all []row, err error) {
	for _, work := range works {
		figures := make([][]float64, len(contenders))
		for round := range rounds + 1 { // the first only warms up
			for turn := range contenders {
				i := (round + turn) % len(contenders)
				figure, err := work.measure(ctx, contenders[i], each)
				if err != nil {
					return nil, fmt.Errorf("%s, %s: %w", work.name, contenders[i].name, err)
				}
				if round > 0 {
					figures[i] = append(figures[i], figure)
				}
			}
		}
		for i, c := range contenders {
			ratios := make([]float64, rounds)
			for round := range ratios {
				ratios[round] = figures[i][round] / figures[0][round]
			}
			r := row{work.name, c.name, work.unit, measure.Median(figures[i]), figures[i], measure.Median(ratios), nil}
			if t, ok := work.targets[c.name]; ok {
				t.Met = r.Ratio >= t.AtLeast && (t.AtMost == 0 || r.Ratio <= t.AtMost)
				r.Target = &t
			}
			all = append(all, r)
		}
	}
	return all, nil
}

// roundTrip gives the mean time of a call, in microseconds.
func roundTrip(ctx context.Context, c contender, limit time.Duration) (float64, error) {
	request := make([]byte, smallBytes)
	for calls, start := 1, time.Now(); ; calls++ {
		request[0] = byte(calls)
		reply, err := c.call(ctx, request)
		if err != nil {
			return 0, err
		}
		if !slices.Equal(reply, request) {
			return 0, errors.New("the reply differs from the request")
		}
		if took := time.Since(start); took >= limit {
			return took.Seconds() * 1e6 / float64(calls), nil
		}
	}
}

// throughput gives gigabytes a second, up to the server's word that it has them all.
func throughput(ctx context.Context, c contender, limit time.Duration) (float64, error) {
	message := slices.Repeat([]byte{0xa5}, largeBytes)
	sent, start := uint64(0), time.Now()
	received, err := c.upload(ctx, message, func() bool {
		if sent > 0 && time.Since(start) >= limit {
			return false
		}
		sent += largeBytes
		return true
	})
	if err == nil && received != sent {
		err = fmt.Errorf("the server counted %d bytes of %d", received, sent)
	}
	return float64(sent) / 1e9 / time.Since(start).Seconds(), err
}

func printTable(out io.Writer, rows []row) error {
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	_, _ = fmt.Fprintln(table, "work\tcontender\tmedian\trange\tof gRPC's\ttarget")
	for _, r := range rows {
		verdict := ""
		if t := r.Target; t != nil {
			verdict = fmt.Sprintf("at least %g", t.AtLeast)
			if t.AtMost > 0 {
				verdict = fmt.Sprintf("at most %g", t.AtMost)
			}
			verdict += map[bool]string{true: ": met", false: ": MISSED"}[t.Met]
		}
		_, _ = fmt.Fprintf(table, "%s\t%s\t%.2f %s\t%.2f-%.2f\t%.2f\t%s\n",
			r.Work, r.Contender, r.Median, r.Unit, slices.Min(r.Rounds), slices.Max(r.Rounds), r.Ratio, verdict)
	}
	return table.Flush()
}
