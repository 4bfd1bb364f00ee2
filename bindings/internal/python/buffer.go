//go:build cgo

package python

import (
	"cmp"
	"context"
	"errors"

	"github.com/sennit-go/sennit"
	inner "github.com/sennit-go/sennit/internal/node"
	"github.com/sennit-go/sennit/job"
)

// A buffer keeps the memory of a sennit.Buffer of Python's, which sees to it that no two threads use it in conflict.
type buffer struct{ *inner.Buffer }

func (b buffer) release() {
	if b.Bytes() != nil { // or else it has been given away
		b.Release()
	}
}

func bufferItem(public *sennit.Buffer, flags uint64) item {
	b := (*inner.Buffer)(public)
	if b.ReadOnly() {
		flags |= readOnly
	}
	if b.Shared() {
		flags |= isShared
	}
	return memory(buffer{b}, b.Bytes(), flags)
}

// buffer gives the one whose handle is the command's second word, which must be n's.
func (c *command) buffer(n *sennit.Node) (*sennit.Buffer, error) {
	b, _ := handles.get(c.args[1]).(buffer)
	if !b.Of((*inner.Node)(n)) {
		return nil, invalid{errors.New("the buffer is None, or is not from the alloc or take of this node or job")}
	}
	return (*sennit.Buffer)(b.Buffer), nil
}

func alloc(n *sennit.Node, c *command) reply {
	b, err := (*inner.Node)(n).Alloc(c.int(0), c.bool(1))
	if err != nil {
		return failed(invalid{err})
	}
	return c.gives(nil, bufferItem((*sennit.Buffer)(b), 0))
}

func (n *node) alloc(c *command) reply  { return alloc(n.Node, c) }
func (g *group) alloc(c *command) reply { return alloc(g.Node(), c) }

func (p *peer) give(c *command) reply { return p.handOver(c, false) }
func (p *peer) lend(c *command) reply { return p.handOver(c, true) }

func (p *peer) handOver(c *command, lend bool) reply {
	b, err := c.buffer(p.node.Node)
	if err != nil {
		return failed(err)
	}
	request := p.node.inner().DefaultSpace().StartGive((*inner.Peer)(p.Peer), c.args[0], (*inner.Buffer)(b), lend)
	return p.node.complete(c, sennit.Request(request), onlyError)
}

// take gives the tag, the length and the buffer.
func (p *peer) take(c *command) reply {
	space, from := p.node.inner().DefaultSpace(), inner.Match{Peer: (*inner.Peer)(p.Peer), Tag: c.args[0], Ignore: c.args[1]}
	taken := func(b *inner.Buffer, info inner.Info) reply {
		return c.gives(nil, unsigned(info.Tag), signed(info.Len), bufferItem((*sennit.Buffer)(b), 0))
	}
	if b, info := space.TakeGiven(from); b != nil {
		return taken(b, info)
	}
	return c.spawn(func(ctx context.Context) reply {
		b, info, err := space.Take(ctx, from, nil)
		if err != nil {
			return failed(err)
		}
		return taken(b, info)
	})
}

func (g *group) give(c *command) reply {
	b, err := c.buffer(g.Node())
	if err := cmp.Or(g.check("to", c.int(0)), err); err != nil {
		return failed(err)
	}
	return failed(g.Give(c.here(), c.int(0), sennit.Tag(c.args[2]), b))
}

// take gives what recv does, and then the buffer.
func (g *group) take(c *command) reply {
	if err := g.checkSource(c.int(0)); err != nil {
		return failed(err)
	}
	b, info, err := g.Take(c.here(), c.int(0), sennit.Tag(c.args[1]))
	r := c.received(info, err)
	if err == nil {
		r.items = append(r.items, bufferItem(b, 0))
	}
	return r
}

// broadcastBuffer gives nothing on the root, whose result is its own buffer.
func (g *group) broadcastBuffer(c *command) reply {
	root := c.int(0)
	own, err := c.buffer(g.Node())
	if root != g.Rank() {
		err = g.check("root", root)
	}
	if err != nil {
		return failed(err)
	}
	return c.spawn(func(ctx context.Context) reply {
		b, err := job.BroadcastBuffer(ctx, g.Group, root, own)
		if err != nil || b == own {
			return failed(err)
		}
		return replyOf(bufferItem(b, readOnly))
	})
}
