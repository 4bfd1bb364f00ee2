package main

import (
	"context"
	"errors"
	"log"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/sennit-go/sennit/job"
)

const (
	features, batch = 16, 256
	stepsPerRound   = 10
	learningRate    = 0.1

	// A sum of floating-point numbers depends on their order, and so on the number of ranks. A sum of integers
	// does not. So gradients are added in fixed point, with this as 1, and any group gets the same bits.
	one = 1 << 32
)

type model struct {
	round   int // how many have finished
	weights [features]float64
	loss    float64 // the mean squared error of the last batch
}

// broadcast gives every rank the model of rank 0.
func (m *model) broadcast(ctx context.Context, g *job.Group) error {
	round := []int{m.round}
	err := errors.Join(job.Broadcast(ctx, g, 0, round), job.Broadcast(ctx, g, 0, m.weights[:]))
	m.round = round[0]
	return err
}

// train does one more round, with each batch shared out among the ranks.
func (m *model) train(ctx context.Context, g *job.Group) error {
	for step := range stepsPerRound {
		if m.round == 2 && step == stepsPerRound/2 {
			dieIfAsked(g.WorldRank(g.Rank()))
		}
		sums := make([]int64, features+1) // the gradient, then the loss
		for i := g.Rank(); i < batch; i += g.Size() {
			x, y := sample((m.round*stepsPerRound+step)*batch + i)
			miss := -y
			for j := range x {
				miss += m.weights[j] * x[j]
			}
			for j := range x {
				sums[j] += int64(miss * x[j] * one)
			}
			sums[features] += int64(miss * miss * one)
		}
		if err := job.AllReduce(ctx, g, job.Sum, sums); err != nil {
			return err
		}
		for j := range m.weights {
			m.weights[j] -= learningRate * float64(sums[j]) / one / batch
		}
		m.loss = float64(sums[features]) / one / batch
	}
	m.round++
	return nil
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
