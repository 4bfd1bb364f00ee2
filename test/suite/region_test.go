package suite

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"unsafe"

	"github.com/sennit-go/sennit"
)

// An exposure is a region of b's that a has opened.
type exposure struct {
	*pair
	mem    []byte
	region *sennit.Region
	remote *sennit.Remote
}

func (p *pair) expose(t testing.TB, inBuffer bool, size int, access sennit.Access) *exposure {
	t.Helper()
	e := &exposure{pair: p, mem: make([]byte, size)}
	if inBuffer {
		b, err := p.b.Alloc(size + 64)
		must(t, err)
		t.Cleanup(b.Release)
		e.mem = b.Bytes()[64:]
	}
	var err error
	e.region, err = p.b.Expose(e.mem, access)
	must(t, err)
	e.remote, err = p.ab.Open(p.ctx, e.region.Key())
	must(t, err)
	equal(t, "length", e.remote.Len(), size)
	equal(t, "direct", e.remote.Direct(), inBuffer && size > 0 && p.ab.Stats().Transport == "shm")
	return e
}

// eachRegion runs a test on a region of each kind of memory, in every setup.
func eachRegion(t *testing.T, size int, access sennit.Access, test func(*testing.T, *exposure)) {
	for name, inBuffer := range map[string]bool{"heap": false, "buffer": true} {
		t.Run(name, func(t *testing.T) {
			eachPair(t, func(t *testing.T, p *pair) { test(t, p.expose(t, inBuffer, size, access)) })
		})
	}
}

func same(t testing.TB, what string, got, want []byte) {
	t.Helper()
	if !bytes.Equal(got, want) {
		t.Fatalf("%s has the wrong contents", what)
	}
}

func TestPutAndGetEverySize(t *testing.T) {
	const size = 9 << 20
	eachRegion(t, size, sennit.ReadWrite, func(t *testing.T, e *exposure) {
		model := make([]byte, size)
		for i, n := range []int{0, 1, 8, small, 16<<10 - 1, 16 << 10, 16<<10 + 1, large, 1<<20 + 1, size} {
			offset, got := min(3*i, size-n), make([]byte, n)
			copy(model[offset:], payload(i, n))
			if i%2 == 0 {
				must(t, errors.Join(e.remote.Put(e.ctx, offset, payload(i, n)), e.remote.Get(e.ctx, offset, got), e.remote.Flush(e.ctx)))
			} else {
				must(t, sennit.WaitAll(e.ctx, []sennit.Request{e.remote.StartPut(offset, payload(i, n)), e.remote.StartFlush()}))
				info, err := e.remote.StartGet(offset, got).Wait(e.ctx)
				must(t, err)
				equal(t, "result", info, sennit.Info{Peer: e.ab, Len: n})
			}
			must(t, verify(got, i, n))
			same(t, "the region", e.mem, model)
		}
		equal(t, "messages", e.ab.Stats().MessagesSent, 0)
		must(t, e.region.Close(e.ctx))
	})
}

func TestFlushCoversStartedAccesses(t *testing.T) {
	const count, each = 300, 20 << 10 // more transfers than may be under way
	eachRegion(t, count*each, sennit.ReadWrite, func(t *testing.T, e *exposure) {
		want := payload(1, count*each)
		var requests []sennit.Request
		for i := range count {
			requests = append(requests, e.remote.StartPut(i*each, want[i*each:][:each]))
		}
		must(t, e.remote.Flush(e.ctx))
		same(t, "the region", e.mem, want)
		got := make([]byte, len(want))
		for at := 0; at < len(got); at += 1 << 10 { // and more replies
			requests = append(requests, e.remote.StartGet(at, got[at:][:1<<10]))
		}
		must(t, e.remote.Flush(e.ctx))
		same(t, "what was got", got, want)
		must(t, sennit.WaitAll(e.ctx, requests))
	})
}

func TestPeerFlushCoversPutsAndNotifications(t *testing.T) {
	eachRegion(t, large+tiny, sennit.ReadWrite, func(t *testing.T, e *exposure) {
		for i := range 20 {
			put := e.remote.StartPutNotify(0, payload(i, large), 1)
			must(t, errors.Join(e.remote.Put(e.ctx, large, payload(i, tiny)), e.ab.Flush(e.ctx), verify(e.mem[:large], i, large), verify(e.mem[large:], i, tiny)))
			equal(t, "messages that have arrived", e.ba.Stats().MessagesReceived, uint64(i+1))
			must(t, errOf(put.Wait(e.ctx)))
		}
	})
}

func TestScatteredRanges(t *testing.T) {
	const size = 4 << 20
	eachRegion(t, size, sennit.ReadWrite, func(t *testing.T, e *exposure) {
		dice, model := rand.New(rand.NewPCG(1, 2)), make([]byte, size)
		for _, count := range []int{0, 1, 2, 100, 10000} {
			var puts, gets []sennit.Range
			for _, slot := range dice.Perm(count) {
				r := sennit.Range{Offset: slot * (size / count), Bytes: payload(slot+count, dice.IntN(size/count+1)*min(1, dice.IntN(8)))}
				puts, gets = append(puts, r), append(gets, sennit.Range{Offset: r.Offset, Bytes: make([]byte, len(r.Bytes))})
				copy(model[r.Offset:], r.Bytes)
			}
			if count == 100 {
				list := slices.Clone(puts)
				put := e.remote.StartPutRanges(list)
				clear(list)
				must(t, errors.Join(errOf(put.Wait(e.ctx)), errOf(e.remote.StartGetRanges(gets).Wait(e.ctx))))
			} else {
				must(t, errors.Join(e.remote.PutRanges(e.ctx, puts), e.remote.GetRanges(e.ctx, gets)))
			}
			must(t, e.remote.Flush(e.ctx))
			same(t, "the region", e.mem, model)
			for i := range puts {
				same(t, fmt.Sprint("range ", i, " of ", count), gets[i].Bytes, puts[i].Bytes)
			}
		}
	})
}

func TestEachAtomic(t *testing.T) {
	eachRegion(t, 24, sennit.ReadWrite, func(t *testing.T, e *exposure) {
		for _, width := range []int{4, 8} {
			value := int64(0)
			for i, step := range []struct {
				op                     sennit.AtomicOp
				operand, compare, want int64
			}{
				{sennit.AtomicSwap, 12, 0, 12}, {sennit.AtomicAdd, -20, 0, -8}, {sennit.AtomicLoad, 1, 0, -8}, {sennit.AtomicAnd, 0x1f, 0, 0x18},
				{sennit.AtomicOr, 0x0c, 0, 0x1c}, {sennit.AtomicXor, 0x0f, 0, 0x13}, {sennit.AtomicCompareAndSwap, 7, 0x12, 0x13},
				{sennit.AtomicCompareAndSwap, -1, 0x13, -1}, {sennit.AtomicAdd, 1, 0, 0},
			} {
				a := sennit.Atomic{Op: step.op, Offset: 8, Bytes: width, Operand: step.operand, Compare: step.compare}
				var old int64
				var err error
				if i%2 == 0 {
					old, err = e.remote.Atomic(e.ctx, a)
				} else {
					_, err = e.remote.StartAtomic(a, &old).Wait(e.ctx)
				}
				must(t, err)
				equal(t, fmt.Sprint("the old value at step ", i), old, value)
				value = step.want
				want := make([]byte, 24)
				if binary.NativeEndian.PutUint32(want[8:], uint32(value)); width == 8 {
					binary.NativeEndian.PutUint64(want[8:], uint64(value))
				}
				same(t, fmt.Sprint("the region at step ", i), e.mem, want)
			}
		}
		must(t, errOf(e.remote.Add32(e.ctx, 4, math.MinInt32)))
		for _, want := range []bool{true, false} {
			narrow, err32 := e.remote.CompareAndSwap32(e.ctx, 4, math.MinInt32, 1)
			wide, err64 := e.remote.CompareAndSwap(e.ctx, 16, 0, math.MaxInt64)
			must(t, errors.Join(err32, err64))
			equal(t, "swapped", [2]bool{narrow, wide}, [2]bool{want, want})
		}
	})
}

func TestAtomicsAreAtomicNearAndFar(t *testing.T) {
	const each = 3000
	owner := plain.node(t)
	b, err := owner.Alloc(8)
	must(t, err)
	region, err := owner.Expose(b.Bytes(), sennit.ReadWrite)
	must(t, err)
	counter, ctx := (*atomic.Int64)(unsafe.Pointer(&b.Bytes()[0])), deadline(t)
	adders := []func() (int64, error){func() (int64, error) { return counter.Add(1) - 1, nil }}
	for _, transport := range transports() {
		peer, _ := connect(t, setup{Transport: transport}.node(t), owner)
		remote, err := peer.Open(ctx, region.Key())
		must(t, err)
		add := func() (int64, error) { return remote.Add(ctx, 0, 1) }
		adders = append(adders, add, add)
	}
	seen := make([]atomic.Bool, each*len(adders))
	var all sync.WaitGroup
	for _, add := range adders {
		all.Go(func() {
			for range each {
				if old, err := add(); err != nil || seen[old].Swap(true) {
					t.Errorf("got %d again, or the error %v", old, err)
					return
				}
				pause(1000) // so that the quick ones last as long as the others
			}
		})
	}
	all.Wait()
	equal(t, "total", counter.Load(), int64(len(seen)))
	must(t, region.Close(ctx))
	b.Release()
}

func TestBadAccessTouchesNothing(t *testing.T) {
	eachRegion(t, large, sennit.ReadWrite, func(t *testing.T, e *exposure) {
		r, ones := e.remote, bytes.Repeat([]byte{1}, 8)
		for _, offset := range []int{-1, large - 7, large + 1, math.MaxInt, math.MinInt} {
			ranges := []sennit.Range{{Offset: 0, Bytes: ones}, {Offset: offset, Bytes: ones}}
			for _, err := range []error{
				r.Put(e.ctx, offset, ones), r.Get(e.ctx, offset, ones), r.PutNotify(e.ctx, offset, ones, 1), errOf(r.Add(e.ctx, offset, 1)),
				r.PutRanges(e.ctx, ranges), r.GetRanges(e.ctx, ranges), errOf(r.StartPut(offset, ones).Wait(e.ctx)),
				errOf(r.StartAtomic(sennit.Atomic{Op: sennit.AtomicAdd, Offset: offset, Bytes: 8, Operand: 1}, nil).Wait(e.ctx)),
			} {
				is(t, err, sennit.ErrOutOfRange)
			}
		}
		mentions(t, errOf(r.Add(e.ctx, 4, 1)), "aligned")
		mentions(t, errOf(r.Atomic(e.ctx, sennit.Atomic{Op: sennit.AtomicAdd, Bytes: 2})), "2 bytes")
		mentions(t, errOf(r.Atomic(e.ctx, sennit.Atomic{Bytes: 8})), "no atomic operation 0")
		is(t, r.Put(ended(), 0, ones), context.Canceled)
		is(t, errOf(r.Add(ended(), 0, 1)), context.Canceled)
		must(t, r.Flush(e.ctx))
		equal(t, "greatest byte of the region", slices.Max(e.mem), 0)
		equal(t, "least byte of the caller's", slices.Min(ones), 1)
		nothingWaits(t, e.b.Space(""))

		odd, err := e.b.Expose(e.mem[3:], sennit.ReadWrite)
		must(t, err)
		r, err = e.ab.Open(e.ctx, odd.Key())
		must(t, err)
		is(t, errOf(r.Add(e.ctx, 0, 1)), sennit.ErrOutOfRange)
		must(t, errOf(r.Add(e.ctx, 5, 1)))
		equal(t, "integer", binary.NativeEndian.Uint64(e.mem[8:]), 1)
	})
}

func TestReadOnlyRegion(t *testing.T) {
	eachRegion(t, large, sennit.ReadOnly, func(t *testing.T, e *exposure) {
		for _, n := range []int{8, large} {
			is(t, e.remote.Put(e.ctx, 0, payload(1, n)), sennit.ErrReadOnly)
			is(t, e.remote.PutRanges(e.ctx, []sennit.Range{{Bytes: payload(1, n)}}), sennit.ErrReadOnly)
			must(t, e.remote.Get(e.ctx, 0, make([]byte, n)))
		}
		is(t, errOf(e.remote.CompareAndSwap(e.ctx, 0, 0, 1)), sennit.ErrReadOnly)
		must(t, errOf(e.remote.Atomic(e.ctx, sennit.Atomic{Op: sennit.AtomicLoad, Bytes: 8})))
		equal(t, "greatest byte", slices.Max(e.mem), 0)
		mentions(t, errOf(e.b.Expose(e.mem, 2)), "ReadOnly or ReadWrite")
	})
}

func TestOnlyTheKeyOpens(t *testing.T) {
	eachTransport(t, func(t *testing.T, s setup) {
		p := s.pair(t)
		first, second := p.expose(t, true, 8, sennit.ReadWrite), p.expose(t, false, 0, sennit.ReadWrite)
		key := first.region.Key()
		for i := range key {
			wrong := slices.Clone(key)
			wrong[i] ^= 3
			is(t, errOf(p.ab.Open(p.ctx, wrong)), sennit.ErrNoRegion)
		}
		for _, wrong := range [][]byte{nil, key[:8], append(key, 0), slices.Concat(key[:8], second.region.Key()[8:])} {
			is(t, errOf(p.ab.Open(p.ctx, wrong)), sennit.ErrNoRegion)
		}
		is(t, errOf(p.ba.Open(p.ctx, key)), sennit.ErrNoRegion)
		must(t, errOf(p.ab.Open(p.ctx, key)))
		equal(t, "remotes", p.a.Stats().Memory.Remotes, 2)
	})
}

func TestClosedRegionRefusesEverything(t *testing.T) {
	eachRegion(t, large, sennit.ReadWrite, func(t *testing.T, e *exposure) {
		r := e.remote
		must(t, errors.Join(r.PutNotify(e.ctx, 0, []byte{0}, 1), errOf(e.ba.Recv(e.ctx, 1, nil))))
		must(t, errors.Join(e.region.Close(e.ctx), e.region.Close(ended())))
		for _, n := range []int{8, large} {
			is(t, errors.Join(r.PutNotify(e.ctx, 0, payload(1, n), 1), r.Flush(e.ctx)), sennit.ErrNoRegion)
			is(t, errors.Join(r.Put(e.ctx, 0, payload(1, n)), r.Flush(e.ctx)), sennit.ErrNoRegion)
			is(t, r.Get(e.ctx, 0, make([]byte, n)), sennit.ErrNoRegion)
		}
		is(t, errOf(r.Add(e.ctx, 0, 1)), sennit.ErrNoRegion)
		is(t, errOf(e.ab.Open(e.ctx, e.region.Key())), sennit.ErrNoRegion)
		equal(t, "greatest byte", slices.Max(e.mem), 0)
		nothingWaits(t, e.b.Space(""))
		exchange(t, e.ab, e.ba)
		equal(t, "regions and remotes", e.b.Stats().Memory.Regions+e.a.Stats().Memory.Remotes, 0)
		must(t, e.ab.Close(e.ctx)) // the caller has been told of each loss
	})
}

// Close races with accesses. Each must have happened exactly if it says so, and none after Close.
func TestCloseEndsAccessesCleanly(t *testing.T) {
	const size = 1 << 20
	for _, end := range []string{"region", "peer", "abort"} {
		t.Run(end, func(t *testing.T) {
			eachRegion(t, 8+size, sennit.ReadWrite, func(t *testing.T, e *exposure) {
				var added, puts atomic.Int64
				adder := background(func() (err error) {
					for ; err == nil; pause(1000) {
						if _, err = e.remote.Add(e.ctx, 0, 1); err == nil {
							added.Add(1)
						}
					}
					return err
				})
				putter := background(func() (err error) {
					for err == nil {
						if err = e.remote.Put(e.ctx, 8, payload(int(puts.Load())+1, size)); err == nil {
							puts.Add(1)
						}
					}
					return err
				})
				until(t, "both are at work", func() bool { return added.Load() > 10 && puts.Load() > 2 })
				switch end {
				case "peer":
					must(t, e.ba.Close(e.ctx))
				case "abort":
					e.ba.Abort()
				}
				must(t, e.region.Close(e.ctx))
				final := slices.Clone(e.mem)
				if err := errors.Join(<-adder, <-putter); end == "region" {
					is(t, err, sennit.ErrNoRegion)
					equal(t, "counter", int64(binary.NativeEndian.Uint64(final)), added.Load())
					must(t, verify(final[8:], int(puts.Load()), size))
				}
				same(t, "the region, after its close,", e.mem, final)
			})
		})
	}
}

func TestCloseDeliversPuts(t *testing.T) {
	const count = 6000 // more than may be unanswered
	eachRegion(t, count+large, sennit.ReadWrite, func(t *testing.T, e *exposure) {
		want := payload(1, count+large)
		for i := range count {
			must(t, e.remote.Put(e.ctx, i, want[i:i+1]))
		}
		last := e.remote.StartPutNotify(count, want[count:], 7)
		must(t, e.a.Close(e.ctx))
		must(t, errors.Join(errOf(last.Wait(e.ctx)), errOf(e.ba.Recv(e.ctx, 7, nil)), e.remote.Flush(e.ctx), e.region.Close(e.ctx)))
		same(t, "the region", e.mem, want)
		is(t, e.remote.Get(e.ctx, 0, make([]byte, 1)), sennit.ErrClosed)
	})
}

func TestNotificationFollowsItsData(t *testing.T) {
	eachRegion(t, large, sennit.ReadWrite, func(t *testing.T, e *exposure) {
		here, there := e.a.Space("puts"), e.b.Space("puts")
		r, err := here.Open(e.ctx, e.ab, e.region.Key())
		must(t, err)
		for i := range 60 {
			n := []int{0, tiny, 16 << 10, large}[i%4]
			put := r.StartPutNotify(0, payload(i, n), sennit.Tag(i))
			info, err := there.Recv(e.ctx, sennit.Match{Ignore: sennit.AnyTag}, nil)
			must(t, errors.Join(err, verify(e.mem[:n], i, n), errOf(put.Wait(e.ctx))))
			equal(t, "notification", info, sennit.Info{Peer: e.ba, Tag: sennit.Tag(i)})
		}
		must(t, here.Close(e.ctx))
	})
}

func TestClosingASpaceDeliversItsNotifications(t *testing.T) {
	const size = 4 << 20
	eachRegion(t, size, sennit.ReadWrite, func(t *testing.T, e *exposure) {
		here, there := e.a.Space("puts"), e.b.Space("puts")
		r, err := here.Open(e.ctx, e.ab, e.region.Key())
		must(t, err)
		puts := []sennit.Request{r.StartPutNotify(0, payload(1, size), 1)}
		must(t, here.Flush(e.ctx, e.ab))
		equal(t, "messages that have arrived", e.ba.Stats().MessagesReceived, 1)
		for _, n := range slices.Repeat([]int{size / 64, tiny}, 70) { // so that some wait their turn
			puts = append(puts, r.StartPutNotify(0, payload(1, n), 1))
		}
		must(t, errors.Join(here.Close(e.ctx), sennit.WaitAll(e.ctx, puts)))
		for range puts {
			must(t, errOf(there.Recv(e.ctx, sennit.Match{Peer: e.ba, Tag: 1}, nil)))
		}
		is(t, r.PutNotify(e.ctx, 0, nil, 1), sennit.ErrClosed)
	})
}

func TestRegionHoldsItsBuffer(t *testing.T) {
	eachTransport(t, func(t *testing.T, s setup) {
		p := s.pair(t)
		b := filled(t, p.b, 1, small)
		mem := b.Bytes()
		region, err := p.b.Expose(mem, sennit.ReadWrite)
		must(t, err)
		mentions(t, p.ba.Give(p.ctx, 1, b), "region")
		mentions(t, p.ba.Lend(p.ctx, 1, b), "region")
		b.Release()
		filled(t, p.b, 2, small).Release()
		remote, err := p.ab.Open(p.ctx, region.Key())
		must(t, err)
		got := make([]byte, small)
		must(t, errors.Join(remote.Get(p.ctx, 0, got), verify(got, 1, small), region.Close(p.ctx)))
		is(t, errOf(p.b.Expose(mem, sennit.ReadOnly)), sennit.ErrSpent)
		allBack(t, p.b)
	})
}

func TestMoreRegionsThanGates(t *testing.T) {
	const count = 1000
	p := plain.pair(t)
	b := filled(t, p.b, 1, 8*count)
	defer b.Release()
	for round := range 2 { // the second needs the first's gates again
		var regions []*sennit.Region
		for i := range count {
			region, err := p.b.Expose(b.Bytes()[8*i:][:8], sennit.ReadWrite)
			must(t, err)
			remote, err := p.ab.Open(p.ctx, region.Key())
			must(t, err)
			equal(t, "direct", remote.Direct(), i < 768 && p.ab.Stats().Transport == "shm")
			must(t, errors.Join(remote.Put(p.ctx, 0, payload(round+i, 8)), remote.Flush(p.ctx), verify(b.Bytes()[8*i:][:8], round+i, 8)))
			regions = append(regions, region)
		}
		for _, region := range regions {
			must(t, region.Close(p.ctx))
		}
	}
}
