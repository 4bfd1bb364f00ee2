//go:build cgo

package python

import (
	"context"

	"github.com/sennit-go/sennit/stream"
)

type streamSettings struct {
	Name            string `json:"name"`
	WindowBytes     int    `json:"window_bytes"`
	MaxMessageBytes int    `json:"max_message_bytes"`
	Backlog         int    `json:"backlog"`
}

func (s streamSettings) config() stream.Config {
	return stream.Config{WindowBytes: s.WindowBytes, MaxMessageBytes: s.MaxMessageBytes, Backlog: s.Backlog, Allocator: &blocks}
}

type listener struct {
	*inbox[*stream.Stream]
	node    *node
	streams *stream.Listener
}

func (n *node) listen(c *call) reply {
	var s streamSettings
	if err := c.options(&s); err != nil {
		return failed(err)
	}
	streams, err := s.config().Listen(n.Node, s.Name)
	if err != nil {
		return failed(invalid{err})
	}
	l := &listener{newInbox(n.giveStream, (*stream.Stream).Abort), n, streams}
	if !n.enrol(l) {
		streams.Close()
		return failed(errNodeClosed)
	}
	go l.fill(func() (*stream.Stream, int, error) {
		accepted, err := streams.Accept(context.Background())
		return accepted, fullInbox, err
	})
	return reply{objects: []any{l}}
}

func (l *listener) close(*call) reply {
	l.release()
	return reply{}
}

func (l *listener) release() {
	l.streams.Close()
	l.shut(stream.ErrClosed)
	l.node.dismiss(l)
}

func (l *listener) windUp() <-chan struct{} {
	l.release()
	return past
}

func (p *peer) open(c *call) reply {
	var s streamSettings
	if err := c.options(&s); err != nil {
		return failed(err)
	}
	return c.spawn(func(ctx context.Context) reply {
		opened, err := s.config().Open(ctx, p.node.Node, p.Peer, s.Name)
		if err != nil {
			return failed(invalid{err})
		}
		return p.node.giveStream(opened)
	})
}
