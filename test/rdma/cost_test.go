package rdma

import (
	"bytes"
	"math"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/testing/fakenic"
)

func sum(ends ...*end) (total fakenic.Counts) {
	for _, e := range ends {
		c := e.Counts()
		total.Sends, total.InlineSends, total.SentBytes = total.Sends+c.Sends, total.InlineSends+c.InlineSends, total.SentBytes+c.SentBytes
		total.Reads, total.ReadBytes = total.Reads+c.Reads, total.ReadBytes+c.ReadBytes
		total.Registrations, total.WakeUps = total.Registrations+c.Registrations, total.WakeUps+c.WakeUps
	}
	return total
}

// The figures in docs/guides/rdma.md are what this logs.
func TestTheCostOfAMessage(t *testing.T) {
	a, b := newPair(t, newHost(t))
	widen(t, a, b)
	for _, c := range []struct{ size, count, mostSends, reads int }{
		{8, 100, 1, 0}, {1 << 10, 100, 1, 0}, {64 << 10, 20, 9, 0}, {256 << 10, 10, 5, 1}, {4 << 20, 4, 21, 8},
	} {
		carry(t, a, b, 0, c.size)                     // for its credit
		before, fewestSends := sum(a, b), math.MaxInt // credit and acknowledgements add to some messages
		for number := range c.count {
			sent := sum(a, b).Sends
			carry(t, a, b, number, c.size)
			fewestSends = min(fewestSends, sum(a, b).Sends-sent)
		}
		after := sum(a, b)
		each := func(before, after int) float64 { return float64(after-before) / float64(c.count) }
		sends, reads, registrations := each(before.Sends, after.Sends), each(before.Reads, after.Reads), each(before.Registrations, after.Registrations)
		inline := each(before.InlineSends, after.InlineSends)
		t.Logf("%7d bytes: %.2f sends (%.2f inline), %.2f reads, %.2f registrations, %.2f wake-ups", c.size, sends, inline, reads, registrations, each(before.WakeUps, after.WakeUps))
		if fewestSends > c.mostSends || reads != float64(c.reads) || registrations != 2*reads || c.size == 8 && inline != sends {
			t.Errorf("that is not what %+v should cost", c)
		}
	}
}

func within(part, whole []byte) bool {
	offset := uintptr(unsafe.Pointer(&part[0])) - uintptr(unsafe.Pointer(&whole[0]))
	return offset < uintptr(len(whole)) && int(offset)+len(part) <= len(whole)
}

func TestLargeMessagesPutsAndGetsGoBetweenTheUsersBuffersOverBothDevices(t *testing.T) {
	const size = 4 << 20
	h, ctx, mine, theirs := newHost(t), deadline(t), bytes.Clone(payload(1, size)), make([]byte, size)
	a, b := start(t, h, config("rdma")), start(t, h, config("rdma"))
	var direct atomic.Int64
	for e, buffer := range map[*end][]byte{a: mine, b: theirs} {
		e.OnRegister = func(memory []byte) {
			if within(memory, buffer) {
				direct.Add(int64(len(memory)))
			}
		}
	}
	connect(t, a, b)
	widen(t, a, b)
	region, err := b.Expose(theirs, sennit.ReadWrite)
	must(t, err)
	remote, err := a.peer.Open(ctx, region.Key())
	must(t, err)

	for name, move := range map[string]func() error{
		"a message": func() error {
			clear(theirs)
			send := a.peer.StartSend(1, mine)
			_, err := b.peer.Recv(ctx, 1, theirs)
			must(t, err)
			_, err = send.Wait(ctx)
			return err
		},
		"a put": func() error {
			clear(theirs)
			must(t, remote.Put(ctx, 0, mine))
			return remote.Flush(ctx)
		},
		"a get": func() error {
			copy(theirs, mine)
			clear(mine)
			return remote.Get(ctx, 0, mine)
		},
	} {
		direct.Store(0)
		before := sum(a, b)
		must(t, move())
		_, err := b.peer.Ping(ctx) // after which both nodes have done with the memory
		must(t, err)
		if after := sum(a, b); after.ReadBytes-before.ReadBytes != size || direct.Load() != 2*size || after.SentBytes-before.SentBytes > 4<<10 {
			t.Errorf("%s: %d bytes of the buffers were registered, and the counts went from %+v to %+v", name, direct.Load(), before, after)
		}
		if !bytes.Equal(mine, payload(1, size)) || !bytes.Equal(theirs, mine) {
			t.Fatalf("%s brought the wrong bytes", name)
		}
	}
	for _, rail := range a.rails() {
		if rail.BytesSent+rail.BytesReceived < 512<<10 {
			t.Errorf("a rail has had no share: %+v", a.rails())
		}
	}
	must(t, region.Close(ctx))
}

func TestAWaitingNodeSleeps(t *testing.T) {
	a, b := newPair(t, newHost(t))
	ctx, done, parks := deadline(t), make(chan error), b.Stats().Parks
	go func() {
		_, err := b.peer.Recv(ctx, 1, make([]byte, 8))
		done <- err
	}()
	until(t, "the receive sleeps", func() bool { return b.Stats().Parks > parks })
	until(t, "two heartbeats pass with no request and no wake-up", func() bool {
		before := sum(a, b)
		time.Sleep(time.Second)
		return sum(a, b) == before
	})
	before := b.Counts().WakeUps
	must(t, a.peer.Send(ctx, 1, payload(0, 8)))
	if must(t, <-done); b.Counts().WakeUps == before {
		t.Error("it was not the completion channel that woke the receive")
	}
}

func TestPeersShareANodesSlots(t *testing.T) {
	const peers = 6
	h := newHost(t)
	hub, _ := newPair(t, h)
	slots := hub.Counts().Slots
	for number := range peers - 1 {
		other := start(t, h, config("rdma"))
		connect(t, other, hub)
		carry(t, other, hub, number, 20<<10)
		wantTransport(t, "rdma", hub)
	}
	if c := hub.Counts(); c.Slots != slots || c.OpenPairs != peers || c.Regions != 0 {
		t.Errorf("with %d slots at first, it now has %+v", slots, c)
	}
}
