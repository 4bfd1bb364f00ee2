package job

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/job/coll"
	"github.com/sennit-go/sennit/internal/job/segment"
)

const segmentFile = "memfd:sennit-group"

// mappedSegments gives the length of each mapping of a segment. Every rank in this process has its own.
func mappedSegments(t *testing.T) (lengths []int) {
	for line := range strings.Lines(string(must(os.ReadFile("/proc/self/maps")))) {
		if strings.Contains(line, segmentFile) {
			var from, to uint64
			if _, err := fmt.Sscanf(line, "%x-%x", &from, &to); err != nil {
				t.Fatal(err)
			}
			lengths = append(lengths, int(to-from))
		}
	}
	return lengths
}

func (c *cluster) wantMapped(want int, when string) {
	c.Helper()
	if got := len(mappedSegments(c.T)); got != want {
		c.Errorf("%s, %d segments are mapped, want %d", when, got, want)
	}
}

func (c *cluster) wantNoSegmentDescriptor() {
	c.Helper()
	for _, path := range must(filepath.Glob("/proc/self/fd/*")) {
		if target, _ := os.Readlink(path); strings.Contains(target, segmentFile) { // the listing's own has been closed
			c.Errorf("%s is still open on a segment", path)
		}
	}
}

func TestGroupsThatAreLittleUsedMapNothing(t *testing.T) {
	sharing(t, []int{2}, func(c *cluster) {
		c.all(func(ctx context.Context, whole *Group) (err error) {
			for i := 0; i < scaled(1000, 200) && err == nil; i++ {
				g := must(whole.Subgroup(fmt.Sprint(i), []int{0, 1}))
				for range i % (coll.WarmUp + 1) {
					err = errors.Join(err, AllReduce(ctx, g, Sum, []int{1}))
				}
			}
			return err
		})
		c.wantMapped(0, "with many young groups")
		c.wantNoSegmentDescriptor()
	})
}

func TestASegmentIsSmallAndHoldsNoDescriptor(t *testing.T) {
	for _, size := range []int{2, 6, 7, ledRanks} {
		withSegment(t, size, func(c *cluster) {
			c.wantMapped(size, "once it is made")
			if longest := slices.Max(mappedSegments(c.T)); longest >= 16<<20 {
				c.Errorf("the segment of %d ranks has %d bytes", size, longest)
			}
			c.wantNoSegmentDescriptor()
		})
	}
}

// All ranks are in this process, so the job's own group has three segments and each other one two.
// In the first group that does not fit, only rank 0 can have one.
func TestGroupsBeyondTheLimitOfSegmentsUseMessages(t *testing.T) {
	withSegment(t, 3, func(c *cluster) {
		c.all(func(ctx context.Context, whole *Group) (err error) {
			for i := 0; i < segment.MostSegments && whole.Rank() < 2; i++ {
				g := must(whole.Subgroup(fmt.Sprint(i), []int{0, 1}))
				err = errors.Join(err, warmUp(ctx, g), calling(coll.AllReduce, summing[int64](), 0, 100)(ctx, g))
			}
			return err
		})
		c.wantMapped(segment.MostSegments-1, "with more busy groups than that")
		c.wantNoSegmentDescriptor()
	})
}

func TestEndingAGroupUnmapsItsSegment(t *testing.T) {
	for name, end := range map[string]func(ctx context.Context, whole, g *Group) error{
		"Leave":         func(ctx context.Context, _, g *Group) error { return g.Leave(ctx) },
		"Leave the job": func(ctx context.Context, whole, _ *Group) error { return whole.Leave(ctx) },
		"Shrink":        func(ctx context.Context, _, g *Group) error { return failure(g.Shrink(ctx)) },
		"close":         func(ctx context.Context, _, g *Group) error { return g.Node().Close(ctx) },
	} {
		t.Run(name+"/idle", func(t *testing.T) {
			jobAndPart(t, 3, func(c *cluster, groups []*Group) {
				c.wantMapped(3, "before")
				c.all(func(ctx context.Context, whole *Group) error { return end(ctx, whole, groups[whole.Rank()]) })
				if name == "close" {
					time.Sleep(atOnce) // the job hears of it in the background
				}
				c.wantMapped(0, "afterwards")
			})
		})
		// Rank 0 is held at a point of a collective. It must still have its memory when it goes on.
		for _, point := range []coll.Point{coll.Claimed, coll.Published, coll.Sleeping, coll.Reading} {
			t.Run(name+"/"+pointNames[point], func(t *testing.T) {
				jobAndPart(t, 2, func(c *cluster, groups []*Group) {
					groups[0].team.AtPoint = func(p coll.Point) {
						if p == point {
							time.Sleep(time.Minute)
						}
					}
					results := make(chan error)
					for rank, g := range groups {
						go func() {
							time.Sleep(time.Duration(rank) * time.Millisecond)
							results <- calling(coll.AllReduce, summing[int64](), 0, 100)(c.Context(), g)
						}()
					}
					time.Sleep(time.Second)
					c.each(func(ctx context.Context, whole *Group) error { return end(ctx, whole, groups[whole.Rank()]) })
					for range groups {
						if err := <-results; err != nil && !errors.Is(err, ErrRevoked) && !errors.Is(err, sennit.ErrClosed) {
							c.Errorf("the collective gave %v", err)
						}
					}
					time.Sleep(atOnce)
					c.wantMapped(0, "afterwards")
				})
			})
		}
	}
}

func TestAFailureWhileASegmentIsMadeLeavesNothing(t *testing.T) {
	for absent := range 3 {
		sharing(t, []int{3}, func(c *cluster) {
			c.all(warmUp)
			c.all(func(ctx context.Context, g *Group) error {
				if g.Rank() != absent {
					return matches(g.Barrier(ctx), ErrRevoked)
				}
				time.Sleep(time.Second)
				g.Revoke()
				return nil
			})
			c.wantMapped(0, "after the revocation")
			c.wantNoSegmentDescriptor()
		})
	}
}

func TestAGroupTriesAgainForASegment(t *testing.T) {
	sharing(t, []int{2}, func(c *cluster) {
		var early [2][]*Group
		c.all(func(ctx context.Context, whole *Group) (err error) {
			for i := range segment.MostSegments / 2 {
				g := must(whole.Subgroup(fmt.Sprint(i), []int{0, 1}))
				early[g.Rank()], err = append(early[g.Rank()], g), errors.Join(err, makeSegment(ctx, g))
			}
			return errors.Join(err, says(makeSegment(ctx, whole), "no segment"))
		})
		c.all(func(ctx context.Context, whole *Group) error { return early[whole.Rank()][0].Leave(ctx) })
		c.all(func(ctx context.Context, g *Group) (err error) {
			for range 20 {
				err = errors.Join(err, warmUp(ctx, g))
			}
			return errors.Join(err, inSegment(barrier)(ctx, g))
		})
	})
}
