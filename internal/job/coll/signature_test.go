package coll

import (
	"encoding/binary"
	"fmt"
	"testing"

	"github.com/sennit-go/sennit/internal/job/reduce"
	"github.com/sennit-go/sennit/internal/testing/golden"
)

func sign(element reduce.Kind, a Args) signature { return a.sign(element, 3) }

func TestGoldenSignatures(t *testing.T) {
	pinned := golden.Open(t, "signatures")
	all := []signature{
		sign(reduce.KindInt, Args{Kind: ExScan, Op: reduce.New("maxloc", 2, func(_, _, _ []int) {}), Count: 2}),
		sign(reduce.KindUint8, Args{Kind: Broadcast, Root: 32767, Count: 1<<23 - 1}),
		sign(reduce.KindUint8, Args{Kind: Gather, Root: 32769, Count: 1<<47 + 1<<24 + 5}),
		sign(reduce.KindInt, Args{Kind: AllGatherV, RecvCounts: []int{1, 2, 3}}),
	}
	for element := reduce.KindInt; element <= reduce.KindBFloat16; element++ {
		all = append(all, sign(element, Args{Kind: AllReduce, Op: reduce.Op{Code: reduce.Sum}, Count: 3}))
	}
	for code := reduce.Prod; code <= reduce.Xor; code++ {
		all = append(all, sign(reduce.KindInt, Args{Kind: Scan, Op: reduce.Op{Code: code}, Count: 1}))
	}
	all = append(all, sign(reduce.KindFloat32, Args{Kind: Scan, Op: reduce.Op{Code: reduce.Avg}, Count: 1}))
	all = append(all, sign(reduce.KindUint8, Args{Kind: Expose}), sign(reduce.KindUint8, Args{Kind: CloseWindow, Count: 2}), sign(reduce.KindUint8, Args{Kind: BroadcastBuffer, Root: 1}))
	for _, s := range all {
		pinned.WantBytes(s.String(), binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, uint64(s.fields)), s.rest))
	}
}

// Each set has more members than the fields can tell apart.
func TestSignaturesKeepAllDifferences(t *testing.T) {
	seen := map[uint64]signature{}
	add := func(a Args) {
		s := sign(reduce.KindInt, a)
		if earlier, taken := seen[uint64(s.fields)^s.rest]; taken {
			t.Fatalf("%v gives the same tag as %v", s, earlier)
		}
		seen[uint64(s.fields)^s.rest] = s
	}
	for i := range 20_000 {
		add(Args{Kind: Reduce, Op: reduce.New(fmt.Sprint("op", i/2), 1+i%2, func(_, _, _ []int) {}), Count: 2})
		add(Args{Kind: Broadcast, Root: i % 32 * foldedRoot, Count: i / 32})
		add(Args{Kind: Gather, Count: (i+1)<<23 | (i + 1)})
		add(Args{Kind: AllGatherV, RecvCounts: []int{i / 100, i % 100, 7}})
	}
}

func TestReduceScatterSignsEqualBlocksAsTheirCounts(t *testing.T) {
	implied := sign(reduce.KindInt, Args{Kind: ReduceScatter, Count: 5})
	if listed := sign(reduce.KindInt, Args{Kind: ReduceScatter, Count: 9, SendCounts: []int{5, 5, 5}}); implied != listed {
		t.Errorf("%v differs from %v", implied, listed)
	}
}
