package job

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/sennit-go/sennit/internal/boot/bootstrap"
)

// A scenario is the life of a large job, in which as many ranks die as one host has.
type scenario struct {
	ranks, perHost int
	wholeHost      bool // those of the first host die, and not rank 0 and others at random
	seed           uint64
}

// An outcome is what a scenario cost.
type outcome struct {
	scenario
	costs     []cost
	mostBytes int
}

func (s scenario) run(t *testing.T) outcome {
	o := outcome{scenario: s}
	inFleet(t, s.seed, s.ranks, s.perHost, func(f *fleet) {
		f.step("join", s.join)
		f.step("allreduce", f.allReduce())
		f.step("split", s.split)
		victims := s.victims()
		for _, rank := range victims {
			f.workers[rank].Kill()
		}
		f.step("kill", failToReduce)
		f.step("shrink", s.shrink(victims))
		door := f.door()
		for _, rank := range victims {
			f.start(f.workers[rank].Host())
		}
		f.step("grow", s.grow(door, victims))
		f.step("allreduce again", f.allReduce())
		f.step("leave", func(ctx context.Context, w *worker) error { return w.group.Leave(ctx) })
		o.costs, o.mostBytes = f.costs, f.mostBytes()
	})
	return o
}

// victims gives ranks in rising order.
func (s scenario) victims() []int {
	victims := []int{0}
	for i, rank := range rand.New(rand.NewPCG(s.seed, 0)).Perm(s.ranks - 1)[:s.perHost-1] {
		if s.wholeHost {
			rank = i
		}
		victims = append(victims, rank+1)
	}
	slices.Sort(victims)
	return victims
}

func (s scenario) join(ctx context.Context, w *worker) error {
	if err := w.join(ctx, bootstrap.Options{Rank: w.number, Size: s.ranks, Root: "h0", JobID: "scale"}); err != nil {
		return err
	}
	return wantPlace(w.group, w.number, s.ranks)
}

func wantPlace(g *Group, rank, size int) error {
	if g.Rank() != rank || g.Size() != size {
		return fmt.Errorf("it is rank %d of %d, and should be %d of %d", g.Rank(), g.Size(), rank, size)
	}
	return nil
}

// allReduce sums a number from each living process, and one that shows whether each rank is taken once.
func (f *fleet) allReduce() func(context.Context, *worker) error {
	square := func(n int) int64 { return int64(n+1) * int64(n+1) }
	want, size := make([]int64, 2), 0
	for _, w := range f.workers {
		if !w.dead() {
			want[0], want[1], size = want[0]+square(w.number), want[1]+square(size), size+1
		}
	}
	return func(ctx context.Context, w *worker) error {
		sums := []int64{square(w.number), square(w.group.Rank())}
		if err := AllReduce(ctx, w.group, Sum, sums); err != nil || slices.Equal(sums, want) {
			return err
		}
		return fmt.Errorf("the sums are %v, and should be %v", sums, want)
	}
}

// split deals the ranks out to a few groups, in reverse order.
func (s scenario) split(ctx context.Context, w *worker) error {
	const colors = 4
	part, err := w.group.Split(ctx, w.number%colors, -w.number)
	if err != nil {
		return err
	}
	last := w.number + (s.ranks-1-w.number)/colors*colors
	if err := wantPlace(part, (last-w.number)/colors, last/colors+1); err != nil {
		return err
	}
	return wantMembers(part, func(rank int) int { return last - rank*colors })
}

func wantMembers(g *Group, worldRank func(rank int) int) error {
	for rank := range g.Size() {
		if got, want := g.WorldRank(rank), worldRank(rank); got != want {
			return fmt.Errorf("rank %d is the job's rank %d, and should be %d", rank, got, want)
		}
	}
	return nil
}

func failToReduce(ctx context.Context, w *worker) error {
	if err := AllReduce(ctx, w.group, Sum, []int64{1}); !errors.Is(err, ErrRevoked) {
		return fmt.Errorf("a collective with dead ranks gave %v", err)
	}
	return nil
}

func (s scenario) survivors(victims []int) (survivors []int) {
	for rank := range s.ranks {
		if !slices.Contains(victims, rank) {
			survivors = append(survivors, rank)
		}
	}
	return survivors
}

func (s scenario) shrink(victims []int) func(context.Context, *worker) error {
	survivors := s.survivors(victims)
	return func(ctx context.Context, w *worker) error {
		shrunk, err := w.group.Shrink(ctx)
		if err != nil {
			return err
		}
		w.group = shrunk
		rank, _ := slices.BinarySearch(survivors, w.number)
		if err := wantPlace(shrunk, rank, len(survivors)); err != nil {
			return err
		}
		return wantMembers(shrunk, func(rank int) int { return survivors[rank] })
	}
}

func (f *fleet) door() string {
	return f.workers[slices.IndexFunc(f.workers, func(w *worker) bool { return !w.dead() })].group.Door()
}

// grow has the newcomers knock, and the members admit them. The newcomers follow the members, with new ranks in the job.
func (s scenario) grow(door string, victims []int) func(context.Context, *worker) error {
	members := s.survivors(victims)
	for i := range victims {
		members = append(members, s.ranks+i)
	}
	return func(ctx context.Context, w *worker) error {
		var rank int
		if old := w.group; old == nil {
			if err := w.join(ctx, bootstrap.Options{Door: door, JobID: "scale"}); err != nil {
				return err
			}
			rank = max(w.group.Rank(), s.ranks-len(victims)) // the next all-reduce shows that no two have the same
		} else {
			grown, err := old.Grow(ctx, s.ranks)
			if err != nil {
				return err
			}
			w.group, rank = grown, old.Rank()
		}
		if err := wantPlace(w.group, rank, s.ranks); err != nil {
			return err
		}
		return wantMembers(w.group, func(rank int) int { return members[rank] })
	}
}
