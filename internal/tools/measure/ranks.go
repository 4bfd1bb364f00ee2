package measure

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"os"

	"golang.org/x/sync/errgroup"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/boot/wireup"
	"github.com/sennit-go/sennit/job"
)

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
	ranks.Go(func() error { _ = wireup.Serve(running, root, id, size); return nil }) // the ranks report a failure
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
