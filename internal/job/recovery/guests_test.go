package recovery

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/base/ranks"
	"github.com/sennit-go/sennit/internal/boot/directory"
	"github.com/sennit-go/sennit/internal/job/joberr"
)

// A party is two jobs, of 3 and 4 processes with a host each, that can form a group of all 7.
type party struct {
	*cluster
	listeners []*listener
}

const firstJobSize, partySize = 3, 7

func twoJobs(t *testing.T, test func(party)) {
	unstarted(t, partySize, 1, func(c *cluster) {
		p := party{cluster: c}
		for i, n := range c.nodes {
			if i < firstJobSize {
				c.groups = append(c.groups, start(n, i, c.members[:firstJobSize]))
			} else {
				c.groups = append(c.groups, start(n, i-firstJobSize, c.members[firstJobSize:]))
			}
			p.listeners = append(p.listeners, &listener{w: c.groups[i].World})
		}
		c.all(func(ctx context.Context, g *Group) error {
			g.World.FindWitnesses(ctx)
			g.World.Subscribe(ctx, p.listeners[slices.Index(c.groups, g)])
			return nil
		})
		test(p)
	})
}

func (p party) form(job *Group) *Group {
	members, err := job.World.Admit(append([]byte{byTable}, directory.New(directory.Job{}, p.members).Bytes()...))
	if err != nil {
		panic(err)
	}
	return job.World.Form(7, members)
}

func (p party) formAll() (groups []*Group) {
	for _, job := range p.groups {
		groups = append(groups, p.form(job))
	}
	return groups
}

// The last process admits the others only after they have begun to agree, and have halted the group.
func TestGuestsCanBeAhead(t *testing.T) {
	twoJobs(t, func(p party) {
		p.all(func(ctx context.Context, job *Group) error {
			if job == p.groups[partySize-1] {
				time.Sleep(time.Second)
			}
			g := p.form(job)
			if g.Rank == 0 {
				g.Halt()
			}
			var bit ranks.Set
			bit.Add(g.Rank)
			outcome, err := g.Poll(ctx, bit)
			if time.Sleep(time.Second); err != nil || outcome.Bits.Len() != partySize || g.Halted.Err() == nil || job.Ended() != nil {
				return fmt.Errorf("got %+v and %v, in a group that has ended with %v", outcome, err, g.Ended())
			}
			if _, err := job.Grow(ctx, 9); err == nil {
				return errors.New("a job with guests has grown")
			}
			return errors.Join(g.Leave(ctx), job.Leave(ctx))
		})
	})
}

func TestLossAndAbortReachTheOtherJob(t *testing.T) {
	twoJobs(t, func(p party) {
		groups := p.formAll()
		p.processes[5].Kill()
		time.Sleep(time.Second)
		groups[1].World.Abort(p.Context(), 9)
		time.Sleep(time.Second)
		p.all(func(_ context.Context, job *Group) error {
			at := slices.Index(p.groups, job)
			job.World.Lock()
			defer job.World.Unlock()
			if l := p.listeners[at]; !slices.Equal(l.lost, []int{groups[at].Ranks.At(5)}) || at != 1 && !slices.Equal(l.aborts, []int32{9}) {
				return fmt.Errorf("it has heard of the losses %v and the aborts %v", l.lost, l.aborts)
			}
			return nil
		})
	})
}

// The guest dies while a message to it has no acknowledgement.
func TestOnlyAGuestInASharedGroupFailsLeave(t *testing.T) {
	for _, shared := range []bool{false, true} {
		twoJobs(t, func(p party) {
			g, ctx := p.formAll()[0], p.Context()
			peer, err := g.Member(5).Connect(ctx)
			if err == nil {
				err = g.Messages.Send(ctx, peer, 0, []byte{1})
			}
			if p.processes[5].Kill(); err != nil {
				t.Fatal(err)
			} else if !shared {
				_ = g.Leave(ctx) // as a disconnect does
			}
			if err := p.groups[0].Leave(ctx); (err != nil) != shared {
				t.Errorf("with shared=%t, got %v", shared, err)
			}
		})
	}
}

// meet has the two jobs look out for each other, with no group in common.
func (p party) meet() {
	p.all(func(ctx context.Context, job *Group) error {
		other := p.groups[0]
		if slices.Index(p.groups, job) < firstJobSize {
			other = p.groups[firstJobSize]
		}
		remote, err := job.World.Admit(other.World.Describe(&other.Ranks, true))
		return errors.Join(err, job.World.LookOut(ctx, &job.Ranks, &remote, other.World.Runs(&other.Ranks)))
	})
}

func TestLookoutsFindDeathsInAnotherJob(t *testing.T) {
	for _, dead := range [][]int{{}, {5}, {3, 4, 5, 6}} {
		t.Run(fmt.Sprint(dead), func(t *testing.T) {
			twoJobs(t, func(p party) {
				p.meet()
				for _, each := range dead {
					p.processes[each].Kill()
				}
				p.all(func(ctx context.Context, job *Group) error {
					at := slices.Index(p.groups, job)
					if at >= firstJobSize {
						if len(dead) == 0 {
							job.World.ExpectDepartures()
							time.Sleep(time.Second)
							return job.Leave(ctx)
						}
						return nil
					}
					time.Sleep(3 * job.World.Node.LostAfter())
					job.World.Lock()
					defer job.World.Unlock()
					if lost := slices.Sorted(slices.Values(p.listeners[at].lost)); !slices.Equal(lost, dead) {
						return fmt.Errorf("it has heard of the losses %v", lost)
					}
					return nil
				})
			})
		})
	}
}

func TestRunsMustCoverTheirList(t *testing.T) {
	twoJobs(t, func(p party) {
		g := p.groups[0]
		for _, runs := range [][]Run{nil, {{1, 2}}, {{1, 4}}, {{1, -1}, {1, 4}}} {
			if g.World.LookOut(p.Context(), &g.Ranks, &g.Ranks, runs) == nil {
				t.Errorf("%v was taken for %d processes", runs, g.Size())
			}
		}
	})
}

// The minority asks only after the majority has finished and left, which must not make it one.
func TestOnlyAMajorityOfBothJobsSurvives(t *testing.T) {
	for _, minority := range [][]int{{0, 1, 2}, {0, 3, 4}, {6}} {
		t.Run(fmt.Sprint(minority), func(t *testing.T) {
			twoJobs(t, func(p party) {
				groups := p.formAll()
				var heals []func()
				for _, a := range minority {
					for b := range partySize {
						if !slices.Contains(minority, b) {
							heals = append(heals, p.net.Partition(p.processes[a].Host(), p.processes[b].Host()))
						}
					}
				}
				var staying atomic.Int32
				staying.Store(int32(partySize - len(minority)))
				healed := make(chan struct{})
				p.all(func(ctx context.Context, job *Group) error {
					at := slices.Index(p.groups, job)
					if slices.Contains(minority, at) {
						<-healed
						if _, _, err := groups[at].Survivors(ctx); !errors.Is(err, joberr.ErrNoMajority) {
							return fmt.Errorf("in the minority, got %v", err)
						}
						return nil
					}
					outcome, _, err := groups[at].Survivors(ctx)
					if err == nil && !slices.Equal(slices.Collect(outcome.Failed.All()), minority) {
						err = fmt.Errorf("it has gone on without %v", slices.Collect(outcome.Failed.All()))
					}
					if left := job.Leave(ctx); left != nil && !errors.Is(left, sennit.ErrPeerLost) {
						err = left
					}
					if staying.Add(-1) == 0 {
						for _, heal := range heals {
							heal()
						}
						close(healed)
					}
					return err
				})
			})
		})
	}
}

func TestMalformedDescriptionsAreRefused(t *testing.T) {
	twoJobs(t, func(p party) {
		twice := directory.New(directory.Job{}, []directory.Entry{p.members[5], p.members[5]}).Bytes()
		for _, text := range []string{"", "r", "x\x00", "r\x03", "r\x01\x01", "r\x80", "t{}\n", "t" + string(twice)} {
			if w := p.groups[0].World; failed(w.Admit([]byte(text))) == nil || w.Everyone().Len() != firstJobSize {
				t.Errorf("%q was admitted", text)
			}
		}
	})
}

func failed[T any](_ T, err error) error { return err }
