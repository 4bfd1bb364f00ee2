package suite

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/sennit-go/sennit"
)

func filled(t testing.TB, n *sennit.Node, seed, size int) *sennit.Buffer {
	t.Helper()
	b, err := n.Alloc(size)
	must(t, err)
	fill(b.Bytes(), seed)
	return b
}

// take takes a buffer that must hold payload(seed, size).
func take(ctx context.Context, from *sennit.Peer, tag sennit.Tag, seed, size int) (*sennit.Buffer, error) {
	b, info, err := from.Take(ctx, tag)
	if err != nil {
		return nil, fmt.Errorf("taking buffer %d, of %d bytes: %w", seed, size, err)
	} else if want := (sennit.Info{Peer: from, Tag: tag, Len: size}); info != want {
		return nil, fmt.Errorf("took %+v, want %+v", info, want)
	}
	return b, verify(b.Bytes(), seed, size)
}

// hand gives b, which holds payload(seed, its size), and takes it at the other end.
func hand(t testing.TB, to, from *sennit.Peer, b *sennit.Buffer, seed int) *sennit.Buffer {
	t.Helper()
	ctx, size := deadline(t), len(b.Bytes())
	given := background(func() error { return to.Give(ctx, 1, b) })
	taken, err := take(ctx, from, 1, seed, size)
	must(t, errors.Join(err, <-given))
	return taken
}

func poolOf(bytes int) func(*sennit.Config) { return func(c *sennit.Config) { c.PoolBytes = bytes } }

// allBack waits until no buffer of the nodes is held or lent.
func allBack(t testing.TB, nodes ...*sennit.Node) {
	t.Helper()
	for _, n := range nodes {
		until(t, "every buffer is back", func() bool {
			m := n.Stats().Memory
			return m.PoolBytes == m.IdleBytes && m.LentBytes == 0 && m.Buffers == 0 && m.BufferBytes == 0
		})
	}
}

func TestBufferGoesThereAndBack(t *testing.T) {
	eachPair(t, func(t *testing.T, p *pair) {
		sizes := []int{0, 1, small, large, 5<<20 + 1}
		for _, size := range sizes {
			b := filled(t, p.a, size, size)
			for range 2 { // the second time, both have it mapped
				given := b
				b = hand(t, p.ba, p.ab, hand(t, p.ab, p.ba, b, size), size)
				equal(t, "bytes of a buffer that was given", len(given.Bytes()), 0)
				equal(t, "read-only", b.ReadOnly(), false)
			}
			b.Release()
		}
		allBack(t, p.a, p.b)
		if p.Transport == "shm" {
			equal(t, "hand-overs", p.a.Stats().Memory.HandedOver, uint64(2*len(sizes)))
			equal(t, "the taker's own pool", p.b.Stats().Memory.PoolBytes, 0)
			if carried := p.ab.Stats().Links[0].BytesSent; carried > 16<<10 {
				t.Errorf("the ring has carried %d bytes", carried)
			}
		}
	})
}

func TestGivenAndSentMessagesKeepOneOrder(t *testing.T) {
	eachSize(t, func(t *testing.T, p *pair, size int) {
		const count = 24
		sent := background(func() error {
			for i := range count {
				b := filled(t, p.a, i, size)
				var err error
				switch i % 4 {
				case 0:
					err = p.ab.Give(p.ctx, 1, b)
				case 1:
					err = p.ab.Lend(p.ctx, 1, b)
				case 2:
					err = p.ab.Send(p.ctx, 1, b.Bytes())
				default:
					err = p.ab.Send(p.ctx, 1, payload(i, size))
				}
				if err != nil {
					return err
				} else if i%4 != 0 {
					b.Release()
				}
			}
			return nil
		})
		for i := range count {
			switch i % 3 {
			case 0:
				is(t, errOf(p.ba.Recv(p.ctx, 1, make([]byte, size-1))), sennit.ErrTruncated)
				must(t, receive(p.ctx, p.ba, 1, i, size))
			case 1:
				b, err := take(p.ctx, p.ba, 1, i, size)
				must(t, err)
				b.Release()
			default:
				m, err := p.b.Space("").Claim(p.ctx, sennit.Match{Peer: p.ba, Tag: 1})
				must(t, err)
				equal(t, "length", m.Len, size)
				m.Discard()
			}
		}
		must(t, <-sent)
		allBack(t, p.a, p.b)
	})
}

func TestBufferToOwnNode(t *testing.T) {
	n := plain.node(t)
	self, err := n.Dial(deadline(t), n.Addr())
	must(t, err)
	b := filled(t, n, 1, large)
	address := &b.Bytes()[0]
	b = hand(t, self, self, hand(t, self, self, b, 1), 1)
	equal(t, "address", &b.Bytes()[0], address)
	b.Release()
	allBack(t, n)
}

func TestSpentBufferIsNeverAnothers(t *testing.T) {
	eachTransport(t, func(t *testing.T, s setup) {
		p := s.pair(t)
		released, given := filled(t, p.a, 1, small), filled(t, p.a, 2, small)
		released.Release()
		hand(t, p.ab, p.ba, given, 2).Release()
		allBack(t, p.a)
		current := []*sennit.Buffer{filled(t, p.a, 3, small), filled(t, p.a, 3, small)} // in the same memory
		for _, b := range []*sennit.Buffer{released, given} {
			is(t, p.ab.Give(p.ctx, 1, b), sennit.ErrSpent)
			is(t, p.ab.Lend(p.ctx, 1, b), sennit.ErrSpent)
			func() {
				defer func() { mentions(t, fmt.Errorf("%v", recover()), "has been released") }()
				b.Release()
			}()
		}
		mentions(t, p.ba.Give(p.ctx, 1, current[0]), "another node")
		mentions(t, p.ab.Give(p.ctx, 1, nil), "nil")
		for _, b := range current {
			must(t, verify(b.Bytes(), 3, small))
		}
		p.roundTrip(t)
		nothingWaits(t, p.b.Space(""))
	})
}

func TestAllocReusesAndClears(t *testing.T) {
	n := plain.node(t)
	b := filled(t, n, 1, large)
	address := &b.Bytes()[0]
	b.Release()
	b, err := n.AllocUnzeroed(large - 1)
	must(t, err)
	equal(t, "address", &b.Bytes()[0], address)
	equal(t, "capacity", cap(b.Bytes()), large-1)
	b.Release()
	b, err = n.Alloc(large)
	must(t, err)
	equal(t, "address", &b.Bytes()[0], address)
	equal(t, "greatest byte", slices.Max(b.Bytes()), 0)
	mentions(t, errOf(n.Alloc(-1)), "-1 bytes")
	must(t, n.Close(deadline(t)))
	is(t, errOf(n.Alloc(1)), sennit.ErrClosed)
	fill(b.Bytes(), 2) // it outlasts its node
	b.Release()
	equal(t, "pool", n.Stats().Memory.PoolBytes, 0)
}

func TestPoolKeepsToItsBound(t *testing.T) {
	eachTransport(t, func(t *testing.T, s setup) {
		const bound = 4 << 20
		a, b := s.node(t), s.node(t, poolOf(bound))
		ab, ba := connect(t, a, b)
		ctx := deadline(t)
		for _, size := range []int{bound + 1, 1 << 62, 1<<63 - 1} {
			is(t, errOf(b.Alloc(size)), sennit.ErrNoRoom)
		}
		filled(t, b, 1, bound/2).Release() // it is idle, and has to make way
		all := filled(t, b, 1, bound)
		mentions(t, errOf(b.Alloc(1)), "SENNIT_POOL", fmt.Sprint(bound))

		send := ab.StartSend(1, payload(2, large))
		_, info, err := ba.Take(ctx, 1)
		is(t, err, sennit.ErrNoRoom)
		equal(t, "length", info.Len, large)
		hand(t, ba, ab, all, 1).Release() // which b has to find out at once
		taken, err := take(ctx, ba, 1, 2, large)
		must(t, errors.Join(err, errOf(send.Wait(ctx))))
		taken.Release()
	})
}

func TestGiverWaitsBeforeItsPoolRunsOut(t *testing.T) {
	eachTransport(t, func(t *testing.T, s setup) {
		const size, count = 1 << 20, 64
		a, b := s.node(t, poolOf(16*size)), s.node(t)
		ab, ba := connect(t, a, b)
		ctx, next := deadline(t), 0
		for ; ; next++ { // until it has to wait
			buffer := filled(t, a, next, size)
			if err := ab.Give(within(t, 200*time.Millisecond), 1, buffer); err != nil {
				is(t, err, context.DeadlineExceeded)
				must(t, verify(buffer.Bytes(), next, size))
				buffer.Release()
				break
			} else if next == 4 {
				t.Fatal("it has given more than a quarter of its pool")
			}
		}
		must(t, errOf(ab.Ping(ctx)))
		given := background(func() (err error) {
			for i := next; i < count && err == nil; i++ {
				err = ab.Give(ctx, 1, filled(t, a, i, size))
			}
			return err
		})
		for i := range count {
			buffer, err := take(ctx, ba, 1, i, size)
			must(t, err)
			buffer.Release()
		}
		must(t, <-given)
		allBack(t, a, b)
	})
}

func TestOneBufferOverTheWindowNeverWaits(t *testing.T) {
	const size = 3 << 20
	a, b := plain.node(t, poolOf(4<<20)), plain.node(t, poolOf(4<<20))
	ab, ba := connect(t, a, b)
	if ab.Stats().Transport != "shm" {
		t.Skip("only shared memory has a window")
	}
	ctx, buffer := deadline(t), filled(t, a, 1, size)
	for range 100 {
		var err error
		must(t, ab.Give(ctx, 1, buffer))
		buffer, _, err = ba.Take(ctx, 1)
		must(t, err)
		ab, ba = ba, ab
	}
	must(t, verify(buffer.Bytes(), 1, size))
	buffer.Release()
}

func TestTakenBuffersLeaveTheWindow(t *testing.T) {
	a, b := plain.node(t, poolOf(16<<20)), plain.node(t)
	ab, ba := connect(t, a, b)
	for i := range 12 { // three windows, all held
		size := map[string]int{"shm": 1 << 20, "tcp": small}[ab.Stats().Transport]
		must(t, ab.Give(deadline(t), 1, filled(t, a, i, size)))
		held, err := take(deadline(t), ba, 1, i, size)
		must(t, err)
		defer held.Release()
	}
}

func TestCloseWaitsForATakeThatHasMatched(t *testing.T) {
	const size = 64 << 20
	eachTransport(t, func(t *testing.T, s setup) {
		p := s.pair(t)
		send := p.ab.StartSend(1, payload(1, size))
		taken := background(func() error {
			b, err := take(p.ctx, p.ba, 1, 1, size)
			if err == nil {
				b.Release()
			}
			return err
		})
		until(t, "it is allocating", func() bool { return p.b.Stats().Memory.PoolBytes > 0 || len(taken) > 0 })
		must(t, errors.Join(p.ba.Close(p.ctx), <-taken, errOf(send.Wait(p.ctx))))
	})
}

func TestLentBufferIsReusedOnlyAfterItsLastHolder(t *testing.T) {
	eachTransport(t, func(t *testing.T, s setup) {
		p := s.pair(t)
		cb, bc := p.third(t)
		lent := filled(t, p.b, 1, large)
		var held []*sennit.Buffer
		for _, way := range [][2]*sennit.Peer{{p.ba, p.ab}, {bc, cb}, {bc, cb}} {
			done := background(func() error { return way[0].Lend(p.ctx, 1, lent) })
			b, err := take(p.ctx, way[1], 1, 1, large)
			must(t, errors.Join(err, <-done))
			equal(t, "read-only", b.ReadOnly(), s.Transport == "shm")
			held = append(held, b)
		}
		equal(t, "the lender's is read-only", lent.ReadOnly(), true)
		is(t, errOf(p.b.Expose(lent.Bytes(), sennit.ReadWrite)), sennit.ErrReadOnly)
		lent.Release()
		for _, b := range held {
			p.roundTrip(t)
			must(t, errOf(bc.Ping(p.ctx)))
			filled(t, p.b, 2, large).Release()
			must(t, verify(b.Bytes(), 1, large))
			b.Release()
		}
		allBack(t, p.a, p.b)
	})
}

func TestGivenBuffersOutlastTheirGiver(t *testing.T) {
	each(t, func(t *testing.T, s setup) {
		p := s.pair(t)
		size := map[string]int{"shm": 5 << 20, "tcp": small}[s.Transport]
		for i := range 3 {
			must(t, p.ab.Give(p.ctx, 1, filled(t, p.a, i, size)))
		}
		must(t, p.a.Close(p.ctx))
		awaitDone(t, p.ba)
		must(t, receive(p.ctx, p.ba, 1, 0, size))
		b, err := take(p.ctx, p.ba, 1, 1, size)
		must(t, err)
		must(t, p.b.Close(p.ctx)) // with one left
		must(t, verify(b.Bytes(), 1, size))
		b.Release()
		equal(t, "figures", p.b.Stats().Memory.MappedBytes+p.b.Stats().Memory.PoolBytes+p.a.Stats().Memory.PoolBytes, 0)
	})
}

// A cancelled Give or Send races with its receive. The message must arrive exactly if the call says so, and never with
// what the sender writes afterwards.
func TestCancelledSharingIsWholeOrNothing(t *testing.T) {
	const size, rounds = 1 << 20, 300
	for _, give := range []bool{false, true} {
		s := setup{Transport: transports()[0]}
		a, b := s.node(t, poolOf(8*size)), s.node(t)
		ab, ba := connect(t, a, b)
		ctx := deadline(t)
		hand(t, ab, ba, filled(t, a, 0, 2*size), 0) // it stays lent, so each Give waits for its receive
		arrived := make(chan int, rounds+1)
		received := background(func() error {
			defer close(arrived)
			for buf := make([]byte, size); ; {
				info, err := b.Space("").Recv(ctx, sennit.Match{Peer: ba, Ignore: sennit.AnyTag}, buf)
				if err == nil {
					err = verify(buf, int(info.Tag), size)
					arrived <- int(info.Tag)
				}
				if err != nil && !errors.Is(err, sennit.ErrWithdrawn) || info.Tag == rounds {
					return err
				}
			}
		})
		var want []int
		dice := rand.New(rand.NewPCG(1, 2))
		for i := range rounds + 1 {
			buffer, limit := filled(t, a, i, size), within(t, time.Duration(dice.IntN(300))*time.Microsecond)
			if i == rounds {
				limit = ctx
			}
			var err error
			if give {
				err = ab.Give(limit, sennit.Tag(i), buffer)
			} else {
				err = ab.Send(limit, sennit.Tag(i), buffer.Bytes())
			}
			if err == nil {
				want = append(want, i)
			}
			if !give || err != nil {
				clear(buffer.Bytes())
				buffer.Release()
			}
		}
		must(t, <-received)
		var got []int
		for i := range arrived {
			got = append(got, i)
		}
		if s.Transport == "shm" && !slices.Equal(got, want) {
			t.Errorf("give %v: messages %v arrived, and %v were sent", give, got, want)
		}
	}
}

func TestCancelledReceiveLeavesASharedMessage(t *testing.T) {
	const size = 32 << 20
	p := setup{Transport: transports()[0]}.pair(t)
	buffer, buf := filled(t, p.a, 1, size), make([]byte, size)
	sent := background(func() error {
		return errors.Join(p.ab.Send(p.ctx, 1, buffer.Bytes()), p.ab.Give(p.ctx, 1, buffer))
	})
	for range 2 {
		must(t, errOf(p.b.Space("").Peek(p.ctx, sennit.Match{Peer: p.ba, Tag: 1})))
		_, err := p.ba.StartRecv(1, buf).Abandon()
		if clear(buf); err != nil {
			is(t, err, sennit.ErrCanceled)
			must(t, receive(p.ctx, p.ba, 1, 1, size))
		}
		equal(t, "greatest byte after the end", slices.Max(buf), 0)
	}
	must(t, <-sent)
	allBack(t, p.a, p.b)
}

func TestSendFromABufferSkipsTheRing(t *testing.T) {
	each(t, func(t *testing.T, s setup) {
		const count, size = 300, 65<<10 + 1 // more than there are tickets
		p := s.pair(t)
		b := filled(t, p.a, 0, count*size)
		var sends []sennit.Request
		for i := range count {
			part := b.Bytes()[i*size:][:size]
			fill(part, i)
			sends = append(sends, p.ab.StartSend(1, part))
		}
		for i := range count {
			must(t, receive(p.ctx, p.ba, 1, i, size))
		}
		must(t, sennit.WaitAll(p.ctx, sends))
		if once := p.b.Stats().Memory.CopiedOnce; s.Transport == "shm" && (once < 248 || p.ab.Stats().Links[0].BytesSent > count*size/4) {
			t.Errorf("%d were copied once, and the ring carried %+v", once, p.ab.Stats().Links)
		}
	})
}

// Buffers wander among the nodes, given and lent, while peers close and are dialled again. None may change while it is held.
func TestBuffersWander(t *testing.T) {
	const nodes, steps, size = 4, 1500, 8 << 10
	type held struct {
		buffer     *sennit.Buffer
		node, seed int
	}
	for seed := range uint64(3) {
		ctx, dice := deadline(t), rand.New(rand.NewPCG(seed, 0))
		var all [nodes]*sennit.Node
		for i := range all {
			all[i] = plain.node(t)
		}
		dial := func(from, to int) *sennit.Peer {
			peer, err := all[from].Dial(ctx, all[to].Addr())
			must(t, err)
			return peer
		}
		var holds []held
		for step := range steps {
			i, to := dice.IntN(len(holds)+1), dice.IntN(nodes)
			if i == len(holds) {
				holds = append(holds, held{filled(t, all[to], step, size), to, step})
				continue
			}
			h := holds[i]
			must(t, verify(h.buffer.Bytes(), h.seed, size))
			there, back := dial(h.node, to), dial(to, h.node)
			switch action := dice.IntN(40); {
			case action == 0 && to != h.node:
				var both sync.WaitGroup
				both.Go(func() { _ = back.Close(ctx) })
				must(t, there.Close(ctx))
				both.Wait()
			case action < 10:
				h.buffer.Release()
				holds = slices.Delete(holds, i, i+1)
			case action < 15:
				must(t, there.Lend(ctx, 1, h.buffer))
				b, err := take(ctx, back, 1, h.seed, size)
				must(t, err)
				holds = append(holds, held{b, to, h.seed})
			default:
				holds[i] = held{hand(t, there, back, h.buffer, h.seed), to, h.seed}
			}
		}
		for _, h := range holds {
			must(t, verify(h.buffer.Bytes(), h.seed, size))
			h.buffer.Release()
		}
		allBack(t, all[:]...)
		for _, n := range all {
			if seed == 0 { // it takes two seconds
				until(t, "every segment has gone", func() bool { m := n.Stats().Memory; return m.PoolBytes+m.MappedBytes == 0 })
			}
		}
	}
}
