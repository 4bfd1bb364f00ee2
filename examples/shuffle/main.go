// Shuffle sends each of many key-value pairs to the rank that its key hashes to, as a distributed
// join or group-by does, checks the result, and reports the speed.
//
//	sennit run -n 4 ./shuffle -pairs 4000000
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/job"
)

// A partition is keys and values in turn.
type partition []uint64

const pairBytes = 16

func main() {
	pairs := flag.Uint("pairs", 1<<20, "how many pairs each rank starts with")
	flag.Parse()
	if err := run(context.Background(), int(*pairs)); err != nil {
		log.Fatal(err) // the other ranks see this one go, and fail too
	}
}

func run(ctx context.Context, pairs int) error {
	g, err := job.Join(ctx, sennit.Config{})
	if err != nil {
		return err
	}
	before := generate(g.Rank(), pairs)
	if err := g.Barrier(ctx); err != nil {
		return err
	}
	began := time.Now()
	after, err := shuffle(ctx, g, before)
	if err != nil {
		return err
	}
	if err := g.Barrier(ctx); err != nil { // the slowest rank sets the time
		return err
	}
	seconds := time.Since(began).Seconds()
	if err := verify(ctx, g, before, after); err != nil {
		return err
	}
	if total := pairs * g.Size(); g.Rank() == 0 {
		fmt.Printf("shuffled and verified %d pairs on %d ranks: %.3f s, %.3g GB/s\n", total, g.Size(), seconds, float64(total*pairBytes)/seconds/1e9)
	}
	return g.Leave(ctx)
}

func generate(rank, pairs int) partition {
	random := rand.NewPCG(1, uint64(rank))
	p := make(partition, 2*pairs)
	for i := range p {
		p[i] = random.Uint64()
	}
	return p
}

func hash(x uint64) uint64 {
	x = (x ^ x>>32) * 0x9e3779b97f4a7c15
	return x ^ x>>32
}

func owner(key uint64, ranks int) int { return int(hash(key) >> 32 * uint64(ranks) >> 32) }

func shuffle(ctx context.Context, g *job.Group, p partition) (partition, error) {
	// Sort the pairs by owner: count, then place.
	sendCounts, recvCounts := make([]int, g.Size()), make([]int, g.Size())
	for i := 0; i < len(p); i += 2 {
		sendCounts[owner(p[i], g.Size())] += 2
	}
	next := make([]int, g.Size())
	for rank := 1; rank < g.Size(); rank++ {
		next[rank] = next[rank-1] + sendCounts[rank-1]
	}
	send := make(partition, len(p))
	for i := 0; i < len(p); i += 2 {
		at := &next[owner(p[i], g.Size())]
		send[*at], send[*at+1] = p[i], p[i+1]
		*at += 2
	}

	if err := job.AllToAll(ctx, g, sendCounts, recvCounts); err != nil {
		return nil, err
	}
	total := 0
	for _, count := range recvCounts {
		total += count
	}
	recv := make(partition, total)
	return recv, job.AllToAllV(ctx, g, send, sendCounts, recv, recvCounts)
}

// verify checks that each pair is with its owner, and that the job has the pairs that it started with.
func verify(ctx context.Context, g *job.Group, before, after partition) error {
	for pair := range slices.Chunk(after, 2) {
		if want := owner(pair[0], g.Size()); want != g.Rank() {
			return fmt.Errorf("rank %d has the key %x, which belongs to rank %d", g.Rank(), pair[0], want)
		}
	}
	sums := []uint64{uint64(len(before) / 2), uint64(len(after) / 2), checksum(before), checksum(after)}
	if err := job.AllReduce(ctx, g, job.Sum, sums); err != nil {
		return err
	}
	if sums[0] != sums[1] || sums[2] != sums[3] {
		return fmt.Errorf("%d pairs with checksum %x became %d with checksum %x", sums[0], sums[2], sums[1], sums[3])
	}
	return nil
}

// checksum does not depend on the order of the pairs.
func checksum(p partition) (sum uint64) {
	for pair := range slices.Chunk(p, 2) {
		sum += hash(hash(pair[0]) + pair[1])
	}
	return sum
}
