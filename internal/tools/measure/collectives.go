package measure

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"unsafe"

	"golang.org/x/sync/errgroup"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/boot/directory"
	"github.com/sennit-go/sennit/internal/boot/wireup"
	"github.com/sennit-go/sennit/job"
)

// The tests of a group.
const (
	// Barrier has no payload.
	Barrier Test = "barrier"
	// AllReduce is the maximum, in place, of that many bytes of float64.
	AllReduce Test = "allreduce"
	// AllToAll has that many bytes for each pair of ranks.
	AllToAll Test = "alltoall"
)

// Collectives is the plan for a group.
func Collectives(timing Timing) Plan {
	return Plan{Timing: timing, Cases: []Case{{Barrier, 0}, {AllReduce, 8}, {AllReduce, 4 << 20}, {AllToAll, 64 << 10}}}
}

// team is a group as a [Team]. Rank 0 leads.
type team struct{ *job.Group }

func (t team) Share(ctx context.Context, value float64) (float64, error) {
	shared := []float64{value}
	err := job.Broadcast(ctx, t.Group, 0, shared)
	return shared[0], err
}

// A collective is one rank's step, and the check of what the steps have left.
type collective struct {
	step   Step
	intact func() bool
}

func (t team) measure(ctx context.Context, timing Timing, c Case) (Result, error) {
	var work collective
	switch c.Test {
	case Barrier:
		work = collective{t.Barrier, func() bool { return true }}
	case AllReduce:
		work = t.allReduce(c.Bytes)
	case AllToAll:
		work = t.allToAll(c.Bytes)
	default:
		return Result{}, fmt.Errorf("a group has no test %.40q", c.Test)
	}
	return t.time(ctx, timing, c, work)
}

// time fails on every rank if any has a wrong result.
func (t team) time(ctx context.Context, timing Timing, c Case, work collective) (Result, error) {
	batches, err := timing.Run(ctx, t, work.step, c.Bytes)
	if err != nil {
		return Result{}, err
	}
	// The verdict is shared with Agree, so that it does not depend on the collective that is being checked.
	if intact, err := t.Agree(ctx, work.intact()); err != nil {
		return Result{}, err
	} else if !intact {
		return Result{}, ErrPayload
	}
	return Result{Case: c, Mean: Mean(batches), Median: Median(batches)}, nil
}

func (t team) allReduce(size int) collective {
	// Page-aligned memory with no pointers in it suits float64.
	values := unsafe.Slice((*float64)(unsafe.Pointer(unsafe.SliceData(pageAligned(size)))), size/8)
	for i := range values {
		values[i] = float64(t.Rank() + i)
	}
	return collective{
		step: func(ctx context.Context) error { return job.AllReduce(ctx, t.Group, job.Max, values) },
		intact: func() bool {
			for i, v := range values {
				if v != float64(t.Size()-1+i) {
					return false
				}
			}
			return true
		},
	}
}

func (t team) allToAll(block int) collective {
	in, out := pageAligned(block*t.Size()), pageAligned(block*t.Size())
	// Each pair has a pattern of its own, so a block in the wrong place shows.
	fill := func(b []byte, from, to int) {
		for i := range b {
			b[i] = byte((i+from+17*to)%251 + 1)
		}
	}
	for to := range t.Size() {
		fill(out[to*block:][:block], t.Rank(), to)
	}
	return collective{
		step: func(ctx context.Context) error { return job.AllToAll(ctx, t.Group, out, in) },
		intact: func() bool {
			want := make([]byte, block)
			for from := range t.Size() {
				fill(want, from, t.Rank())
				if !bytes.Equal(in[from*block:][:block], want) {
					return false
				}
			}
			return true
		},
	}
}

// MostMeasuredRanks is the largest job that [Job] starts. An all-to-all's memory grows with its square.
const MostMeasuredRanks = 128

// Job runs a plan of [Collectives] in a job on this host. Each rank is this program again, with
// args, which must lead it to call [Child]. This process only waits. All have ended by the time Job
// returns. starting, unless nil, is called as each case starts.
func Job(ctx context.Context, config sennit.Config, size int, args []string, plan Plan, starting func(Case)) ([]Result, error) {
	root, err := sennit.New(config)
	if err != nil {
		return nil, err
	}
	defer CloseNow(root)
	ranks, running := errgroup.WithContext(ctx)
	reports, reporter := io.Pipe()
	id := rand.Text()
	ranks.Go(func() error {
		_, _ = wireup.Serve(running, root, directory.Job{Digest: directory.Digest(id)}, size)
		return nil
	}) // the ranks report a failure
	for rank := range size {
		var stdout io.Writer
		if rank == 0 {
			stdout = reporter
		}
		ranks.Go(func() error {
			if err := RunChild(running, args, setup{config, root.Addr(), id, rank, size, plan}, stdout); err != nil {
				return fmt.Errorf("rank %d failed: %w", rank, err)
			}
			return nil
		})
	}
	go func() { reporter.CloseWithError(ranks.Wait()) }()

	decoder := json.NewDecoder(reports)
	results, err := plan.run(starting, func(Case) (r Result, err error) {
		err = decoder.Decode(&r)
		return r, err
	})
	_, failure := io.Copy(io.Discard, reports) // until every rank has ended
	return results, cmp.Or(context.Cause(ctx), failure, err)
}

// runRank is one process of [Job]. It writes its results to standard output.
func (s setup) runRank(ctx context.Context) error {
	g, err := job.Join(ctx, s.Config, job.WithRank(s.Rank, s.Size), job.WithRoot(s.Addr), job.WithID(s.Job))
	if err != nil {
		return err
	}
	_, err = s.Plan.run(nil, func(c Case) (Result, error) {
		result, err := team{g}.measure(ctx, s.Plan.Timing, c)
		if err == nil {
			err = json.NewEncoder(os.Stdout).Encode(result)
		}
		return result, err
	})
	if err != nil {
		return err // without leaving the job, since the exit tells the other ranks
	}
	ctx, stop := context.WithTimeout(ctx, closeTime)
	defer stop()
	return g.Leave(ctx)
}
