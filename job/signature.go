package job

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/sennit-go/sennit"
)

// A signature says what a rank thinks a collective is.
//
// Every message of a collective has the same tag: the two parts of its signature, and a digest of
// the tag before, combined by exclusive or. So the tag stands for all of the group's calls so far,
// and the receiver finds a disagreement on any of them at no extra cost.
type signature struct {
	fields
	rest uint64 // a digest of whatever the fields cannot hold, or 0
}

// fields describe a call to a rank whose earlier calls were the same.
//
//	63       56      51      47     39       24        0
//	| 0      | kind  | type  | op   | root   | count   |
//
// Each holds the low bits of its value. A count of 2^23 or more is folded into 23 bits, below a set bit.
type fields uint64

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
	foldedRoot  = 1 << 15
)

// mix scatters the bits of x. No two values give the same result.
func mix(x uint64) uint64 {
	x = (x ^ x>>32 + 1) * 0x9e3779b97f4a7c15
	x = (x ^ x>>29) * 0x9e3779b97f4a7c15
	return x ^ x>>32
}

func signKind(k kind) signature { return signature{fields: fields(k) << 51} }

func sign[T Number](k kind, op Op, root, count int) (s signature) {
	c := uint64(count)
	if op.custom != nil {
		s.rest = op.custom.digest
	}
	if uint64(root) >= foldedRoot {
		s.rest = mix(s.rest ^ uint64(root))
	}
	if c >= foldedCount {
		s.rest, c = mix(s.rest^c), foldedCount|(c^c>>23^c>>46)%foldedCount
	}
	s.fields = fields(uint64(k)<<51 | uint64(reflect.TypeFor[T]().Kind())<<47 | uint64(op.code)<<39 | uint64(root)%foldedRoot<<24 | c)
	return s
}

// signCounts is sign for a list of counts that all members must share.
func signCounts[T Number](k kind, op Op, counts []int) signature {
	sum := uint64(0)
	for _, count := range counts {
		sum = mix(sum ^ uint64(count))
	}
	s := sign[T](k, op, 0, int(sum%foldedCount))
	s.rest = mix(s.rest ^ sum)
	return s
}

func (f fields) kind() kind { return kind(f >> 51 % 32) }

func (f fields) root() int { return int(f >> 24 % foldedRoot) }

func (k kind) rooted() bool { return k == broadcast || k == reduce || k >= gather && k <= scatterV }

// needsAll reports whether no rank can finish such a collective before every rank has called it.
func (k kind) needsAll() bool {
	return k == barrier || k == allReduce || k == allGather || k == allToAll
}

// valid reports whether a rank of a group of this size could have made f.
func (f fields) valid(size int) bool {
	k, element, op := f.kind(), reflect.Kind(f>>47%16), uint8(f>>39)
	if k == barrier || k == split {
		return f == signKind(k).fields
	}
	combines := k == reduce || k == allReduce || k >= reduceScatter
	return f>>56 == 0 && k > barrier && k < split && element >= reflect.Int && element <= reflect.Float64 &&
		combines == (op != 0) && (f.root() == 0 || k.rooted() && f.root() < size)
}

func (f fields) String() string {
	k := f.kind()
	if k == barrier || k == split {
		return kindNames[k]
	}
	element, op, count := reflect.Kind(f>>47%16), uint8(f>>39), uint64(f%(1<<24))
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
	if k.rooted() {
		fmt.Fprintf(&text, " at root %d", f.root())
	}
	return text.String()
}

// decoded is how many of the latest collectives a message is tried against, for an error's text.
const decoded = 8

// decode describes the disagreement that another rank's tag shows with the collective of this
// number or one shortly before. It gives nil if it cannot read the tag.
func (g *Group) decode(number uint64, other int, tag sennit.Tag) error {
	for back := range min(number, decoded) {
		ours, before := g.run.recall(number - back)
		for _, rest := range [...]uint64{ours.rest, 0} {
			if theirs := fields(uint64(tag) ^ before ^ rest); theirs.valid(g.Size()) && (signature{theirs, rest}) != ours {
				return g.mismatch(number-back, other, theirs)
			}
		}
	}
	return nil
}

// strange describes a message of the current collective whose tag is not ours.
func (g *Group) strange(other int, tag sennit.Tag) error {
	number := g.run.count()
	if err := g.decode(number, other, tag); err != nil {
		return err
	}
	ours, _ := g.run.recall(number)
	return fmt.Errorf("%w: rank %d called %v, and rank %d called something else%s", ErrMismatch, g.rank, ours.fields, other, g.orEarlier(number))
}

// mismatch describes another rank's call of this number, whose tag is not ours.
func (g *Group) mismatch(number uint64, other int, theirs fields) error {
	ours, _ := g.run.recall(number)
	if ours.fields == theirs {
		return fmt.Errorf("%w: rank %d and rank %d both called %v, but differ in its details or in byte order%s", ErrMismatch, g.rank, other, theirs, g.orEarlier(number))
	}
	return fmt.Errorf("%w: rank %d called %v, and rank %d called %v", ErrMismatch, g.rank, ours.fields, other, theirs)
}

func (g *Group) orEarlier(number uint64) string {
	if number < 2 {
		return ""
	}
	last, _ := g.run.recall(number - 1)
	return fmt.Sprintf(", or they differed earlier; before this, rank %d called %v", g.rank, last.fields)
}
