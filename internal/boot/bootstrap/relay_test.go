package bootstrap

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/boot/directory"
	"github.com/sennit-go/sennit/internal/boot/wireup"
)

// These jobs count as large. Their ranks are dealt out to the hosts in turn. All times are virtual.
const (
	largeHosts, largeSize = 3, 24
	atFirstHost           = "SENNIT_ROOT=h0"
	// prompt is too short for any step to have run out of time.
	prompt = time.Second
)

func simulateLarge(t *testing.T, seed uint64, test func(*cluster)) {
	simulate(t, seed, largeHosts, func(c *cluster) {
		c.mostDirect = 4
		test(c)
	})
}

// startAllButLast returns once those ranks have registered at the root.
func (c *cluster) startAllButLast(rest string) []*member {
	members := c.startRanks(explicitRanks(largeSize-1, largeSize, rest))
	time.Sleep(time.Second)
	return members
}

func (c *cluster) startAs(rank int, cfg sennit.Config, rest string) *member {
	return c.start(rank%len(c.hosts), cfg, explicitRanks(rank+1, largeSize, rest)[rank])
}

// find gives the last rank of a host that is its relay, or that is not.
func find(members []*member, host int, relays bool) int {
	for rank, m := range slices.Backward(members) {
		m.mu.Lock()
		found := rank%largeHosts == host && m.relays == relays
		m.mu.Unlock()
		if found {
			return rank
		}
	}
	return -1
}

func without(members []*member, rank int) []*member {
	return slices.Delete(slices.Clone(members), rank, rank+1)
}

func (c *cluster) wantEndedBy(limit time.Duration, members []*member) {
	c.Helper()
	for i, m := range members {
		if <-m.done; m.ended > limit {
			c.Errorf("process %d was in Join until %v, and should have left by %v", i, m.ended, limit)
		}
	}
}

// serveRoot runs a root in a process of its own, as a launcher does, and gives the variable that leads to it.
func (c *cluster) serveRoot(size int) (*member, string) {
	m := &member{Process: c.hosts[0].Start(), done: make(chan struct{})}
	node, err := m.newNode(sennit.Config{Listen: ":0"})
	if err != nil {
		c.Fatal(err)
	}
	go func() {
		defer close(m.done)
		_, m.err = wireup.Serve(m.Context(), node, directory.Job{Digest: directory.Digest("")}, size)
	}()
	return m, "SENNIT_ROOT=" + node.Addr()
}

func TestLargeJobJoinsHoweverItFindsTheRoot(t *testing.T) {
	for name, variables := range map[string]func(*cluster) []string{
		"host": func(*cluster) []string { return explicitRanks(largeSize, largeSize, atFirstHost) },
		"port": func(*cluster) []string { return explicitRanks(largeSize, largeSize, atFirstHost+":7000") },
		"launcher": func(c *cluster) []string {
			_, root := c.serveRoot(largeSize)
			return explicitRanks(largeSize, largeSize, root)
		},
		"redirector": func(*cluster) (ranks []string) {
			for rank := range largeSize {
				ranks = append(ranks, fmt.Sprintf("SLURM_PROCID=%d SLURM_LOCALID=%d SLURM_STEP_NUM_TASKS=%d SLURM_JOB_ID=9 SLURM_STEP_ID=0 SLURM_STEP_NODELIST=h[1-2],h0",
					rank, rank/largeHosts, largeSize))
			}
			return ranks
		},
	} {
		t.Run(name, func(t *testing.T) {
			simulateLarge(t, 1, func(c *cluster) {
				members := c.startRanks(variables(c))
				c.wantJob(members)
				c.wantEndedBy(prompt, members)
				for rank, m := range members {
					if peers := m.Result.Node.Peers(); len(peers) > 0 || rank < largeHosts && find(members, rank, true) <= 0 {
						c.Errorf("rank %d has the peers %v, or its host has no relay", rank, peers)
					}
				}
			})
		})
	}
}

func TestRanksWaitAtTheirRelayForALateRoot(t *testing.T) {
	simulateLarge(t, 1, func(c *cluster) {
		members := make([]*member, largeSize)
		for rank := 1; rank < largeSize; rank++ {
			members[rank] = c.startAs(rank, sennit.Config{}, atFirstHost)
		}
		time.Sleep(time.Minute)
		members[0] = c.startAs(0, sennit.Config{}, atFirstHost)
		c.wantJob(members)
		if got := members[0].load().connections; got > largeHosts+3 {
			c.Errorf("the root's process had %d connections", got)
		}
	})
}

func TestLargeJobWithNoRoot(t *testing.T) {
	simulateLarge(t, 1, func(c *cluster) {
		members := c.startRanks(explicitRanks(largeSize, largeSize, atFirstHost+" SENNIT_JOIN_TIMEOUT=10s")[1:])
		wantMissing(c.T, outcomes(members...), "the root (rank 0) never answered")
		c.wantEndedBy(10*time.Second+prompt, members)
	})
}

func TestLargeJobListsMissingRanks(t *testing.T) {
	simulateLarge(t, 1, func(c *cluster) {
		const rest = atFirstHost + " SENNIT_JOIN_TIMEOUT=10s"
		members := c.startRanks(explicitRanks(largeSize-4, largeSize, rest))
		time.Sleep(10*time.Second - 5*time.Millisecond) // so the last to come is in no batch
		members = append(members, c.startAs(22, sennit.Config{}, rest))
		wantMissing(c.T, outcomes(members...), "ranks 20-21, 23 of 24 never came")
		c.wantEndedBy(10*time.Second+prompt, members)
	})
}

func TestRankOrRelayThatStopsEndsTheWireUp(t *testing.T) {
	for _, relays := range []bool{false, true} {
		for want, stop := range map[string]func(*member){"went away": func(m *member) { m.Kill() }, "stopped waiting": func(m *member) { m.cancel() }} {
			t.Run(fmt.Sprint(want, ", relay ", relays), func(t *testing.T) {
				simulateLarge(t, 1, func(c *cluster) {
					members := c.startAllButLast(atFirstHost)
					rank := find(members, 1, relays)
					stop(members[rank])
					others := outcomes(without(members, rank)...)
					wantErrors(c.T, others, fmt.Sprintf("rank %d %s", rank, want))
					wantErrors(c.T, others, "rank 23 of 24 never came")
					c.wantEndedBy(time.Second+prompt, without(members, rank))
					if own := outcomes(members[rank]); want != "went away" && !errors.Is(own[0].err, context.Canceled) {
						c.Errorf("the rank itself got %v", own[0].err)
					}
				})
			})
		}
	}
}

func TestRootThatDiesEndsALargeWireUp(t *testing.T) {
	simulateLarge(t, 1, func(c *cluster) {
		members := c.startAllButLast(atFirstHost)
		members[0].Kill()
		wantErrors(c.T, outcomes(members[1:]...), "waiting at the root")
		c.wantEndedBy(5*time.Second+prompt, members[1:])
	})
}

func TestFrozenRelayHoldsNobodyPastTheTimeout(t *testing.T) {
	simulateLarge(t, 1, func(c *cluster) {
		members := c.startAllButLast(atFirstHost + " SENNIT_JOIN_TIMEOUT=10s")
		relay, behind := find(members, 1, true), find(members, 1, false)
		defer members[relay].Pause()()
		wantMissing(c.T, outcomes(members[behind]), fmt.Sprintf("this host's relay (rank %d) never answered", relay))
		wantMissing(c.T, outcomes(members[0], members[2]), "rank 23 of 24 never came")
		c.wantEndedBy(20*time.Second+prompt, without(members, relay))
	})
}

func TestContradictionsEndALargeWireUp(t *testing.T) {
	for name, test := range map[string]struct {
		host            int
		variables, want string
	}{
		"at one relay":  {1, "SENNIT_RANK=7 SENNIT_SIZE=24", "two processes claim to be rank 7"},
		"at two relays": {2, "SENNIT_RANK=7 SENNIT_SIZE=24", "two processes claim to be rank 7"},
		"size":          {2, "SENNIT_RANK=23 SENNIT_SIZE=25", "rank 23 says that the job's size is 25, but the root says 24"},
	} {
		t.Run(name, func(t *testing.T) {
			simulateLarge(t, 1, func(c *cluster) {
				members := append(c.startAllButLast(atFirstHost), c.start(test.host, sennit.Config{}, test.variables+" "+atFirstHost))
				wantErrors(c.T, outcomes(members...), test.want)
				c.wantEndedBy(time.Second+prompt, members)
			})
		})
	}
}

func TestRankWithTheWrongSecretDoesNotKeepItsHostFromARelay(t *testing.T) {
	simulateLarge(t, 1, func(c *cluster) {
		const rest = atFirstHost + " SENNIT_JOIN_TIMEOUT=10s"
		stranger := c.startAs(23, sennit.Config{Secret: config.Secret}, rest) // it takes the relay's first port
		time.Sleep(time.Millisecond)
		members := c.startAllButLast(rest)
		if find(members, 2, true) < 0 {
			c.Error("its host has no other relay")
		}
		wantMissing(c.T, outcomes(members...), "rank 23 of 24 did not join, and the root turned away a process on 10.0.0.3")
		wantErrors(c.T, outcomes(stranger, members[0]), "wrong secret")
	})
}

func TestTwoLargeJobsShareTheirHosts(t *testing.T) {
	simulateLarge(t, 1, func(c *cluster) {
		first := c.startRanks(explicitRanks(largeSize, largeSize, atFirstHost+":7000"))
		second := c.startRanks(explicitRanks(largeSize, largeSize, atFirstHost+":7001"))
		c.wantJob(first)
		c.wantJob(second)
	})
}

func TestOneLargeJobAfterAnother(t *testing.T) {
	for seed := range uint64(4) {
		simulateLarge(t, seed, func(c *cluster) {
			first, second := c.startRanks(explicitRanks(largeSize, largeSize, atFirstHost)), make([]*member, largeSize)
			ended := make(chan int)
			for rank, m := range first {
				go func() { <-m.done; ended <- rank }()
			}
			for range first {
				rank := <-ended
				second[rank] = c.startAs(rank, sennit.Config{}, atFirstHost)
			}
			c.wantJob(first)
			c.wantJob(second)
		})
	}
}

// Rank 3 heads the tree below rank 0.
func TestTableGoesRoundAFrozenRank(t *testing.T) {
	simulateLarge(t, 1, func(c *cluster) {
		members := []*member{c.startAs(0, sennit.Config{}, atFirstHost), nil, nil, nil, nil, nil, c.startAs(6, sennit.Config{}, atFirstHost)}
		time.Sleep(time.Second) // so that rank 6 is the relay
		members = append(members, make([]*member, largeSize-len(members))...)
		for rank := range largeSize - 1 {
			if members[rank] == nil {
				members[rank] = c.startAs(rank, sennit.Config{}, atFirstHost)
			}
		}
		time.Sleep(time.Second)
		resume := members[3].Pause()
		members[largeSize-1] = c.startAs(largeSize-1, sennit.Config{}, atFirstHost)
		c.wantEndedBy(10*time.Second, slices.Concat(members[:3], members[4:6], members[7:]))
		resume()
		c.wantJob(members)
	})
}

func TestTableComesWhereNoRankCanBeDialled(t *testing.T) {
	simulateLarge(t, 1, func(c *cluster) {
		members := c.startAllButLast(atFirstHost)
		c.net.Firewall(c.hosts[1], c.hosts[2])
		c.net.Firewall(c.hosts[2], c.hosts[1])
		members = append(members, c.start(largeHosts-1, sennit.Config{Advertise: "10.9.9.9:1", Listen: loopback + ":0"}, "SENNIT_RANK=23 SENNIT_SIZE=24 "+atFirstHost))
		c.wantJob(members)
	})
}

// A death at any moment either fails the wire-up for all, or for nobody else.
func TestRankDiesAsTheTableGoesOut(t *testing.T) {
	joined, failed := 0, 0
	for seed := range uint64(24) {
		simulateLarge(t, seed, func(c *cluster) {
			_, root := c.serveRoot(largeSize)
			members := c.startAllButLast(root)
			victim := []int{0, 3, find(members, 1, true), find(members, 1, false)}[seed%4]
			members = append(members, c.startAs(largeSize-1, sennit.Config{}, root))
			// The last rank's batch goes after the relay's second lull.
			c.net.After(32*time.Millisecond+time.Duration(seed)*200*time.Microsecond, members[victim].Kill)
			others := without(members, victim)
			c.wantEndedBy(10*time.Second, others)
			if err := others[0].err; err == nil {
				joined++
				time.Sleep(time.Second)
				c.wantJob(members)
			} else {
				failed++
				wantErrors(c.T, outcomes(others...), "went away")
			}
		})
	}
	if joined == 0 || failed == 0 {
		t.Errorf("%d jobs joined and %d failed, so the deaths missed the moment", joined, failed)
	}
}
