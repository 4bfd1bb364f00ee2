package job

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/sennit-go/sennit"
)

// A signature is the tag of every message of one collective. It says what the sender thinks the
// collective is, so the receiver finds a disagreement at no extra cost.
//
//	63       56      51      47     39       24        0
//	| number | kind  | type  | op   | root   | count   |
//
// Each field holds the low bits of its value. A count of 2^23 or more is folded into 23 bits, below
// a set bit; the message's length is checked too. Below its kind, a barrier has a digest of the
// group's earlier signatures.
type signature sennit.Tag

type kind uint8

const (
	barrier kind = iota + 1
	broadcast
	reduce
	allReduce
	gather
	gatherV
	scatter
	scatterV
	allGather
	allGatherV
	allToAll
	allToAllV
	reduceScatter
	scan
	exScan
	split
)

var kindNames = [32]string{"?", "Barrier", "Broadcast", "Reduce", "AllReduce", "Gather", "GatherV", "Scatter", "ScatterV",
	"AllGather", "AllGatherV", "AllToAll", "AllToAllV", "ReduceScatter", "Scan", "ExScan", "Split"}

const (
	foldedCount = 1 << 23
	numberShift = 56
)

func sign[T Number](k kind, op uint8, root, count int) signature {
	c := uint64(count)
	if c >= foldedCount {
		c = foldedCount | (c^c>>23^c>>46)%foldedCount
	}
	return signature(uint64(k)<<51 | uint64(reflect.TypeFor[T]().Kind())<<47 | uint64(op)<<39 | uint64(root)%(1<<15)<<24 | c)
}

func (s signature) number() uint8 { return uint8(s >> numberShift) }

func (s signature) kind() kind { return kind(s >> 51 % 32) }

func (s signature) String() string {
	k := s.kind()
	if k == barrier || k == split {
		return kindNames[k]
	}
	element, op, root, count := reflect.Kind(s>>47%16), uint8(s>>39), s>>24%(1<<15), uint64(s%(1<<24))
	var text strings.Builder
	switch {
	case k == gatherV || k == scatterV || k == allToAllV:
		fmt.Fprintf(&text, "%s of %v", kindNames[k], element)
	case k == allGatherV || k == reduceScatter:
		fmt.Fprintf(&text, "%s of %v (counts with checksum %x)", kindNames[k], element, count)
	case count >= foldedCount:
		fmt.Fprintf(&text, "%s of many %v (count with checksum %x)", kindNames[k], element, count)
	default:
		fmt.Fprintf(&text, "%s of %d %v", kindNames[k], count, element)
	}
	if op != 0 {
		fmt.Fprintf(&text, " with %s", opName(op))
	}
	if k == broadcast || k == reduce || k >= gather && k <= scatterV {
		fmt.Fprintf(&text, " at root %d", uint64(root))
	}
	return text.String()
}

// checksum stands for a list of counts that all members must share.
func checksum(counts []int) int {
	sum := uint64(0)
	for _, count := range counts {
		sum = (sum ^ uint64(count)) * 0x9e3779b97f4a7c15
		sum ^= sum >> 32
	}
	return int(sum % foldedCount)
}

// mismatch describes another rank's signature that differs from ours for the collective of this number.
func (g *Group) mismatch(number uint64, other int, theirs signature) error {
	ours := g.run.recall(number)
	switch {
	case ours.number() != theirs.number():
		return fmt.Errorf("%w: rank %d is in %v, and has a message of rank %d from an earlier or later %v", ErrMismatch, g.rank, ours, other, theirs)
	case ours.kind() == barrier && theirs.kind() == barrier:
		return fmt.Errorf("%w: rank %d and rank %d called different collectives before this Barrier; the last of rank %[2]d was %[4]v",
			ErrMismatch, g.rank, other, g.run.recall(number-1))
	}
	return fmt.Errorf("%w: rank %d called %v, and rank %d called %v", ErrMismatch, g.rank, ours, other, theirs)
}
