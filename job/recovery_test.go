package job

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/job/coll"
	"github.com/sennit-go/sennit/internal/job/recovery"
	"github.com/sennit-go/sennit/internal/testing/simnet"
	"github.com/sennit-go/sennit/internal/testing/testkit"
)

// weather is the kind of faults that a seed has.
type weather string

const (
	hiccups    weather = "resets and pauses"
	kills      weather = "kills"
	powerCuts  weather = "kills and power cuts"
	partitions weather = "a lasting partition"
	outages    weather = "cuts and firewalls that heal"
)

// mostAttempts is far more than a story needs, unless Shrink keeps giving a group that cannot work.
const mostAttempts = 100

// A story is one seed's job. Its ranks run collectives, agree on whether they worked, and shrink if
// not, while faults fall.
type story struct {
	*cluster
	seed    uint64
	dice    *rand.Rand
	weather weather
	rounds  int
	resets  bool
	side    []bool // of the partition
	tally   map[string]int

	mu       sync.Mutex
	answers  map[string]string // by question
	asking   map[int]string    // by rank, its latest question
	last     string            // the question after which a rank has finished
	ambushes map[string]func() // faults that wait for a rank to reach a stage
}

func (s *story) span(least, most time.Duration) time.Duration {
	return time.Duration(float64(least) * math.Pow(float64(most)/float64(least), s.dice.Float64()))
}

// strike puts a fault at a time, at a segment, or just after a rank starts to agree or to shrink.
func (s *story) strike(rank int, fault func()) {
	host, segments, delay := s.processes[rank].Host(), 1+s.dice.IntN(6), s.span(time.Microsecond, 5*time.Millisecond)
	soon := func() { s.net.After(delay, fault) }
	if s.dice.IntN(2) == 0 {
		soon = func() { host.Trip(segments, func(simnet.Segment) { fault() }) }
	}
	stage := fmt.Sprint(rank, []string{"start", "collective", "collective", "agree", "agree", "shrink", "shrink", "shrink"}[s.dice.IntN(8)], s.dice.IntN(2))
	if len(s.ambushes) == 0 {
		stage = fmt.Sprint(rank, []string{"collective", "agree"}[s.dice.IntN(2)], s.dice.IntN(2))
	}
	if earlier := s.ambushes[stage]; earlier != nil {
		s.ambushes[stage] = func() { earlier(); soon() }
	} else {
		s.ambushes[stage] = soon
	}
}

func (s *story) plan() {
	size := len(s.groups)
	victims := s.dice.Perm(size)
	if s.dice.IntN(2) == 0 {
		slices.Sort(victims) // each leader in turn
	}
	for range s.dice.IntN(4) {
		rank, length := s.dice.IntN(size), s.span(time.Millisecond, 3*lostAfter)
		if process := s.processes[rank]; s.dice.IntN(2) == 0 {
			s.strike(rank, process.Host().Reset)
			s.resets = true
		} else {
			s.strike(rank, func() { s.net.After(length, process.Pause()) })
		}
	}
	switch s.weather {
	case kills, powerCuts:
		victims = victims[:1+s.dice.IntN(size-1)]
		cuts := 0
		for i, rank := range victims {
			// Those that vanish with no proof stay a minority of those that are not killed.
			if s.weather == powerCuts && cuts+1 < size-len(victims) {
				cuts++
				s.strike(rank, func() { s.processes[rank].Host().PowerOff() })
			} else if s.strike(rank, s.processes[rank].Kill); i == 0 && s.dice.IntN(8) == 0 {
				s.processes[rank].Kill()
			}
		}
	case partitions:
		for _, rank := range victims[:1+s.dice.IntN(size/2)] {
			s.side[rank] = true
		}
		s.strike(victims[0], func() { s.divide(s.side) })
	case outages:
		for _, rank := range victims[:1+s.dice.IntN(2)] {
			side, length := make([]bool, size), s.span(lostAfter/2, 3*lostAfter)
			for i := range side {
				side[i] = s.dice.IntN(2) == 0
			}
			if other := s.dice.IntN(size); s.dice.IntN(3) == 0 && other != rank {
				s.strike(rank, func() { s.net.After(length, s.net.Partition(s.processes[rank].Host(), s.processes[other].Host())) })
			} else if s.dice.IntN(2) == 0 {
				s.strike(rank, func() { s.net.After(length, s.reject(side)) })
			} else {
				s.strike(rank, func() { s.net.After(length, s.divide(side)) })
			}
		}
	}
}

// divide cuts the ranks on one side off from the others.
func (c *cluster) divide(side []bool) (heal func()) {
	return c.between(side, func(from, to *simnet.Host) func() { return c.net.Cut(from, to) })
}

// reject is divide by a firewall that answers with resets.
func (c *cluster) reject(side []bool) (heal func()) { return c.between(side, c.net.Firewall) }

func (c *cluster) between(side []bool, block func(from, to *simnet.Host) (heal func())) (heal func()) {
	var heals []func()
	for a := range side {
		for b := range side {
			if side[a] != side[b] {
				heals = append(heals, block(c.processes[a].Host(), c.processes[b].Host()))
			}
		}
	}
	return func() {
		for _, heal := range heals {
			heal()
		}
	}
}

// answer records what a rank was told. All that are told anything must be told the same.
func (s *story) answer(rank int, question string, answer any) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	text := fmt.Sprint(answer)
	if s.net.Note("r%d: %s gave %s", rank, question, text); s.dead(rank) {
		return nil
	}
	if earlier, asked := s.answers[question]; asked && earlier != text {
		return fmt.Errorf("%s gave %s here, and %s on another rank", question, text, earlier)
	}
	s.answers[question] = text
	return nil
}

func (s *story) locked(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
}

func (s *story) count(what string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tally[what]++
}

func (s *story) live(ctx context.Context, g *Group) error {
	me, reached := g.Rank(), map[string]int{}
	reach := func(stage string) {
		s.processes[me].Sleep(ctx, time.Microsecond)
		s.net.Note("r%d: %s", me, stage)
		if ambush := s.ambushes[fmt.Sprint(me, stage, reached[stage])]; ambush != nil {
			ambush()
		}
		reached[stage]++
		s.locked(func() { s.asking[me] = fmt.Sprint(stage, reached[stage]) })
	}
	reach("start")
	for round, attempt := 0, 0; round < s.rounds; attempt++ {
		if attempt > mostAttempts {
			return fmt.Errorf("no end after %d attempts, in the group %v", mostAttempts, membersOf(g))
		} else if attempt > mostAttempts/4 { // one rank may see a loss up to lostAfter before the other
			s.processes[me].Sleep(ctx, lostAfter/10)
		}
		shared := rand.New(rand.NewPCG(s.seed, uint64(attempt)))
		var failed error
		for i := 0; i < 2 && failed == nil; i++ {
			k := coll.Barrier + coll.Kind(shared.IntN(int(coll.Split)))
			reach("collective")
			failed = trial[uint64]{matrices(), shared.IntN(g.Size()), []int{0, 1, 5, 100, 100, 3000}[shared.IntN(6)], attempt}.run(ctx, g, k)
			s.net.Note("r%d: %s gave %v", me, k.String(), failed)
		}
		if failed != nil {
			// One that has no majority leaves, which may be the first that others see of the fault.
			left := (s.weather == partitions || s.weather == outages) && errors.Is(failed, sennit.ErrPeerClosed)
			if s.weather == hiccups || !left && matches(failed, ErrRevoked, sennit.ErrPeerLost) != nil {
				return fmt.Errorf("attempt %d: %s", attempt, failed.Error())
			}
		}
		reach("agree")
		ok, err := g.Agree(ctx, failed == nil)
		if err != nil {
			return err
		} else if ok && failed != nil {
			return errors.New("Agree gave true to a rank that passed false")
		} else if err := s.answer(me, fmt.Sprint("Agree ", attempt), ok); err != nil {
			return err
		}
		if ok {
			round++
			if shared.IntN(4) != 0 {
				continue
			}
		}
		reach("shrink")
		next, err := g.Shrink(ctx)
		if err != nil {
			return err
		} else if err := s.answer(me, fmt.Sprint("Shrink ", attempt), membersOf(next)); err != nil {
			return err
		} else if next.WorldRank(next.Rank()) != me || !slices.IsSorted(membersOf(next)) {
			return fmt.Errorf("Shrink made this rank %d of %v", next.Rank(), membersOf(next))
		}
		if next.Size() < g.Size() {
			s.count(fmt.Sprintf("shrink number %d lost ranks", min(reached["shrink"], 2)))
		}
		if next.WorldRank(0) != g.WorldRank(0) {
			s.count("rank 0 replaced")
		}
		g = next
	}
	s.locked(func() { s.last = s.asking[me] })
	return nil
}

// mayLose reports whether a rank may be left out of the majority. A rank that is killed while its
// connections are being replaced leaves no proof.
func (s *story) mayLose(rank int) bool {
	if s.resets && (s.weather == kills || s.weather == powerCuts) {
		return true
	}
	if s.weather != kills && s.weather != hiccups && recovery.MostFlat == 0 && s.asking[rank] == s.last {
		return true // its parent was cut off with the last outcome, and the others left before it could ask them
	}
	alike := 0
	for _, side := range s.side {
		if side == s.side[rank] {
			alike++
		}
	}
	return s.weather == outages || s.weather == partitions && 2*alike <= len(s.side)
}

func (s *story) play() {
	parts := slices.Clone(s.groups)
	if s.seed%3 == 0 { // the story is of a group that its members leave before they leave the job
		s.all(func(ctx context.Context, g *Group) (err error) {
			parts[g.Rank()], err = g.Dup(ctx)
			return err
		})
	}
	s.plan()
	for rank, err := range s.each(func(ctx context.Context, g *Group) error {
		part := parts[g.Rank()]
		err := s.live(ctx, part)
		s.net.Note("r%d: leaves after %v", g.Rank(), err)
		// A fault may fall in Leave itself, which then reports what it could not deliver.
		if left := errors.Join(part.Leave(ctx), g.Leave(ctx)); err == nil && (s.weather == hiccups || !departure(left)) {
			return left
		}
		return err
	}) {
		if errors.Is(err, ErrNoMajority) && s.mayLose(rank) {
			s.count("no majority")
		} else if err != nil {
			s.Errorf("rank %d: %v", rank, err)
		}
	}
}

func TestSeeds(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1)) // so that a seed repeats
	usual := uint64(300)
	if raceDetector || testing.Short() {
		usual = 60
	}
	first, count := testkit.Seeds(*firstSeed, *seedCount, usual)
	tally, failed := map[string]int{}, 0
	for seed := first; seed < first+count && failed < 10; seed++ {
		s := &story{seed: seed, dice: rand.New(rand.NewPCG(seed, math.MaxUint64)), tally: tally, ambushes: map[string]func(){}, answers: map[string]string{}, asking: map[int]string{}}
		size := []int{2, 3, 3, 4, 5, 5, 6, 7, 9, 10}[s.dice.IntN(10)]
		s.weather = []weather{hiccups, kills, kills, kills, powerCuts, partitions, partitions, outages, outages}[s.dice.IntN(9)]
		s.rounds, s.side = 2+s.dice.IntN(2), make([]bool, size)
		if !t.Run(fmt.Sprint(seed), func(t *testing.T) {
			overTrees(t, seed%5 != 0)
			simulated(t, size, simnet.Config{Seed: seed, Rough: seed%2 == 0}, func(c *cluster) {
				s.cluster = c
				if s.play(); c.Failed() {
					c.Logf("%d ranks, %s; replay: go test ./job -run TestSeeds -seed %d -trace", size, s.weather, seed)
				}
			})
		}) {
			failed++
		}
	}
	t.Log(tally)
	for _, what := range []string{"shrink number 1 lost ranks", "shrink number 2 lost ranks", "rank 0 replaced", "no majority"} {
		if count >= 60 && failed == 0 && tally[what] == 0 {
			t.Errorf("no seed had this happen: %s", what)
		}
	}
}
