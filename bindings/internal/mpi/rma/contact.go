//go:build linux

package rma

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/bindings/internal/mpi/gpumem"
)

// A contact is an origin's connection to a target, with the accesses that are under way on it.
type contact struct {
	*target
	w    *Window
	peer *sennit.Peer

	mu       sync.Mutex // is held during a wait, which the target's node always ends by itself
	remote   *sennit.Remote
	ranges   []sennit.Range // kept for reuse
	pending  []pending      // from first on
	first    int
	begun    uint64
	finished atomic.Uint64
	staged   int   // how many of those have a piece
	failure  error // of an access, which the next flush reports

	unflushedPuts, unflushedUpdates bool
}

// A pending is an operation that this end waits for.
type pending struct {
	operation sennit.Request
	request   *Request
	staged    *piece
	loan      gpumem.Loan // of data that is not staged
	// For data that is coming, these say how much, and where to unpack it if it is staged.
	bytes, offset int
	into          Items
	status        *[1]byte // for a reply that is a status
}

// These bound what is under way to one target. Beyond them, an access waits for the oldest.
const (
	mostPending = 1024
	mostStaged  = 64
)

func (w *Window) connect(t *target) (*contact, error) {
	if c := t.contact.Load(); c != nil {
		return c, nil
	}
	peer, err := w.group.Peer(forever, t.rank)
	if err != nil {
		return nil, err
	}
	w.contacting.Lock()
	defer w.contacting.Unlock()
	if t.contact.Load() == nil {
		c := &contact{target: t, w: w, peer: peer}
		all := append(*w.contacts.Load(), c) // readers of the old slice do not see its new end
		w.contacts.Store(&all)
		t.contact.Store(c)
	}
	return t.contact.Load(), nil
}

// mostGatheredBytes is the longest update that is copied, so that a socket can write it together with the next.
const mostGatheredBytes = 512

// send fills in the header of a message that has so many runs. For an update, it needs c.mu.
func (c *contact) send(r *request, message []byte, runs int) error {
	r.window, r.origin = c.window, c.w.own.rank
	r.putHeader(message, runs)
	if r.kind == kindUpdate && len(message) <= mostGatheredBytes {
		c.begin(pending{operation: c.w.server.space.StartSend(c.peer, requestTag, slices.Clone(message))})
		return nil
	}
	return c.blame(c.w.server.space.Send(forever, c.peer, requestTag, message))
}

// tell sends a request that is only a header.
func (c *contact) tell(r request) error { return c.send(&r, make([]byte, headerBytes), 0) }

// expect posts the receive for a request's reply.
func (c *contact) expect(r *request, reply []byte) sennit.Request {
	r.reply = sennit.Tag(c.w.server.numbers.Add(1))
	return c.w.server.space.StartRecv(sennit.Match{Peer: c.peer, Tag: r.reply}, reply)
}

// ask sends a request whose reply is a status.
func (c *contact) ask(r request) (pending, error) {
	p := pending{status: new([1]byte)}
	p.operation = c.expect(&r, p.status[:])
	err := c.tell(r)
	if err != nil {
		_, _ = p.operation.Abandon()
	}
	return p, err
}

// call waits for the reply, and needs no lock.
func (c *contact) call(r request) error {
	p, err := c.ask(r)
	if err != nil {
		return err
	}
	got, err := p.operation.Wait(forever)
	return c.conclude(&p, got, err)
}

// conclude takes an operation's result.
func (c *contact) conclude(p *pending, got sennit.Info, err error) error {
	defer p.staged.free()
	p.loan.End()
	switch {
	case errors.Is(err, sennit.ErrTruncated):
		return c.explain(statusGPU)
	case err != nil:
		return c.blame(err)
	case p.status != nil:
		return c.explain(status(p.status[0]))
	case got.Len < p.bytes && c.w.flavour == Dynamic:
		return c.explain(statusOutside)
	case got.Len < p.bytes:
		return c.explain(statusLoss)
	case p.staged != nil && p.bytes > 0:
		return p.into.unpack(p.staged[:p.bytes], p.offset)
	}
	return nil
}

func (c *contact) explain(how status) error {
	switch how {
	case statusDone:
		return nil
	case statusOutside:
		return fmt.Errorf("%w: rank %d has not attached the memory of an access", ErrRange, c.rank)
	case statusGPU:
		return c.blame(gpumem.ErrCopy)
	case statusFreed:
		return c.blame(fmt.Errorf("%w: it has freed the window", sennit.ErrPeerClosed))
	}
	return fmt.Errorf("a rank may have died with the lock of rank %d: %w", c.rank, cmp.Or(c.w.firstLoss(), sennit.ErrPeerLost))
}
