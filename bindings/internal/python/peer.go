//go:build cgo

package python

import (
	"context"
	"encoding/binary"
	"reflect"

	"github.com/sennit-go/sennit"
	inner "github.com/sennit-go/sennit/internal/node"
)

type peer struct {
	*sennit.Peer
	node *node
}

// peerItems gives a handle, the halves of the peer's identity, and a key that tells the peer from an earlier or
// later one with that identity.
func (n *node) peerItems(p *sennit.Peer) []item {
	id := p.ID()
	return []item{
		handle(&peer{p, n}), unsigned(binary.BigEndian.Uint64(id[:8])), unsigned(binary.BigEndian.Uint64(id[8:])),
		unsigned(uint64(reflect.ValueOf(p).Pointer())),
	}
}

func (n *node) peerReply(p *sennit.Peer) reply { return reply{items: n.peerItems(p)} }

func (p *peer) send(c *command) reply {
	request, sent := p.node.inner().DefaultSpace().SendOrStart((*inner.Peer)(p.Peer), c.args[0], c.buffers[0])
	if sent {
		return reply{}
	}
	return p.node.complete(c, sennit.Request(request), onlyError)
}

func onlyError(_ sennit.Info, err error) reply { return failed(err) }

func (p *peer) recv(c *command) reply { return p.node.receive(c, p.Peer) }

// receive gives the tag and the length. One from any peer then gives the sender's items.
func (n *node) receive(c *command, from *sennit.Peer) reply {
	match := inner.Match{Peer: (*inner.Peer)(from), Tag: c.args[0], Ignore: c.args[1]}
	return n.complete(c, sennit.Request(n.inner().DefaultSpace().StartRecv(match, c.buffers[0])), func(info sennit.Info, err error) reply {
		r := c.gives(err, unsigned(info.Tag), signed(info.Len))
		if from == nil && err == nil {
			r.items = append(r.items, n.peerItems(info.Peer)...)
		}
		return r
	})
}

// complete gives a request's result now if it has one, and otherwise leaves it to the node's reactor. The
// request was started during the call, so that Python's order is the order of matching.
func (n *node) complete(c *command, request sennit.Request, toReply func(sennit.Info, error) reply) reply {
	if info, done, err := request.Test(); done {
		return toReply(info, err)
	}
	o := c.begin(func() { _, _ = request.Abandon() }) // the reactor gives that result too
	o.from = n
	n.reactor.Add(inner.Request(request), func(info inner.Info, err error) {
		o.finish(toReply(sennit.Info{Peer: (*sennit.Peer)(info.Peer), Tag: sennit.Tag(info.Tag), Len: info.Len}, err))
	})
	return later
}

func (p *peer) ping(c *command) reply {
	return c.spawn(func(ctx context.Context) reply {
		took, err := p.Ping(ctx)
		return c.gives(err, signed(took))
	})
}

func (p *peer) health(c *command) reply { return c.gives(nil, signed(p.Health())) }

func (p *peer) stats(*command) reply {
	s := p.Stats()
	return jsonReply(map[string]any{
		"transport": s.Transport, "fallback": s.Fallback, "encrypted": s.Encrypted, "tls": s.TLS, "links": len(s.Links),
		"messages_sent": s.MessagesSent, "messages_received": s.MessagesReceived,
		"bytes_sent": s.BytesSent, "bytes_received": s.BytesReceived, "resumes": s.Resumes,
	})
}

func (p *peer) close(c *command) reply {
	c.detached = true
	return c.spawn(func(ctx context.Context) reply {
		p.node.closeUsers(ctx, p.Peer)
		return failed(p.Close(ctx))
	})
}
