package stream

import (
	"context"
	"sync"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/base/shrink"
)

// A hub is this package's presence on one node. A space's name serves only once, so the hub stays
// until the node closes, and listeners come and go within it.
//
// Locks are taken in the order mux.mu, hub.mu, hubs.
type hub struct {
	node  *sennit.Node
	space *sennit.Space
	start sync.Once

	mu        sync.Mutex
	listeners map[string]*Listener
	muxes     map[*sennit.Peer]*mux
	muxesPeak int
	err       error // the node has closed
}

var hubs = struct {
	sync.Mutex
	of map[*sennit.Node]*hub
}{of: map[*sennit.Node]*hub{}}

// hubOf gives the node's hub. The caller must go on to call run.
func hubOf(node *sennit.Node) *hub {
	hubs.Lock()
	defer hubs.Unlock()
	h := hubs.of[node]
	if h == nil {
		h = &hub{
			node: node, space: node.Space(spaceName),
			listeners: map[string]*Listener{}, muxes: map[*sennit.Peer]*mux{},
		}
		hubs.of[node] = h
	}
	return h
}

// run starts to answer peers. It is apart from hubOf so that a node's first listener is in place
// before the opens that have waited for it are answered.
func (h *hub) run() { h.start.Do(func() { go h.greet() }) }

func (h *hub) greet() {
	for {
		hello, err := h.space.Claim(context.Background(), sennit.Match{Tag: tagHello})
		if err != nil && hello.Peer == nil {
			h.end(err)
			return
		}
		h.muxOf(hello.Peer)
		hello.Discard()
	}
}

func (h *hub) end(err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.err = err
	for _, l := range h.listeners {
		l.stop(err)
	}
	hubs.Lock()
	defer hubs.Unlock()
	delete(hubs.of, h.node)
}

func (h *hub) muxOf(peer *sennit.Peer) *mux {
	h.mu.Lock()
	defer h.mu.Unlock()
	m := h.muxes[peer]
	if m == nil {
		m = &mux{
			hub: h, peer: peer, room: make(chan struct{}, 1),
			streams: map[uint64]*Stream{}, tagIn: firstSegmentTag, tagOut: firstSegmentTag,
		}
		h.muxes[peer] = m
		go m.receive()
	}
	return m
}

func (h *hub) forget(m *mux) {
	h.mu.Lock()
	defer h.mu.Unlock()
	shrink.Delete(&h.muxes, m.peer, &h.muxesPeak)
}
