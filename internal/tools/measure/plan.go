package measure

import (
	"fmt"
	"time"
)

// Test is a kind of work.
type Test string

const (
	// Latency is half a blocking round trip.
	Latency Test = "latency"
	// Stream is the time per message in windows of non-blocking sends, from one buffer into one
	// buffer, with one acknowledgement a window.
	Stream Test = "bandwidth"
)

// Limits on a plan, which the process that follows it also checks.
const (
	MostBytes = 1 << 30
	MostCases = 256

	mostWindow  = 64
	mostBatches = 100
	mostBatch   = time.Minute
)

// Case is one figure to measure.
type Case struct {
	Test  Test
	Bytes int
}

// window is 64 messages up to 2 MiB, and falls to 2 at 64 MiB.
func (c Case) window() int { return min(max(2, (128<<20)/max(c.Bytes, 1)), mostWindow) }

// Plan is the work of one run.
type Plan struct {
	Timing
	Cases []Case
	// Percentiles adds a pass to each Latency case that times round trips one by one.
	Percentiles bool
}

// Result is what came of a case. Times are in seconds, for one message one way or one collective.
type Result struct {
	Case
	Mean, Median float64 // of the batches
	P50, P99     float64 // of Samples single round trips, halved
	Samples      int
}

// Sweep is a Latency case and then a Stream case for each size.
func Sweep(sizes []int, timing Timing) Plan {
	plan := Plan{Timing: timing, Percentiles: true}
	for _, size := range sizes {
		plan.Cases = append(plan.Cases, Case{Latency, size}, Case{Stream, size})
	}
	return plan
}

// run gives the result of each case. starting, unless nil, is called before each.
func (p Plan) run(starting func(Case), measure func(Case) (Result, error)) ([]Result, error) {
	var results []Result
	for _, c := range p.Cases {
		if starting != nil {
			starting(c)
		}
		result, err := measure(c)
		if err != nil {
			return nil, fmt.Errorf("%s at %s: %w", c.Test, Size(c.Bytes), err)
		}
		results = append(results, result)
	}
	return results, nil
}

// check gives the size of the largest message.
func (p Plan) check() (largest int, err error) {
	if p.Batches < 1 || p.Batches > mostBatches || p.Batch <= 0 || p.Batch > mostBatch || len(p.Cases) > MostCases {
		return 0, fmt.Errorf("a plan cannot have %d cases of %d batches of %v", len(p.Cases), p.Batches, p.Batch)
	}
	for _, c := range p.Cases {
		if c.Test != Latency && c.Test != Stream || c.Bytes < 0 || c.Bytes > MostBytes {
			return 0, fmt.Errorf("a plan cannot have the test %.40q at %d bytes", c.Test, c.Bytes)
		}
		largest = max(largest, c.Bytes)
	}
	return largest, nil
}

// Size writes a number of bytes in the largest unit that divides it.
func Size(bytes int) string {
	unit, units := 0, []string{"B", "KiB", "MiB", "GiB"}
	for ; bytes != 0 && bytes%1024 == 0 && unit < len(units)-1; unit++ {
		bytes /= 1024
	}
	return fmt.Sprintf("%d %s", bytes, units[unit])
}
