package job

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/sennit-go/sennit/internal/job/coll"
)

// tryFloats runs each combining collective, in both forms, on numbers that value gives. Their results must
// need no rounding but the last. result gives that of a list of them.
func tryFloats[T Number](op Op, from func(float32) T, value func(rank, i int) float32, result func([]float32) float32) call {
	return func(ctx context.Context, g *Group) error {
		rank, size := g.Rank(), g.Size()
		combined := func(first, last, offset, count int) []T {
			data, values := make([]T, count), make([]float32, last+1-first)
			for i := range data {
				for each := range values {
					values[each] = value(first+each, offset+i)
				}
				data[i] = from(result(values))
			}
			return data
		}
		// A repeated call uses its cached schedule. An odd salt makes the counts uneven.
		for salt, records := range []int{0, 3, 3, 3, 1500} {
			for _, k := range combiningKinds {
				v := trial[T]{operation[T]{Op: op, name: op.op.Code.String(), width: 1}, 1 % size, records, salt}.withoutData(k)
				v.recv = combined(rank, rank, 0, records)
				switch {
				case k == coll.ReduceScatter:
					v.sendCounts = v.counts(size, salt%2 == 1, 0)
					v.sent, v.want = combined(rank, rank, 0, total(v.sendCounts)), combined(0, size-1, total(v.sendCounts[:rank]), v.sendCounts[rank])
					v.send, v.recv = slices.Clone(v.sent), make([]T, len(v.want))
				case k == coll.Reduce && rank != v.root, k == coll.ExScan && rank == 0:
					v.want = slices.Clone(v.recv)
				case k == coll.Scan:
					v.want = combined(0, rank, 0, records)
				case k == coll.ExScan:
					v.want = combined(0, rank-1, 0, records)
				default:
					v.want = combined(0, size-1, 0, records)
				}
				run := v.call
				if salt == 2 {
					run = func(ctx context.Context, g *Group) error { return v.start(g).Wait(ctx) }
				}
				if err := v.check(run(ctx, g)); err != nil {
					g.Revoke()
					return fmt.Errorf("with %T: %w", T(0), err)
				}
			}
		}
		return nil
	}
}

func (t trial[T]) withoutData(k coll.Kind) invocation[T] { return invocation[T]{trial: t, kind: k} }

func sumOfAll(values []float32) (sum float32) {
	for _, x := range values {
		sum += x
	}
	return sum
}

func mean(values []float32) float32 { return sumOfAll(values) / float32(len(values)) }

// onEachLayout runs a program on one rank, by messages, in a segment, and on two levels.
func onEachLayout(t *testing.T, program call) {
	for _, hosts := range [][]int{{1}, {1, 1, 1}, {4}, {2, 2}, {3, 2}} {
		t.Run(fmt.Sprint(hosts), func(t *testing.T) {
			sharing(t, hosts, func(c *cluster) {
				if hosts[0] > 1 {
					c.all(makeSegment)
				}
				c.all(program)
			})
		})
	}
}

// The mean of any run of these, from rank 0 on, is a whole number.
func evenSteps(rank, i int) float32 { return float32(2*rank*(i%5-2) + i%7) }

func TestAvgOfEachType(t *testing.T) {
	type celsius float64
	onEachLayout(t, func(ctx context.Context, g *Group) error {
		return errors.Join(
			tryFloats(Avg, func(x float32) float32 { return x }, evenSteps, mean)(ctx, g),
			tryFloats(Avg, func(x float32) float64 { return float64(x) }, evenSteps, mean)(ctx, g),
			tryFloats(Avg, func(x float32) celsius { return celsius(x) }, evenSteps, mean)(ctx, g),
			tryFloats(Avg, ToFloat16, evenSteps, mean)(ctx, g),
			tryFloats(Avg, ToBFloat16, evenSteps, mean)(ctx, g))
	})
}

// The sum of any two is beyond a Float16.
func TestAvgOfLargeFloat16sDoesNotOverflow(t *testing.T) {
	onEachLayout(t, tryFloats(Avg, ToFloat16, func(rank, i int) float32 { return 60_000 + 32*evenSteps(rank, i) }, mean))
}

func TestAvgLeavesTheRestOfALongBufferAlone(t *testing.T) {
	inSim(t, 2, func(c *cluster) {
		c.all(func(ctx context.Context, g *Group) error {
			send := []Float16{ToFloat16(float32(2 * g.Rank())), ToFloat16(float32(4 * g.Rank())), ToFloat16(9)}
			recv := []Float16{0, ToFloat16(7)}
			return compare(ReduceScatter(ctx, g, Avg, send, recv[:1], []int{1, 1}), recv, []Float16{ToFloat16(float32(1 + g.Rank())), ToFloat16(7)})
		})
	})
}

// The values have both signs, so that reducing their bits as integers would give other results.
func TestReductionsOfHalves(t *testing.T) {
	powers := func(rank, i int) float32 { return []float32{-2, 0.5, 1, -1, 4}[(rank*3+i)%5] }
	product := func(values []float32) float32 {
		result := float32(1)
		for _, x := range values {
			result *= x
		}
		return result
	}
	onEachLayout(t, func(ctx context.Context, g *Group) (err error) {
		for _, each := range []struct {
			op     Op
			result func([]float32) float32
		}{{Sum, sumOfAll}, {Prod, product}, {Min, slices.Min[[]float32]}, {Max, slices.Max[[]float32]}} {
			err = errors.Join(err, tryFloats(each.op, ToFloat16, powers, each.result)(ctx, g), tryFloats(each.op, ToBFloat16, powers, each.result)(ctx, g))
		}
		return err
	})
}

func TestAnOperationRefusesTheWrongKindOfNumber(t *testing.T) {
	for _, k := range combiningKinds {
		for phrase, bad := range map[string]call{
			"Avg needs floating-point": trial[int32]{op: operation[int32]{Op: Avg}}.withoutData(k).call,
			"uint16":                   trial[uint16]{op: operation[uint16]{Op: Avg}}.withoutData(k).call,
			"Xor needs integers":       trial[Float16]{op: operation[Float16]{Op: Xor}}.withoutData(k).call,
			"And needs integers":       trial[BFloat16]{op: operation[BFloat16]{Op: And}}.withoutData(k).call,
		} {
			inSim(t, 1, func(c *cluster) {
				c.all(func(ctx context.Context, g *Group) error {
					err := bad(ctx, g)
					return errors.Join(matches(err, ErrRevoked), says(err, k.String(), phrase))
				})
			})
		}
	}
}

func allReducing[T Number](op Op) call {
	return func(ctx context.Context, g *Group) error { return AllReduce(ctx, g, op, make([]T, 4)) }
}

// In each pair, the ranks send each other the same number of bytes.
func TestDisagreementOnHalvesAndAvg(t *testing.T) {
	disagree(t, 2, 1, allReducing[Float16](Sum), allReducing[BFloat16](Sum), "rank 0 called AllReduce of 4 float16 with Sum", "rank 1 called AllReduce of 4 bfloat16 with Sum")
	disagree(t, 2, 1, allReducing[Float16](Max), allReducing[uint16](Max), "4 float16 with Max", "4 uint16 with Max")
	disagree(t, 2, 1, allReducing[Float16](Avg), allReducing[float32](Avg), "4 float16 with Avg", "4 float32 with Avg")
	disagree(t, 2, 1, allReducing[float32](Avg), allReducing[float32](Sum), "4 float32 with Avg", "4 float32 with Sum")
}
