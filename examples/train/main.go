// Train fits a linear model by data-parallel gradient descent, and heals when ranks die.
//
//	sennit run -n 4 --respawn 10 ./train -kill 0
//
// Each round works on a copy of the model. The ranks then agree on whether all of them finished it.
// If so they keep the copy. If not they shrink the group, grow it back, and repeat the round.
// Between rounds they also take in any process that waits to join.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/job"
)

var (
	rounds   = flag.Int("rounds", 10, "how many rounds to train for")
	patience = flag.Duration("wait", 2*time.Second, "how long to wait for replacements, before going on without them")
	victims  = flag.String("kill", "", "`ranks`, with commas between, that kill -9 themselves in round 3")
)

func main() {
	flag.Parse()
	err := run(context.Background(), func(g *job.Group, m model) {
		if g.Rank() == 0 { // which after a Shrink may be another process
			fmt.Printf("round %d on %d ranks: loss %.6f\n", m.round, g.Size(), m.loss)
		}
	})
	if err != nil {
		log.Fatal(err) // to the others, this is one more death
	}
}

func run(ctx context.Context, report func(*job.Group, model)) error {
	g, err := job.Join(ctx, sennit.Config{}) // a newcomer waits here for the others' Grow
	if err != nil {
		return err
	}
	var m model
	for size, shared := g.Size(), false; m.round < *rounds; {
		next, waiting := m, []int{0}
		g, err = grow(ctx, g, size)
		if err == nil && !shared {
			err = next.broadcast(ctx, g) // from rank 0, which is the oldest member
		}
		if err == nil {
			err = next.train(ctx, g)
		}
		if err == nil {
			waiting[0] = g.Newcomers()
			err = job.AllReduce(ctx, g, job.Min, waiting) // so that all have the same count
		}
		if err != nil && (!errors.Is(err, job.ErrRevoked) || errors.Is(err, job.ErrMismatch)) {
			return err // repeating the round would not help
		}
		// A death can fail a collective on some ranks only, so even those that saw none must ask.
		finished, err := g.Agree(ctx, err == nil)
		if err != nil {
			return err
		}
		if shared = finished && waiting[0] == 0; finished {
			m, size = next, g.Size()+waiting[0]
			report(g, m)
		} else if g, err = g.Shrink(ctx); err != nil {
			return err
		}
	}
	return g.Leave(ctx)
}

// grow gives a group of that size if enough newcomers come in time, and otherwise g.
func grow(ctx context.Context, g *job.Group, size int) (*job.Group, error) {
	ctx, cancel := context.WithTimeout(ctx, *patience)
	defer cancel()
	grown, err := g.Grow(ctx, size)
	if errors.Is(err, job.ErrNotGrown) {
		return g, nil
	} else if err != nil {
		return g, err
	}
	return grown, nil
}
