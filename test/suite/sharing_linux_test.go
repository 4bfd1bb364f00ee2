package suite

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/sennit-go/sennit"
)

var overShm = setup{Transport: "shm"}

// bufferBytes adds up the memory of the buffers for which a process has descriptors.
func bufferBytes(t *testing.T, pid any) (bytes int) {
	for fd, target := range descriptors(t, pid) {
		var status syscall.Stat_t
		if strings.Contains(target, "sennit-buffer") && syscall.Stat(fmt.Sprintf("/proc/%v/fd/%s", pid, fd), &status) == nil {
			bytes += int(status.Blocks) * 512
		}
	}
	return bytes
}

var giver = newRole("giver", func(c *child) error {
	for i := range 4 {
		b, err := c.node.Alloc(c.Args[0])
		if err != nil {
			return err
		}
		fill(b.Bytes(), i)
		if i < 3 {
			err = c.peer.Give(c.ctx, 1, b)
		}
		if err != nil {
			return err
		}
	}
	c.say("given")
	c.hear()
	return nil
})

func TestKilledGiverLeavesWhatItGave(t *testing.T) {
	const size = 8 << 20
	before := bufferBytes(t, "self")
	p := overShm.spawn(t, giver, size)
	early, err := take(p.ctx, p.peer, 1, 0, size)
	must(t, err)
	p.hear()
	p.kill()
	awaitDone(t, p.peer)
	late, err := take(p.ctx, p.peer, 1, 1, size)
	must(t, errors.Join(err, receive(p.ctx, p.peer, 1, 2, size), verify(early.Bytes(), 0, size)))
	_, _, err = p.peer.Take(p.ctx, 1)
	is(t, err, sennit.ErrPeerLost)
	other, back := connect(t, p.node, overShm.node(t))
	hand(t, other, back, late, 1).Release()
	early.Release()
	until(t, "the memory has gone", func() bool { return bufferBytes(t, "self") <= before })
}

// A holder takes buffers. With the tag 1 it keeps them, with 2 it releases them, and with 3 it gives them back.
var holder = newRole("holder", func(c *child) error {
	for {
		b, info, err := c.node.Space("").Take(c.ctx, sennit.Match{Ignore: sennit.AnyTag})
		switch {
		case errors.Is(err, sennit.ErrWithdrawn):
			continue
		case err != nil:
			return nil
		case info.Tag == 2:
			b.Release()
		case info.Tag == 3:
			if err := c.peer.Give(c.ctx, 1, b); err != nil {
				return err
			}
		}
		c.say("taken")
	}
})

func TestKilledHoldersBuffersComeBack(t *testing.T) {
	const size = 8 << 20
	before := bufferBytes(t, "self")
	p := overShm.spawnFor(t, overShm.node(t, poolOf(2*size)), holder)
	for range 2 {
		must(t, p.peer.Give(p.ctx, 1, filled(t, p.node, 1, size)))
		p.hear()
	}
	mentions(t, errOf(p.node.Alloc(size)), fmt.Sprint(2*size, " of them by peers"))
	p.kill()
	awaitDone(t, p.peer)
	filled(t, p.node, 1, 2*size).Release()
	until(t, "the memory has gone", func() bool { return bufferBytes(t, "self") <= before })
}

func TestStoppedPeerHoldsUpNoHandOverAndKeepsNoMemory(t *testing.T) {
	const size = 8 << 20
	p := overShm.spawn(t, holder)
	must(t, p.peer.Give(p.ctx, 3, filled(t, p.node, 1, size)))
	p.hear()
	b, err := take(p.ctx, p.peer, 1, 1, size)
	must(t, errors.Join(err, errOf(p.peer.Ping(p.ctx))))
	p.freeze()
	fresh := filled(t, p.node, 2, small)
	is(t, p.peer.Give(brief(t), 2, fresh), context.DeadlineExceeded) // the peer has yet to map this one
	must(t, errors.Join(verify(fresh.Bytes(), 2, small), p.peer.Give(p.ctx, 2, b)))
	p.thaw()
	p.hear()
	fresh.Release()
	allBack(t, p.node)
	p.freeze()
	until(t, "the stopped peer's mapping is empty", func() bool { return bufferBytes(t, p.cmd.Process.Pid) < size })
	is(t, p.peer.Send(brief(t), 2, filled(t, p.node, 3, size).Bytes()), context.DeadlineExceeded)
}

// A cramped child can open no more descriptors.
var cramped = newRole("cramped", func(c *child) error {
	if err := syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{}); err != nil {
		return err
	}
	c.say("cramped")
	if _, err := c.node.Alloc(1); !errors.Is(err, sennit.ErrNoRoom) || !strings.Contains(err.Error(), "RLIMIT_NOFILE") {
		return fmt.Errorf("Alloc gave %v", err)
	}
	return errors.Join(receive(c.ctx, c.peer, 1, 0, large), receive(c.ctx, c.peer, 1, 1, large), c.node.Close(c.ctx))
})

func TestPeerThatCannotMapGetsACopy(t *testing.T) {
	p := overShm.spawn(t, cramped)
	p.hear()
	sent := filled(t, p.node, 0, large)
	must(t, errors.Join(p.peer.Send(p.ctx, 1, sent.Bytes()), p.peer.Give(p.ctx, 1, filled(t, p.node, 1, large))))
	p.wait()
	equal(t, "hand-overs", p.node.Stats().Memory.HandedOver, 0)
	sent.Release()
}

func TestMoreBuffersThanSegments(t *testing.T) {
	const count = 4200
	p := overShm.pair(t)
	var all []*sennit.Buffer
	for i := range count {
		all = append(all, filled(t, p.a, i, small))
	}
	if open := len(descriptors(t, "self")); open >= count {
		t.Errorf("%d descriptors are open", open)
	}
	for _, i := range []int{0, count - 1} {
		all[i] = hand(t, p.ab, p.ba, all[i], i)
	}
	for _, b := range all {
		b.Release()
	}
	allBack(t, p.a, p.b)
}

func TestBorrowerCannotWrite(t *testing.T) {
	p := overShm.pair(t)
	lent := filled(t, p.a, 1, small)
	must(t, p.ab.Lend(p.ctx, 1, lent))
	borrowed, err := take(p.ctx, p.ba, 1, 1, small)
	must(t, err)
	is(t, errOf(p.b.Expose(borrowed.Bytes(), sennit.ReadWrite)), sennit.ErrReadOnly)
	func() {
		defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
		defer func() { equal(t, "faulted", recover() != nil, true) }()
		borrowed.Bytes()[0]++
	}()
	must(t, verify(lent.Bytes(), 1, small))
	lent.Release()
	borrowed.Release()
}

var owner = newRole("owner", func(c *child) error {
	b, err := c.node.Alloc(c.Args[0])
	if err != nil {
		return err
	}
	region, err := c.node.Expose(b.Bytes(), sennit.ReadWrite)
	if err == nil {
		err = c.peer.Send(c.ctx, 1, region.Key())
	}
	if c.hear(); err != nil {
		return err
	}
	c.say(verify(b.Bytes(), 1, c.Args[0]))
	c.hear()
	return nil
})

func openFirst(ctx context.Context, n *sennit.Node, peer *sennit.Peer) (*sennit.Remote, error) {
	key, _, err := n.Space("").RecvNew(ctx, sennit.Match{Peer: peer, Tag: 1}, 100)
	if err != nil {
		return nil, err
	}
	return peer.Open(ctx, key)
}

func TestRegionOfAStoppedOwner(t *testing.T) {
	const size = 16 << 20
	eachTransport(t, func(t *testing.T, s setup) {
		before := bufferBytes(t, "self")
		p := s.spawn(t, owner, size)
		remote, err := openFirst(p.ctx, p.node, p.peer)
		must(t, err)
		p.freeze()
		got := make([]byte, size)
		if remote.Direct() {
			must(t, errors.Join(errOf(remote.Add(p.ctx, 0, 1)), remote.Put(p.ctx, 0, payload(1, size)), remote.Flush(p.ctx), remote.Get(p.ctx, 0, got), verify(got, 1, size)))
		} else {
			for _, n := range []int{tiny, size} {
				is(t, remote.Get(brief(t), 0, got[:n]), context.DeadlineExceeded)
				_, _ = remote.StartPut(0, payload(2, n)).Abandon() // a small one is complete already
				is(t, remote.Flush(brief(t)), context.DeadlineExceeded)
			}
			equal(t, "puts that a flush of the peer misses", as[*sennit.UndeliveredError](t, p.peer.Flush(brief(t))).Messages, 2)
			p.thaw()
			must(t, errors.Join(remote.Put(p.ctx, 0, payload(1, size)), remote.Flush(p.ctx)))
			equal(t, "greatest byte of a cancelled get", slices.Max(got), 0)
		}
		p.thaw()
		p.tell()
		equal(t, "the owner's check", p.hear(), "<nil>")

		using := background(func() (err error) {
			for err == nil {
				if err = remote.Get(p.ctx, 0, got); err == nil {
					err = verify(got, 1, size)
				}
			}
			return err
		})
		p.kill()
		is(t, <-using, sennit.ErrPeerLost)
		is(t, remote.Flush(p.ctx), sennit.ErrPeerLost)
		until(t, "the memory has gone", func() bool { return bufferBytes(t, "self") <= before })
	})
}

func TestFlushWaitsForACancelledPut(t *testing.T) {
	p := setup{Transport: "tcp"}.spawn(t, owner, large)
	remote, err := openFirst(p.ctx, p.node, p.peer)
	must(t, err)
	p.freeze()
	put := remote.StartPut(0, payload(1, large/4))
	is(t, errOf(put.Wait(brief(t))), context.DeadlineExceeded) // by when it is in the owner's socket
	is(t, errOf(put.Abandon()), sennit.ErrCanceled)
	is(t, remote.Flush(brief(t)), context.DeadlineExceeded)
	p.thaw()
	must(t, errors.Join(remote.Flush(p.ctx), p.peer.Close(p.ctx)))
}

// An opener puts for ever, if it is told to. The first and last bytes of each put are its number.
var opener = newRole("opener", func(c *child) error {
	remote, err := openFirst(c.ctx, c.node, c.peer)
	c.say("opened")
	c.hear()
	for data := make([]byte, c.Args[0]); err == nil; {
		data[0]++
		data[len(data)-1]++
		err = remote.Put(c.ctx, 0, data)
	}
	c.say(errors.Is(err, sennit.ErrNoRegion))
	c.hear()
	return nil
})

func TestCloseWaitsOnlyForAnAccessUnderWay(t *testing.T) {
	const size = 32 << 20
	for _, end := range []string{"idle", "thawed", "killed", "aborted and killed", "aborted and thawed"} {
		t.Run(end, func(t *testing.T) {
			p := overShm.spawn(t, opener, size)
			b, err := p.node.Alloc(size)
			must(t, err)
			defer b.Release()
			region, err := p.node.Expose(b.Bytes(), sennit.ReadWrite)
			must(t, errors.Join(err, p.peer.Send(p.ctx, 1, region.Key())))
			p.hear()
			if end == "idle" {
				p.freeze()
				must(t, region.Close(ended()))
				p.thaw()
				p.tell()
				equal(t, "refused", p.hear(), "true")
				equal(t, "greatest byte", slices.Max(b.Bytes()), 0)
				return
			}
			p.tell()
			mem := b.Bytes()
			for stopped := false; !stopped || mem[0] == mem[size-1]; stopped = true {
				p.thaw()
				until(t, "it is in the middle of a put", func() bool { return mem[0] != mem[size-1] })
				p.freeze()
			}
			if strings.HasPrefix(end, "aborted") {
				p.peer.Abort()
			}
			err = region.Close(brief(t))
			is(t, err, context.DeadlineExceeded)
			mentions(t, err, p.peer.ID().String())
			closed := background(func() error { return region.Close(p.ctx) })
			switch end {
			case "thawed":
				p.thaw()
				must(t, <-closed)
				equal(t, "refused", p.hear(), "true")
				equal(t, "last byte", mem[size-1], mem[0])
			case "aborted and thawed":
				p.thaw()
				must(t, <-closed)
			default:
				p.kill()
				must(t, <-closed)
			}
		})
	}
}

func TestCloseFreesBuffersAndRegions(t *testing.T) {
	plain.pair(t) // Go's poller keeps the descriptors that it makes on first use
	before, segments := descriptors(t, "self"), strings.Count(mappings(t, "self"), "memfd:sennit")
	p := overShm.pair(t)
	exposed, lent := filled(t, p.b, 1, large), filled(t, p.b, 2, large)
	region, err := p.b.Expose(exposed.Bytes(), sennit.ReadWrite)
	must(t, err)
	remote, err := p.ab.Open(p.ctx, region.Key())
	must(t, errors.Join(err, p.ba.Lend(p.ctx, 1, lent), p.ba.Lend(p.ctx, 1, lent), p.ab.Give(p.ctx, 1, filled(t, p.a, 3, small))))
	borrowed, err := take(p.ctx, p.ab, 1, 2, large)
	must(t, err)
	for _, b := range []*sennit.Buffer{exposed, lent, borrowed} {
		b.Release()
	}
	must(t, errors.Join(p.a.Close(p.ctx), p.b.Close(p.ctx)))
	if after := descriptors(t, "self"); !maps.Equal(after, before) {
		t.Errorf("descriptors: %v, and before %v", after, before)
	}
	equal(t, "mapped segments", strings.Count(mappings(t, "self"), "memfd:sennit"), segments)
	is(t, remote.Put(p.ctx, 0, []byte{1}), sennit.ErrClosed)
}
