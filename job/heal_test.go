package job

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/sennit-go/sennit/internal/boot/door"
	"github.com/sennit-go/sennit/internal/testing/simnet"
	"github.com/sennit-go/sennit/internal/testing/testkit"
)

// A healing is one seed's job, which shrinks and grows back while its members and its newcomers are killed or cut off.
type healing struct {
	*story
	size   int
	living map[*simnet.Process]string // the address of each process, once it is a member
	late   []*latecomer
	faults int // that are still to come
	over   bool
}

const healingSteps = 4

// live runs steps until all have worked. Every process must see each group followed by the same one.
func (h *healing) live(ctx context.Context, p *simnet.Process, g *Group) error {
	h.locked(func() { h.living[p] = g.Node().Addr() })
	follows := func(what string, next *Group) error {
		before, after := g.state.CollectiveSpace.Name(), next.state.CollectiveSpace.Name()
		g = next
		return errors.Join(h.same(p, what+" of "+before, after), h.same(p, "the members of "+after, membersOf(g)))
	}
	for step, attempt := 0, 0; step < healingSteps; attempt++ {
		if attempt > mostAttempts {
			return fmt.Errorf("no end after %d attempts, in the group %v", mostAttempts, membersOf(g))
		}
		h.strike(ctx, p)
		state := []int{step}
		ok, err := g.Agree(ctx, AllReduce(ctx, g, Max, state) == nil && h.same(p, "the members of "+g.state.CollectiveSpace.Name(), membersOf(g)) == nil)
		if err != nil {
			return err
		} else if ok {
			step = state[0] + 1
			continue
		}
		h.strike(ctx, p)
		next, err := g.Shrink(ctx)
		if err != nil {
			return err
		} else if err := follows("the next", next); err != nil {
			return err
		}
		h.strike(ctx, p)
		brief, cancel := context.WithTimeout(ctx, 4*lostAfter)
		next, err = g.Grow(brief, h.size)
		if cancel(); err == nil && next != g {
			h.count("grew")
			err = follows("the growth", next)
		} else if errors.Is(err, ErrNotGrown) {
			h.count("did not grow")
		}
		if err != nil && !errors.Is(err, ErrNotGrown) && !errors.Is(err, ErrRevoked) {
			return err
		}
	}
	h.locked(func() { h.over = true })
	return h.same(p, "the last group", g.state.CollectiveSpace.Name())
}

func (h *healing) same(p *simnet.Process, question string, answer any) (err error) {
	h.locked(func() {
		text := fmt.Sprint(answer)
		if h.net.Note("%v: %s is %s", p, question, text); p.Context().Err() != nil {
			return
		}
		if earlier, asked := h.answers[question]; asked && earlier != text {
			err = fmt.Errorf("%s is %s here, and %s on another rank", question, text, earlier)
			h.Error(err)
		}
		h.answers[question] = text
	})
	return err
}

// strike may have a fault fall soon, on this process or on the latest newcomer.
func (h *healing) strike(ctx context.Context, p *simnet.Process) {
	p.Sleep(ctx, time.Microsecond)
	h.locked(func() {
		if h.faults == 0 || h.dice.IntN(h.size) != 0 {
			return
		}
		h.faults--
		if len(h.late) > 0 && h.dice.IntN(3) == 0 {
			p = h.late[len(h.late)-1].Process
		}
		h.net.After(h.span(10*time.Microsecond, 10*time.Millisecond), func() { h.locked(func() { h.replace(p) }) })
	})
}

// replace kills a process or cuts it off, and starts another.
func (h *healing) replace(p *simnet.Process) {
	_, member := h.living[p]
	if h.over || p.Context().Err() != nil || member && len(h.living) < 3 {
		return
	}
	delete(h.living, p)
	switch {
	case h.weather == partitions:
		for _, other := range h.everyone() {
			if other != p && h.dice.IntN(8) != 0 {
				h.net.Partition(p.Host(), other.Host())
			}
		}
	case h.weather == powerCuts && h.dice.IntN(2) == 0:
		p.Host().PowerOff()
	default:
		p.Kill()
	}
	var addrs []string
	for _, each := range h.everyone() {
		if addr := h.living[each]; addr != "" {
			addrs = append(addrs, addr)
		}
	}
	l := h.latecomer()
	h.late = append(h.late, l)
	l.run(func(ctx context.Context, g *Group) error { return h.live(ctx, l.Process, g) }, WithDoor(door.Address(addrs...)))
}

func (h *healing) everyone() []*simnet.Process {
	all := append([]*simnet.Process{}, h.processes...)
	for _, l := range h.late {
		all = append(all, l.Process)
	}
	return all
}

// judge checks how a process has ended. A fault may fall in Leave, which then reports what it could not deliver.
func (h *healing) judge(p *simnet.Process, err error) {
	shutOut := says(err, "joining a running job") == nil && (h.weather != kills || h.over)
	switch {
	case err == nil || p.Context().Err() != nil || departure(err) && h.over:
	case errors.Is(err, context.DeadlineExceeded) && !shutOut:
		h.Errorf("%v hung: %v", p, err)
	case !shutOut && (h.weather == kills || !errors.Is(err, ErrNoMajority)):
		h.Errorf("%v: %v", p, err)
	}
}

func TestHealingSeeds(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1)) // so that a seed repeats
	usual := uint64(32)
	if raceDetector || testing.Short() {
		usual = 6
	}
	first, count := testkit.Seeds(*firstSeed, *seedCount, usual)
	tally, failed := map[string]int{}, 0
	for seed := first; seed < first+count && failed < 5; seed++ {
		s := &story{seed: seed, dice: rand.New(rand.NewPCG(seed, math.MaxUint64)), tally: tally, answers: map[string]string{}}
		s.weather = []weather{kills, kills, powerCuts, partitions}[seed%4]
		h := &healing{story: s, size: []int{3, 4, 5, 6, 11}[s.dice.IntN(5)], faults: 1 + s.dice.IntN(6), living: map[*simnet.Process]string{}}
		if !t.Run(fmt.Sprint(seed), func(t *testing.T) {
			overTrees(t, seed%5 != 0)
			simulated(t, h.size, simnet.Config{Seed: seed, Rough: seed%8 < 4}, func(c *cluster) {
				s.cluster = c
				var running sync.WaitGroup
				errs := make([]error, h.size)
				for rank, g := range c.groups {
					running.Go(func() {
						ctx, cancel := context.WithTimeout(c.processes[rank].Context(), patience)
						defer cancel()
						errs[rank] = errors.Join(h.live(ctx, c.processes[rank], g), g.Leave(ctx))
					})
				}
				running.Wait()
				for i := 0; ; i++ {
					var l *latecomer
					if h.locked(func() { l = append(h.late[i:len(h.late):len(h.late)], nil)[0] }); l == nil {
						break
					}
					<-l.done
				}
				for rank, err := range errs {
					h.judge(c.processes[rank], err)
				}
				for _, l := range h.late {
					h.judge(l.Process, l.err)
				}
				if h.locked(func() { h.over = true }); c.Failed() {
					c.Logf("%d ranks, %s; replay: go test ./job -run TestHealingSeeds -seed %d -trace", h.size, s.weather, seed)
				}
			})
		}) {
			failed++
		}
	}
	if t.Log(tally); count >= 6 && failed == 0 && tally["grew"] == 0 {
		t.Error("no seed grew")
	}
}
