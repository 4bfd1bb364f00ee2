package jobs

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/job"
)

const roleVariable = "JOBS_ROLE"

// A role is a rank's program. It gives the group to leave.
var roles = map[string]func(context.Context, *job.Group) (*job.Group, error){
	"survive":   survive,
	"crowd":     crowd,
	"ring":      ring,
	"strangers": strangers,
	"bereft":    bereft,
	"steps":     steps,
	"stopped":   stopped,
}

// The test binary is also each rank.
func TestMain(m *testing.M) {
	role := roles[os.Getenv(roleVariable)]
	if role == nil {
		os.Exit(m.Run())
	}
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin) // it ends, one way or another, with the test
		os.Exit(3)
	}()
	ctx := context.Background()
	g, err := job.Join(ctx, sennit.Config{})
	if err == nil {
		if g, err = role(ctx, g); err == nil {
			err = g.Leave(ctx)
		}
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	fmt.Println("done")
}

func worldRanks(g *job.Group) (ranks []int) {
	for rank := range g.Size() {
		ranks = append(ranks, g.WorldRank(rank))
	}
	return ranks
}

// sumOfRanks checks one AllReduce.
func sumOfRanks(ctx context.Context, g *job.Group, length int) error {
	data, want := slices.Repeat([]int{g.WorldRank(g.Rank()) + 1}, length), 0
	for _, rank := range worldRanks(g) {
		want += rank + 1
	}
	if err := job.AllReduce(ctx, g, job.Sum, data); err != nil {
		return err
	} else if slices.Min(data) != want || slices.Max(data) != want {
		return fmt.Errorf("AllReduce gave from %d to %d, want %d", slices.Min(data), slices.Max(data), want)
	}
	return nil
}

// survive reduces, and shrinks after each death, until three ranks are left. It prints each group.
func survive(ctx context.Context, g *job.Group) (*job.Group, error) {
	if err := sumOfRanks(ctx, g, 1); err != nil {
		return nil, err
	}
	fmt.Println("running")
	for g.Size() > 3 {
		var err error
		for step := 0; err == nil; step++ {
			err = sumOfRanks(ctx, g, []int{1, 1000, 100_000}[step%3])
		}
		if !errors.Is(err, sennit.ErrPeerLost) || !errors.Is(err, job.ErrRevoked) {
			return nil, fmt.Errorf("the collective failed for another reason than a death: %w", err)
		}
		fmt.Println("shrinking")
		if g, err = g.Shrink(ctx); err != nil {
			return nil, err
		}
		fmt.Println("group", worldRanks(g))
	}
	if err := sumOfRanks(ctx, g, 100_000); err != nil {
		return nil, err
	}
	if ok, err := g.Agree(ctx, true); !ok {
		return nil, fmt.Errorf("Agree gave false, %v", err)
	}
	fmt.Println("over", must(g.Peer(ctx, (g.Rank()+1)%g.Size())).Stats().Transport)
	return g, g.Barrier(ctx)
}

// strangers has all ranks but the last three exit as soon as they have joined.
func strangers(ctx context.Context, g *job.Group) (*job.Group, error) {
	if g.Rank() < g.Size()-3 {
		os.Exit(0)
	}
	for dead := range g.Size() - 3 {
		if _, err := g.Recv(ctx, dead, 1, nil); !errors.Is(err, sennit.ErrPeerLost) {
			return nil, fmt.Errorf("a receive from rank %d gave %v", dead, err)
		}
	}
	if _, err := g.Agree(ctx, true); err != nil { // so that no Shrink revokes what another still receives in
		return nil, err
	}
	g, err := g.Shrink(ctx)
	if err == nil && g.Size() != 3 {
		err = fmt.Errorf("Shrink gave %v", worldRanks(g))
	}
	return g, err
}

// bereft has the upper half of the ranks wait to be killed. The others need proof of each exit.
func bereft(ctx context.Context, g *job.Group) (*job.Group, error) {
	half := g.Size() / 2
	if fmt.Println("running"); g.Rank() >= half {
		return nil, failure(g.Recv(ctx, job.AnySource, 1, nil))
	}
	for i := range half {
		// The first wait is for a rank that this one is connected to by then, and the rest are mostly not.
		_, err := g.Recv(ctx, half+(g.Rank()+1+i)%half, 1, nil)
		if lost, ok := errors.AsType[*sennit.LostError](err); !ok || !lost.Proven {
			return nil, fmt.Errorf("a receive gave %v", err)
		}
	}
	if _, err := g.Agree(ctx, true); err != nil {
		return nil, err
	}
	g, err := g.Shrink(ctx)
	if err == nil && g.Size() != half {
		err = fmt.Errorf("Shrink gave %v", worldRanks(g))
	}
	return g, err
}

// steps is the recovery loop. It prints the group that it finishes in, or that it has no majority.
func steps(ctx context.Context, g *job.Group) (*job.Group, error) {
	for step := 0; step < 100; {
		failed := sumOfRanks(ctx, g, 1)
		finished, err := g.Agree(ctx, failed == nil)
		next := g
		if err == nil && !finished {
			next, err = g.Shrink(ctx)
		}
		if errors.Is(err, job.ErrNoMajority) {
			fmt.Println("no majority")
			return g, nil
		} else if err != nil {
			return nil, err
		}
		if g = next; finished {
			if step++; step == 1 {
				fmt.Println("running")
			}
			time.Sleep(10 * time.Millisecond)
		}
	}
	fmt.Println("finished in", worldRanks(g))
	return g, nil
}

func failure[T any](_ T, err error) error { return err }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func letter(from, to, repeats int) []byte {
	return []byte(strings.Repeat(fmt.Sprintf("%d to %d;", from, to), repeats))
}

func expect(ctx context.Context, g *job.Group, from int, tag sennit.Tag, repeats int) error {
	buf := make([]byte, 16*repeats)
	got, err := g.Recv(ctx, from, tag, buf)
	if err == nil && (!bytes.Equal(buf[:got.Len], letter(got.Rank, g.Rank(), repeats)) || from != job.AnySource && got.Rank != from) {
		return fmt.Errorf("a wrong message, from rank %d with tag %d", got.Rank, tag)
	}
	return err
}

// crowd has every rank send to every other before any receives, so that dials cross. Then rank 0
// starts a long send to each, and the ranks leave as soon as they have theirs.
func crowd(ctx context.Context, g *job.Group) (*job.Group, error) {
	const long = 20_000
	rank, size := g.Rank(), g.Size()
	for to := range size {
		if err := g.Send(ctx, to, 1, letter(rank, to, 1)); err != nil {
			return nil, err
		}
	}
	for from := range size {
		if err := expect(ctx, g, from, 1, 1); err != nil {
			return nil, err
		}
	}
	if rank != 0 {
		return g, expect(ctx, g, 0, 2, long)
	}
	var sends []job.Request
	for to := 1; to < size; to++ {
		send, err := g.StartSend(ctx, to, 2, letter(0, to, long))
		if err != nil {
			return nil, err
		}
		sends = append(sends, send)
	}
	for _, send := range sends {
		if _, err := send.Wait(ctx); err != nil {
			return nil, err
		}
	}
	return g, nil
}

// ring uses a little of everything, with few connections.
func ring(ctx context.Context, g *job.Group) (*job.Group, error) {
	rank, size := g.Rank(), g.Size()
	next, all := (rank+1)%size, make([]int, size)
	err := errors.Join(g.Send(ctx, next, 1, letter(rank, next, 1)), expect(ctx, g, job.AnySource, 1, 1),
		g.Barrier(ctx), sumOfRanks(ctx, g, 3), job.AllGather(ctx, g, []int{rank}, all))
	if err == nil && !slices.Equal(all, worldRanks(g)) {
		err = fmt.Errorf("AllGather gave %v", all)
	}
	return g, err
}
