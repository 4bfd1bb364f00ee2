package main

import (
	"slices"
	"testing"
	"time"

	"github.com/sennit-go/sennit/examples/internal/jobtest"
)

// BenchmarkHealing times from a kill until every rank, the replacement too, has finished a round. It also
// gives what a rank that is spared holds at the start and at the end.
//
//	go test -run '^$' -bench Healing -benchtime 50x ./examples/train
func BenchmarkHealing(b *testing.B) {
	for _, transports := range []string{"shm", "tcp"} {
		b.Run(transports, func(b *testing.B) {
			k := keep(b, jobtest.Job{Ranks: fullSize, Respawn: 100_000, Transports: transports})
			survivor := k.first(fullSize - 1)
			start := k.usage(survivor, 10)
			var times []time.Duration
			for b.Loop() {
				began := time.Now()
				k.kill(func(n note) bool { return n.PID != survivor })
				k.awaitSize(fullSize)
				times = append(times, time.Since(began))
			}
			slices.Sort(times)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(1e3*times[len(times)/2].Seconds(), "median-ms")
			b.ReportMetric(1e3*times[len(times)-1].Seconds(), "worst-ms")
			for when, u := range map[string]usage{"start": start, "end": k.usage(survivor, 10)} {
				b.ReportMetric(float64(u.Goroutines), when+"-goroutines")
				b.ReportMetric(float64(u.Descriptors), when+"-descriptors")
				b.ReportMetric(float64(u.HeapBytes>>10), when+"-heap-KiB")
			}
			k.wantTheUndisturbedResult(fullSize, len(times))
		})
	}
}
