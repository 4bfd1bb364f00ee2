package measure

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"sync"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/boot/wireup"
	"github.com/sennit-go/sennit/job"
)

// MostMeasuredRanks is the largest job that [Job] starts. An all-to-all's memory grows with its square.
const MostMeasuredRanks = 128

type rankOrders struct {
	orders
	Job        string
	Rank, Size int
	Plan       Plan
}

// Job runs a plan of [Collectives] in a job on this host. Each rank is this program again, with
// args, which must lead it to call [Rank]. This process only waits. All have ended by the time Job
// returns. starting, unless nil, is called as each case starts.
func Job(ctx context.Context, config sennit.Config, size int, args []string, plan Plan, starting func(Case)) ([]Result, error) {
	root, err := sennit.New(config)
	if err != nil {
		return nil, err
	}
	defer Drop(root)
	ctx, fail := context.WithCancelCause(ctx)
	var running sync.WaitGroup
	defer running.Wait()
	defer fail(nil)

	o := rankOrders{orders: ordersFor(root, config), Job: rand.Text(), Size: size, Plan: plan}
	running.Go(func() { _ = wireup.Serve(ctx, root, o.Job, o.Size) }) // the ranks that it fails say so
	reports, reporter := io.Pipe()
	running.Go(func() {
		var ranks sync.WaitGroup
		for rank := range size {
			own, stdout := o, io.Writer(nil)
			if own.Rank = rank; rank == 0 {
				stdout = reporter
			}
			ranks.Go(func() {
				if err := RunChild(ctx, args, own, stdout); err != nil {
					fail(fmt.Errorf("rank %d failed: %w", rank, err))
				}
			})
		}
		ranks.Wait()
		_ = reporter.Close() // always nil
	})

	results, err := readResults(reports, plan, starting)
	_, _ = io.Copy(io.Discard, reports) // until every rank has ended
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return results, err
}

func readResults(reports io.Reader, plan Plan, starting func(Case)) ([]Result, error) {
	decoder, results := json.NewDecoder(reports), make([]Result, len(plan.Cases))
	for i, c := range plan.Cases {
		if starting != nil {
			starting(c)
		}
		if err := decoder.Decode(&results[i]); err != nil {
			return nil, fmt.Errorf("reading rank 0's results: %w", err)
		}
	}
	return results, nil
}

// Rank is one process of [Job], with its standard input and output. Like [Second], it returns when
// lifeline ends.
func Rank(ctx context.Context, lifeline io.Reader, reports io.Writer) error {
	var o rankOrders
	ctx, cancel, err := takeOrders(ctx, lifeline, &o)
	if err != nil {
		return err
	}
	defer cancel()
	g, err := job.Join(ctx, o.config(), job.WithRank(o.Rank, o.Size), job.WithRoot(o.Addr), job.WithID(o.Job))
	if err != nil {
		return err
	}
	// After a failure, the exit tells the others.
	for _, c := range o.Plan.Cases {
		result, err := team{g}.measure(ctx, o.Plan.Timing, c)
		if err != nil {
			return fmt.Errorf("%s at %s: %w", c.Test, Size(c.Bytes), err)
		}
		if err := json.NewEncoder(reports).Encode(result); err != nil {
			return err
		}
	}
	ctx, stop := context.WithTimeout(ctx, closeTime)
	defer stop()
	return g.Leave(ctx)
}
