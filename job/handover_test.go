package job

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/testing/simnet"
)

func filled(g *Group, size int) *sennit.Buffer {
	b := must(g.Node().AllocUnzeroed(size))
	copy(b.Bytes(), patterned(size, size))
	return b
}

// broadcasting checks the result of a BroadcastBuffer, and gives it to keep, or else releases it.
func broadcasting(root, size int, keep []*sennit.Buffer) call {
	return func(ctx context.Context, g *Group) error {
		var b *sennit.Buffer
		if g.Rank() == root {
			b = filled(g, size)
		}
		got, err := BroadcastBuffer(ctx, g, root, b)
		switch {
		case err != nil:
			if b != nil {
				b.Release()
			}
			return err
		case keep == nil:
			defer got.Release()
		default:
			keep[g.Rank()] = got
		}
		if b != nil && got != b || !bytes.Equal(got.Bytes(), patterned(size, size)) {
			return errors.New("the result is not the root's buffer")
		}
		return nil
	}
}

// noBuffers is for after the ranks have released theirs. It checks that no message holds one of this rank's either.
func noBuffers(ctx context.Context, g *Group) error {
	for _, p := range g.Node().Peers() {
		_, _ = p.Ping(ctx) // its answer comes after its releases; a dead peer has none
	}
	if m := memoryOf(g); m.Buffers != 0 || m.LentBytes != 0 || m.PoolBytes != m.IdleBytes {
		return fmt.Errorf("memory is still in use: %+v", m)
	}
	return nil
}

func TestBroadcastBufferKeepsOneCopyOnEachHost(t *testing.T) {
	const size = 1 << 20
	for _, hosts := range [][]int{{1}, {4}, {1, 1, 1}, {3, 2}, {2, 1, 3}} {
		for _, root := range slices.Compact([]int{0, total(hosts) - 1}) {
			t.Run(fmt.Sprint(hosts, root), func(t *testing.T) {
				sharing(t, hosts, func(c *cluster) {
					results := make([]*sennit.Buffer, total(hosts))
					c.all(broadcasting(root, size, results))
					pooled, crossed, memory := map[*simnet.Host]int{}, map[*simnet.Host]int{}, map[*byte]bool{}
					for rank, g := range c.groups {
						host := c.processes[rank].Host()
						pooled[host] += memoryOf(g).PoolBytes
						memory[&results[rank].Bytes()[0]] = true
						for _, p := range g.Node().Peers() {
							if stats := p.Stats(); stats.Transport == "tcp" {
								crossed[host] += int(stats.BytesReceived)
							}
						}
						results[rank].Release()
					}
					for host, bytes := range pooled {
						// The scatter before a ring brings a leader some pieces that the ring brings again.
						if bytes != size || crossed[host] > size+size/2 || len(hosts) == 2 && crossed[host] > size+4096 {
							t.Errorf("host %v has %d bytes of buffers, and has received %d", host, bytes, crossed[host])
						}
					}
					if len(memory) != len(hosts) {
						t.Errorf("there are %d copies", len(memory))
					}
					c.all(noBuffers)
				})
			})
		}
	}
}

func broadcastsOfEachSize(ctx context.Context, g *Group) (err error) {
	for i, size := range []int{0, 1, 5000, 600_001, 5000} {
		err = errors.Join(err, broadcasting(i%g.Size(), size, nil)(ctx, g), g.Barrier(ctx), g.Barrier(ctx)) // which come to use segments
	}
	return errors.Join(err, g.StartBarrier().Wait(ctx), broadcasting(1, 9, nil)(ctx, g))
}

func TestBroadcastBufferAmongOtherCollectives(t *testing.T) {
	for _, transports := range []string{"", "tcp"} {
		c := joined(t, 3, transports)
		c.all(broadcastsOfEachSize)
		c.all(noBuffers)
	}
	sharing(t, []int{2, 3}, func(c *cluster) {
		c.all(func(ctx context.Context, g *Group) error {
			return broadcastsOfEachSize(ctx, must(g.Split(ctx, 0, g.Rank()%2)))
		})
		c.all(noBuffers)
	})
}

func TestRanksThatCannotShareGetCopies(t *testing.T) {
	const size = 1 << 18
	withoutShm := func(rank int, _ *simnet.Process, config *sennit.Config) {
		if rank == 1 {
			config.Transports = "tcp"
		}
	}
	sharingWith(t, []int{3, 3}, withoutShm, func(c *cluster) {
		c.all(putEverywhere(0)) // which connects every pair
		defer c.processes[4].ExhaustMemory()()
		results := make([]*sennit.Buffer, 6)
		c.all(broadcasting(0, size, results))
		for rank, b := range results {
			if m, own := memoryOf(c.groups[rank]), rank != 2 && rank != 5; own != (m.PoolBytes-m.IdleBytes == size) {
				t.Errorf("rank %d has %+v", rank, m)
			}
			b.Release()
		}
		c.all(noBuffers)
	})
}

// Rank 1 would need a copy of its own, and rank 3 one for its host.
func TestBroadcastBufferWithNoRoomOnOneRank(t *testing.T) {
	for _, full := range []int{1, 3} {
		sharingWith(t, []int{3, 2, 2}, func(rank int, _ *simnet.Process, config *sennit.Config) {
			if rank == full {
				config.Transports, config.PoolBytes = "tcp", 1<<20
			}
		}, func(c *cluster) {
			c.all(func(ctx context.Context, g *Group) error {
				err := broadcasting(0, 2<<20, nil)(ctx, g)
				if err == nil && g.Rank() != full {
					err = g.Barrier(ctx)
				} else if g.Rank() == full && !errors.Is(err, sennit.ErrNoRoom) {
					return fmt.Errorf("got %v", err)
				}
				return errors.Join(matches(err, ErrRevoked), says(err, fmt.Sprint("rank ", full), "SENNIT_POOL"), failure(g.Shrink(ctx)))
			})
			c.all(noBuffers)
		})
	}
}

func TestBroadcastBufferChecksItsArguments(t *testing.T) {
	for phrase, arguments := range map[string]func(*cluster) (int, *sennit.Buffer){
		"has no rank 3": func(*cluster) (int, *sennit.Buffer) { return 3, nil },
		"is nil":        func(*cluster) (int, *sennit.Buffer) { return 0, nil },
		"another node":  func(c *cluster) (int, *sennit.Buffer) { return 0, filled(c.groups[1], 1) },
		"has been released": func(c *cluster) (int, *sennit.Buffer) {
			b := filled(c.groups[0], 1)
			b.Release()
			return 0, b
		},
	} {
		sharing(t, []int{1, 2}, func(c *cluster) {
			root, b := arguments(c)
			c.all(func(ctx context.Context, g *Group) error {
				err := failure(BroadcastBuffer(ctx, g, root, b))
				return errors.Join(matches(err, ErrRevoked), says(err, "BroadcastBuffer", phrase))
			})
		})
	}
}

func TestDisagreementOnBroadcastBuffer(t *testing.T) {
	defer func(usual func(*testing.T, int, func(*cluster))) { inSim = usual }(inSim)
	plain := func(ctx context.Context, g *Group) error { return Broadcast(ctx, g, 0, make([]byte, 8)) }
	for _, hosts := range [][]int{{3}, {1, 1, 1}, {2, 1}} {
		inSim = func(t *testing.T, _ int, test func(*cluster)) {
			sharing(t, hosts, func(c *cluster) {
				test(c)
				c.all(func(ctx context.Context, g *Group) error { return failure(g.Shrink(ctx)) })
				c.all(noBuffers)
			})
		}
		for odd := range 3 {
			disagree(t, 3, odd, broadcasting(0, 8, nil), broadcasting(1, 8, nil), "BroadcastBuffer at root 0", "BroadcastBuffer at root 1")
			disagree(t, 3, odd, broadcasting(0, 8, nil), plain, "BroadcastBuffer at root 0", "Broadcast of 8")
		}
	}
}

// Rank 2 receives the buffer for its host, and passes some of it on.
func TestALeaderDiesAtEachMomentOfBroadcastBuffer(t *testing.T) {
	atEachMoment(t, 7, func(c *cluster, trip func(func())) {
		trip(c.processes[2].Kill)
		c.all(recovers(broadcasting(0, 600_000, nil), (*Group).Err))
		c.all(noBuffers)
	})
}

func TestABroadcastBufferOutlastsItsRoot(t *testing.T) {
	sharing(t, []int{3}, func(c *cluster) {
		results := make([]*sennit.Buffer, 3)
		c.all(broadcasting(0, 5000, results))
		c.processes[0].Kill()
		c.all(func(ctx context.Context, g *Group) error {
			b := results[g.Rank()]
			defer b.Release()
			if !b.ReadOnly() {
				return errors.New("the result is writable")
			}
			return errors.Join(matches(g.Barrier(ctx), sennit.ErrPeerLost), compare(nil, b.Bytes(), patterned(5000, 5000)))
		})
	})
}

func TestABufferPassesRoundTheRanks(t *testing.T) {
	const size = 100_000
	sharing(t, []int{2, 1}, func(c *cluster) {
		c.all(func(ctx context.Context, g *Group) error {
			if g.Rank() == 0 {
				if err := g.Give(ctx, 1, 4, filled(g, size)); err != nil {
					return err
				}
			}
			from := []int{AnySource, 0, 1}[g.Rank()]
			b, info, err := g.Take(ctx, from, 4)
			if want := (Info{Rank: (g.Rank() + 2) % 3, Tag: 4, Len: size}); err != nil || info != want {
				return fmt.Errorf("got %+v, %v", info, err)
			}
			if err = compare(nil, b.Bytes(), patterned(size, size)); g.Rank() == 0 {
				b.Release()
				return errors.Join(err, matches(g.Give(ctx, 1, 4, b), sennit.ErrSpent))
			}
			return errors.Join(err, g.Give(ctx, (g.Rank()+1)%3, 4, b))
		})
		if handed := memoryOf(c.groups[0]).HandedOver; handed != 1 {
			t.Errorf("rank 0 handed over %d buffers with no copy", handed)
		}
		c.all(noBuffers)
	})
}

func TestGiveAndTakeFailAsMessagesDo(t *testing.T) {
	inSim(t, 3, func(c *cluster) {
		ctx, g := c.Context(), c.groups[0]
		b := filled(g, 4<<20)
		defer b.Release()
		take := func(from int) error {
			_, _, err := g.Take(ctx, from, 1)
			return err
		}
		c.processes[2].Kill()
		err := errors.Join(says(g.Give(ctx, 3, 1, b), "no rank 3"), says(take(3), "no rank 3"))
		for _, lost := range []error{take(2), g.Give(ctx, 2, 1, b)} {
			err = errors.Join(err, matches(lost, sennit.ErrPeerLost), says(lost, "rank 2"))
		}
		c.net.After(time.Second, c.groups[1].Revoke)
		taken := make(chan error)
		go func() { taken <- take(AnySource) }()
		if err := errors.Join(err, matches(g.Give(ctx, 1, 1, b), ErrRevoked), matches(<-taken, ErrRevoked)); err != nil {
			t.Error(err)
		}
	})
}
