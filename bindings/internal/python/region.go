//go:build cgo

package python

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/job/coll"
	"github.com/sennit-go/sennit/job"
)

// exposed is the memory of a command that has either a buffer to write or one to read.
type exposed struct {
	bytes  []byte
	access sennit.Access
	unwrap func()
}

func (c *command) exposed() exposed {
	if format, _ := c.format(0); format != "" {
		return exposed{c.buffers[0], sennit.ReadWrite, c.keepWrapped()}
	}
	return exposed{c.buffers[1], sennit.ReadOnly, c.keepWrapped()}
}

type region struct {
	*sennit.Region
	exposed
}

// expose gives a handle, and the key in hex.
func (n *node) expose(c *command) reply {
	memory := c.exposed()
	r, err := n.Expose(memory.bytes, memory.access)
	if err != nil {
		memory.unwrap()
		return failed(invalid{err})
	}
	return replyOf(handle(&region{r, memory}), text(hex.AppendEncode(nil, r.Key())))
}

func (r *region) close(ctx context.Context) error {
	err := r.Close(ctx)
	if err == nil {
		r.unwrap()
	}
	return err
}

// A remote is a peer's region, for an event loop.
type remote struct {
	*sennit.Remote
	node *node
}

// openRegion gives a handle, the region's length, and whether it is direct.
func (p *peer) openRegion(c *command) reply {
	return c.spawn(func(ctx context.Context) reply {
		r, err := p.Open(ctx, c.buffers[0])
		if err != nil {
			return failed(err)
		}
		return replyOf(handle(&remote{r, p.node}), signed(r.Len()), truth(r.Direct()))
	})
}

func (r *remote) get(c *command) reply {
	return r.node.complete(c, r.StartGet(c.int(0), c.buffers[0]), onlyError)
}

func (r *remote) put(c *command) reply {
	return r.node.complete(c, r.StartPut(c.int(0), c.buffers[0]), onlyError)
}

func (r *remote) flush(c *command) reply { return r.node.complete(c, r.StartFlush(), onlyError) }

func (r *remote) atomic(c *command) reply {
	old := new(int64)
	return r.node.complete(c, r.StartAtomic(atomicOf(c.args[:]), old), func(_ sennit.Info, err error) reply { return c.gives(err, signed(*old)) })
}

// atomicOf takes an offset, whether to compare and swap or else add, the operand and the value to compare.
func atomicOf(args []uint64) sennit.Atomic {
	a := sennit.Atomic{Op: sennit.AtomicAdd, Offset: int(args[0]), Bytes: 8, Operand: int64(args[2]), Compare: int64(args[3])}
	if args[1] != 0 {
		a.Op = sennit.AtomicCompareAndSwap
	}
	return a
}

// A window is made in two calls, so that Python holds its memory before the collective that exposes that.
type window struct {
	group *group
	exposed
	made   atomic.Pointer[job.Window]
	stuck  atomic.Bool // the collective has failed, and could not close the region
	closed atomic.Bool // no member touches the memory any more
}

func (g *group) newWindow(c *command) reply {
	return replyOf(handle(&window{group: g, exposed: c.exposed()}))
}

// open gives the length of each member's region.
func (w *window) open(c *command) reply {
	return c.spawn(func(ctx context.Context) (r reply) {
		made, err := w.group.Expose(ctx, w.bytes, w.access)
		if _, exposed := errors.AsType[coll.StillExposed](err); exposed { // so the memory stays for good
			w.stuck.Store(true)
		}
		if err != nil {
			return failed(err)
		}
		w.made.Store(made)
		for rank := range w.group.Size() {
			r.items = append(r.items, signed(made.Remote(rank).Len()))
		}
		return r
	})
}

func (w *window) close(ctx context.Context) error {
	made := w.made.Load()
	if made == nil {
		if !w.stuck.Load() {
			w.end()
		}
		return nil
	}
	err := made.Close(ctx)
	if err == nil || made.Close(expired) == nil { // only the first is a collective
		w.end()
	}
	return err
}

func (w *window) end() {
	w.unwrap()
	w.closed.Store(true)
}

func (w *window) isClosed(c *command) reply { return c.gives(nil, truth(w.closed.Load())) }

var errWindowClosed = fmt.Errorf("the window is %w", sennit.ErrClosed)

// atRank makes a command of an access to the region of the rank that is its first word.
func atRank(access func(*sennit.Remote, *command) reply) func(*command) reply {
	return on(func(w *window, c *command) reply {
		if err := w.group.check("rank", c.int(0)); err != nil {
			return failed(err)
		} else if w.closed.Load() {
			return failed(errWindowClosed)
		}
		return access(w.made.Load().Remote(c.int(0)), c)
	})
}

func get(r *sennit.Remote, c *command) reply   { return failed(r.Get(c.here(), c.int(1), c.buffers[0])) }
func put(r *sennit.Remote, c *command) reply   { return failed(r.Put(c.here(), c.int(1), c.buffers[0])) }
func flush(r *sennit.Remote, c *command) reply { return failed(r.Flush(c.here())) }

func apply(r *sennit.Remote, c *command) reply {
	old, err := r.Atomic(c.here(), atomicOf(c.args[1:]))
	return c.gives(err, signed(old))
}
