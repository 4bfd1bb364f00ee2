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

// givePeer gives a handle and three words: the identity's halves, and one that tells the peer from
// an earlier or later one with that identity.
func (n *node) givePeer(p *sennit.Peer) reply {
	id := p.ID()
	return reply{
		objects: []any{&peer{p, n}},
		words:   []uint64{binary.BigEndian.Uint64(id[:8]), binary.BigEndian.Uint64(id[8:]), uint64(reflect.ValueOf(p).Pointer())},
	}
}

func (p *peer) send(c *call) reply {
	return settle(c, p.StartSend(sennit.Tag(c.args[0]), c.buffers[0]), func(sennit.Info) reply { return reply{} })
}

func (p *peer) recv(c *call) reply { return p.node.receive(c, p.Peer) }

func (n *node) receive(c *call, from *sennit.Peer) reply {
	match := sennit.Match{Peer: from, Tag: sennit.Tag(c.args[0]), Ignore: sennit.Tag(c.args[1])}
	return settle(c, n.Space("").StartRecv(match, c.buffers[0]), func(info sennit.Info) reply {
		r := n.givePeer(info.Peer)
		if from != nil {
			r.objects = nil // the caller has a handle
		}
		r.words = append(r.words, uint64(info.Tag), uint64(info.Len))
		return r
	})
}

// settle gives a request's result now if it has one, and otherwise later. The request was started
// during the call, so that Python's order is the order of matching.
func settle(c *call, request sennit.Request, give func(sennit.Info) reply) reply {
	outcome := func(info sennit.Info, err error) reply {
		if err != nil {
			return failed(err)
		}
		return give(info)
	}
	if info, done, err := request.Test(); done {
		return outcome(info, err)
	}
	return c.spawn(func(ctx context.Context) reply {
		info, err := request.Wait(ctx)
		if err != nil && err == ctx.Err() {
			info, err = request.Abandon()
		}
		return outcome(info, err)
	})
}

func (p *peer) flush(c *call) reply {
	return c.spawn(func(ctx context.Context) reply { return failed(p.Flush(ctx)) })
}

func (p *peer) ping(c *call) reply {
	return c.spawn(func(ctx context.Context) reply {
		took, err := p.Ping(ctx)
		return reply{err: err, words: []uint64{uint64(took)}}
	})
}

func (p *peer) health(*call) reply { return number(uint64(p.Health())) }

func (p *peer) stats(*call) reply {
	s := p.Stats()
	return described(map[string]any{
		"transport": s.Transport, "fallback": s.Fallback, "encrypted": s.Encrypted, "tls": s.TLS, "links": len(s.Links),
		"messages_sent": s.MessagesSent, "messages_received": s.MessagesReceived,
		"bytes_sent": s.BytesSent, "bytes_received": s.BytesReceived, "resumes": s.Resumes,
	})
}

func (p *peer) close(c *call) reply {
	c.lasting = true
	return c.spawn(func(ctx context.Context) reply {
		p.node.windUp(ctx, p.Peer)
		return failed(p.Close(ctx))
	})
}

func (p *peer) abort(*call) reply {
	p.Abort()
	return reply{}
}
