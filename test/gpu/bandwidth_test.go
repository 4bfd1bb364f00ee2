//go:build cgo && linux

package gpu

import (
	"fmt"
	"os"
	"slices"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/cuda"
	"github.com/sennit-go/sennit/internal/testing/cudakit"
	"github.com/sennit-go/sennit/job"
)

const (
	turns     = 11 // of Sennit and the bare copy, which alternate. The medians are printed.
	inOneTurn = 8
)

// A table has Sennit's speed beside that of cuMemcpy and cuCtxSynchronize, between the same kinds of memory in one process.
type table struct{ *tabwriter.Writer }

// row times work, which moves size bytes inOneTurn times. With burst, the bare copies are waited for together too.
func (t table) row(e *end, name string, from, to kind, size int, burst bool, work func()) {
	var ours, bare []time.Duration
	var src, dst []byte
	if e.rank == 0 {
		src, dst = e.filled(from, make([]byte, size)), e.filled(to, make([]byte, size))
	}
	copies := func() {
		for i := 0; i < inOneTurn && e.rank == 0; i++ {
			if cudakit.Copy(dst, src); !burst || i == inOneTurn-1 {
				cudakit.Synchronize()
			}
		}
	}
	secondRun := func(run func()) time.Duration { // the first wakes the other rank
		run()
		began := time.Now()
		run()
		return time.Since(began)
	}
	for range turns {
		ours, bare = append(ours, secondRun(work)), append(bare, secondRun(copies))
		e.must(e.group.Barrier(e.ctx))
	}
	if e.rank != 0 {
		return
	}
	median := func(times []time.Duration) float64 {
		return slices.Sorted(slices.Values(times))[turns/2].Seconds() / inOneTurn
	}
	fmt.Fprintf(t, "%s\t%s to %s\t%d\t%.1f\t%.1f\t%.1f\t%.2f\t\n", name, from, to, size,
		median(ours)*1e6, float64(size)/median(ours)/1e9, float64(size)/median(bare)/1e9, median(bare)/median(ours))
}

func (t table) messages(e *end, from, to kind, size int, burst bool) {
	name, mem := e.name+", one message at a time", e.filled([]kind{to, from}[e.rank], make([]byte, size))
	if burst {
		name = fmt.Sprint(e.name, ", ", inOneTurn, " messages at a time")
	}
	t.row(e, name, from, to, size, burst, func() {
		var requests []sennit.Request
		for range inOneTurn {
			if e.rank == 0 {
				requests = append(requests, e.peer.StartRecv(0, mem))
			} else {
				requests = append(requests, e.peer.StartSend(0, mem))
			}
			if !burst {
				e.must(sennit.WaitAll(e.ctx, requests))
			}
		}
		e.must(sennit.WaitAll(e.ctx, requests))
	})
}

func (t table) repeat(e *end, name string, size int, do func() error) {
	t.row(e, name, gpu, gpu, size, false, func() {
		for range inOneTurn {
			e.must(do())
		}
	})
}

// BenchmarkBandwidth prints a table of its own, for two ranks on one GPU. Two processes take turns on that, which
// slows whatever has both use it.
func BenchmarkBandwidth(b *testing.B) {
	const most = 256 << 20
	t := table{tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)}
	fmt.Fprintln(t, "\nwork\tmemory\tbytes\tµs\tGB/s\tcuMemcpy GB/s\tratio\t")
	for _, s := range []setup{overShm, overTCP, oneProcess} {
		b.Run(s.name, func(b *testing.B) {
			s.job(b, 2, func(e *end) {
				var err error
				e.node = e.group.Node()
				e.peer, err = e.group.Peer(e.ctx, 1-e.rank)
				e.must(err)
				if s == overTCP {
					t.messages(e, gpu, gpu, most/4, false)
					t.messages(e, host, host, most/4, false)
					return
				}
				m := e.alloc(most)
				for _, size := range []int{8, 1 << 20, most} {
					t.repeat(e, s.name+", allreduce", size, func() error { return job.AllReduce(e.ctx, e.group, job.Sum, cuda.Slice[float32](m)[:size/4]) })
				}
				if s == oneProcess {
					return
				}
				for _, size := range []int{8, 1 << 20, 16 << 20, most} {
					t.messages(e, gpu, gpu, size, false)
				}
				t.messages(e, gpu, gpu, most, true)
				t.messages(e, gpu, host, most/4, false)
				t.messages(e, host, gpu, most/4, false)
				t.messages(e, host, host, most/4, false)

				region := e.expose(m.Bytes())
				remote, local := e.open(), e.alloc(most).Bytes()[:(1-e.rank)*most]
				t.repeat(e, "shm, put", most, func() error { return remote.Put(e.ctx, 0, local) })
				t.repeat(e, "shm, get", most, func() error { return remote.Get(e.ctx, 0, local) })
				e.meet()
				e.must(region.Close(e.ctx))
			})
			b.ReportMetric(0, "ns/op")
		})
	}
	if err := t.Flush(); err != nil {
		b.Fatal(err)
	}
}
