package job

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"testing"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/job/coll"
)

func letter(from, to, length int) []byte {
	return bytes.Repeat([]byte{byte(from), byte(to), byte(length)}, length)
}

// expect receives a message, and checks all about it. from may be AnySource.
func expect(ctx context.Context, g *Group, from, sender int, tag sennit.Tag, want []byte) error {
	buf := make([]byte, len(want)+1)
	got, err := g.Recv(ctx, from, tag, buf)
	if err == nil && (got != Info{sender, tag, len(want)} || !bytes.Equal(buf[:got.Len], want)) {
		return fmt.Errorf("got %+v, want %d bytes of rank %d's with tag %d", got, len(want), sender, tag)
	}
	return err
}

func TestJoinWithNoLauncher(t *testing.T) {
	g, err := Join(t.Context(), sennit.Config{Listen: "127.0.0.1:0", Secret: secret}, Option{})
	if err != nil {
		t.Fatal(err)
	}
	if g.Rank() != 0 || g.Size() != 1 || g.WorldRank(1) != -1 || g.WorldRank(-1) != -1 || g.RankOf(nil) != -1 {
		t.Errorf("rank %d of %d", g.Rank(), g.Size())
	}
	if ok, err := g.Agree(t.Context(), true); !ok || err != nil {
		t.Errorf("Agree gave %v, %v", ok, err)
	}
	if err := errors.Join(must(g.Shrink(t.Context())).Leave(t.Context()), g.Leave(t.Context())); err != nil {
		t.Error(err)
	}
	for phrase, option := range map[string]Option{"no rank 2": WithRank(2, 2), "no rank -1": WithRank(-1, 2), "positive": WithTimeout(0)} {
		if err := says(failure(Join(t.Context(), sennit.Config{Listen: "127.0.0.1:0", Secret: secret}, option)), phrase); err != nil {
			t.Error(err)
		}
	}
}

func TestMessagesByRank(t *testing.T) {
	for _, transports := range []string{"shm,tcp", "tcp"} {
		joined(t, 5, transports).all(func(ctx context.Context, g *Group) (err error) {
			rank := g.Rank()
			for _, length := range []int{0, 1, 100_000} {
				var sends []Request
				for to := range g.Size() {
					sends = append(sends, must(g.StartSend(ctx, to, 1, letter(rank, to, length))), must(g.StartSend(ctx, to, sennit.Tag(100+rank), letter(to, rank, length))))
				}
				for from := range g.Size() {
					err = errors.Join(err, expect(ctx, g, AnySource, from, sennit.Tag(100+from), letter(rank, from, length)),
						expect(ctx, g, from, from, 1, letter(from, rank, length)))
				}
				for i, send := range sends {
					if got, failed := send.Wait(ctx); failed != nil || got.Rank != i/2 {
						err = errors.Join(err, fmt.Errorf("the send to %d gave %+v, %v", i/2, got, failed))
					}
				}
			}
			return err
		})
	}
}

func TestRequestsAndBadRanks(t *testing.T) {
	inSim(t, 2, func(c *cluster) {
		ctx, a, b := c.Context(), c.groups[0], c.groups[1]
		abandoned, posted := must(a.StartRecv(ctx, 1, 7, nil)), must(a.StartRecv(ctx, AnySource, 7, make([]byte, 4)))
		err := errors.Join(matches(failure(abandoned.Abandon()), sennit.ErrCanceled), b.Send(ctx, 0, 7, []byte("abc")), b.Send(ctx, 0, 8, []byte("abc")))
		if got, err := posted.Wait(ctx); err != nil || got != (Info{1, 7, 3}) {
			c.Errorf("Wait gave %+v, %v", got, err)
		}
		if err = errors.Join(err,
			matches(failure(posted.Wait(ctx)), sennit.ErrSpent), matches(failure(Request{}.Wait(ctx)), sennit.ErrSpent),
			matches(failure(a.Recv(ctx, 1, 8, nil)), sennit.ErrTruncated), expect(ctx, a, 1, 1, 8, []byte("abc")),
			says(a.Send(ctx, 2, 0, nil), "no rank 2"), says(a.Send(ctx, AnySource, 0, nil), "no rank -1"),
			says(failure(a.Recv(ctx, -2, 0, nil)), "no rank -2"), says(failure(a.StartRecv(ctx, 2, 0, nil)), "no rank 2"),
			says(failure(a.StartSend(ctx, -1, 0, nil)), "no rank -1"), says(failure(a.Peer(ctx, 2)), "no rank 2"), a.Err(),
		); err != nil {
			c.Error(err)
		}
		if rank := a.RankOf(must(a.Peer(ctx, 1))); rank != 1 {
			c.Errorf("RankOf gave %d", rank)
		}
	})
}

func TestRanksConnectOnFirstUse(t *testing.T) {
	const size = 24
	c := joined(t, size, "tcp")
	atMost := func(limit int, when string) {
		for rank, g := range c.groups {
			if n := len(g.Node().Peers()); n > limit {
				t.Errorf("%s, rank %d has %d peers", when, rank, n)
			}
		}
	}
	atMost(2, "after Join") // its witness, and the rank whose witness it is
	c.all(func(ctx context.Context, g *Group) error { return g.Barrier(ctx) })
	atMost(2*bits.Len(size), "after a barrier")
}

func TestSplit(t *testing.T) {
	inSim(t, 8, func(c *cluster) {
		c.all(func(ctx context.Context, g *Group) error {
			rank := g.Rank()
			part, err := g.Split(ctx, []int{5, 0, 5, -1, 0, 5, 1 << 40, 5}[rank], []int{2, 0, -1, 0, 0, 2, 0, -9}[rank])
			if err != nil || rank == 3 && part == nil {
				return errors.Join(err, g.Barrier(ctx))
			}
			want := map[int][]int{0: {7, 2, 0, 5}, 1: {1, 4}, 6: {6}}[slices.Min(membersOf(part))]
			if !slices.Equal(membersOf(part), want) || want[part.Rank()] != rank {
				return fmt.Errorf("it is rank %d of %v, want %v", part.Rank(), membersOf(part), want)
			}
			inner := must(part.Split(ctx, 0, -part.Rank()))
			if slices.Reverse(want); !slices.Equal(membersOf(inner), want) {
				return fmt.Errorf("a second Split gave %v, want %v", membersOf(inner), want)
			}
			for _, k := range allKinds() {
				err = errors.Join(err, calling(k, matrices(), part.Size()-1, 3)(ctx, part), calling(k, matrices(), 0, 2)(ctx, inner))
			}
			before, next := (inner.Rank()+inner.Size()-1)%inner.Size(), (inner.Rank()+1)%inner.Size()
			return errors.Join(err, inner.Send(ctx, next, 1, nil), expect(ctx, inner, AnySource, before, 1, nil),
				inner.Leave(ctx), part.Leave(ctx), matches(part.Barrier(ctx), sennit.ErrClosed), g.Barrier(ctx))
		})
	})
}

func TestDuplicatesNeverMeet(t *testing.T) {
	inSim(t, 3, func(c *cluster) {
		c.all(func(ctx context.Context, g *Group) (err error) {
			groups := []*Group{g, must(g.Dup(ctx)), must(g.Dup(ctx))}
			groups = append(groups, must(groups[1].Dup(ctx)))
			for i := range groups {
				if g.Rank() == 0 {
					err = errors.Join(err, groups[i].Send(ctx, 1, 1, []byte{byte(i)}), Broadcast(ctx, groups[i], 0, []int{i}))
					continue
				}
				i = len(groups) - 1 - i
				data := []int{-1}
				if err = errors.Join(err, compare(Broadcast(ctx, groups[i], 0, data), data, []int{i})); g.Rank() == 1 {
					err = errors.Join(err, expect(ctx, groups[i], AnySource, 0, 1, []byte{byte(i)}))
				}
			}
			if err = errors.Join(err, g.Barrier(ctx)); g.Rank() == 2 {
				groups[1].Revoke()
			}
			err = errors.Join(err, matches(groups[1].Barrier(ctx), ErrRevoked), g.Barrier(ctx), groups[2].Barrier(ctx), groups[3].Barrier(ctx))
			shrunk := must(groups[1].Shrink(ctx))
			return errors.Join(err, shrunk.Barrier(ctx), shrunk.Leave(ctx), g.Barrier(ctx))
		})
	})
}

func permutations(n int) [][]int {
	if n == 0 {
		return [][]int{nil}
	}
	var all [][]int
	for _, shorter := range permutations(n - 1) {
		for at := range n {
			all = append(all, slices.Insert(slices.Clone(shorter), at, n-1))
		}
	}
	return all
}

func TestLeavingInAnyOrderIsQuiet(t *testing.T) {
	for i, order := range permutations(4) {
		for _, gap := range []time.Duration{0, 150 * time.Microsecond, 5 * time.Second} {
			last := allKinds()[(i+int(gap%7))%int(coll.Split)]
			inSim(t, len(order), func(c *cluster) {
				c.all(func(ctx context.Context, g *Group) error {
					err := calling(last, summing[int64](), i%4, 1+i%2*9000)(ctx, g)
					time.Sleep(time.Duration(order[g.Rank()]) * gap)
					if err = errors.Join(err, g.Err(), g.Leave(ctx), g.Leave(ctx)); err != nil {
						return fmt.Errorf("after %s, in the order %v, %v apart: %w", last.String(), order, gap, err)
					}
					return nil
				})
			})
		}
	}
}

func TestCallsAfterLeave(t *testing.T) {
	inSim(t, 3, func(c *cluster) {
		ctx, g := c.Context(), c.groups[0]
		waiting := make(chan error)
		go func() { waiting <- failure(g.Recv(ctx, AnySource, 1, nil)) }()
		go func() { waiting <- failure(g.Agree(ctx, true)) }()
		time.Sleep(time.Second)
		if err := g.Leave(ctx); err != nil {
			c.Error(err)
		}
		g.Revoke()
		for i, err := range []error{
			<-waiting, <-waiting, g.Err(), g.Send(ctx, 1, 1, nil), failure(g.Recv(ctx, 2, 1, nil)), g.Barrier(ctx),
			failure(g.StartSend(ctx, 0, 1, nil)), failure(g.Dup(ctx)), failure(g.Agree(ctx, true)), failure(g.Shrink(ctx)),
		} {
			if err := matches(err, sennit.ErrClosed); err != nil {
				c.Errorf("call %d: %v", i, err)
			}
		}
	})
}

func TestARankThatLeftEarly(t *testing.T) {
	for early := range 2 {
		for _, transports := range []string{"shm,tcp", "tcp"} {
			c := joined(t, 4, transports)
			ctx, gone, a, b := t.Context(), c.groups[early], c.groups[2], c.groups[3]
			if err := errors.Join(gone.Send(ctx, 2, 1, []byte("one")), gone.Send(ctx, 2, 2, []byte("two")), gone.Leave(ctx)); err != nil {
				t.Fatal(err)
			}
			var blamed *RankError
			if err := errors.Join(a.Send(ctx, 3, 1, []byte("hello")), expect(ctx, b, 2, 2, 1, []byte("hello")),
				expect(ctx, a, AnySource, early, 2, []byte("two")), expect(ctx, a, early, early, 1, []byte("one")),
				matches(failure(a.Recv(ctx, early, 1, nil)), sennit.ErrPeerClosed), a.Err()); err != nil {
				t.Errorf("rank %d left, over %s: %v", early, transports, err)
			} else if err := b.Send(ctx, early, 1, nil); !errors.As(err, &blamed) || blamed.Rank != early || !departure(err) {
				t.Errorf("a first send to the rank that left gave %v", err)
			}
		}
	}
}

// The root is long gone when the others come to the collective.
func TestACollectiveOutlastsItsSender(t *testing.T) {
	for _, k := range []coll.Kind{coll.Broadcast, coll.Scatter, coll.ScatterV, coll.Scan} {
		inSim(t, 6, func(c *cluster) {
			c.all(func(ctx context.Context, g *Group) error {
				time.Sleep(time.Duration(g.Rank()) * 2 * lostAfter)
				return errors.Join(calling(k, summing[int16](), 0, 10)(ctx, g), g.Leave(ctx))
			})
		})
	}
}

func TestLeaveReportsWhatWasNotDelivered(t *testing.T) {
	inSim(t, 2, func(c *cluster) {
		ctx, cancel := context.WithTimeout(c.Context(), time.Second)
		defer cancel()
		must(c.groups[0].StartSend(ctx, 1, 1, make([]byte, 8<<20)))
		if err := c.groups[0].Leave(ctx); !errors.As(err, new(*sennit.UndeliveredError)) {
			c.Errorf("Leave gave %v", err)
		}
	})
}
