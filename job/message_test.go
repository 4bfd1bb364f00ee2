package job

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/job/joberr"
)

// strangers gives two ranks that have never been connected.
func strangers(t *testing.T, test func(c *cluster, a, b *Group)) {
	inSim(t, 2*witnesses+2, func(c *cluster) { test(c, c.strangerTo(0), c.groups[0]) })
}

func TestStartingDoesNotWaitForAStoppedRank(t *testing.T) {
	strangers(t, func(c *cluster, a, b *Group) {
		ctx, long := c.Context(), letter(1, 2, 100_000)
		resume, began := c.processes[0].Pause(), time.Now()
		named, wild := make([]byte, 5), make([]byte, 5)
		dropped := []Request{must(a.StartSend(ctx, 0, 1, []byte("never"))), must(a.StartRecv(ctx, 0, 1, nil))}
		requests := []Request{
			must(a.StartRecv(ctx, 0, 1, named)), must(a.StartRecv(ctx, AnySource, 1, wild)),
			must(a.StartSend(ctx, 0, 1, []byte("one"))), must(a.StartSend(ctx, 0, 1, long)), must(a.StartSend(ctx, 0, 1, []byte("three"))),
		}
		if time.Since(began) > 0 {
			c.Errorf("starting took %v", time.Since(began))
		}
		time.Sleep(3 * lostAfter)
		err := errors.Join(matches(failure(dropped[0].Abandon()), sennit.ErrCanceled), matches(failure(dropped[1].Abandon()), sennit.ErrCanceled))
		resume()
		err = errors.Join(err, b.Send(ctx, a.Rank(), 1, []byte("first")), b.Send(ctx, a.Rank(), 1, []byte("later")),
			expect(ctx, b, a.Rank(), a.Rank(), 1, []byte("one")), expect(ctx, b, a.Rank(), a.Rank(), 1, long), expect(ctx, b, a.Rank(), a.Rank(), 1, []byte("three")))
		for _, request := range requests {
			err = errors.Join(err, failure(request.Wait(ctx)))
		}
		if err != nil || string(named) != "first" || string(wild) != "later" {
			c.Errorf("received %q and %q: %v", named, wild, err)
		}
	})
}

func TestAStandInServesAfterItsRankHasArrived(t *testing.T) {
	for _, transports := range []string{"shm,tcp", "tcp"} {
		c := joined(t, 4, transports)
		ctx, a, b := t.Context(), c.groups[0], c.groups[2]
		m := a.state.Member(2)
		p := m.Route()
		standIn := p != m.Peer()
		from, buf := sennit.Match{Peer: p, Ignore: sennit.AnyTag}, make([]byte, 1)
		sync, peek := a.Space().StartSendSync(p, 1, nil), a.Space().StartPeek(from)
		err := errors.Join(expect(ctx, b, 0, 0, 1, nil), failure(sync.Wait(ctx)), b.Send(ctx, 0, 7, []byte{7}), failure(peek.Wait(ctx)),
			failure(a.Space().Recv(ctx, from, buf)), b.Send(ctx, 0, 8, []byte{8}), failure(a.Space().Recv(ctx, from, buf)),
			a.Space().Send(ctx, p, 2, buf), expect(ctx, b, 0, 0, 2, []byte{8}))
		if still := m.Route() != m.Peer(); err != nil || !standIn || still {
			t.Errorf("over %s, a stand-in at first %v, and at last %v: %v", transports, standIn, still, err)
		}
	}
}

func TestStartedCallsFailIfTheRankHasGone(t *testing.T) {
	for _, powerCut := range []bool{false, true} {
		strangers(t, func(c *cluster, a, _ *Group) {
			if powerCut {
				c.processes[0].Host().PowerOff()
			} else {
				c.processes[0].Kill()
			}
			for range 2 { // before it is known, and after
				for _, request := range []Request{must(a.StartSend(c.Context(), 0, 1, nil)), must(a.StartRecv(c.Context(), 0, 1, nil))} {
					_, err := request.Wait(c.Context())
					if blamed, ok := errors.AsType[*RankError](err); !ok || blamed.Rank != 0 || !errors.Is(err, sennit.ErrPeerLost) || joberr.ProvesExit(err) == powerCut {
						c.Errorf("got %v", err)
					}
				}
			}
		})
	}
}

func TestLeaveFinishesSendsThatWaitForADial(t *testing.T) {
	for _, part := range []bool{false, true} {
		strangers(t, func(c *cluster, a, b *Group) {
			ctx, ranks := c.Context(), []int{0, a.Rank()}
			if part {
				a, b = must(a.Subgroup("two", ranks)), must(b.Subgroup("two", ranks))
			}
			c.net.After(3*lostAfter, c.processes[0].Pause())
			must(a.StartSend(ctx, 0, 1, []byte("last")))
			if err := errors.Join(a.Leave(ctx), expect(ctx, b, a.Rank(), a.Rank(), 1, []byte("last"))); err != nil {
				c.Error(err)
			}
		})
	}
}

func TestLeaveReportsSendsThatNeverFoundTheirRank(t *testing.T) {
	for _, killed := range []bool{false, true} {
		strangers(t, func(c *cluster, a, _ *Group) {
			ctx, cancel := context.WithTimeout(c.Context(), lostAfter)
			defer cancel()
			want := context.DeadlineExceeded
			if killed {
				c.processes[0].Kill()
				want = sennit.ErrPeerLost
			} else {
				defer c.processes[0].Pause()()
			}
			must(a.StartSend(ctx, 0, 1, nil))
			if err := a.Leave(ctx); !errors.As(err, new(*sennit.UndeliveredError)) || !errors.Is(err, want) {
				c.Errorf("Leave gave %v", err)
			}
		})
	}
}

// Each rank exits on its first error, as with log.Fatal.
func TestAnExitDoesNotHideADisagreement(t *testing.T) {
	for _, count := range []int{1, 300_000} {
		inSim(t, 4, func(c *cluster) {
			errs := make([]error, 4)
			c.each(func(ctx context.Context, g *Group) error {
				n := count + g.Rank()/3
				errs[g.Rank()] = AllToAll(ctx, g, make([]int, 4*n), make([]int, 4*n))
				c.processes[g.Rank()].Kill()
				return nil
			})
			for rank, err := range errs {
				if err := matches(err, ErrMismatch); err != nil {
					c.Errorf("rank %d, with %d elements: %v", rank, count, err)
				}
			}
		})
	}
}

func TestAWithdrawalDoesNotHideARevocation(t *testing.T) {
	inSim(t, 2, func(c *cluster) {
		c.all(func(ctx context.Context, g *Group) error {
			buf := make([]byte, 16<<20)
			if g.Rank() == 0 {
				return matches(failure(g.Recv(ctx, 1, 1, buf)), ErrRevoked)
			}
			time.AfterFunc(3*time.Millisecond, g.Revoke)
			if err := g.Send(ctx, 0, 1, buf); !errors.Is(err, ErrRevoked) {
				return fmt.Errorf("Send gave %v", err)
			}
			return nil
		})
	})
}

// ownError is a context that ends with an error of its own, as those of the MPI library do.
type ownError struct {
	context.Context
	err error
}

func (c ownError) Err() error {
	if c.Context.Err() == nil {
		return nil
	}
	return c.err
}

func TestTheWaitForAFirstDialEndsWithItsCause(t *testing.T) {
	strangers(t, func(c *cluster, a, _ *Group) {
		defer c.processes[0].Pause()()
		brief, cancel := context.WithTimeout(c.Context(), time.Second)
		defer cancel()
		own := errors.New("the context's own error")
		if err := a.Send(ownError{brief, own}, 0, 1, nil); err != own {
			c.Errorf("when its context ended, Send gave %v", err)
		}
		time.AfterFunc(time.Second, a.Revoke)
		if err := matches(failure(a.Recv(c.Context(), 0, 1, nil)), ErrRevoked); err != nil {
			c.Error(err)
		}
	})
}
