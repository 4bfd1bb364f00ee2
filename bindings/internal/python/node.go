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
	inner "github.com/sennit-go/sennit/internal/node"
)

// lingerTime bounds a close that nobody waits for.
const lingerTime = 30 * time.Second

var errNodeClosed = fmt.Errorf("the node is %w", sennit.ErrClosed)

type node struct {
	*sennit.Node
	reactor *inner.Reactor
	demand  demand

	mu    sync.Mutex
	state nodeState
	users map[user]struct{}
}

// A nodeState only ever rises.
type nodeState uint8

const (
	nodeOpen    nodeState = iota
	nodeRetired           // it closes when it has no user
	nodeClosing
	nodeClosed
)

// A user is a stream or a listener.
type user interface {
	// startClose gives a channel that is closed when the user has nothing more to send.
	startClose() <-chan struct{}
}

var nodes set[*node]

func newNode(c *command) reply {
	var config sennit.Config
	if err := c.settings(&config); err != nil {
		return failed(err)
	}
	return c.spawn(func(context.Context) reply {
		made, err := inner.NewForLoops(inner.Config(config))
		if err != nil {
			return failed(invalid{err})
		}
		n := &node{Node: (*sennit.Node)(made), reactor: made.Reactor(), users: map[user]struct{}{}}
		nodes.add(n)
		return jsonReply(map[string]any{"id": n.ID(), "address": n.Addr(), "host_port": n.HostPort()}, handle(n))
	})
}

func (n *node) inner() *inner.Node { return (*inner.Node)(n.Node) }

func (n *node) dial(c *command) reply {
	address, dial := string(c.buffers[0]), n.TryDial
	if c.bool(0) {
		dial = n.Dial
	}
	return c.spawn(func(ctx context.Context) reply {
		p, err := dial(ctx, address)
		if err != nil {
			return failed(err)
		}
		return n.peerReply(p)
	})
}

func (n *node) accepter(*command) reply {
	f, ctx := newFeed(n.peerReply)
	go f.fill(func() (*sennit.Peer, int, error) {
		p, err := n.Accept(ctx)
		return p, fullInbox, err
	})
	return replyOf(handle(f))
}

func (n *node) watcher(*command) reply {
	f, ctx := newFeed(func(e sennit.Event) reply {
		return replyOf(append([]item{signed(e.Health), truth(e.Arrived), signed(e.Missed)}, n.peerItems(e.Peer)...)...)
	})
	events := n.Watch(ctx)
	go func() {
		for e := range events {
			f.put(e, fullInbox)
		}
		f.end(errNodeClosed)
	}()
	return replyOf(handle(f))
}

func (n *node) peers(*command) (all reply) {
	for _, p := range n.Peers() {
		all.items = append(all.items, n.peerItems(p)...)
	}
	return all
}

func (n *node) recv(c *command) reply { return n.receive(c, nil) }

// addUser reports false if the node is closing.
func (n *node) addUser(u user) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.state >= nodeClosing {
		return false
	}
	n.users[u] = struct{}{}
	return true
}

func (n *node) removeUser(u user) {
	n.mu.Lock()
	delete(n.users, u)
	n.mu.Unlock()
	n.advance(nodeOpen)
}

func (n *node) release() { n.advance(nodeRetired) }

// advance raises the state to at least this one, and starts to close a retired node that has no user.
func (n *node) advance(state nodeState) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.state = max(n.state, state)
	if n.state == nodeRetired && len(n.users) == 0 {
		n.state = nodeClosing
		n.close(&command{timeout: lingerTime})
	}
}

func (n *node) isClosed(*command) reply {
	n.mu.Lock()
	defer n.mu.Unlock()
	return replyOf(truth(n.state == nodeClosed))
}

func (n *node) close(c *command) reply {
	c.detached = true
	return c.spawn(func(ctx context.Context) reply { return failed(n.shutDown(ctx)) })
}

// shutDown closes the node, after its streams have written what was queued.
func (n *node) shutDown(ctx context.Context) error {
	n.advance(nodeClosing)
	n.closeUsers(ctx, nil)
	err := n.Close(ctx)
	n.advance(nodeClosed)
	nodes.remove(n)
	return err
}

// closeUsers closes the streams with one peer or, for nil, every user. It waits for their queued writes.
func (n *node) closeUsers(ctx context.Context, with *sennit.Peer) {
	n.mu.Lock()
	users := slices.Collect(maps.Keys(n.users))
	n.mu.Unlock()
	var flushes []<-chan struct{}
	for _, u := range users {
		if s, ok := u.(*bufferedStream); with == nil || ok && s.stream.Peer() == with {
			flushes = append(flushes, u.startClose())
		}
	}
	for _, flushed := range flushes {
		waitUntil(ctx, flushed) // if time runs out, the close that follows reports what is left
	}
}

func waitUntil(ctx context.Context, event <-chan struct{}) {
	select {
	case <-event:
	case <-ctx.Done():
	}
}
