//go:build cgo

package python

import (
	"context"
	"encoding/binary"
	"reflect"

	"github.com/sennit-go/sennit"
)

type peer struct {
	*sennit.Peer
	node *node
}

// peerWords gives the halves of a peer's identity, and a key that tells the peer from an earlier or
// later one with that identity.
func peerWords(p *sennit.Peer) []uint64 {
	id := p.ID()
	return []uint64{binary.BigEndian.Uint64(id[:8]), binary.BigEndian.Uint64(id[8:]), uint64(reflect.ValueOf(p).Pointer())}
}

func (n *node) peerReply(p *sennit.Peer) reply {
	return reply{objects: []any{&peer{p, n}}, words: peerWords(p)}
}

func (p *peer) send(c *command) reply {
	return p.node.complete(c, p.StartSend(sennit.Tag(c.args[0]), c.buffers[0]), func(_ sennit.Info, err error) reply { return failed(err) })
}

func (p *peer) recv(c *command) reply { return p.node.receive(c, p.Peer) }

// receive takes a tag and the bits to ignore. It gives the sender's words, the tag and the length.
func (n *node) receive(c *command, from *sennit.Peer) reply {
	match := sennit.Match{Peer: from, Tag: sennit.Tag(c.args[0]), Ignore: sennit.Tag(c.args[1])}
	return n.complete(c, n.Space("").StartRecv(match, c.buffers[0]), func(info sennit.Info, err error) reply {
		if err != nil {
			return failed(err)
		}
		r := reply{words: append(peerWords(info.Peer), uint64(info.Tag), uint64(info.Len))}
		if from == nil { // otherwise the caller has a handle
			r.objects = []any{&peer{info.Peer, n}}
		}
		return r
	})
}

// complete gives a request's result now if it has one, and otherwise puts it in the node's queue. The
// request was started during the call, so that Python's order is the order of matching.
func (n *node) complete(c *command, request sennit.Request, toReply func(sennit.Info, error) reply) reply {
	if info, done, err := request.Test(); done {
		return toReply(info, err)
	}
	o := c.begin(func() { _, _ = request.Abandon() }) // the queue gives that result too
	n.requests.Add(request, func(info sennit.Info, err error) { o.finish(toReply(info, err)) })
	n.requests.Expect()
	return later
}

func (p *peer) ping(c *command) reply {
	return c.spawn(func(ctx context.Context) reply {
		took, err := p.Ping(ctx)
		return reply{err: err, words: []uint64{uint64(took)}}
	})
}

func (p *peer) health(*command) reply { return reply{data: []byte(p.Health().String())} }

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
