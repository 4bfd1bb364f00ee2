package job

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	random "math/rand/v2"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/job/coll"
	"github.com/sennit-go/sennit/internal/job/reduce"
	"github.com/sennit-go/sennit/internal/testing/golden"
	"github.com/sennit-go/sennit/internal/testing/simnet"
	"github.com/sennit-go/sennit/internal/testing/testkit"
)

// ledRanks is the size of the smallest segment in which only rank 0 waits for the others.
const ledRanks = 17

// segmentKinds lists the collectives that can go through a segment.
var segmentKinds = []coll.Kind{
	coll.Barrier, coll.Broadcast, coll.Reduce, coll.AllReduce, coll.Gather, coll.Scatter, coll.AllGather, coll.AllToAll, coll.ReduceScatter,
}

func hurried() bool { return raceDetector || testing.Short() }

// scaled gives a smaller number under -race and -short.
func scaled(usual, small int) int {
	if hurried() {
		return small
	}
	return usual
}

func needSegments(t *testing.T) {
	if runtime.GOOS != "linux" {
		testkit.Lacking(t, "segments need Linux")
	}
}

// sharing runs test in the simulation, with so many ranks on each host, which may share memory.
func sharing(t *testing.T, hosts []int, test func(*cluster)) {
	sharingWith(t, hosts, func(int, *simnet.Process, *sennit.Config) {}, test)
}

func sharingWith(t *testing.T, hosts []int, adjust adjustment, test func(*cluster)) {
	needSegments(t)
	onUnequalHosts(t, hosts, simnet.Config{Seed: uint64(total(hosts)), RingBytes: 16 << 10}, func(rank int, process *simnet.Process, config *sennit.Config) {
		config.Transports = "shm,tcp"
		adjust(rank, process, config)
	}, test)
}

// withSegment is sharing, on one host whose ranks have made their segment.
func withSegment(t *testing.T, size int, test func(*cluster)) {
	sharing(t, []int{size}, func(c *cluster) {
		c.all(makeSegment)
		test(c)
	})
}

// warmUp runs the collectives that come before the one that makes a segment.
func warmUp(ctx context.Context, g *Group) (err error) {
	for i := 0; i < coll.WarmUp && err == nil; i++ {
		err = g.Barrier(ctx)
	}
	return err
}

// roundsOf counts the rounds of a segment that a program takes.
func roundsOf(ctx context.Context, g *Group, program call) (rounds int, err error) {
	g.team.AtPoint = func(p coll.Point) {
		if p == coll.Published {
			rounds++
		}
	}
	defer func() { g.team.AtPoint = nil }()
	err = program(ctx, g)
	return rounds, err
}

// inSegment gives a program that also fails if it does not use a segment.
func inSegment(program call) call {
	return func(ctx context.Context, g *Group) error {
		rounds, err := roundsOf(ctx, g, program)
		if err == nil && rounds == 0 {
			return errors.New("no segment was used")
		}
		return err
	}
}

func barrier(ctx context.Context, g *Group) error { return g.Barrier(ctx) }

func makeSegment(ctx context.Context, g *Group) error {
	return errors.Join(warmUp(ctx, g), inSegment(barrier)(ctx, g))
}

// everyKind tries each collective at each length, with the roots in turn.
func everyKind[T Number](op operation[T], lengths ...int) call {
	return func(ctx context.Context, g *Group) error {
		for i, records := range lengths {
			for _, k := range startableKinds() {
				if err := (trial[T]{op, (i + int(k)) % g.Size(), records, i}).run(ctx, g, k); err != nil {
					g.Revoke()
					return fmt.Errorf("%v of %d records with %s: %w", k, records, op.name, err)
				}
			}
		}
		return nil
	}
}

func TestCollectivesInASegmentMatchTheModel(t *testing.T) {
	for _, size := range []int{2, 3, 8, ledRanks}[:scaled(4, 3)] {
		withSegment(t, size, func(c *cluster) {
			c.all(inSegment(everyKind(matrices(), 0, 1, 2, 3, 100, 701, scaled(100_000, 10_000)/size/size)))
		})
	}
}

// The tests of disagreements run again: in a segment, and with their first collective the one that makes it.
// Their pairs of calls include those of which one goes by messages and the other by the segment.
func TestDisagreementsAreFoundWithASegment(t *testing.T) {
	usual := inSim
	defer func() { inSim = usual }()
	for stage, prepare := range map[string]call{"made": makeSegment, "due": warmUp} {
		inSim = func(t *testing.T, size int, test func(*cluster)) {
			sharing(t, []int{size}, func(c *cluster) {
				c.all(prepare)
				test(c)
			})
		}
		tests := map[string]func(*testing.T){
			"text": TestTheErrorDescribesBothCalls, "all wait": TestDisagreementWhenAllOnlyWait, "long ago": TestDisagreementLongAgo,
			"late rank": TestALateRankIsNoDisagreement, "at once": TestTwoCollectivesAtOnce, "leaves early": TestARankThatLeavesEarlyIsNotInError,
			"stray":   TestAStrayMessageIsNeverData,
			"stopped": TestADisagreementWithAStoppedRankIsReported,
		}
		if !hurried() {
			tests["kind"] = TestDisagreementOnKind
		}
		if stage == "made" {
			tests["at Leave"], tests["during Leave"] = TestLeaveReportsADisagreement, TestACallDuringAnotherRanksLeaveIsReported
		}
		if stage == "made" && !hurried() {
			tests["arguments"] = TestDisagreementOnArguments
		}
		for name, test := range tests {
			t.Run(stage+"/"+name, test)
		}
	}
}

func TestDisagreementsInLedSegmentsAndOnTwoLevels(t *testing.T) {
	sum := summing[int32]()
	for _, hosts := range [][]int{{3, 3}, {ledRanks}}[:scaled(2, 1)] {
		sharing(t, hosts, func(c *cluster) {
			for i, calls := range [][2]call{
				{barrier, calling(coll.AllReduce, sum, 0, 4)},
				{barrier, calling(coll.Scan, sum, 0, 4)},
				{calling(coll.Scan, sum, 0, 4), barrier},
				{calling(coll.AllReduce, sum, 0, 4), calling(coll.AllReduce, sum, 0, 20_000)},
				{calling(coll.Broadcast, sum, 0, 20_000), calling(coll.Broadcast, sum, 1, 20_000)},
				{calling(coll.Broadcast, sum, 1, 20_000), calling(coll.Broadcast, sum, 1, 4)},
			} {
				for stage, prepare := range []call{warmUp, makeSegment} {
					for _, odd := range []int{0, 4} {
						c.all(func(ctx context.Context, whole *Group) error {
							g, mine := must(whole.Subgroup(fmt.Sprint(i, stage, odd), membersOf(whole))), calls[0]
							if g.Rank() == odd {
								mine = calls[1]
							}
							// The job's own group keeps the revocation from reaching a rank that is still preparing.
							err := errors.Join(prepare(ctx, g), failure(whole.Agree(ctx, true)))
							if err == nil {
								err = matches(errors.Join(mine(ctx, g), g.Barrier(ctx), g.Barrier(ctx)), ErrMismatch, ErrRevoked)
							}
							if err = errors.Join(err, failure(whole.Agree(ctx, true)), g.Leave(ctx)); err != nil {
								return fmt.Errorf("case %d at stage %d, with rank %d the odd one: %w", i, stage, odd, err)
							}
							return nil
						})
					}
				}
			}
		})
	}
}

// Any two ranks may be the ones that differ, although they have exchanged no message.
func TestLeaveFindsTwoRootsInASegment(t *testing.T) {
	for odd := 1; odd < 7; odd++ {
		withSegment(t, 7, func(c *cluster) {
			errs := c.each(func(ctx context.Context, g *Group) error {
				root := 0
				if g.Rank() == odd {
					root = odd
				}
				err := Broadcast(ctx, g, root, []int{1})
				time.Sleep(time.Duration(1+g.Rank()) * time.Second)
				return errors.Join(err, g.Leave(ctx))
			})
			if err := matches(errors.Join(errs...), ErrMismatch); err != nil {
				c.Errorf("with rank %d a second root: %v", odd, err)
			}
		})
	}
}

// The second root reads nothing, and the first has made its post, so the error may wait for Leave.
func TestADepartureDoesNotHideADisagreementInASegment(t *testing.T) {
	for _, delay := range []time.Duration{0, atOnce} {
		jobAndPart(t, 2, func(c *cluster, groups []*Group) {
			ctx, first, late := c.Context(), groups[0], groups[1]
			if err := errors.Join(Broadcast(ctx, first, 0, []int{1}), first.Leave(ctx)); err != nil {
				c.Fatal(err)
			}
			time.Sleep(delay)
			err := Broadcast(ctx, late, 1, []int{1})
			if err == nil {
				err = late.Leave(ctx)
			}
			if err := matches(err, ErrMismatch); err != nil {
				c.Errorf("after %v: %v", delay, err)
			}
		})
	}
}

func TestARankThatOnlyPostsNoticesThatAReaderHasGone(t *testing.T) {
	for cause, end := range map[error]func(c *cluster, reader *Group){
		sennit.ErrPeerLost:   func(c *cluster, reader *Group) { c.processes[reader.Rank()].Kill() },
		sennit.ErrPeerClosed: func(c *cluster, reader *Group) { _ = reader.Leave(c.Context()) }, // the root's error shows any failure
	} {
		jobAndPart(t, 3, func(c *cluster, groups []*Group) {
			end(c, groups[2])
			time.Sleep(atOnce)
			if err := matches(Broadcast(c.Context(), groups[0], 0, []int{1}), ErrRevoked, cause); err != nil {
				c.Error(err)
			}
		})
	}
}

// jobAndPart runs test on the job's own group, and on a subgroup of all its ranks. Each has a segment.
func jobAndPart(t *testing.T, size int, test func(c *cluster, groups []*Group)) {
	withSegment(t, size, func(c *cluster) { test(c, c.groups) })
	sharing(t, []int{size}, func(c *cluster) {
		parts := make([]*Group, size)
		c.all(func(ctx context.Context, g *Group) error {
			parts[g.Rank()] = must(g.Subgroup("all", membersOf(g)))
			return makeSegment(ctx, parts[g.Rank()])
		})
		test(c, parts)
	})
}

func TestARankMayLeaveRightAfterItsPart(t *testing.T) {
	for _, k := range segmentKinds {
		for _, records := range []int{1, 5000}[:scaled(2, 1)] {
			for _, order := range []time.Duration{-1, 0, 1} { // the root comes last, with the others, or first
				t.Run(fmt.Sprint(k, "/", records, "/", int(order)), func(t *testing.T) {
					jobAndPart(t, 4, func(c *cluster, groups []*Group) {
						c.all(func(ctx context.Context, whole *Group) error {
							g := groups[whole.Rank()]
							time.Sleep(2*time.Second + order*time.Duration((g.Rank()+3)%4)*time.Second/2)
							return errors.Join(inSegment(calling(k, summing[int64](), 1, records))(ctx, g), g.Leave(ctx))
						})
					})
				})
			}
		}
	}
}

func TestARankThatLeavesBeforeItsPartFailsTheOthers(t *testing.T) {
	for _, size := range []int{4, ledRanks}[:scaled(2, 1)] {
		for _, leaver := range []int{0, 3} {
			for _, delay := range []time.Duration{0, 2 * time.Second} { // before the others come, or while they sleep
				jobAndPart(t, size, func(c *cluster, groups []*Group) {
					c.all(func(ctx context.Context, whole *Group) error {
						g := groups[whole.Rank()]
						if g.Rank() == leaver {
							time.Sleep(delay)
							return g.Leave(ctx)
						}
						time.Sleep(time.Second)
						if err := AllReduce(ctx, g, Sum, []int{1}); !departure(err) || !errors.Is(err, ErrRevoked) || errors.Is(err, ErrMismatch) {
							return fmt.Errorf("rank %d left after %v, and AllReduce gave %v", leaver, delay, err)
						}
						return nil
					})
				})
			}
		}
	}
}

// The root fills its slots with short posts, or its outbox with long ones, and must then wait.
func TestARootRunsAheadOfASlowReader(t *testing.T) {
	for records, calls := range map[int]int{1: 1000, 100: 1000, 4000: 200} {
		withSegment(t, 3, func(c *cluster) {
			var sent atomic.Int64
			c.all(inSegment(func(ctx context.Context, g *Group) error {
				for i := range calls {
					if g.Rank() == 2 && i%(calls/3) == 0 {
						time.Sleep(2 * time.Second)
						if ahead := sent.Load(); i == 0 && (ahead < 2 || ahead == int64(calls)) {
							c.Errorf("the root was %d of %d broadcasts ahead", ahead, calls)
						}
					}
					if err := (trial[int64]{summing[int64](), 0, records, i}).run(ctx, g, coll.Broadcast); err != nil {
						return fmt.Errorf("broadcast %d of %d records: %w", i, records, err)
					} else if g.Rank() == 0 {
						sent.Add(1)
					}
				}
				return g.Leave(ctx)
			}))
		})
	}
}

// inEachMode runs test on real nodes that have a segment, for each way of waiting.
func inEachMode(t *testing.T, size int, test func(c *cluster, mode string)) {
	needSegments(t)
	for _, mode := range []string{"adaptive", "poll", "block"} {
		t.Run(mode, func(t *testing.T) {
			c := joinedWith(t, size, rand.Text(), size, sennit.Config{Progress: mode})
			c.all(makeSegment)
			test(c, mode)
		})
	}
}

// Rank 1 comes to the barrier only once it has a message that rank 0 must move from within the barrier.
func TestMessagesMoveWhileTheirRankWaitsInASegment(t *testing.T) {
	inEachMode(t, 2, func(c *cluster, _ string) {
		sent := letter(0, 1, scaled(8<<20, 2<<20))
		c.all(inSegment(func(ctx context.Context, g *Group) error {
			got := make([]byte, len(sent))
			if g.Rank() == 1 {
				return errors.Join(compare(failure(g.Recv(ctx, 0, 1, got)), got, sent), g.Send(ctx, 0, 2, sent), g.Barrier(ctx))
			}
			out, in := must(g.StartSend(ctx, 1, 1, sent)), must(g.StartRecv(ctx, 1, 2, got))
			return compare(errors.Join(g.Barrier(ctx), failure(out.Wait(ctx)), failure(in.Wait(ctx))), got, sent)
		}))
	})
}

// The delays fall between the steps of going to sleep and of waking. Scan goes by messages, which wake-ups must not disturb.
func TestNoWakeUpIsLost(t *testing.T) {
	kinds := append(slices.Clone(segmentKinds), coll.Scan)
	inEachMode(t, 3, func(c *cluster, mode string) {
		var wakings atomic.Int64
		calls := scaled(3000, 500)
		if mode == "poll" {
			calls /= 3 // each may take a time slice, if the ranks lack cores
		}
		c.all(func(ctx context.Context, g *Group) error {
			shared, own := random.New(random.NewPCG(*firstSeed, 0)), random.New(random.NewPCG(*firstSeed, uint64(1+g.Rank())))
			g.team.AtPoint = func(p coll.Point) {
				if p == coll.Waking {
					wakings.Add(1)
				}
				switch chance := own.IntN(256); {
				case chance == 0:
					time.Sleep(time.Duration(own.IntN(300)) * time.Microsecond)
				case chance < 32:
					for until := time.Now().Add(time.Duration(own.IntN(30_000))); time.Now().Before(until); {
						runtime.Gosched()
					}
				}
			}
			for i := range calls {
				k := kinds[shared.IntN(len(kinds))]
				if err := (trial[int64]{summing[int64](), shared.IntN(3), shared.IntN(12), i}).run(ctx, g, k); err != nil {
					g.Revoke()
					return fmt.Errorf("call %d, %v: %w", i, k, err)
				}
			}
			return nil
		})
		if mode == "block" && wakings.Load() == 0 {
			c.Error("no rank was ever woken")
		}
	})
}

// roundedSums gives the bits of reductions that show any change of grouping: those that every rank gets, and the rest.
func roundedSums(ctx context.Context, g *Group, counts ...int) (common, own []byte, err error) {
	dice := random.New(random.NewPCG(1, uint64(g.Rank())))
	for _, count := range counts {
		input := make([]float64, count)
		for i := range input {
			input[i] = math.Ldexp(dice.NormFloat64(), dice.IntN(40))
		}
		all, one, piece := slices.Clone(input), slices.Clone(input), make([]float64, count/g.Size())
		err = errors.Join(err, AllReduce(ctx, g, Sum, all), Reduce(ctx, g, Sum, 1, one), ReduceScatter(ctx, g, Sum, input[:len(piece)*g.Size()], piece, nil))
		common, own = append(common, reduce.Bytes(all)...), append(own, reduce.Bytes(slices.Concat(one, piece))...)
	}
	return common, own, err
}

// The last rank has no shared memory, or rank 0 has none, or all have it.
func TestResultsHaveTheSameBitsWithAndWithoutASegment(t *testing.T) {
	for _, hosts := range [][]int{{3}, {6}, {ledRanks}, {3, 3}, {2, 5}}[:scaled(5, 2)] {
		size := total(hosts)
		var first [][]byte
		for _, without := range []int{size - 1, 0, -1} {
			results, common := make([][]byte, size), make([][]byte, size)
			sharingWith(t, hosts, func(rank int, _ *simnet.Process, config *sennit.Config) {
				if rank == without {
					config.Transports = "tcp"
				}
			}, func(c *cluster) {
				c.all(func(ctx context.Context, g *Group) error {
					rank := g.Rank()
					rounds, err := roundsOf(ctx, g, func(ctx context.Context, g *Group) (err error) {
						warmed := warmUp(ctx, g)
						common[rank], results[rank], err = roundedSums(ctx, g, 20, 1000, 5003, 360_000/size)
						return errors.Join(warmed, err)
					})
					if lacks := without >= 0 && c.processes[without].Host() == c.processes[rank].Host(); err == nil && lacks != (rounds == 0) {
						return fmt.Errorf("it took %d rounds of a segment, with no shared memory on rank %d", rounds, without)
					}
					return err
				})
			})
			for rank := range size {
				results[rank] = append(results[rank], common[rank]...)
				if !slices.Equal(common[rank], common[0]) || first != nil && !slices.Equal(results[rank], first[rank]) {
					t.Errorf("on hosts of %v, with no shared memory on rank %d, rank %d got other bits", hosts, without, rank)
				}
			}
			if first == nil {
				first = results
			}
		}
	}
}

// Rank 1 calls the broadcast only once the root has finished it.
func TestTheRootOfASmallBroadcastDoesNotWait(t *testing.T) {
	for _, size := range []int{3, ledRanks} {
		withSegment(t, size, func(c *cluster) {
			c.all(func(ctx context.Context, g *Group) (err error) {
				if g.Rank() == 1 {
					err = failure(g.Recv(ctx, 0, 1, nil))
				}
				err = errors.Join(err, calling(coll.Broadcast, summing[byte](), 0, 4096)(ctx, g))
				if g.Rank() == 0 {
					err = errors.Join(err, g.Send(ctx, 1, 1, nil))
				}
				return err
			})
		})
	}
}

// Ranks of different releases must cut their data into the same rounds.
func TestGoldenRounds(t *testing.T) {
	pinned := golden.Open(t, "rounds")
	for _, entry := range pinned.Names {
		var name string
		var size, n int
		must(fmt.Sscanf(entry, "%d ranks: %s %d", &size, &name, &n))
		rounds := make([]int, size)
		withSegment(t, size, func(c *cluster) {
			c.all(func(ctx context.Context, g *Group) (err error) {
				rounds[g.Rank()], err = roundsOf(ctx, g, func(ctx context.Context, g *Group) error { return callByName[byte](ctx, g, name, n, Sum, 1) })
				return err
			})
		})
		pinned.Want(entry, fmt.Sprint(rounds[0]))
	}
}
