package coll

import (
	"cmp"
	"context"
	"encoding/binary"
	"slices"

	"github.com/sennit-go/sennit/internal/job/reduce"
)

// mostPlainSplitRanks is the size up to which a split gathers whole colors and keys, in one step. Ranks must agree on it.
const mostPlainSplitRanks = 256

// Split runs the collective part of splitting a group. It gives the ranks that have passed this color, by key and
// then by rank, or none if the color is negative.
func (t *Team) Split(ctx context.Context, color, key int) ([]int, error) {
	if t.size > mostPlainSplitRanks {
		return t.packedSplit(ctx, color, key)
	}
	all := make([]int64, 2*t.size)
	if err := Run(ctx, t, Args{Kind: Split, Count: 2}, []int64{int64(color), int64(key)}, all); err != nil || color < 0 {
		return nil, err
	}
	return chosen(t.size, func(rank int) bool { return all[2*rank] == int64(color) }, func(rank int) int64 { return all[2*rank+1] }), nil
}

// packedSplit first finds the bytes in which the ranks' colors and keys differ, and gathers only those. That
// is usually one byte from each rank, and none for a Dup.
func (t *Team) packedSplit(ctx context.Context, color, key int) ([]int, error) {
	ours, p, all := newSplitEntry(t.rank, color, key), splitPacking{}, []byte(nil)
	err := t.compose(ctx, Args{Kind: Split}, func(e *execution) error {
		bits := ours.bits()
		e.op = reduce.Op{Code: reduce.Or}
		if err := e.runPart(ctx, t.place, AllReduce, 0, nil, bits); err != nil {
			return err
		}
		if p = choosePacking(bits); len(p.places) == 0 {
			return nil
		}
		all = make([]byte, t.size*len(p.places))
		return e.runPart(ctx, t.place, Split, 0, p.pack(&ours), all)
	})
	if err != nil || color < 0 {
		return nil, err
	}
	width, packed := len(p.places), p.pack(&ours)
	return chosen(t.size,
		func(rank int) bool { return string(all[rank*width:][:p.colorBytes]) == string(packed[:p.colorBytes]) },
		func(rank int) int64 { return p.key(ours, rank, all[rank*width:]) }), nil
}

// chosen gives the ranks that match, by key and then by rank.
func chosen(size int, matches func(rank int) bool, key func(rank int) int64) (ranks []int) {
	sorted, last := true, int64(0)
	for rank := range size {
		if matches(rank) {
			next := key(rank)
			sorted, last, ranks = sorted && (ranks == nil || last <= next), next, append(ranks, rank)
		}
	}
	if !sorted {
		slices.SortStableFunc(ranks, func(a, b int) int { return cmp.Compare(key(a), key(b)) })
	}
	return ranks
}

// keySlopes are the multiples of its rank that may be taken from each key. Most programs' keys are then all the same.
var keySlopes = [...]int64{0, 1, -1}

// A splitEntry has little-endian words: the color plus one, or 0 if it is negative, and the key less each slope.
type splitEntry [8 * (1 + len(keySlopes))]byte

func newSplitEntry(rank, color, key int) (e splitEntry) {
	binary.LittleEndian.PutUint64(e[:], uint64(max(color, -1))+1)
	for i, slope := range keySlopes {
		binary.LittleEndian.PutUint64(e[8*(1+i):], uint64(int64(key)-slope*int64(rank)))
	}
	return e
}

// bits gives the entry and its complement. Once those of all ranks are combined by or, a bit that is set in both halves varies.
func (e *splitEntry) bits() []byte {
	bits := slices.Concat(e[:], e[:])
	for i := range e {
		bits[len(e)+i] = ^e[i]
	}
	return bits
}

// A splitPacking says which bytes of an entry are gathered: those that vary in the color, and in one form of the key.
type splitPacking struct {
	places     []int
	colorBytes int // the first so many places are the color's
	slope      int // an index of keySlopes
}

func choosePacking(bits []byte) (p splitPacking) {
	var varying [1 + len(keySlopes)][]int
	for i := range len(splitEntry{}) {
		if bits[i]&bits[len(splitEntry{})+i] != 0 {
			varying[i/8] = append(varying[i/8], i)
		}
	}
	for slope := range keySlopes {
		if len(varying[1+slope]) < len(varying[1+p.slope]) {
			p.slope = slope
		}
	}
	p.places, p.colorBytes = slices.Concat(varying[0], varying[1+p.slope]), len(varying[0])
	return p
}

func (p *splitPacking) pack(e *splitEntry) []byte {
	packed := make([]byte, len(p.places))
	for i, place := range p.places {
		packed[i] = e[place]
	}
	return packed
}

// key gives a rank's key from its packed entry. The bytes that do not vary come from any whole entry.
func (p *splitPacking) key(e splitEntry, rank int, packed []byte) int64 {
	for i, place := range p.places {
		e[place] = packed[i]
	}
	return int64(binary.LittleEndian.Uint64(e[8*(1+p.slope):])) + keySlopes[p.slope]*int64(rank)
}
