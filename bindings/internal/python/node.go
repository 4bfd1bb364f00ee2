//go:build cgo

package python

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/sennit-go/sennit"
)

// lingerTime bounds a close that nobody waits for.
const lingerTime = 30 * time.Second

var errNodeClosed = fmt.Errorf("the node is %w", sennit.ErrClosed)

type node struct {
	*sennit.Node
	closed chan struct{}

	mu       sync.Mutex
	users    map[user]struct{}
	retired  bool // it closes when it has no user
	closing  bool
	announce sync.Once
}

// A user is a stream or a listener.
type user interface {
	// windUp starts to end it, and gives a channel that is closed when it has nothing more to send.
	windUp() <-chan struct{}
}

var nodes set[*node]

// settings are those of [sennit.Config] that Python can give. Durations are in nanoseconds.
type settings struct {
	Listen      string        `json:"listen"`
	Transports  string        `json:"transports"`
	Interfaces  string        `json:"interfaces"`
	Ports       string        `json:"ports"`
	Advertise   string        `json:"advertise"`
	Progress    string        `json:"progress"`
	BufferBytes int           `json:"buffer_bytes"`
	LostAfter   time.Duration `json:"lost_after"`
	StallLimit  time.Duration `json:"stall_limit"`
	Secret      string        `json:"secret"`
	NoAuth      bool          `json:"no_auth"`
	Encrypt     string        `json:"encrypt"`
}

func (s settings) config() sennit.Config {
	return sennit.Config{
		Listen: s.Listen, Transports: s.Transports, Interfaces: s.Interfaces, Ports: s.Ports, Advertise: s.Advertise,
		Progress: s.Progress, BufferBytes: s.BufferBytes, LostAfter: s.LostAfter, StallLimit: s.StallLimit,
		Secret: s.Secret, NoAuth: s.NoAuth, Encrypt: s.Encrypt,
	}
}

func newNode(c *call) reply {
	var s settings
	if err := c.options(&s); err != nil {
		return failed(err)
	}
	return c.spawn(func(context.Context) reply {
		made, err := sennit.New(s.config())
		if err != nil {
			return failed(invalid{err})
		}
		n := &node{Node: made, closed: make(chan struct{}), users: map[user]struct{}{}}
		nodes.add(n)
		return described(map[string]any{"id": n.ID(), "address": n.Addr(), "host_port": n.HostPort()}, n)
	})
}

func (n *node) dial(c *call) reply {
	address, dial := string(c.buffers[0]), n.TryDial
	if c.args[0] != 0 {
		dial = n.Dial
	}
	return c.spawn(func(ctx context.Context) reply {
		p, err := dial(ctx, address)
		if err != nil {
			return failed(err)
		}
		return n.givePeer(p)
	})
}

func (n *node) accepter(*call) reply {
	f, ctx := newFeed(n.givePeer)
	go f.fill(func() (*sennit.Peer, int, error) {
		p, err := n.Accept(ctx)
		return p, fullInbox, err
	})
	return reply{objects: []any{f}}
}

func (n *node) watcher(*call) reply {
	f, ctx := newFeed(func(e sennit.Event) reply {
		r := n.givePeer(e.Peer)
		r.words = append(r.words, uint64(e.Health), truth(e.Arrived).words[0], uint64(e.Missed))
		return r
	})
	events := n.Watch(ctx)
	go func() {
		for e := range events {
			f.put(e, fullInbox)
		}
		f.end(errNodeClosed)
	}()
	return reply{objects: []any{f}}
}

func (n *node) peers(*call) (all reply) {
	for _, p := range n.Peers() {
		r := n.givePeer(p)
		all.objects, all.words = append(all.objects, r.objects...), append(all.words, r.words...)
	}
	return all
}

func (n *node) recv(c *call) reply { return n.receive(c, nil) }

// enrol reports false if the node is closing.
func (n *node) enrol(u user) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	if !n.closing {
		n.users[u] = struct{}{}
	}
	return !n.closing
}

func (n *node) dismiss(u user) {
	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.users, u)
	n.closeIfUnused()
}

func (n *node) retire(*call) reply {
	n.release()
	return reply{}
}

func (n *node) release() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.retired = true
	n.closeIfUnused()
}

func (n *node) closeIfUnused() {
	if !n.retired || n.closing || len(n.users) > 0 {
		return
	}
	n.closing = true
	go func() {
		ctx, cancel := context.WithTimeout(context.Background(), lingerTime)
		defer cancel()
		_ = n.shutDown(ctx) // nobody is left to tell
	}()
}

func (n *node) isClosed(*call) reply {
	select {
	case <-n.closed:
		return truth(true)
	default:
		return truth(false)
	}
}

func (n *node) close(c *call) reply {
	c.lasting = true
	return c.spawn(func(ctx context.Context) reply { return failed(n.shutDown(ctx)) })
}

// shutDown closes the node, after its streams have written what was queued.
func (n *node) shutDown(ctx context.Context) error {
	n.mu.Lock()
	n.closing = true
	n.mu.Unlock()
	n.windUp(ctx, nil)
	err := n.Close(ctx)
	n.announce.Do(func() { close(n.closed) })
	nodes.remove(n)
	return err
}

// windUp ends the streams with one peer or, for nil, every user.
func (n *node) windUp(ctx context.Context, with *sennit.Peer) {
	n.mu.Lock()
	users := slices.Collect(maps.Keys(n.users))
	n.mu.Unlock()
	var flushes []<-chan struct{}
	for _, u := range users {
		if ch, ok := u.(*channel); with == nil || ok && ch.stream.Peer() == with {
			flushes = append(flushes, u.windUp())
		}
	}
	for _, flushed := range flushes {
		_ = await(ctx, flushed) // the close that follows counts what is left
	}
}

func await(ctx context.Context, event <-chan struct{}) error {
	select {
	case <-event:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
