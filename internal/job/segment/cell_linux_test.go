package segment

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"runtime"
	"sync"
	"testing"
)

// give gives room in a cell, which it does not touch.
func give(t *testing.T, s *Segment, to, length int) []byte {
	t.Helper()
	room, err := s.Give(to, length)
	if err != nil || len(room) != length {
		t.Fatalf("rank %d gives %d bytes, and gets room for %d and the error %v", s.rank, length, len(room), err)
	}
	return room
}

// The cells must tile the memory from the last outbox to the end, and the two ranks must see them alike.
func TestEveryPairHasCellsOfItsOwn(t *testing.T) {
	memory := make([]byte, 16<<20)
	for ranks := 2; ranks <= MostRanks; ranks++ {
		_, total := sizes(ranks)
		cell, views := CellBytes(ranks), make([]*Segment, ranks)
		if total >= len(memory) || cell < cacheLineBytes || cell%cacheLineBytes != 0 {
			t.Fatalf("%d ranks have %d bytes, with cells of %d", ranks, total, cell)
		}
		for rank := range views {
			views[rank] = view(memory[:total:total], rank, ranks)
		}
		outbox := views[0].parts[ranks-1].outbox
		start, used := views[0].offsetOf(outbox)+len(outbox), make([]bool, ranks*(ranks-1))
		if start%cacheLineBytes != 0 || start+len(used)*cell != total {
			t.Fatalf("%d ranks have cells of %d bytes from %d to %d", ranks, cell, start, total)
		}
		for from, s := range views {
			for to, other := range views {
				if to == from {
					continue
				}
				own, theirs := &s.pairs[to], &other.pairs[from]
				out, in := own.cells[own.out], theirs.cells[1-theirs.out]
				at := s.offsetOf(out) - start
				if len(out) != cell || len(in) != cell || &in[0] != &out[0] || at < 0 || at%cell != 0 || at/cell >= len(used) || used[at/cell] {
					t.Fatalf("of %d ranks, %d fills %d bytes at %d for %d, which reads %d at %d", ranks, from, len(out), start+at, to, len(in), s.offsetOf(in))
				}
				used[at/cell] = true
			}
		}
	}
}

func TestARankFillsTheCellThatItHasTaken(t *testing.T) {
	const length = 100
	views := onHeap(t, 3)
	low, high := views[0], views[2]
	var took [2][]byte
	for round := range 4 {
		rooms := [2][]byte{give(t, low, 2, length), give(t, high, 0, length)}
		if round > 0 && (&rooms[0][0] != &took[0][0] || &rooms[1][0] != &took[1][0]) {
			t.Fatalf("in round %d, a rank fills a cell that it has not just read", round+1)
		}
		for _, s := range views {
			post(t, s, 0)
		}
		took = [2][]byte{low.Take(2, length), high.Take(0, length)}
		if &took[0][0] != &rooms[1][0] || &took[1][0] != &rooms[0][0] || len(took[0]) != length || cap(took[0]) != length {
			t.Fatalf("in round %d, a rank takes something other than what it was given", round+1)
		}
	}
}

// gift gives what one rank has for another in a round, if the two have an exchange in it.
func (sc script) gift(from, to int, round uint64) (data []byte, exchange bool) {
	var random rand.PCG
	random.Seed(sc.seed+round<<8, uint64(min(from, to)*MostRanks+max(from, to)))
	if random.Uint64(); random.Uint64()>>62 == 0 {
		return nil, false
	}
	if from > to {
		random.Uint64()
	}
	choice := random.Uint64()
	length := int(choice >> 8 & 0xffffff)
	switch choice % 8 {
	case 0:
		length = 0
	case 1:
		length = sc.mostBytes
	case 2:
		length %= sc.mostBytes
	default:
		length %= min(sc.mostBytes, 5*cacheLineBytes)
	}
	return noise()[choice>>48:][:length], true
}

// exchange takes a rank through rounds of exchanges. It keeps what it takes for as long as it may, and gives
// the first fault that it finds, but goes on so that the others can. Only the segment orders the ranks.
func (sc script) exchange(s *Segment, rounds uint64) (fault error) {
	await := func(p Post) {
		for !s.Made(p) {
			runtime.Gosched()
		}
	}
	held, want := make([][]byte, len(s.parts)), make([][]byte, len(s.parts))
	check := func(rank int) {
		if fault == nil && !bytes.Equal(held[rank], want[rank]) {
			fault = fmt.Errorf("in round %d, rank %d has spoilt data from rank %d", s.round, s.rank, rank)
		}
	}
	for round := uint64(1); round <= rounds; round++ {
		for rank := range s.parts {
			if data, exchange := sc.gift(s.rank, rank, round); exchange && rank != s.rank {
				check(rank)
				room, err := s.Give(rank, len(data))
				if copy(room, data); err != nil {
					fault = err
				}
			}
		}
		for room, first, _ := s.Claim(0); room == nil; room, first, _ = s.Claim(0) { // an empty post cannot fail
			await(first)
		}
		s.Publish(0)
		for rank := range s.parts {
			if data, exchange := sc.gift(rank, s.rank, round); exchange && rank != s.rank {
				await(s.Current(rank))
				held[rank], want[rank] = s.Take(rank, len(data)), data
				check(rank)
			}
		}
	}
	return fault
}

func TestConcurrentExchangesKeepTheirData(t *testing.T) {
	for _, c := range []struct {
		make   func(*testing.T, int) []*Segment
		ranks  int
		rounds uint64
	}{{onHeap, 2, 600}, {onHeap, 3, 300}, {onHeap, 17, 30}, {onHeap, MostRanks, 4}, {inFile, 2, 600}, {inFile, 9, 50}} {
		t.Run(fmt.Sprintf("%d ranks", c.ranks), func(t *testing.T) {
			var ranks sync.WaitGroup
			for _, s := range c.make(t, c.ranks) {
				ranks.Go(func() {
					if err := (script{uint64(c.ranks), CellBytes(c.ranks)}).exchange(s, c.rounds); err != nil {
						t.Error(err)
					}
				})
			}
			ranks.Wait()
		})
	}
}

// A rank that has called another collective shows through Ahead, and spoils nothing that it has given before.
func TestAheadShowsAnExchangeThatOnlyOneRankBegins(t *testing.T) {
	const tag = 7
	views := onHeap(t, 3)
	stray, reader := views[2], views[0]
	copy(give(t, stray, 0, 5), "first")
	give(t, reader, 2, 5)
	for _, s := range views {
		post(t, s, 0)
	}
	stray.Take(0, 5)
	held := reader.Take(2, 5)
	copy(give(t, stray, 0, 5), "stray")
	if _, made := reader.Ahead(2); made {
		t.Error("a give counts as a post")
	}
	stray.TryClaim(0)
	stray.Publish(tag)
	for rank := range views {
		if got, made := reader.Ahead(rank); made != (rank == stray.rank) || made && got != tag {
			t.Errorf("rank %d is ahead (%v) with the tag %d", rank, made, got)
		}
	}
	if string(held) != "first" {
		t.Errorf("what was taken has become %q", held)
	}
}

func TestAnExchangeAllocatesNothing(t *testing.T) {
	views := onHeap(t, 2)
	if allocations := testing.AllocsPerRun(2*mostSlots, func() {
		for _, s := range views {
			give(t, s, 1-s.rank, 1000)
			post(t, s, 0)
		}
		for _, s := range views {
			s.Take(1-s.rank, 1000)
		}
	}); allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}
