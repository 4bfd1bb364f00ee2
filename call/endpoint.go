package call

import (
	"context"
	"sync"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/base/shrink"
	"github.com/sennit-go/sennit/internal/node"
)

const (
	// maxPeerCalls bounds a node's unanswered calls to one peer. Both sides enforce it.
	maxPeerCalls = 16384
	// maxPeerNotices bounds the refusals and settlements that wait for a peer to take them. A call has
	// at most one of each, so only a peer that ignores maxPeerCalls comes near it.
	maxPeerNotices = 4 * maxPeerCalls
)

// An endpoint is this package's state on one node, which its clients and servers share. It outlives
// servers, so that a call that comes between two of them is refused and does not hang.
//
// Its methods need mu, unless they say otherwise.
type endpoint struct {
	space *sennit.Space
	ids   idPool

	mu          sync.Mutex // also guards all servers, handlers, callers, queues and tasks
	server      *Server    // nil unless one is taking calls
	callers     map[*sennit.Peer]*caller
	callersPeak int
	drain       *drain // nil until the first server starts the reader
	handoff     handoff
}

func endpointOf(n *sennit.Node) *endpoint {
	return node.Attached((*node.Node)(n), func() *endpoint {
		space := n.Space(spaceName)
		space.IgnoreGaps() // a call that has died with its sender must hold up no other
		return &endpoint{space: space, ids: idPool{taken: map[*sennit.Peer]int{}}, callers: map[*sennit.Peer]*caller{}}
	})
}

// A caller is a peer, as the server sees it.
type caller struct {
	peer       *sennit.Peer
	ctx        context.Context // the parent of its handlers' contexts
	gone       bool
	tasks      map[sennit.Tag]*task // by id
	tasksPeak  int
	held       int                 // its tasks, including those whose id it has used again
	queues     map[*handler]*queue // those that have tasks
	spareQueue *queue              // saves an allocation on each call

	unsentNotices int              // those that the node could not send at once
	notices       []sennit.Request // of those, the ones that collectNotices has yet to wait for
}

func (e *endpoint) caller(peer *sennit.Peer) *caller {
	c := e.callers[peer]
	if c != nil {
		return c
	}
	c = &caller{
		peer: peer, ctx: context.WithValue(context.Background(), callerKey{}, peer), gone: peer.Err() != nil,
		tasks: map[sennit.Tag]*task{}, queues: map[*handler]*queue{},
	}
	e.callers[peer] = c
	if !c.gone {
		go e.watchCaller(c)
	}
	return c
}

// watchCaller takes the lock when the peer goes, and cancels its calls. Its one-way messages still run.
func (e *endpoint) watchCaller(c *caller) {
	<-c.peer.Done()
	e.mu.Lock()
	defer e.mu.Unlock()
	c.gone = true
	e.stopTasks(c, statusCanceled, c.peer.Err(), func(t *task) bool { return !t.oneWay })
	e.forgetIfGone(c)
}

func (e *endpoint) forgetIfGone(c *caller) {
	if c.gone && c.held == 0 && e.callers[c.peer] == c {
		shrink.Delete(&e.callers, c.peer, &e.callersPeak)
	}
}

// stopTasks stops the caller's chosen tasks. It starts no other until it has stopped them all.
func (e *endpoint) stopTasks(c *caller, why status, cause error, chosen func(*task) bool) {
	for _, t := range c.tasks {
		if chosen(t) {
			e.stop(t, why, cause)
		}
	}
	for _, q := range c.queues {
		e.schedule(q)
	}
}

// sendNotice sends a small message with no waiting. A peer that leaves too many untaken loses the rest.
func (e *endpoint) sendNotice(c *caller, tag sennit.Tag, message []byte) {
	if c.unsentNotices >= maxPeerNotices {
		return
	}
	send := e.space.StartNotice(c.peer, tag, message)
	if _, done, _ := send.Test(); done { // it fails only if the peer has gone
		return
	}
	c.notices = append(c.notices, send)
	c.unsentNotices++
	if c.unsentNotices == 1 {
		go e.collectNotices(c)
	}
}

// collectNotices takes the lock, and runs while the caller has unsent notices. It waits for them in
// batches, to keep up with the reader.
func (e *endpoint) collectNotices(c *caller) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for c.unsentNotices > 0 {
		batch := c.notices
		c.notices = nil
		e.mu.Unlock()
		_ = sennit.WaitAll(context.Background(), batch)
		e.mu.Lock()
		c.unsentNotices -= len(batch)
	}
}
