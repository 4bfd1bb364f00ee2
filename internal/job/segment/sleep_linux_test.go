package segment

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
)

func sleepersOf(s *Segment) (ranks []int) {
	for rank := s.NextSleeper(0); rank >= 0; rank = s.NextSleeper(rank + 1) {
		ranks = append(ranks, rank)
	}
	return ranks
}

func TestARequestToBeWokenIsTakenOnce(t *testing.T) {
	views := onHeap(t, 6)
	poster, first, second := views[2], Post{2, 1}, Post{2, 2}
	views[0].Sleep(first)
	views[1].Sleep(second)
	views[3].Sleep(Post{0, 1})
	views[4].Sleep(first)
	views[5].Sleep(first)
	if !views[4].CancelSleep(first) || views[4].CancelSleep(first) {
		t.Error("a request must be taken back once")
	}
	for round, want := range [][]int{{0, 5}, {1}, nil} {
		poster.TryClaim(0)
		if sleepers, got := poster.Publish(0), sleepersOf(poster); sleepers != (want != nil) || !slices.Equal(got, want) {
			t.Errorf("round %d has sleepers (%v) and wakes %v, want %v", round+1, sleepers, got, want)
		}
		if again := sleepersOf(poster); again != nil {
			t.Errorf("round %d wakes %v again", round+1, again)
		}
	}
	if views[0].CancelSleep(first) {
		t.Error("a request was taken back after the poster took it")
	}
	if !views[3].CancelSleep(Post{0, 1}) {
		t.Error("another poster has taken a request")
	}
}

func TestAPosterAndASleeperNeverBothTakeARequest(t *testing.T) {
	views := onHeap(t, 2)
	poster, sleeper := views[0], views[1]
	post(t, poster, 0)
	p, requests, cancelled := poster.Current(0), int64(0), int64(0)
	var woken atomic.Int64
	var done atomic.Bool
	var waker sync.WaitGroup
	started := make(chan struct{})
	waker.Go(func() {
		for close(started); !done.Load(); {
			if poster.NextSleeper(0) >= 0 {
				woken.Add(1)
			}
		}
	})
	<-started
	for ; requests < 3_000_000 && woken.Load() < 5000; requests++ { // it takes longer where the two seldom run at once
		if sleeper.Sleep(p); sleeper.CancelSleep(p) {
			cancelled++
		}
	}
	done.Store(true)
	waker.Wait()
	if left := poster.own.sleepers.Load(); woken.Load()+cancelled != requests || left != 0 {
		t.Errorf("of %d requests, the poster took %d and the sleeper %d, and %d are still counted", requests, woken.Load(), cancelled, left)
	}
}

// A crowd takes each rank through a script in a goroutine of its own. Only the segment orders them, but for wake-ups.
type crowd struct {
	script
	views  []*Segment
	wakes  []chan Post // for each rank
	failed chan struct{}
	woken  atomic.Int64
}

// waitFor sleeps as the executor does. Ranks that a lost wake-up leaves asleep are a deadlock, which synctest reports.
func (c *crowd) waitFor(s *Segment, p Post, random *rand.Rand) error {
	for range random.IntN(3) * random.IntN(200) {
		if s.Made(p) {
			return nil
		}
	}
	s.Sleep(p)
	if random.IntN(8) == 0 {
		runtime.Gosched()
	}
	if s.Made(p) && s.CancelSleep(p) {
		return nil
	}
	select {
	case got := <-c.wakes[s.rank]:
		if got != p || !s.Made(p) || s.CancelSleep(p) {
			return fmt.Errorf("rank %d sleeps until %+v, and is woken for %+v", s.rank, p, got)
		}
		return nil
	case <-c.failed:
		return fmt.Errorf("rank %d stops, as another has failed", s.rank)
	}
}

func (c *crowd) run(s *Segment, rounds uint64) error {
	random, woken := rand.New(rand.NewPCG(c.seed, uint64(s.rank))), 0
	defer func() { c.woken.Add(int64(woken)) }()
	var held []func() error
	for s.round < rounds {
		claimed, first, err := c.claim(s)
		if err == nil && !claimed {
			err = c.waitFor(s, first, random)
		}
		if err != nil {
			return err
		} else if !claimed {
			continue
		}
		for _, check := range held {
			if err := check(); err != nil {
				return err
			}
		}
		if held = held[:0]; c.publish(s) {
			for _, rank := range sleepersOf(s) {
				select {
				case c.wakes[rank] <- s.Current(s.rank):
					woken++
				default:
					return fmt.Errorf("rank %d is woken twice", rank)
				}
			}
		}
		// For stretches, one rank reads nothing and runs ahead, as the root of broadcasts does.
		for other := range c.views {
			if other == s.rank || int(s.round/300)%(len(c.views)+2) == s.rank || random.IntN(len(c.views)) > 1 {
				continue
			}
			if err := c.waitFor(s, s.Current(other), random); err != nil {
				return err
			}
			held = append(held, c.read(s, other))
		}
	}
	return nil
}

func TestConcurrentRanksLoseNoPostAndNoWakeUp(t *testing.T) {
	for _, config := range []struct {
		make   func(*testing.T, int) []*Segment
		ranks  int
		rounds uint64
	}{{onHeap, 2, 20_000}, {onHeap, 3, 5000}, {onHeap, 20, 1200}, {inFile, 2, 20_000}, {inFile, 5, 3000}} {
		for seed := range seeds(2) {
			t.Run(fmt.Sprintf("%d ranks, seed %d", config.ranks, seed), func(t *testing.T) {
				views := narrow(config.make(t, config.ranks), 4096)
				synctest.Test(t, func(t *testing.T) {
					c := &crowd{script: script{seed, 2048}, views: views, failed: make(chan struct{})}
					for range views {
						c.wakes = append(c.wakes, make(chan Post, 1))
					}
					var ranks sync.WaitGroup
					fail := sync.OnceFunc(func() { close(c.failed) })
					for _, s := range views {
						ranks.Go(func() {
							if err := c.run(s, config.rounds); err != nil {
								t.Error(err)
								fail()
							}
						})
					}
					ranks.Wait()
					for rank, s := range views {
						if wakes, sleepers, awaits := len(c.wakes[rank]), s.own.sleepers.Load(), s.own.awaits.Load(); wakes != 0 || sleepers != 0 || awaits != 0 {
							t.Errorf("rank %d ends with %d wake-ups, %d sleepers and the request %d", rank, wakes, sleepers, awaits)
						}
					}
					if c.woken.Load() == 0 {
						t.Error("no rank was ever woken")
					}
				})
			})
		}
	}
}
