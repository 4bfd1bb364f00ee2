//go:build cgo && linux

package gpu

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/cuda"
	"github.com/sennit-go/sennit/internal/job/coll"
	"github.com/sennit-go/sennit/internal/job/reduce"
	"github.com/sennit-go/sennit/internal/testing/cudakit"
	"github.com/sennit-go/sennit/job"
)

// long is a count of float32 at which collectives work in place on the device.
const long = 1<<18 + 3

// compare runs a collective on host memory and then on the GPU, from the same data, and wants the same bits in both
// slices. It reports whether any data came from device to device.
func compare[T job.Number](e *end, what string, onGPU bool, data []T, run func(all []T) error) (direct bool) {
	e.Helper()
	all := append([]T(nil), data...)
	if onGPU {
		m := e.alloc(len(reduce.Bytes(data)))
		defer func() { e.must(m.Release()) }()
		all = cuda.Slice[T](m)
		e.must(cuda.Copy(all, data))
	}
	e.must(run(data))
	before := e.group.Node().Stats().Memory.CopiedOnce
	e.must(run(all))
	e.check(what, reduce.Bytes(all), reduce.Bytes(data))
	return e.group.Node().Stats().Memory.CopiedOnce > before
}

func (e *end) warmUp() {
	for range coll.WarmUp + 1 {
		e.must(e.group.Barrier(e.ctx))
	}
}

// collectives gives each as a call on one slice, of which it leaves a part alone. n is the length of a block.
func collectives(e *end, n int) (names []string, calls []func(all []float32) error, length int) {
	g, ctx, size := e.group, e.ctx, e.group.Size()
	counts, each := make([]int, size), make([]int, size)
	for rank := range counts {
		counts[rank], each[rank] = n-rank, n-e.rank
	}
	half, own := size*n+1, counts[e.rank]
	add := func(name string, call func(send, recv []float32) error) {
		names, calls = append(names, name), append(calls, func(all []float32) error { return call(all[:half], all[half:]) })
	}
	last := job.NewOp("last", 1, func(dst, _, right []float32) { copy(dst, right) })
	add("Broadcast", func(s, _ []float32) error { return job.Broadcast(ctx, g, 1, s[:n]) })
	add("Reduce", func(s, _ []float32) error { return job.Reduce(ctx, g, job.Sum, 1, s[:n]) })
	add("AllReduce", func(s, _ []float32) error { return job.AllReduce(ctx, g, job.Sum, s[:n]) })
	add("StartAllReduce", func(s, _ []float32) error { return job.StartAllReduce(g, job.Avg, s[:n]).Wait(ctx) })
	add("custom AllReduce", func(s, _ []float32) error { return job.AllReduce(ctx, g, last, s[:n]) })
	add("Scan", func(s, _ []float32) error { return job.Scan(ctx, g, job.Avg, s[:n]) })
	add("ExScan", func(s, _ []float32) error { return job.ExScan(ctx, g, job.Max, s[:n]) })
	add("Gather", func(s, r []float32) error { return job.Gather(ctx, g, 1, s[:n], r) })
	add("GatherV", func(s, r []float32) error { return job.GatherV(ctx, g, 0, s[:own], r, counts) })
	add("Scatter", func(s, r []float32) error { return job.Scatter(ctx, g, 1, s[:size*n], r[:n]) })
	add("ScatterV", func(s, r []float32) error { return job.ScatterV(ctx, g, 0, s, counts, r[:own]) })
	add("AllGather", func(s, r []float32) error { return job.AllGather(ctx, g, s[:n], r) })
	add("AllGather in place", func(_, r []float32) error { return job.AllGather(ctx, g, r[e.rank*n:][:n], r) })
	add("AllGather with an overlap", func(_, r []float32) error { return job.AllGather(ctx, g, r[1:][:n], r) })
	add("AllGatherV", func(s, r []float32) error { return job.AllGatherV(ctx, g, s[:own], r, counts) })
	add("AllToAll", func(s, r []float32) error { return job.AllToAll(ctx, g, s[:size*n], r) })
	add("AllToAllV", func(s, r []float32) error { return job.AllToAllV(ctx, g, s, counts, r, each) })
	add("ReduceScatter", func(s, r []float32) error { return job.ReduceScatter(ctx, g, job.Sum, s, r[:own], counts) })
	return names, calls, 2 * half
}

func numbers(seed, n int) []float32 {
	data := make([]float32, n)
	for i, b := range pattern(seed, n) {
		data[i] = float32(b) / 7
	}
	return data
}

func TestCollectivesGiveWhatTheyDoOnTheHost(t *testing.T) {
	for _, c := range []struct {
		setup
		size, onHost int // the one rank with host memory, or -1
	}{{overShm, 2, -1}, {overShm, 3, -1}, {overShm, 3, 0}, {overTCP, 2, -1}, {oneProcess, 4, 1}} {
		t.Run(fmt.Sprint(c.name, " ", c.size, " ", c.onHost), func(t *testing.T) {
			c.job(t, c.size, func(e *end) {
				for _, n := range []int{long, 10} { // the first of them come before the group has a segment
					names, calls, length := collectives(e, n)
					for i, call := range calls {
						direct := compare(e, names[i], e.rank != c.onHost, numbers(100*e.rank+i, length), call)
						if all := names[i][:3] == "All" || names[i] == "ReduceScatter"; all && i != 13 && c.onHost < 0 && direct != (n == long && c.direct()) {
							e.Errorf("%s of %d: from device to device is %v", names[i], n, direct)
						}
					}
				}
			})
		})
	}
}

// reductions has every operation work on random bits, which the halves' many NaNs and infinities come from.
func reductions[T job.Number](e *end, specials []T, ops ...job.Op) {
	data := make([]T, (1<<20)/len(reduce.Bytes(make([]T, 1)))+1)
	for i, op := range ops {
		copy(reduce.Bytes(data), pattern(10*i+e.rank, len(reduce.Bytes(data))))
		for j := range len(specials) * len(specials) { // each with each
			data[j] = specials[[]int{j % len(specials), j / len(specials)}[e.rank%2]]
		}
		what := fmt.Sprintf("operation %d on %T", i, data)
		direct := compare(e, what, true, data, func(all []T) error { return job.AllReduce(e.ctx, e.group, op, all) })
		if _, half := any(data).([]job.Float16); !direct && !cudakit.IsStandIn() && (!half || i != 4) {
			e.Errorf("%s had no kernel", what)
		}
	}
}

func TestReductionsGiveTheBitsOfTheHost(t *testing.T) {
	overShm.job(t, 3, func(e *end) {
		e.warmUp()
		integer := []job.Op{job.Sum, job.Prod, job.Min, job.Max, job.And, job.Or, job.Xor}
		float := []job.Op{job.Sum, job.Prod, job.Min, job.Max, job.Avg}
		reductions[int8](e, nil, integer...)
		reductions[uint32](e, nil, integer...)
		reductions[job.Float16](e, []job.Float16{0, 0x8000, 1, 0x7bff, 0x7c00, 0xfc00, 0x7c01, 0xfe02}, float...)
		if cudakit.IsStandIn() { // whose kernels treat no NaN as Sennit's do
			return
		}
		reductions[uint8](e, nil, integer...)
		reductions[int16](e, nil, integer...)
		reductions[uint16](e, nil, integer...)
		reductions[int32](e, nil, integer...)
		reductions[int](e, nil, integer...)
		reductions[uint64](e, nil, integer...)
		reductions[job.BFloat16](e, []job.BFloat16{0, 0x8000, 1, 0x7f7f, 0x7f80, 0xff80, 0x7f81, 0xffc2}, float...)
		edges := []float64{0, math.Copysign(0, -1), 1e-45, 5e-324, math.MaxFloat32, math.Inf(1), math.Inf(-1), math.NaN(), math.Float64frombits(0xfff4 << 48)}
		narrow := make([]float32, len(edges))
		for i, x := range edges {
			narrow[i] = float32(x)
		}
		reductions(e, narrow, float...)
		reductions(e, edges, float...)
	})
}

func TestAStartedCollectiveWaitsForEarlierWorkAlone(t *testing.T) {
	for _, size := range []int{8, 4 * long} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			overTCP.job(t, 2, func(e *end) {
				if e.rank == 0 {
					e.must(job.Broadcast(e.ctx, e.group, 1, make([]byte, 1)))
					got := make([]byte, size)
					e.must(job.Broadcast(e.ctx, e.group, 1, got))
					e.check("the data", got, bytes.Repeat([]byte{7}, size))
					return
				}
				m, stream := e.alloc(size), cudakit.NewStream()
				m.SetStream(stream)
				e.must(job.Broadcast(e.ctx, e.group, 1, m.Bytes()[:1]))
				earlier := cudakit.Hold(stream)
				cudakit.Fill(m.Bytes(), 7, stream)
				started := job.StartBroadcast(e.group, 1, m.Bytes())
				defer cudakit.Hold(stream)()
				earlier()
				e.must(started.Wait(e.ctx))
			})
		})
	}
}

func TestACollectiveFailsEverywhereWithAGPU(t *testing.T) {
	for _, n := range []int{10, long} {
		t.Run(fmt.Sprint(n), func(t *testing.T) {
			overShm.job(t, 2, func(e *end) {
				data := cuda.Slice[float32](e.alloc(4 * n))
				if e.warmUp(); e.rank == 1 {
					cudakit.Fault()
				}
				err := job.AllReduce(e.ctx, e.group, job.Sum, data)
				if e.rank == 1 {
					e.want(err, sennit.ErrDevice)
				} else if !errors.Is(err, job.ErrRevoked) {
					e.Fatalf("got the error %v", err)
				}
			})
		})
	}
}

// From 12 ranks, they first combine checksums of their counts, in host memory.
func TestAllToAllVAmongMany(t *testing.T) {
	const size, n = 12, long / 8
	oneProcess.job(t, size, func(e *end) {
		counts := slices.Repeat([]int{n}, size)
		for range 2 {
			compare(e, "AllToAllV", true, numbers(e.rank, 2*size*n), func(all []float32) error {
				return job.AllToAllV(e.ctx, e.group, all[:size*n], counts, all[size*n:], counts)
			})
			e.warmUp()
		}
	})
}
