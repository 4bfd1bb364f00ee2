package job

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sennit-go/sennit/internal/job/coll"
	"github.com/sennit-go/sennit/internal/job/reduce"
)

// The limits in package coll that these tests try both sides of. testdata/collectives.golden pins them.
const (
	tinyBlockBytes      = 256
	smallBlockBytes     = 2 << 10
	largeReduceBytes    = 32 << 10
	smallAllGatherBytes = 64 << 10
	roundBytes          = 64 << 10 // the longest eager message, and a round of a rooted collective
	largeBroadcastBytes = 512 << 10
	largeLevelBytes     = 256 << 10
	window              = 16
)

// thresholds gives the sizes, in bytes for each rank, at which a collective changes its algorithm.
func thresholds(k coll.Kind, size int) []int {
	switch k {
	case coll.Broadcast:
		return []int{largeBroadcastBytes}
	case coll.Reduce:
		return []int{largeLevelBytes}
	case coll.AllReduce:
		return []int{largeReduceBytes, roundBytes, 2 * roundBytes}
	case coll.Gather, coll.Scatter, coll.GatherV, coll.ScatterV:
		return []int{smallBlockBytes, roundBytes}
	case coll.AllGather, coll.AllGatherV:
		return []int{smallAllGatherBytes / size, 3 * smallAllGatherBytes / size}
	case coll.ReduceScatter:
		return []int{smallBlockBytes, 4 * roundBytes / size}
	case coll.AllToAll, coll.AllToAllV:
		return []int{tinyBlockBytes, 4 * roundBytes / size}
	case coll.Scan, coll.ExScan:
		return []int{roundBytes}
	}
	return nil
}

// tryAll runs a collective at every root, with short data and on both sides of each threshold.
func tryAll[T Number](c *cluster, k coll.Kind, op operation[T]) {
	size, lengths := len(c.groups), []int{0, 1, 2, 7}
	for _, bytes := range thresholds(k, size) {
		at := bytes / reduce.ElementOf[T]().Size / op.width
		lengths = append(lengths, at-1, at, at+1)
	}
	c.all(func(ctx context.Context, g *Group) error {
		for i, records := range lengths {
			for root := range size {
				// Long data takes the roots in turn.
				everyRoot := slices.Contains(rootedKinds, k) && (records*op.width*reduce.ElementOf[T]().Size < 2*smallBlockBytes || size <= 5 && !raceDetector)
				if !everyRoot && root != (i*5+int(k))%size {
					continue
				}
				if err := (trial[T]{op, root, records, i + root}).run(ctx, g, k); err != nil {
					g.Revoke()
					return fmt.Errorf("%s of %d records of %T with %s at root %d: %w", k.String(), records, T(0), op.name, root, err)
				}
			}
		}
		return nil
	})
}

func TestCollectivesMatchTheModel(t *testing.T) {
	sizes := []int{1, 2, 3, 4, 5, 6, 7, 8, 9, 13, 16, window + 2}
	if raceDetector || testing.Short() {
		sizes = []int{1, 2, 3, 6, 13}
	}
	for _, size := range sizes {
		t.Run(fmt.Sprint(size, "ranks"), func(t *testing.T) {
			c := joined(t, size, []string{"shm,tcp", "tcp"}[size%2])
			for _, k := range allKinds() {
				if slices.Contains(combiningKinds, k) {
					tryAll(c, k, matrices())
				} else {
					tryAll(c, k, summing[int64]())
				}
			}
		})
	}
}

func tryOperations[T Number](c *cluster, ops []operation[T]) {
	c.all(func(ctx context.Context, g *Group) error {
		for i, op := range ops {
			kinds := combiningKinds
			if i == 0 {
				kinds = allKinds()
			}
			for _, k := range kinds {
				for _, count := range []int{1, 37, largeReduceBytes/reduce.ElementOf[T]().Size + 3} {
					if count > 37 && k != coll.AllReduce {
						continue
					}
					if err := (trial[T]{op, i % g.Size(), count, i}).run(ctx, g, k); err != nil {
						g.Revoke()
						return fmt.Errorf("%s of %d %T with %s: %w", k.String(), count, T(0), op.name, err)
					}
				}
			}
		}
		return nil
	})
}

func TestEveryTypeAndOperation(t *testing.T) {
	type celsius float64
	c := joined(t, 5, "")
	tryOperations(c, integral[int]())
	tryOperations(c, integral[int8]())
	tryOperations(c, integral[int16]())
	tryOperations(c, integral[int32]())
	tryOperations(c, integral[int64]())
	tryOperations(c, integral[uint]())
	tryOperations(c, integral[uint8]())
	tryOperations(c, integral[uint16]())
	tryOperations(c, integral[uint32]())
	tryOperations(c, integral[uint64]())
	tryOperations(c, arithmetic[float32]())
	tryOperations(c, arithmetic[float64]())
	tryOperations(c, arithmetic[celsius]())
	for _, k := range []coll.Kind{coll.Broadcast, coll.Reduce, coll.AllReduce, coll.Gather, coll.Scatter, coll.AllGather} {
		tryAll(c, k, summing[uint8]())
	}
}

// One record is longer than a segment, and there are fewer records than ranks.
func TestVeryWideRecords(t *testing.T) {
	wide := matrices()
	wide.width = 3 * 9000
	wide.Op = NewOp("wide", wide.width, func(dst, left, right []uint64) {
		if len(dst)%wide.width != 0 || len(left) != len(dst) || len(right) != len(dst) {
			t.Errorf("the operation was handed %d, %d and %d elements", len(dst), len(left), len(right))
		}
		result := slices.Clone(left)
		wide.fold(result, right)
		copy(dst, result)
	})
	joined(t, 6, "").all(func(ctx context.Context, g *Group) (err error) {
		for _, k := range combiningKinds {
			err = errors.Join(err, trial[uint64]{wide, 4, 1, 0}.run(ctx, g, k), trial[uint64]{wide, 1, 3, 1}.run(ctx, g, k))
		}
		return err
	})
}

func TestFloatsHaveTheSameBitsEverywhereAndAlways(t *testing.T) {
	for _, size := range []int{3, 4, 7} {
		var first [][]byte
		for run, transports := range []string{"shm,tcp", "tcp"} {
			results := make([][]byte, size)
			everywhere := make([][]byte, size)
			joined(t, size, transports).all(func(ctx context.Context, g *Group) (err error) {
				rank := g.Rank()
				dice := rand.New(rand.NewPCG(1, uint64(rank)))
				for _, count := range []int{64, size * roundBytes / 8} {
					input := make([]float64, count*size)
					for i := range input {
						input[i] = math.Ldexp(dice.NormFloat64(), dice.IntN(40))
					}
					// Zeros of both signs, and NaNs with payloads, show the order of the operands.
					input[0], input[1] = math.Copysign(0, float64(rank%2)-0.5), math.Float64frombits(0x7ff8<<48|uint64(rank+1))
					if rank == size/2 {
						input[2] = math.NaN()
					}
					for _, op := range []Op{Sum, Prod, Min, Max} {
						time.Sleep(time.Duration((rank+run*2)%size) * 100 * time.Microsecond) // another order of arrival
						all, one, running, piece := slices.Clone(input[:count]), slices.Clone(input[:count]), slices.Clone(input[:count]), make([]float64, 16)
						err = errors.Join(err, AllReduce(ctx, g, op, all), Reduce(ctx, g, op, 1, one), Scan(ctx, g, op, running),
							ReduceScatter(ctx, g, op, input[:16*size], piece, nil))
						if !math.IsNaN(all[2]) {
							err = errors.Join(err, fmt.Errorf("%s lost a NaN", op.op.Code))
						}
						everywhere[rank] = append(everywhere[rank], reduce.Bytes(all)...)
						results[rank] = append(results[rank], reduce.Bytes(slices.Concat(all, one, running, piece))...)
					}
				}
				return err
			})
			if first == nil {
				first = results
			}
			for rank := range size {
				if string(everywhere[rank]) != string(everywhere[0]) {
					t.Errorf("AllReduce gave rank %d of %d other bits than rank 0", rank, size)
				}
				if string(results[rank]) != string(first[rank]) {
					t.Errorf("rank %d of %d got other bits in a second run", rank, size)
				}
			}
		}
	}
}

func TestBarrierWaitsForEveryRank(t *testing.T) {
	for _, size := range []int{2, 3, 5, 8, 13} {
		inSim(t, size, func(c *cluster) {
			var arrived atomic.Int64
			c.all(func(ctx context.Context, g *Group) error {
				for late := range size {
					if g.Rank() == late {
						time.Sleep(2 * time.Second)
					}
					arrived.Add(1)
					if err := g.Barrier(ctx); err != nil {
						return err
					} else if arrived.Load() < int64((late+1)*size) {
						return fmt.Errorf("passed the barrier before rank %d came", late)
					}
				}
				return nil
			})
		})
	}
}

func TestBadArguments(t *testing.T) {
	ints := func(n int) []int32 { return make([]int32, n) }
	pairs := NewOp("pairs", 2, func(_, _, _ []int32) {})
	shared := ints(9)
	type G = *Group
	type C = context.Context
	for i, bad := range []struct {
		says string
		call func(C, G) error
	}{
		{"no rank 3", func(ctx C, g G) error { return Broadcast(ctx, g, 3, ints(1)) }},
		{"no rank -1", func(ctx C, g G) error { return Reduce(ctx, g, Sum, -1, ints(1)) }},
		{"no rank 3", func(ctx C, g G) error { return Gather(ctx, g, 3, ints(1), nil) }},
		{"no rank -1", func(ctx C, g G) error { return Scatter(ctx, g, -1, nil, ints(1)) }},
		{"no rank 9", func(ctx C, g G) error { return GatherV(ctx, g, 9, ints(1), nil, nil) }},
		{"no rank 9", func(ctx C, g G) error { return ScatterV(ctx, g, 9, nil, nil, ints(1)) }},
		{"zero Op", func(ctx C, g G) error { return AllReduce(ctx, g, Op{}, ints(1)) }},
		{"Xor needs integers", func(ctx C, g G) error { return Scan(ctx, g, Xor, []float32{1}) }},
		{"not made for int64", func(ctx C, g G) error { return AllReduce(ctx, g, pairs, []int64{1, 2}) }},
		{"not made for int32", func(ctx C, g G) error { return ExScan(ctx, g, NewOp[int32]("nil", 1, nil), ints(1)) }},
		{"width 2", func(ctx C, g G) error { return Reduce(ctx, g, pairs, 0, ints(3)) }},
		{"width 0", func(ctx C, g G) error { return AllReduce(ctx, g, NewOp("none", 0, func(_, _, _ []int32) {}), ints(3)) }},
		{"width 2", func(ctx C, g G) error { return ReduceScatter(ctx, g, pairs, ints(4), ints(2), []int{1, 2, 1}) }},
		{"recv has 5", func(ctx C, g G) error { return Gather(ctx, g, 1, ints(2), ints(5)) }},
		{"send has 7", func(ctx C, g G) error { return Scatter(ctx, g, 1, ints(7), ints(2)) }},
		{"recv has 0", func(ctx C, g G) error { return AllGather(ctx, g, ints(2), nil) }},
		{"send has 4", func(ctx C, g G) error { return AllToAll(ctx, g, ints(4), ints(4)) }},
		{"recv has 2", func(ctx C, g G) error { return AllToAll(ctx, g, ints(3), ints(2)) }},
		{"overlap", func(ctx C, g G) error { return AllToAll(ctx, g, shared[:3], shared[2:5]) }},
		{"overlap", func(ctx C, g G) error { return ReduceScatter(ctx, g, Sum, shared[:3], shared[:1], nil) }},
		{"2 counts for 3 ranks", func(ctx C, g G) error { return GatherV(ctx, g, 1, ints(1), ints(2), []int{1, 1}) }},
		{"count of -1", func(ctx C, g G) error { return ScatterV(ctx, g, 1, ints(1), []int{-1, 1, 1}, ints(1)) }},
		{"no room", func(ctx C, g G) error {
			return AllGatherV(ctx, g, ints(1), ints(3), []int{1, math.MaxInt, math.MaxInt})
		}},
		{"count says 4 bytes", func(ctx C, g G) error { return AllGatherV(ctx, g, ints(2), ints(3), []int{1, 1, 1}) }},
		{"0 counts", func(ctx C, g G) error { return AllToAllV(ctx, g, ints(0), nil, ints(0), nil) }},
		{"count says 8 bytes", func(ctx C, g G) error { return AllToAllV(ctx, g, ints(3), []int{1, 1, 1}, ints(4), []int{1, 2, 1}) }},
	} {
		t.Run(fmt.Sprint(i, bad.says), func(t *testing.T) {
			inSim(t, 3, func(c *cluster) {
				// The others wait, and hear why they cannot go on.
				c.all(func(ctx C, g G) error {
					call := bad.call
					if g.Rank() != 1 {
						call = func(ctx C, g G) error { return g.Barrier(ctx) }
					}
					err := call(ctx, g)
					return errors.Join(matches(err, ErrRevoked), says(err, "rank 1", bad.says))
				})
			})
		})
	}
}
