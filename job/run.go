package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/sennit-go/sennit"
)

// A run is the collective that a group has under way. After its first failure its steps do nothing,
// so an algorithm need not check each.
type run struct {
	guard
	kind    kind
	tag     sennit.Tag
	peers   []atomic.Pointer[sennit.Peer] // by rank: those that a collective has used
	err     error
	pending []transfer
	blames  uint64 // what the launcher had been told when it began
	awaited int    // the rank that the current step waits for
	scratch []uint64
	mergers any // for the element type used last
	inquirer
}

type transfer struct {
	request sennit.Request
	rank    int
	bytes   int // that a receive expects; -1 for a send
}

const (
	window       = 16       // transfers that an algorithm keeps under way
	keptScratch  = 8 << 20  // bytes, from one collective to the next
	segmentBytes = 64 << 10 // of a large reduction: it stays in the cache, and needs no round trip
)

// noticeTime bounds the wait of a call that has failed for a revocation to leave or to arrive. It
// runs out only if a rank is stopped or out of reach.
const noticeTime = 100 * time.Millisecond

var errConcurrent = errors.New("two collectives were called on one group at once")

// begin starts a collective. Unless it gives nil, finish must follow.
func (g *Group) begin(ctx context.Context, s signature) (*run, error) {
	r := &g.run
	state := r.state.Load()
	var tag uint64
	if state&1 == 0 { // the history comes first, as others read it as far as the count
		tag = r.digest ^ uint64(s.fields) ^ s.rest
		entry := &r.history[(state>>1+1)%remembered]
		if entry.tag.Store(tag); entry.rest.Load() != s.rest {
			entry.rest.Store(s.rest)
		}
	}
	if state&1 != 0 || !r.state.CompareAndSwap(state, state+3) {
		g.revoke(errConcurrent)
		return nil, g.Err()
	}
	r.Context, r.kind, r.tag, r.digest, r.err = ctx, s.kind(), sennit.Tag(tag), mix(tag), nil
	r.blames = g.world.launcher.Blames()
	if err := r.Err(); err != nil {
		r.fail(err)
	}
	return r, nil
}

// Done is asked for when a step is about to sleep.
func (r *run) Done() <-chan struct{} {
	r.inquireLater()
	return r.guard.Done()
}

func (r *run) finish() error {
	err := r.err
	if r.asleep {
		r.stopInquiring()
	}
	if r.blames != 0 && err == nil && r.group.whole && r.kind.needsAll() {
		r.group.world.launcher.Survived(r.blames) // every rank has gone on since
	}
	r.reset()
	if err != nil || 8*cap(r.scratch) > keptScratch {
		r.scratch = nil
	}
	r.state.Store(r.state.Load() &^ 1)
	return err
}

// dropScratch is for a group that has ended. If a collective has yet to see that, it drops its own.
func (r *run) dropScratch() {
	if idle := r.state.Load() &^ 1; r.state.CompareAndSwap(idle, idle|1) {
		r.scratch = nil
		r.state.Store(idle)
	}
}

// abandon takes the buffers back, revokes the group, and gives the collective's error.
func (r *run) abandon(own error) error {
	g := r.group
	if departure(own) || errors.Is(own, sennit.ErrWithdrawn) {
		g.world.drain(r.Context)
		g.world.mu.Lock()
		g.checkTallies() // the rank may have left after a different call
		g.world.mu.Unlock()
	}
	if errors.Is(own, sennit.ErrWithdrawn) {
		own = r.behindWithdrawal(own)
	}
	g.revoke(own)
	// The others hear the cause before they see a message withdrawn, or this process exit.
	notifying, stop := context.WithTimeout(r.Context, noticeTime)
	g.awaitOutboxes(notifying)
	stop()
	for _, t := range r.pending {
		_, _ = t.request.Abandon() // the collective has failed already
	}
	r.pending = r.pending[:0]
	first := g.Err()
	for _, class := range []error{sennit.ErrPeerLost, ErrMismatch, r.Context.Err()} {
		if class != nil && errors.Is(own, class) && !errors.Is(first, class) {
			return errors.Join(first, own)
		}
	}
	return first
}

// behindWithdrawal waits to learn why a message was withdrawn. Its sender has revoked the group, so
// either its notice comes, or it goes first, which is then the cause.
func (r *run) behindWithdrawal(withdrawn error) error {
	p := r.peers[r.awaited].Load()
	select {
	case <-r.guard.Done():
		return cmp.Or(r.Context.Err(), withdrawn)
	case <-p.Done():
		r.group.world.drain(r.Context)
		return r.group.blame(r.awaited, p.Err())
	}
}

// fail takes the buffers back at once: the algorithm runs on, and may write to one that it was sending.
func (r *run) fail(err error) {
	if r.err == nil {
		r.err = r.abandon(err)
	}
}

// require fails the collective over a bad argument, and reports whether it can go on.
func (r *run) require(err error) bool {
	if err != nil {
		r.fail(fmt.Errorf("%s: %w", kindNames[r.kind], err))
	}
	return r.err == nil
}

// peer gives nil once the collective has failed.
func (r *run) peer(rank int) *sennit.Peer {
	if r.err != nil {
		return nil
	}
	r.awaited = rank
	if p := r.peers[rank].Load(); p != nil {
		return p
	}
	g := r.group
	p, err := g.world.peer(r, g.members[rank])
	if r.peers[rank].Store(p); err != nil {
		r.fail(g.blame(rank, err))
	}
	return p
}

func (r *run) startSend(to int, buf []byte) {
	if p := r.peer(to); p != nil {
		r.pending = append(r.pending, transfer{r.group.collectives.StartSend(p, r.tag, buf), to, -1})
	}
}

// Receives take whatever comes next from their rank, and then look at its signature.
func (r *run) startRecv(from int, buf []byte) {
	if p := r.peer(from); p != nil {
		r.pending = append(r.pending, transfer{r.group.collectives.StartRecv(sennit.Match{Peer: p, Ignore: sennit.AnyTag}, buf), from, len(buf)})
	}
}

func (r *run) recv(from int, buf []byte) {
	if p := r.peer(from); p != nil {
		got, err := r.group.collectives.Recv(r, sennit.Match{Peer: p, Ignore: sennit.AnyTag}, buf)
		if err != nil || got.Tag != r.tag || got.Len != len(buf) {
			r.check(from, len(buf), got, err)
		}
	}
}

func (r *run) send(to int, buf []byte) {
	r.startSend(to, buf)
	r.wait()
}

func (r *run) exchange(to int, out []byte, from int, in []byte) {
	r.startSend(to, out)
	r.recv(from, in)
	r.wait()
}

// wait finishes the transfers that have been started.
func (r *run) wait() {
	for i := 0; i < len(r.pending) && r.err == nil; i++ {
		t := &r.pending[i]
		r.awaited = t.rank
		if got, err := t.request.Wait(r); err != nil || t.bytes >= 0 {
			r.check(t.rank, t.bytes, got, err)
		}
	}
	if r.err == nil {
		r.pending = r.pending[:0]
	}
}

// limit waits if as many transfers are under way as is wise.
func (r *run) limit() {
	if len(r.pending) >= window {
		r.wait()
	}
}

func (r *run) check(rank, bytes int, got sennit.Info, err error) {
	g := r.group
	switch {
	case err != nil && !errors.Is(err, sennit.ErrTruncated):
		r.fail(g.blame(rank, err))
	case got.Tag != r.tag:
		r.fail(g.strange(rank, got.Tag))
	case got.Len != bytes:
		r.fail(fmt.Errorf("%w: in %v, rank %d expected %d bytes from rank %d, which sent %d", ErrMismatch, r.inquiry(r.count()).Fields, g.rank, bytes, rank, got.Len))
	}
}

// around gives the rank that is distance places after this one, or before it if that is negative.
func (r *run) around(distance int) int {
	size := len(r.group.members)
	rank := r.group.rank + distance
	if rank < 0 {
		return rank + size
	} else if rank >= size {
		return rank - size
	}
	return rank
}
