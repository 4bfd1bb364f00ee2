//go:build cgo

package python

import (
	"cmp"
	"context"
	"fmt"

	"github.com/sennit-go/sennit/stream"
)

// defaultWindowBytes is package stream's.
const defaultWindowBytes = 512 << 10

type streamSettings struct {
	stream.Config
	Name   string
	Device *gpu
}

func (c *command) streamSettings() (s streamSettings, err error) {
	err = c.settings(&s)
	s.Allocator, s.WindowBytes = &blocks, cmp.Or(s.WindowBytes, defaultWindowBytes)
	if s.Device != nil {
		if s.DeviceAllocator = *s.Device; *s.Device < 0 {
			err = invalid{fmt.Errorf("device is %d, and must be the number of a GPU", *s.Device)}
		}
	}
	return s, err
}

type listener struct {
	*inbox[*stream.Stream]
	node    *node
	streams *stream.Listener
}

func (n *node) listen(c *command) reply {
	s, err := c.streamSettings()
	if err != nil {
		return failed(err)
	}
	streams, err := s.Listen(n.Node, s.Name)
	if err != nil {
		return failed(invalid{err})
	}
	toReply := func(accepted *stream.Stream) reply { return n.streamReply(accepted, s.WindowBytes) }
	l := &listener{newInbox(toReply, (*stream.Stream).Abort), n, streams}
	if !n.addUser(l) {
		streams.Close()
		return failed(errNodeClosed)
	}
	go l.fill(func() (*stream.Stream, int, error) {
		accepted, err := streams.Accept(context.Background())
		return accepted, fullInbox, err
	})
	return replyOf(handle(l))
}

func (l *listener) release() {
	l.streams.Close()
	l.shut(stream.ErrClosed)
	l.node.removeUser(l)
}

func (l *listener) startClose() <-chan struct{} {
	l.release()
	return expired.Done()
}

func (p *peer) openStream(c *command) reply {
	s, err := c.streamSettings()
	if err != nil {
		return failed(err)
	}
	return c.spawn(func(ctx context.Context) reply {
		opened, err := s.Open(ctx, p.node.Node, p.Peer, s.Name)
		if err != nil {
			return failed(invalid{err})
		}
		return p.node.streamReply(opened, s.WindowBytes)
	})
}
