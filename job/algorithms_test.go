package job

import (
	"context"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/testing/golden"
)

// A wiretap sees every message of a cluster's collectives. It gives each rank a space of its own
// for them, and carries the messages from the sender's to the receiver's.
type wiretap struct {
	mu      sync.Mutex
	tags    []sennit.Tag
	lengths map[[2]int][]int // by sender and receiver
	sums    map[[2]int]uint32
}

func tappedSpace(g *Group) string { return fmt.Sprint("tapped ", g.Rank()) }

func (c *cluster) wiretap() *wiretap {
	w := &wiretap{lengths: map[[2]int][]int{}, sums: map[[2]int]uint32{}}
	var relays sync.WaitGroup
	c.Cleanup(relays.Wait)
	for _, g := range c.groups {
		g.team = silentTeam(g, tappedSpace(g))
	}
	for from, sender := range c.groups {
		for to, receiver := range c.groups {
			if from != to {
				relays.Go(func() { w.relay(c.Context(), sender, receiver) })
			}
		}
	}
	return w
}

// relay runs until the test ends. If it fails sooner, the collective hangs and says so.
func (w *wiretap) relay(ctx context.Context, sender, receiver *Group) {
	source, sourceErr := receiver.Peer(ctx, sender.Rank())
	target, targetErr := sender.Peer(ctx, receiver.Rank())
	in, out := receiver.Node().Space(tappedSpace(sender)), sender.Node().Space(tappedSpace(receiver))
	for pair := [2]int{sender.Rank(), receiver.Rank()}; sourceErr == nil && targetErr == nil; {
		payload, info, err := in.RecvNew(ctx, sennit.Match{Peer: source, Ignore: sennit.AnyTag}, 1<<30)
		if err != nil {
			return
		}
		w.mu.Lock()
		w.tags = append(w.tags, info.Tag)
		w.lengths[pair] = append(w.lengths[pair], len(payload))
		w.sums[pair] = crc32.Update(w.sums[pair], crc32.IEEETable, payload)
		w.mu.Unlock()
		targetErr = out.Send(ctx, target, info.Tag, payload)
	}
}

// take describes the messages since the last call.
func (w *wiretap) take(size int) string {
	w.mu.Lock()
	defer w.mu.Unlock()
	var lines []string
	var sums []byte
	for from := range size {
		var sent []string
		for to := range size {
			if lengths := w.lengths[[2]int{from, to}]; lengths != nil {
				sent = append(sent, fmt.Sprintf("%d%v", to, lengths))
				sums = fmt.Appendf(sums, "%08x", w.sums[[2]int{from, to}])
			}
		}
		if sent != nil {
			lines = append(lines, fmt.Sprintf("%d to %s;", from, strings.Join(sent, ", ")))
		}
	}
	head := fmt.Sprintf("tag %016x, data %08x;\n", slices.Compact(w.tags), crc32.ChecksumIEEE(sums))
	w.tags = nil
	clear(w.lengths)
	clear(w.sums)
	return head + strings.Join(lines, "\n")
}

// callByName runs a collective on n records of width elements, or on blocks of that many. The root is
// rank 1, and in the forms with counts rank i's block has i records more.
func callByName[T Number](ctx context.Context, g *Group, name string, n int, op Op, width int) error {
	n *= width
	data := func(n int) []T {
		b := make([]T, n)
		for i := range b {
			b[i] = T(i%251 + 17*g.Rank())
		}
		return b
	}
	counts, crossed, total := make([]int, g.Size()), make([]int, g.Size()), 0
	for rank := range counts {
		counts[rank], crossed[rank] = n+rank*width, n+g.Rank()*width
		total += counts[rank]
	}
	all, own := n*g.Size(), counts[g.Rank()]
	return map[string]func() error{
		"Barrier":       func() error { return g.Barrier(ctx) },
		"Broadcast":     func() error { return Broadcast(ctx, g, 1, data(n)) },
		"Reduce":        func() error { return Reduce(ctx, g, op, 1, data(n)) },
		"AllReduce":     func() error { return AllReduce(ctx, g, op, data(n)) },
		"Gather":        func() error { return Gather(ctx, g, 1, data(n), data(all)) },
		"GatherV":       func() error { return GatherV(ctx, g, 1, data(own), data(total), counts) },
		"Scatter":       func() error { return Scatter(ctx, g, 1, data(all), data(n)) },
		"ScatterV":      func() error { return ScatterV(ctx, g, 1, data(total), counts, data(own)) },
		"AllGather":     func() error { return AllGather(ctx, g, data(n), data(all)) },
		"AllGatherV":    func() error { return AllGatherV(ctx, g, data(own), data(total), counts) },
		"AllToAll":      func() error { return AllToAll(ctx, g, data(all), data(all)) },
		"AllToAllV":     func() error { return AllToAllV(ctx, g, data(total), counts, data(own*g.Size()), crossed) },
		"ReduceScatter": func() error { return ReduceScatter(ctx, g, op, data(total), data(own), counts) },
		"Scan":          func() error { return Scan(ctx, g, op, data(n)) },
		"ExScan":        func() error { return ExScan(ctx, g, op, data(n)) },
		"Split":         func() error { return failure(g.Split(ctx, g.Rank()%2, -g.Rank())) },
	}[name]()
}

// Ranks of different releases must choose the same algorithm, and cut their data in the same places.
func TestGoldenCollectives(t *testing.T) {
	pinned := golden.Open(t, "collectives")
	var c *cluster
	var w *wiretap
	for _, entry := range pinned.Names {
		var name string
		var size, n int
		must(fmt.Sscanf(entry, "%d ranks: %s %d", &size, &name, &n))
		if c == nil || len(c.groups) != size {
			c = joined(t, size, "shm,tcp")
			w = c.wiretap()
		}
		c.all(func(ctx context.Context, g *Group) error {
			switch {
			case strings.HasSuffix(entry, " words"):
				return callByName[uint64](ctx, g, name, n, Sum, 1)
			case strings.HasSuffix(entry, " matrices"):
				return callByName[uint64](ctx, g, name, n, matrices().Op, matrices().width)
			}
			return callByName[byte](ctx, g, name, n, Sum, 1)
		})
		pinned.Want(entry, w.take(size))
	}
	for _, k := range allKinds() {
		if !slices.ContainsFunc(pinned.Names, func(entry string) bool { return strings.Contains(entry, " "+k.String()+" ") }) {
			t.Errorf("no golden entry has %v", k)
		}
	}
}
