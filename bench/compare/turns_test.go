package main

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// The ranks are those of the sign test's tables, at 5% in two tails.
func TestIntervalHasTheTabulatedRanks(t *testing.T) {
	for n, rank := range map[int]float64{6: 1, 8: 1, 9: 2, 12: 3, 20: 6, 30: 10, 45: 16, 100: 40, mostRounds: 469} {
		values := make([]float64, n)
		for i := range values {
			values[i] = float64(n - i)
		}
		if low, high := interval(values); low != rank || high != float64(n+1)-rank {
			t.Errorf("%d values gave the ranks %v and %v, want %v from each end", n, low, high, rank)
		}
	}
}

func TestIntervalCoversTheMedianOfASkewedDistribution(t *testing.T) {
	const trials = 20000
	random := rand.New(rand.NewPCG(1, 2))
	for n, exact := range map[int]float64{leastRounds: 0.9688, sweepRounds: 0.9609, standardRounds: 0.9643} {
		covered, values := 0.0, make([]float64, n)
		for range trials {
			for i := range values {
				values[i] = random.ExpFloat64()
			}
			if low, high := interval(values); low <= math.Ln2 && math.Ln2 <= high {
				covered++
			}
		}
		if math.Abs(covered/trials-exact) > 0.005 {
			t.Errorf("%d values covered the median in %.4f of the trials, want %v", n, covered/trials, exact)
		}
	}
}

type order struct{ library, warmup, steps int }

// fakes gives contenders whose step takes what pace says, and which send 100 bytes and receive 10
// in each step. pace is told how many turns all three have had.
func fakes(pace func(library, turns int) float64) (contenders []contender, orders *[]order) {
	orders = new([]order)
	for library := range libraries {
		contenders = append(contenders, func(_ row, warmup, steps int) (turn, error) {
			each, all := pace(library, len(*orders)), float64(warmup+steps)
			*orders = append(*orders, order{library, warmup, steps})
			return turn{each * float64(steps), [2]float64{100 * all, 10 * all}}, nil
		})
	}
	return contenders, orders
}

func near(got, want float64) bool { return math.Abs(got/want-1) < 1e-9 }

func TestTurnsAreShortAndRotate(t *testing.T) {
	paces := []float64{1e-7, 3e-5, 1e-3}
	contenders, orders := fakes(func(library, _ int) float64 { return paces[library] })
	res, err := compete(contenders, setting{Hosts: 2}, row{"latency", 8}, 6)
	if err != nil {
		t.Fatal(err)
	}
	var sequence []int
	for _, o := range (*orders)[len(*orders)-18:] {
		sequence = append(sequence, o.library)
		if seconds := float64(o.steps) * paces[o.library]; seconds < 0.0199 || seconds > 0.0211 || o.warmup < 1 {
			t.Errorf("%+v takes %v s", o, seconds)
		}
	}
	if want := slices.Repeat([]int{0, 1, 2, 1, 2, 0, 2, 0, 1}, 2); !slices.Equal(sequence, want) {
		t.Errorf("the turns went %v, want %v", sequence, want)
	}
	for i, library := range libraries { // a step is two messages
		if usec, crossed := res.Usec[library], res.Crossed[library]; len(usec) != 6 || !near(usec[5], paces[i]*1e6/2) || !near(crossed[0], 50) || !near(crossed[1], 5) {
			t.Errorf("%s took %v, and moved %v", library, usec, crossed)
		}
	}
}

// Steps of a second take two trials each, so the rounds start with the seventh turn.
func TestRatioIsTakenWithinRoundsAgainstOnePeer(t *testing.T) {
	drift := []float64{1, 9, 2, 7, 3, 50, 4}
	times := [][]float64{{3, 3, 3, 3, 3, 3, 3}, {2, 2, 2, 12, 12, 12, 12}, {10, 10, 10, 5, 4, 3, 2}}
	contenders, orders := fakes(func(library, turns int) float64 {
		round := max(turns-6, 0) / 3
		return drift[round] * times[library][round]
	})
	res, err := compete(contenders, setting{Hosts: 1}, row{"allreduce", 8}, 7)
	// Against the lesser time of each round, the median would be 1.5.
	if err != nil || !near(res.Ratio, 0.6) || !near(res.Low, 0.3) || !near(res.High, 1.5) || len(res.Crossed) != 0 {
		t.Errorf("got %+v, %v", res, err)
	}
	if slices.ContainsFunc(*orders, func(o order) bool { return o.warmup+o.steps != 1 }) {
		t.Errorf("steps that outlast a turn were repeated: %v", *orders)
	}
}

func TestAStallDoesNotSetTheLengthOfEveryTurn(t *testing.T) {
	contenders, orders := fakes(func(_, turns int) float64 {
		if turns < 6 {
			return 1
		}
		return 1e-3
	})
	if _, err := compete(contenders, setting{}, row{"halo", 8}, 6); err != nil || (*orders)[9].steps != 20 {
		t.Errorf("got %v, %v", *orders, err)
	}
}

func TestAFailureEndsTheRow(t *testing.T) {
	broken := errors.New("broken")
	for good := range 8 { // in the trials, and in each round
		contenders, _ := fakes(func(int, int) float64 { return 1 })
		contenders[1] = func(row, int, int) (turn, error) {
			if good--; good < 0 {
				return turn{}, broken
			}
			return turn{seconds: 1}, nil
		}
		if _, err := compete(contenders, setting{}, row{"halo", 8}, 6); !errors.Is(err, broken) || !strings.Contains(err.Error(), "halo 8 B, in the turn of UCX") {
			t.Errorf("got %v", err)
		}
	}
}
