package stream

import (
	"context"
	"sync"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/base/shrink"
	"github.com/sennit-go/sennit/internal/node"
)

// An endpoint is this package's state on one node. A space's name serves only once, so the endpoint
// stays until the node closes, and listeners come and go within it.
type endpoint struct {
	node    *sennit.Node
	space   *sennit.Space
	reactor *node.Reactor // or nil
	start   func()        // begins to answer peers, the first time that it is called

	mu        sync.Mutex // taken after a mux's, never before
	listeners map[string]*Listener
	muxes     map[*sennit.Peer]*mux
	muxesPeak int
	err       error // set when the node has closed
}

func endpointOf(n *sennit.Node) *endpoint {
	return node.Attached((*node.Node)(n), func() *endpoint {
		e := &endpoint{node: n, space: n.Space(spaceName), listeners: map[string]*Listener{}, muxes: map[*sennit.Peer]*mux{}}
		e.reactor = (*node.Node)(n).Reactor()
		e.start = sync.OnceFunc(func() { go e.acceptPeers() })
		return e
	})
}

// acceptPeers makes a mux for each peer that says hello, until the node closes.
func (e *endpoint) acceptPeers() {
	for {
		hello, err := e.space.Claim(context.Background(), sennit.Match{Tag: tagHello})
		if err != nil && hello.Peer == nil {
			e.end(err)
			return
		}
		e.muxOf(hello.Peer)
		hello.Discard()
	}
}

func (e *endpoint) end(err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.err = err
	for _, l := range e.listeners {
		l.stop(err)
	}
}

func (e *endpoint) muxOf(peer *sennit.Peer) *mux {
	e.mu.Lock()
	defer e.mu.Unlock()
	m := e.muxes[peer]
	if m == nil {
		m = &mux{
			endpoint: e, peer: peer, room: make(chan struct{}, 1),
			streams: map[uint64]*Stream{}, tagIn: firstSegmentTag, tagOut: firstSegmentTag,
		}
		e.muxes[peer] = m
		if buf := make([]byte, maxFrameBytes); e.reactor != nil {
			m.post(buf)
		} else {
			go m.receive(buf)
		}
	}
	return m
}

func (e *endpoint) forget(m *mux) {
	e.mu.Lock()
	defer e.mu.Unlock()
	shrink.Delete(&e.muxes, m.peer, &e.muxesPeak)
}
