// Train fits a linear model by data-parallel gradient descent, and carries on when ranks die.
//
//	sennit run -n 4 --keep-going ./train -kill 0
//
// Each round works on a copy of the model. The ranks then agree on whether all of them finished it.
// If so they keep the copy. If not they shrink the group, share the data out again, and repeat it.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/job"
)

const (
	features, samples     = 16, 4096
	rounds, stepsPerRound = 10, 10
	learningRate          = 0.1
)

var victims = flag.String("kill", "", "`ranks`, with commas between, that kill -9 themselves in round 3")

type model struct {
	weights [features]float64
	loss    float64 // the mean squared error, before the last step
}

func main() {
	flag.Parse()
	if err := run(context.Background()); err != nil {
		log.Fatal(err) // to the others, this is one more death
	}
}

func run(ctx context.Context) error {
	g, err := job.Join(ctx, sennit.Config{})
	if err != nil {
		return err
	}
	var m model
	for round := 1; round <= rounds; {
		next, err := train(ctx, g, m, round)
		if err != nil && !errors.Is(err, sennit.ErrPeerLost) {
			return err // repeating the round would not help
		}
		// A death can fail a collective on some ranks only, so even those that saw none must ask.
		finished, err := g.Agree(ctx, err == nil)
		if err != nil {
			return err
		}
		if finished {
			report(g, "round %d on %d ranks: loss %.6f\n", round, g.Size(), next.loss)
			m, round = next, round+1
			continue
		}
		if g, err = g.Shrink(ctx); err != nil {
			return err
		}
		report(g, "round %d failed; %d ranks go on\n", round, g.Size())
	}
	return g.Leave(ctx)
}

// report prints on rank 0, which after a Shrink may be another process.
func report(g *job.Group, format string, args ...any) {
	if g.Rank() == 0 {
		fmt.Printf(format, args...)
	}
}

// train gives the model after one more round. AllReduce gives every rank the same bits, so their
// models stay equal.
func train(ctx context.Context, g *job.Group, m model, round int) (model, error) {
	for step := range stepsPerRound {
		if round == 3 && step == stepsPerRound/2 {
			dieIfAsked(g.WorldRank(g.Rank()))
		}
		sums := make([]float64, features+1) // the gradient, then the loss
		for i := g.Rank(); i < samples; i += g.Size() {
			x, y := sample(i)
			miss := -y
			for j := range x {
				miss += m.weights[j] * x[j]
			}
			for j := range x {
				sums[j] += miss * x[j]
			}
			sums[features] += miss * miss
		}
		if err := job.AllReduce(ctx, g, job.Sum, sums); err != nil {
			return model{}, err
		}
		for j := range m.weights {
			m.weights[j] -= learningRate * sums[j] / samples
		}
		m.loss = sums[features] / samples
	}
	return m, nil
}

// sample stands for a data set that every rank can read. Its noise puts the least loss near 0.01.
func sample(i int) (x [features]float64, y float64) {
	random := rand.New(rand.NewPCG(1, uint64(i)))
	for j := range x {
		x[j] = random.NormFloat64()
		y += float64(j+1) * x[j]
	}
	return x, y + 0.1*random.NormFloat64()
}

func dieIfAsked(rank int) {
	if slices.Contains(strings.Split(*victims, ","), strconv.Itoa(rank)) {
		log.Fatal(syscall.Kill(os.Getpid(), syscall.SIGKILL)) // it returns only if it fails
	}
}
