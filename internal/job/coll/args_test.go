package coll

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/sennit-go/sennit/internal/job/reduce"
)

// A call is one rank's arguments, which need not be valid. Its buffers are ranges of elements in one memory.
type call struct {
	Args
	element    reduce.Element
	send, recv [2]int // start and length
}

// A caller makes up calls.
type caller struct {
	*rand.Rand
	place
	elements []reduce.Element
	ops      []reduce.Op
}

func oneOf[T any](c *caller, all []T) T { return all[c.IntN(len(all))] }

// recvStart leaves room for any send before it.
const recvStart = 64

// fresh gives a call whose buffers and counts agree.
func (c *caller) fresh() call {
	k := Barrier + Kind(c.IntN(int(Split)))
	made := call{Args: Args{Kind: k, Count: 3 * c.IntN(3)}, element: oneOf(c, c.elements)}
	if kinds[k].untyped {
		made.element = reduce.ElementOf[int64]()
	}
	if kinds[k].rooted {
		made.Root = oneOf(c, []int{c.rank, 0})
	}
	if kinds[k].reduces {
		made.Op = oneOf(c, c.ops)
	}
	divide := func(how division) (counts []int, total int) {
		switch {
		case how == undivided:
			return nil, made.Count
		case how == equally || k == ReduceScatter && c.IntN(2) == 0:
			return nil, c.size * made.Count
		}
		for rank := range c.size {
			if counts = append(counts, 3*c.IntN(3)); rank == c.rank {
				counts[rank] = made.Count
			}
			total += counts[rank]
		}
		return counts, total
	}
	made.SendCounts, made.send[1] = divide(kinds[k].send)
	made.RecvCounts, made.recv[1] = divide(kinds[k].recv)
	made.recv[0] = recvStart
	return made
}

// vary changes one thing in a call, or nothing.
func (c *caller) vary(old call) call {
	traits, nudge := kinds[old.Kind], func(n *int) { *n = max(0, *n+oneOf(c, []int{-1, 1})) }
	switch choice := c.IntN(12); {
	case choice == 0:
		nudge(&old.send[1])
	case choice == 1:
		nudge(&old.recv[1])
	case choice == 2:
		old.recv[0] = oneOf(c, []int{0, max(0, old.send[1]-1), old.send[1], recvStart})
	case choice == 3:
		nudge(&old.Count)
	case choice == 4 && traits.rooted:
		old.Root = oneOf(c, []int{-1, 0, c.rank, c.size, foldedRoot, foldedRoot + c.rank, 1<<40 + c.rank})
	case choice == 5 && traits.reduces:
		old.Op = oneOf(c, c.ops)
	case choice == 6 && !traits.untyped:
		old.element = oneOf(c, c.elements)
	case choice == 7 && traits.hasCounts():
		counts := oneOf(c, []*[]int{&old.SendCounts, &old.RecvCounts})
		if *counts = slices.Clone(*counts); len(*counts) > 0 {
			(*counts)[c.IntN(len(*counts))] += oneOf(c, []int{-1, 1})
			*counts = (*counts)[c.IntN(4)/3:]
		}
	}
	return old
}

func (c *call) load(o *operands, memory []byte) {
	for which, part := range [...][2]int{sendSlot: c.send, recvSlot: c.recv} {
		o.slots[which] = memory[part[0]*c.element.Size:][:part[1]*c.element.Size]
	}
	o.op = c.Op
}

func TestFitsAcceptsOnlyWhatCheckDoes(t *testing.T) {
	t.Parallel()
	memory, fitted, refused := make([]byte, 4096), map[Kind]int{}, map[Kind]int{}
	for seed, where := range []site{apart(1), apart(2), apart(5), inRows(3).with(realPosts), inRows(2, 2).with(realPosts)} {
		places, _ := where.places()
		team := new(dialLog).team(places[len(places)-1])
		e := &team.execution.operands
		e.slots = make([][]byte, firstPost)
		c := &caller{
			Rand: rand.New(rand.NewPCG(uint64(seed), 0)), place: team.place,
			elements: []reduce.Element{
				reduce.ElementOf[uint64](), reduce.ElementOf[uint](), reduce.ElementOf[byte](), reduce.ElementOf[float32](), reduce.ElementOf[reduce.Float16](),
			},
			ops: []reduce.Op{ // the last two have one signature
				{}, {Code: reduce.Sum}, {Code: reduce.Xor}, {Code: reduce.Avg}, reduce.New("m", 3, multiply), reduce.New("m", 3, func(_, _, _ []uint) {}),
			},
		}
		recent := make([]call, cached+2)
		for turn := range 30_000 {
			if turn < len(recent) || c.IntN(20) == 0 {
				recent[turn%len(recent)] = c.fresh()
			}
			index := c.IntN(min(turn+1, len(recent)))
			next := c.vary(recent[index])
			twin := &operands{slots: make([][]byte, firstPost)}
			next.load(twin, memory)
			want, err := twin.check(&team.place, &next.Args, &next.element)
			if err == nil {
				recent[index] = next
				if next.Op.Code == reduce.Avg && next.element.Kind == reduce.KindFloat16 {
					twin.widenShape(&want)
				}
			}
			// This is what Run does.
			next.load(e, memory)
			key := cacheKey{next.sign(next.element.Kind, team.size), next.Count}
			s := team.schedules.find(key)
			if s == nil || !e.fits(s) {
				if _, got := team.prepare(t.Context(), key, &next.Args, next.element); (got == nil) != (err == nil) {
					t.Fatalf("%+v, with %v: prepare gives %v, and check %v", next, where, got, err)
				}
				if s != nil && err != nil {
					refused[next.Kind]++
				}
				continue
			}
			if fitted[next.Kind]++; err != nil {
				t.Fatalf("%+v fits, with %v, and check says: %v", next, where, err)
			}
			if s.kind != want.kind || s.bytes != want.bytes || s.recordBytes != want.recordBytes ||
				s.root != want.root || s.custom != want.custom || s.element.Kind != want.element.Kind {
				t.Fatalf("%+v fits the shape %+v, with %v, and has %+v", next, s.shape, where, want)
			}
			if traits := kinds[next.Kind]; !traits.divides() || traits.rooted && next.Root != team.rank {
				continue // check sets no layouts
			}
			for which, l := range twin.layouts {
				if got := e.layouts[which]; got.each != l.each || !slices.Equal(got.offsets, l.offsets) {
					t.Fatalf("%+v, with %v: fits leaves the layouts %v, and check %v", next, where, e.layouts, twin.layouts)
				}
			}
		}
	}
	for k := Barrier; k <= Split; k++ {
		if traits := kinds[k]; !traits.hasCounts() && fitted[k] == 0 || (traits.divides() || traits.reduces) && refused[k] == 0 {
			t.Errorf("of the calls of %v that had a schedule, %d fitted and %d were refused", k, fitted[k], refused[k])
		}
	}
}
