package stream_test

import (
	"runtime"
	"testing"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/stream"
)

func bytesInUse() int64 {
	var m runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&m)
	return int64(m.HeapInuse + m.StackInuse)
}

// BenchmarkIdleStreams weighs both ends of 10,000 streams that have each carried a message each way.
func BenchmarkIdleStreams(b *testing.B) {
	const count, mostMiB = 10_000, 50
	payload := make([]byte, 8<<10)
	for b.Loop() {
		p := newPair(b, sennit.Config{}, stream.Config{})
		before, goroutines := bytesInUse(), runtime.NumGoroutine()
		var ends []*stream.Stream
		for range count {
			near, far := p.open()
			p.check(near.Write(p.ctx, payload))
			p.check(far.Write(p.ctx, payload))
			p.wantRead(near, payload)
			p.wantRead(far, payload)
			ends = append(ends, near, far)
		}
		mib := float64(bytesInUse()-before) / (1 << 20)
		b.ReportMetric(mib, "MiB")
		b.ReportMetric(float64(runtime.NumGoroutine()-goroutines), "goroutines")
		if mib >= mostMiB {
			b.Errorf("%d idle streams take %.1f MiB", len(ends)/2, mib)
		}
		runtime.KeepAlive(ends)
	}
}
