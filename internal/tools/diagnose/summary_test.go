package diagnose

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/sennit-go/sennit/internal/inspect"
)

// large makes a job in which each rank waits for the peer that is given for it, or for nothing if that is itself.
func large(size int, peer func(rank int) int) []inspect.Node {
	waits := make([][]int, size)
	for rank := range waits {
		if other := peer(rank); other != rank {
			waits[rank] = []int{other}
		}
	}
	return waiting(waits...)
}

func forLargeSizes(t *testing.T, test func(t *testing.T, size int)) {
	for _, size := range []int{256, 10_000} {
		t.Run(fmt.Sprint(size), func(t *testing.T) { test(t, size) })
	}
}

func TestRanksInOneCollectiveTakeOneLine(t *testing.T) {
	forLargeSizes(t, func(t *testing.T, size int) {
		nodes := large(size, func(rank int) int { return rank / 2 })
		for rank := 1; rank < size; rank++ {
			enter(&nodes[rank], 3, "Barrier")
		}
		wantText(t, nodes, fmt.Sprintf("rank 0 (pid 0) has nothing pending ranks 1-%d wait in Barrier #3, for up to 5.0s This is a summary", size-1), "rank 0 has not entered")
		if all := NewView(nodes).Page(Layout{All: true}).Nodes; strings.Count(all, " in job j, node ") != size {
			t.Error("not every rank is shown")
		}
	})
}

func TestWaitsThatDifferByARelativePeerOrTagTakeOneLine(t *testing.T) {
	forLargeSizes(t, func(t *testing.T, size int) {
		all := fmt.Sprintf("ranks 0-%d wait in receive from ", size-1)
		nodes := large(size, func(rank int) int { return (rank + size - 1) % size })
		wantText(t, nodes, all+"rank r-1, tag 0,", "wait on each other")
		for rank := range nodes {
			nodes[rank].Operations[0].Tag = uint64(100 + rank)
			nodes[rank].Unreceived = []inspect.Unreceived{unreceived((rank+size-1)%size, "sennit/m", 7)}
		}
		wantText(t, nodes, all+"rank r-1, tag r+100,", fmt.Sprintf("from rank r-1, tag 7 (%d messages", 2*size), "each wait beside a message with another tag")

		pairs := large(size, func(rank int) int { return rank ^ 1 })
		wantText(t, pairs, all+"rank r xor 1, tag 0,", "ranks 0, 1 wait on each other", fmt.Sprintf("and %d more like that, about ranks 8-%d", size/2-4, size-1))
		if findings := NewView(pairs).Findings; len(findings) != mostAlike+1 || len(findings[mostAlike].Ranks) != size-2*mostAlike {
			t.Errorf("%d findings", len(findings))
		}
		wantText(t, large(size, func(rank int) int { return rank % 2 * rank }),
			fmt.Sprintf("ranks 2, 4, ..., %d wait in receive from rank 0, tag 0", size-2))
		wantText(t, large(size, func(int) int { return anyRank }), all+"any, tag 0,", "wait on each other", "are waiting too")
	})
}

func TestAJobInDisorderStillFitsAScreen(t *testing.T) {
	forLargeSizes(t, func(t *testing.T, size int) {
		random := rand.New(rand.NewPCG(1, 2))
		nodes := large(size, func(rank int) int { return (rank + 1 + random.IntN(size-1)) % size })
		for rank := range nodes {
			n := &nodes[rank]
			n.Operations[0].Tag = random.Uint64()
			n.Unreceived = []inspect.Unreceived{unreceived(*n.Operations[0].Rank, "sennit/m", random.Uint64())}
			switch random.IntN(8) {
			case 0:
				enter(n, random.Uint64N(100), "AllReduce of 3 float64 with Sum")
			case 1:
				n.Operations[0].Peer, n.Operations[0].Rank = nil, nil
			case 2:
				n.Memory = &inspect.Memory{PoolLimit: mib, PoolBytes: mib}
			case 3:
				n.Job.Lost, n.Job.Left = []int{size + rank}, []int{2*size + rank}
			}
		}
		nodes[77] = inspect.Node{ID: idOf(77), PID: 4242, State: inspect.Stopped, Job: &inspect.Job{ID: "j", Rank: 77}}
		wantText(t, nodes, "rank 77 (pid 4242) is STOPPED", "receive from various peers, various tags", "other states", "were lost", "beside a message")
	})
}

func TestManyJobsAndPlainNodesFitAScreen(t *testing.T) {
	nodes := large(300, func(rank int) int { return rank })
	for i := range nodes {
		nodes[i].Job = nil
	}
	wantText(t, nodes, "300 nodes in no job node 00000000, node 00010000, node 01000000 and 297 more have nothing pending")
	nodes = large(300, func(rank int) int { return rank ^ 1 })
	for i := range nodes {
		nodes[i].Job.ID = fmt.Sprint(i / 2)
	}
	wantText(t, nodes, "more lines")
}

func TestAnyScreenIsFitted(t *testing.T) {
	view := NewView(large(64, func(rank int) int { return rank ^ 1 }))
	for lines := 1; lines < 50; lines++ {
		for _, columns := range []int{1, 2, 9, 60, 100} {
			text := strings.Split(view.Page(Layout{Lines: lines, Columns: columns}).String(), "\n")
			if lines >= 8 && columns >= 60 && len(text) > lines {
				t.Errorf("%d lines on a screen of %d by %d", len(text), lines, columns)
			}
		}
	}
}

func TestASummarySaysWhereTheRanksAre(t *testing.T) {
	nodes := large(256, func(int) int { return 100 })
	for rank := 64; rank < len(nodes); rank++ {
		nodes[rank].Host = fmt.Sprint("host", rank/64)
	}
	wantText(t, nodes, "4 hosts: ranks 0-63 on this host, ranks 64-127 on host1, ranks 128-191 on host2 and 1 more", "rank 100 (pid 0 on host1) has nothing pending")
}
