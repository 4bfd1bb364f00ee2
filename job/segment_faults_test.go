package job

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/job/coll"
	"github.com/sennit-go/sennit/internal/testing/simnet"
)

var wholeSweep = flag.Bool("sweep", false, "try each fault at every step of every collective in a segment, and not at a sample")

const (
	stallLimit = 3 * time.Second
	atOnce     = 150 * time.Millisecond // in the simulation; a rank that fails gives its notices 0.1 s to go out
	sceneRoot  = 1
)

var pointNames = [...]string{
	coll.Offered: "Offered", coll.Claimed: "Claimed", coll.Published: "Published", coll.Waking: "Waking", coll.Sleeping: "Sleeping", coll.Reading: "Reading",
}

// A scene is a collective in which a fault can strike one rank.
type scene struct {
	hosts   []int
	kind    coll.Kind
	records int
	long    bool // it takes several rounds
	making  bool // it is the collective that makes the segment
	victim  int
	late    bool // the victim comes last and has to wake the others, or else first and has to sleep
}

func (s scene) String() string {
	return fmt.Sprintf("%v/%v of %d/making=%v/victim=%d/late=%v", s.hosts, s.kind, s.records, s.making, s.victim, s.late)
}

// recordsFor finds how long a collective must be to take so many rounds.
func (c *cluster) recordsFor(k coll.Kind, rounds int) int {
	size := len(c.groups)
	for records := 1; records < 1<<20; records = 2*records + 1 {
		taken := make([]int, size)
		c.all(func(ctx context.Context, g *Group) (err error) {
			v := invocation[int64]{trial: trial[int64]{op: summing[int64](), root: sceneRoot}, kind: k}
			send, recv := records, records
			if k == coll.AllToAll || k == coll.ReduceScatter || k == coll.Scatter && g.Rank() == sceneRoot {
				send *= size
			}
			if k == coll.AllToAll || k == coll.AllGather || k == coll.Gather && g.Rank() == sceneRoot {
				recv *= size
			}
			v.send, v.recv = make([]int64, send), make([]int64, recv)
			taken[g.Rank()], err = roundsOf(ctx, g, v.call)
			return err
		})
		if slices.Min(taken) >= rounds {
			return records
		}
	}
	c.Fatalf("no %v takes %d rounds of a segment", k, rounds)
	return 0
}

var knownScenes = map[int][]scene{} // by the number of ranks

// scenesOn lists each collective that uses the hosts' segments, short and long, with each kind of victim.
func scenesOn(t *testing.T, hosts []int) (scenes []scene) {
	size := total(hosts)
	if known := knownScenes[size]; known != nil {
		return known
	}
	add := func(s scene) {
		s.hosts = hosts
		for _, s.victim = range slices.Compact([]int{0, sceneRoot, max(sceneRoot, size-hosts[len(hosts)-1]), size - 1}) {
			for _, s.late = range []bool{false, true} {
				scenes = append(scenes, s)
			}
		}
	}
	add(scene{kind: coll.AllReduce, records: 1, making: true})
	add(scene{kind: coll.Broadcast, records: 10_000, making: true})
	sharing(t, hosts, func(c *cluster) {
		c.all(makeSegment)
		for _, k := range segmentKinds {
			if len(hosts) > 1 && (k == coll.Gather || k == coll.Scatter || k == coll.AllToAll) {
				continue // they have only one level
			}
			add(scene{kind: k, records: c.recordsFor(k, 1)})
			// With so many ranks, these two take a long time.
			if k != coll.Barrier && (*wholeSweep || !hurried() && (size < ledRanks || k != coll.AllGather && k != coll.Gather)) {
				add(scene{kind: k, records: c.recordsFor(k, 3), long: true})
			}
		}
	})
	knownScenes[size] = scenes
	return scenes
}

// invocations gives each rank's.
func (s scene) invocations() (calls []invocation[int64]) {
	for rank := range total(s.hosts) {
		calls = append(calls, trial[int64]{summing[int64](), sceneRoot, s.records, 0}.invocation(s.kind, rank, total(s.hosts)))
	}
	return calls
}

// prepare brings the ranks to just before the scene's collective.
func (s scene) prepare(c *cluster) {
	if s.making {
		c.all(warmUp)
	} else {
		c.all(makeSegment)
	}
}

// play is one rank's part: the collective, and then a barrier, which none can pass without the victim.
func (s scene) play(ctx context.Context, g *Group, v invocation[int64]) error {
	turn := 1 + g.Rank()
	if g.Rank() == s.victim && s.late {
		turn = 1 + g.Size()
	} else if g.Rank() == s.victim {
		turn = 0
	}
	time.Sleep(time.Duration(turn) * 5 * time.Millisecond)
	err := v.check(v.call(ctx, g))
	v.reuse()
	if g.team.AtPoint = nil; err != nil {
		return err
	}
	return g.Barrier(ctx)
}

// A fault is what happens to the victim, and then to the group.
type fault int

const (
	killed       fault = iota
	frozen             // and then thawed
	stalledOut         // it is frozen for longer than the stall limit
	cancelledOut       // it is frozen, and another rank's context ends
	revokedOut         // it is frozen, and another rank revokes the group
)

// settings keeps a victim that is to be frozen on TCP, though it has the segment. The simulation cannot
// stop the job's own timers, and holds back what they send only on a socket.
func (s scene) settings(f fault) adjustment {
	return func(rank int, process *simnet.Process, config *sennit.Config) {
		if f != killed && rank == s.victim {
			process.ExhaustMemory()
		}
		if f == stalledOut {
			config.StallLimit = stallLimit
		}
	}
}

// strike plays a scene with a fault at the victim's nth point. It gives that point's name, or "" if there are fewer.
func (s scene) strike(t *testing.T, f fault, nth int) (point string) {
	sharingWith(t, s.hosts, s.settings(f), func(c *cluster) {
		s.prepare(c)
		victim, process, other := c.groups[s.victim], c.processes[s.victim], (s.victim+2)%len(c.groups)
		struck, thawed, resume, reached := make(chan string, 2), make(chan struct{}), func() {}, 0
		victim.team.AtPoint = func(p coll.Point) {
			if reached++; reached != nth {
				return
			} else if f == killed {
				process.Kill()
			} else {
				resume = process.Pause()
			}
			struck <- pointNames[p]
			<-thawed // even a killed rank's goroutine could write to the segment
		}
		calls, result := s.invocations(), make(chan error, 1)
		go func() {
			ctx, cancel := context.WithTimeout(process.Context(), 2*patience)
			defer cancel()
			result <- s.play(ctx, victim, calls[s.victim])
			struck <- ""
		}()
		thaw := sync.OnceValue(func() error {
			resume()
			close(thawed)
			return <-result
		})
		defer func() { _ = thaw() }() // for a test that has failed

		survivors := &cluster{T: c.T, groups: slices.Clone(c.groups), net: c.net, processes: c.processes}
		survivors.groups[s.victim] = nil
		cancellable, cancel := context.WithTimeout(c.Context(), patience)
		defer cancel()
		failures := make(chan []error, 1)
		go func() {
			failures <- survivors.each(func(ctx context.Context, g *Group) error {
				if g.Rank() == other {
					ctx = cancellable
				}
				return s.play(ctx, g, calls[g.Rank()])
			})
		}()
		if point = <-struck; point == "" {
			if err := errors.Join(append(<-failures, thaw())...); err != nil {
				c.Errorf("with no fault: %v", err)
			}
			return
		}
		defer func() {
			if c.Failed() {
				c.Logf("the fault was at step %d, %s", nth, point)
			}
		}()

		causes, limit := []error{ErrRevoked, sennit.ErrPeerLost}, time.Second
		if f != killed {
			time.Sleep(stallLimit / 2)
			if len(failures) > 0 {
				c.Fatalf("the others did not wait: %v", <-failures)
			}
		}
		switch f {
		case stalledOut:
			limit += stallLimit
		case cancelledOut:
			causes, limit = causes[:1], atOnce
			cancel()
		case revokedOut:
			causes, limit = causes[:1], atOnce
			c.groups[other].Revoke()
		}
		began := time.Now()
		errs := <-failures
		if took := time.Since(began); took > limit {
			c.Errorf("the others took %v to fail", took)
		}
		if f == cancelledOut && !errors.Is(errs[other], context.Canceled) {
			c.Errorf("the rank whose context ended got %v", errs[other])
		}
		if f == cancelledOut || f == revokedOut { // the victim is still a member
			_ = thaw() // which is checked below
			survivors = c
		}
		for rank, err := range errs {
			if err := matches(err, causes...); err != nil && rank != s.victim {
				c.Errorf("rank %d: %v", rank, err)
			}
		}
		survivors.recoverWithNewSegments()
		// The victim may finish, with the right result, as the others have made their posts.
		if err := thaw(); f != killed && err != nil && !errors.Is(err, ErrRevoked) {
			c.Errorf("the victim: %v", err)
		}
		if f == stalledOut {
			if err := matches(failure(victim.Shrink(c.Context())), ErrNoMajority); err != nil {
				c.Errorf("the victim's Shrink: %v", err)
			}
		}
		for rank, v := range calls {
			if err := v.untouched(); err != nil {
				c.Errorf("rank %d: %v", rank, err)
			}
		}
	})
	if leaked := mappedSegments(t); len(leaked) > 0 {
		t.Fatalf("%d segments are still mapped", len(leaked))
	}
	return point
}

// recoverWithNewSegments shrinks the group. A rank that the cluster lacks is taken to keep its old segment.
func (c *cluster) recoverWithNewSegments() {
	next := make([]*Group, len(c.groups))
	var members []int
	for rank, g := range c.groups {
		if g != nil {
			members = append(members, rank)
		}
	}
	c.all(func(ctx context.Context, g *Group) (err error) {
		if next[g.Rank()], err = g.Shrink(ctx); err != nil {
			return err
		}
		return compare(nil, membersOf(next[g.Rank()]), members)
	})
	if c.net != nil {
		c.wantMapped(len(c.groups)-len(members), "after Shrink")
	}
	c.all(func(ctx context.Context, old *Group) error {
		g := next[old.Rank()]
		return errors.Join(makeSegment(ctx, g), calling(coll.AllReduce, summing[int64](), 0, 100)(ctx, g))
	})
}

// usualSteps estimates how many points the victim reaches, for taking a sample of them.
func (s scene) usualSteps() int {
	steps := 6
	if s.victim == 0 {
		steps += 2 * s.hosts[0]
	}
	if s.long {
		steps *= 3
	}
	return steps
}

// sceneHosts has a plain segment, one that is led, and two levels.
var sceneHosts = [][]int{{3}, {ledRanks}, {3, 3}}

// sweep tries a fault at the steps of all scenes. Unless -sweep is given, it takes about one step in sparse,
// and fewer where a run costs more. -seed changes which.
func sweep(t *testing.T, f fault, sparse int) {
	seen, dice := map[string]bool{}, rand.New(rand.NewPCG(*firstSeed, uint64(f)))
	for _, hosts := range sceneHosts {
		for _, s := range scenesOn(t, hosts) {
			stride := sparse * map[int]int{3: 1, 6: 11, ledRanks: 67}[total(hosts)] * scaled(1, 7)
			if s.long {
				stride *= 23
			}
			if *wholeSweep || s.making && !s.late && s.kind == coll.AllReduce && total(hosts) == 3 {
				stride = 1
			}
			first := 1 + dice.IntN(stride)
			if first > s.usualSteps() { // which saves a run that would have no fault
				continue
			}
			t.Run(s.String(), func(t *testing.T) {
				for step := first; !t.Failed() && (stride == 1 || step <= s.usualSteps()); step += stride {
					point := s.strike(t, f, step)
					if point == "" {
						return
					}
					seen[point] = true
				}
			})
		}
	}
	if len(seen) < len(pointNames) && !t.Failed() {
		t.Errorf("the fault struck only at %v", slices.Sorted(maps.Keys(seen)))
	}
}

func TestARankIsKilledAtEachStepInASegment(t *testing.T)         { sweep(t, killed, 1) }
func TestAStallLimitAppliesAtEachStepInASegment(t *testing.T)    { sweep(t, stalledOut, 37) }
func TestAContextEndsAWaitForAFrozenRankInASegment(t *testing.T) { sweep(t, cancelledOut, 37) }
func TestRevokeEndsAWaitForAFrozenRankInASegment(t *testing.T)   { sweep(t, revokedOut, 37) }

// The victim is frozen at every step of one run. The scenes take the points in turn for a freeze that outlasts LostAfter.
func TestARankIsFrozenAtEachStepInASegment(t *testing.T) {
	for _, hosts := range sceneHosts {
		for i, s := range scenesOn(t, hosts) {
			stride := map[int]int{3: 1, 6: 7, ledRanks: 37}[total(hosts)] * scaled(1, 7)
			if i%stride != int(*firstSeed)%stride && !*wholeSweep {
				continue
			}
			t.Run(s.String(), func(t *testing.T) {
				sharingWith(t, hosts, s.settings(frozen), func(c *cluster) {
					s.prepare(c)
					var finished atomic.Int64
					calls, seen := s.invocations(), map[coll.Point]bool{}
					c.groups[s.victim].team.AtPoint = func(p coll.Point) {
						length := atOnce
						if !seen[p] && (*wholeSweep || int(p) == (i+i/len(pointNames))%len(pointNames)) {
							length = lostAfter + time.Second
						}
						seen[p] = true
						resume := c.processes[s.victim].Pause()
						time.Sleep(length)
						if resume(); finished.Load() > 0 {
							c.Errorf("a rank did not wait for one that was frozen at %s", pointNames[p])
						}
					}
					c.all(func(ctx context.Context, g *Group) error {
						defer finished.Add(1)
						return s.play(ctx, g, calls[g.Rank()])
					})
					if !seen[coll.Published] || seen[coll.Offered] != s.making {
						c.Errorf("the victim reached only the points %v", seen)
					}
				})
			})
		}
	}
}

// The root dies with its post made and its reader still asleep.
func TestAPostIsReadThoughItsWakeUpNeverComes(t *testing.T) {
	for _, point := range []coll.Point{coll.Published, coll.Waking} {
		withSegment(t, 2, func(c *cluster) {
			read := make(chan struct{})
			c.groups[0].team.AtPoint = func(p coll.Point) {
				if p == point {
					c.processes[0].Kill()
					<-read
				}
			}
			c.all(func(ctx context.Context, g *Group) error {
				if g.Rank() == 0 {
					time.Sleep(time.Second)
				} else {
					defer close(read)
				}
				return calling(coll.Broadcast, summing[int64](), 0, 100)(ctx, g)
			})
			if !c.dead(0) {
				c.Errorf("the root never reached %s", pointNames[point])
			}
		})
	}
}
