package job

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/sennit-go/sennit"
)

// anyReceives has each way to wait for a message of tag 1 from any rank.
var anyReceives = map[string]func(context.Context, *Group) (Info, error){
	"Recv": func(ctx context.Context, g *Group) (Info, error) { return g.Recv(ctx, AnySource, 1, make([]byte, 8)) },
	"Take": func(ctx context.Context, g *Group) (Info, error) {
		b, info, err := g.Take(ctx, AnySource, 1)
		if err == nil {
			b.Release()
		}
		return info, err
	},
	"Wait": func(ctx context.Context, g *Group) (Info, error) {
		return must(g.StartRecv(ctx, AnySource, 1, make([]byte, 8))).Wait(ctx)
	},
}

func TestAReceiveFromAnyRankFailsOnceNoneIsLeft(t *testing.T) {
	for name, receive := range anyReceives {
		for variant := range 8 {
			if raceDetector && variant%5 != 2 { // each kind of group, once
				continue
			}
			inPart, killed, receivesLate := variant&1 != 0, variant&2 != 0, variant&4 != 0
			inSim(t, 20, func(c *cluster) {
				c.all(func(ctx context.Context, all *Group) error {
					g := all
					if inPart {
						g = must(all.Subgroup("part", upTo(20)))
					}
					time.Sleep(time.Duration(g.Rank()) * 10 * time.Millisecond)
					switch {
					case g.Rank() == 10 && killed:
						c.processes[10].Kill()
						return nil
					case g.Rank()%9 == 1:
						return errors.Join(g.Send(ctx, 0, 1, []byte("last")), g.Leave(ctx))
					case g.Rank() > 0:
						return g.Leave(ctx)
					case receivesLate:
						time.Sleep(time.Second)
					}
					var senders []int
					info, err := receive(ctx, g)
					for ; err == nil; info, err = receive(ctx, g) {
						senders = append(senders, info.Rank)
					}
					want, class := []int{1, 10, 19}, ErrAlone
					if killed {
						want, class = []int{1, 19}, sennit.ErrPeerLost
					}
					// The group still works, and a message to itself can still be had.
					err = errors.Join(compare(matches(err, ErrAlone, class), senders, want), g.Send(ctx, 0, 1, nil), failure(receive(ctx, g)), g.Leave(ctx))
					if err != nil || info.Rank != AnySource {
						return fmt.Errorf("%s, variant %d, gave %+v: %w", name, variant, info, err)
					}
					return nil
				})
			})
		}
	}
}

func TestAGroupOfOneWaitsForItselfUnlessItWasShrunk(t *testing.T) {
	inSim(t, 2, func(c *cluster) {
		c.processes[1].Kill()
		c.all(func(ctx context.Context, g *Group) error {
			own := must(g.Subgroup("own", []int{0}))
			time.AfterFunc(time.Second, func() { _ = own.Send(ctx, 0, 1, nil) })
			return errors.Join(failure(own.Recv(ctx, AnySource, 1, nil)), matches(failure(must(g.Shrink(ctx)).Recv(ctx, AnySource, 1, nil)), ErrAlone))
		})
	})
}

func TestAManagerHearsOfEachDepartureOnceAndAfterItsMessages(t *testing.T) {
	for _, wait := range []time.Duration{0, time.Minute} {
		inSim(t, 5, func(c *cluster) {
			c.all(func(ctx context.Context, g *Group) error {
				if rank := g.Rank(); rank > 0 {
					time.Sleep(time.Duration(rank) * time.Second)
					if rank == 3 { // a large message, which is lost with it
						must(g.StartSend(ctx, 0, 1, make([]byte, 4<<20)))
						time.Sleep(time.Millisecond)
					} else if err := errors.Join(g.Send(ctx, 0, 1, nil), g.Space().Flush(ctx, must(g.Peer(ctx, 0)))); err != nil || rank == 2 {
						return errors.Join(err, g.Leave(ctx))
					}
					c.processes[rank].Kill()
					return nil
				}
				time.Sleep(wait)
				heard, buf := map[int][]string{}, make([]byte, 4<<20)
				for {
					info, err := g.Recv(ctx, AnyOrGone, 1, buf)
					switch gone, _ := errors.AsType[*RankError](err); {
					case err == nil:
						heard[info.Rank] = append(heard[info.Rank], "message")
					case gone != nil && gone.Rank == info.Rank:
						heard[info.Rank] = append(heard[info.Rank], fmt.Sprint("lost: ", errors.Is(err, sennit.ErrPeerLost)))
					default:
						got, want := slices.Concat(heard[1], heard[2], heard[3], heard[4]), []string{"message", "lost: true", "message", "lost: false", "lost: true", "message", "lost: true"}
						if !slices.Equal(got, want) {
							return fmt.Errorf("it heard %v, and then %w", heard, err)
						}
						return errors.Join(matches(err, ErrAlone), says(failure(g.StartRecv(ctx, AnyOrGone, 1, nil)), "AnyOrGone"), g.Leave(ctx))
					}
				}
			})
		})
	}
}
