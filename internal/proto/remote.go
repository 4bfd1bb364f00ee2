package proto

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync/atomic"

	"github.com/sennit-go/sennit/internal/base/chain"
	"github.com/sennit-go/sennit/internal/base/shrink"
	"github.com/sennit-go/sennit/internal/errs"
	"github.com/sennit-go/sennit/internal/links/shm/ring"
	"github.com/sennit-go/sennit/internal/wire"
)

// A Remote is a peer's region that this node has opened. Its exported fields need no lock.
type Remote struct {
	Session  *Session
	Size     int
	Writable bool
	Skew     int // its address at the owner, modulo 8
	OnDevice bool
	Gated    *Direct // nil if all accesses go as frames

	// WasFenced says that an access with device memory has been queued, so a flush has to ask.
	WasFenced atomic.Bool

	number  uint64
	segment *segment // of Gated
	err     error    // why no access may start
	count   int      // of accesses that are not known to be over
	flushes chain.List[Op]
	lost    error // why a put did not happen
	unseen  int   // such puts, whose callers have not been told
	excused bool  // Flush and Close of the peer do not count them
}

// StartOpen starts an operation that opens the peer's region with this key.
func (s *Session) StartOpen(key []byte) *Op {
	op := s.core.newOp(openRegion, s, 0)
	if len(key) != wire.KeyBytes {
		op.Err = fmt.Errorf("%w: a key has %d bytes, and this has %d", errs.ErrNoRegion, wire.KeyBytes, len(key))
		return op
	}
	op.useRequest().key = [wire.KeyBytes]byte(key)
	return s.request(op)
}

// Opened gives the result of an Open that has succeeded.
func (op *Op) Opened() (r *Remote) {
	r, op.request.opened = op.request.opened, nil
	return r
}

// onOpened handles the Reply to an Open, which onOpen describes. A region that is opened again is the same Remote.
func (s *Session) onOpened(number uint64, payload []byte) (*Remote, error) {
	if len(payload) < 8*openedWords || len(payload) > 8*openedWords+wire.MaxExportBytes || wire.Word(payload, 0) > math.MaxInt {
		return nil, errors.New("it described a region wrongly")
	}
	all := &s.requests
	if r := all.remotes[number]; r != nil {
		return r, nil
	}
	r := &Remote{Session: s, Size: int(wire.Word(payload, 0)), Skew: int(wire.Word(payload, 2) % 8), number: number}
	r.Writable, r.OnDevice = wire.Word(payload, 1)&isWritable != 0, wire.Word(payload, 1)&isOnDevice != 0
	switch sh, gateAt, export := s.sharing, wire.Word(payload, 5), payload[8*openedWords:]; {
	case sh == nil:
	case gateAt >= ring.BoardWords:
		return nil, errors.New("it described a gate that is not on its board")
	case r.OnDevice:
		if len(export) > 0 && s.neighbour() != nil {
			sh.boards.Reached = true
			r.Gated = &Direct{export: slices.Clone(export), neighbour: sh.neighbour, gate: gate{&sh.boards.Theirs[gateAt], wire.Word(payload, 6)}, boards: sh.boards}
		}
	case sh.imports[wire.Word(payload, 3)] != nil:
		g, offset := sh.imports[wire.Word(payload, 3)], wire.Word(payload, 4)
		if r.Size > g.size() || offset > uint64(g.size()-r.Size) || int(offset%8) != r.Skew {
			return nil, errors.New("it described a region that is not in its segment")
		}
		g.pins++
		g.memory.Reached, sh.boards.Reached = true, true
		r.segment = g
		r.Gated = &Direct{Bytes: g.memory.Bytes[offset:][:r.Size:r.Size], gate: gate{&sh.boards.Theirs[gateAt], wire.Word(payload, 6)}, boards: sh.boards, mapping: g.memory}
	}
	if all.remotes == nil {
		all.remotes = map[uint64]*Remote{}
	}
	all.remotes[number] = r
	s.core.pool.stats.Remotes++
	return r, nil
}

func (s *Session) noRegion() error { return fmt.Errorf("peer %v: %w", s.peer, errs.ErrNoRegion) }

// end refuses further accesses.
func (r *Remote) end(cause error) {
	s := r.Session
	r.err = cause
	shrink.Delete(&s.requests.remotes, r.number, &s.requests.remotesPeak)
	s.core.pool.stats.Remotes--
	if r.Gated != nil {
		if r.Gated.gate.close(); r.Gated.gate.occupied() { // the owner has yet to see that access leave
			s.sharing.boards.Watched = true
		}
	}
	if r.segment != nil {
		s.core.unpin(r.segment)
		r.segment = nil
	}
}

// Err gives why an access could not enter the gate.
func (r *Remote) Err() error {
	if r.err != nil {
		return r.err
	}
	return r.Session.noRegion() // the frame that says more is on its way
}

// Left is for an access that has found the gate closed as it left. It gives an error if the memory may have been
// blank by then, which it never is while an owner waits.
func (r *Remote) Left() error {
	s := r.Session
	if s.close.err == nil {
		s.control(wire.Header{Kind: wire.Left, Space: r.number})
	}
	return s.close.err
}

// StartFlush starts an operation that completes when every access that has been started is over.
func (r *Remote) StartFlush() *Op {
	s := r.Session
	s.EndBurst()
	op := s.core.newOp(flushRemote, s, 0)
	if r.count == 0 {
		op.Err = r.outcome()
		return op
	}
	q := op.useRequest()
	q.remote, q.order, q.waitsFor = r, s.sends.order, r.count
	s.core.beginAccess(op, accessWaiting)
	r.flushes.Push(&op.queue, op)
	return op
}

// Excuse is for a caller that knows that the remote's puts may be lost. The peer's Flush and Close do not report them.
func (r *Remote) Excuse() {
	r.excused = true
	r.markSeen()
}

func (r *Remote) markSeen() {
	if s := r.Session; !s.close.requested {
		s.sends.failed.count, r.unseen = s.sends.failed.count-r.unseen, 0
	}
}

// outcome gives a flush's result, after which Close need not report those puts.
func (r *Remote) outcome() error {
	if r.markSeen(); r.lost != nil {
		return fmt.Errorf("a put is not known to have happened: %w", r.lost)
	} else if errors.Is(r.err, errs.ErrPeerLost) {
		return r.err
	}
	return nil
}

// finished tells the flushes that the access with this order is over.
func (r *Remote) finished(order uint64) {
	r.count--
	for f := r.flushes.Front(); f != nil; {
		next := f.queue.Next()
		if q := f.request; order <= q.order {
			if q.waitsFor--; q.waitsFor == 0 {
				r.Session.core.Abandon(f, r.outcome())
			}
		}
		f = next
	}
}

// endRemotes is for a session whose messages have stopped.
func (s *Session) endRemotes() {
	for _, number := range slices.Sorted(maps.Keys(s.requests.remotes)) {
		s.requests.remotes[number].end(s.close.err)
	}
}
