package main

import (
	"bytes"
	"log"
	"strings"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/job"
)

const page, mostBytes = 4096, 64 << 20

const (
	tagPing = iota + 1
	tagData
	tagAck
)

// A work is this rank's part in one step, and the check of what the steps have left.
type work struct {
	step  func()
	right func() bool
}

// repeat takes that many steps.
func (w work) repeat(steps int) {
	for range steps {
		w.step()
	}
}

// memory is touched only as far as the orders need it.
type memory struct {
	// Each rank sends from its own page of the pattern onwards, so that a block shows where it came from.
	pattern, in     []byte
	values, reduced []float64
}

func newMemory(ranks int) *memory {
	return &memory{make([]byte, 0, mostBytes+ranks*page), make([]byte, mostBytes), make([]float64, mostBytes/8), make([]float64, mostBytes/8)}
}

// holds says whether a block of size bytes that came in is the given block of the sender's.
func (m *memory) holds(size, block, sender, sentBlock int) bool {
	return bytes.Equal(m.in[block*size:][:size], m.pattern[sender*page+sentBlock*size:][:size])
}

// bytes gives this rank's buffers, with in cleared and out filled.
func (m *memory) bytes(g *job.Group, size int) (in, out []byte) {
	for len(m.pattern) < size+g.Size()*page {
		m.pattern = append(m.pattern, byte(1+len(m.pattern)%251))
	}
	clear(m.in[:size])
	return m.in[:size], m.pattern[g.Rank()*page:][:size]
}

func (m *memory) prepare(g *job.Group, name string, size, buffer, window int) work {
	if strings.Contains(name, "reduce") {
		return reduction(g, name, m.values[:buffer/8], m.reduced[:size/8])
	}
	rank := g.Rank()
	in, out := m.bytes(g, buffer)
	ofEach := func(sentBlock int) bool {
		for sender := range g.Size() {
			if !m.holds(size, sender, sender, sentBlock) {
				return false
			}
		}
		return true
	}
	switch name {
	case "barrier":
		return work{func() { check(g.Barrier(ctx)) }, func() bool { return barrierHeld(g) }}
	case "broadcast":
		if rank == 0 {
			in = out
		}
		return work{func() { check(job.Broadcast(ctx, g, 0, in)) }, func() bool { return rank == 0 || m.holds(size, 0, 0, 0) }}
	case "alltoall":
		return work{func() { check(job.AllToAll(ctx, g, out, in)) }, func() bool { return ofEach(rank) }}
	case "allgather":
		return work{func() { check(job.AllGather(ctx, g, out[:size], in)) }, func() bool { return ofEach(0) }}
	case "gather":
		return work{func() { check(job.Gather(ctx, g, 0, out[:size], in)) }, func() bool { return rank != 0 || ofEach(0) }}
	case "scatter":
		return work{func() { check(job.Scatter(ctx, g, 0, out, in[:size])) }, func() bool { return m.holds(size, 0, 0, rank) }}
	}
	previous := (rank + g.Size() - 1) % g.Size()
	r := &ring{rank == 0, must(g.Peer(ctx, (rank+1)%g.Size())), must(g.Peer(ctx, previous)), in, out, []byte{0}, make([]sennit.Request, window)}
	arrived := func() bool { return m.holds(size, 0, previous, 0) }
	oneWay := func() bool { return rank == 0 || arrived() }
	w, known := map[string]work{
		"latency": {r.latency, arrived}, "bothways": {r.exchange, arrived}, "halo": {r.exchange, arrived},
		"stream": {r.stream, oneWay}, "rewritten": {r.rewritten, oneWay}, "late": {r.late, oneWay},
	}[name]
	if !known {
		log.Fatalf("no work is called %s", name)
	}
	return w
}

// reduction makes element i into i+1 on rank i%ranks and i on the others, so the maxima need every rank.
func reduction(g *job.Group, name string, values, block []float64) work {
	for i := range values {
		values[i] = float64(i)
	}
	for i := g.Rank(); i < len(values); i += g.Size() {
		values[i]++
	}
	switch name {
	case "allreduce":
		return work{func() { check(job.AllReduce(ctx, g, job.Max, values)) }, func() bool { return maxima(values, 0) }}
	case "reduce":
		return work{func() { check(job.Reduce(ctx, g, job.Max, 0, values)) }, func() bool { return g.Rank() != 0 || maxima(values, 0) }}
	}
	clear(block)
	return work{func() { check(job.ReduceScatter(ctx, g, job.Max, values, block, nil)) }, func() bool { return maxima(block, g.Rank()*len(block)) }}
}

func maxima(result []float64, first int) bool {
	for i, v := range result {
		if v != float64(first+i+1) {
			return false
		}
	}
	return true
}

// barrierHeld says whether no rank left a barrier before the last had entered.
func barrierHeld(g *job.Group) bool {
	entered := now()
	check(g.Barrier(ctx))
	times := []float64{entered, -now()}
	check(job.AllReduce(ctx, g, job.Max, times))
	return times[0] <= -times[1]
}
