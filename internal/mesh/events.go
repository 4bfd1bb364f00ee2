package mesh

import (
	"context"
	"slices"

	"github.com/sennit-go/sennit/internal/base/chain"
	"github.com/sennit-go/sennit/internal/mesh/liveness"
)

const (
	// MostEvents is how far a watcher may fall behind.
	MostEvents = 1 << 16
	// MostDeparted is how many peers that have left, with no message to receive, wait for Accept.
	MostDeparted = 4096
)

// arrivals are the peers that have dialled, and that Accept has not given yet.
type arrivals struct {
	peers   []*Peer
	pruneAt int
	signal  chan struct{}
}

func (a *arrivals) add(p *Peer) {
	a.peers = append(a.peers, p)
	if len(a.peers) > max(a.pruneAt, 2*MostDeparted) {
		a.prune()
	}
	notify(a.signal)
}

// prune is for a node that never calls Accept.
func (a *arrivals) prune() {
	old := len(a.peers) - MostDeparted
	kept := slices.DeleteFunc(slices.Clone(a.peers[:old]), func(p *Peer) bool { return p.isGone() && p.Session.Buffered() == 0 })
	a.peers = append(kept, a.peers[old:]...)
	a.pruneAt = len(a.peers) + MostDeparted
}

func notify(signal chan struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}

// Accept gives the next peer that has dialled. Call it without the lock.
func (m *Mesh) Accept(ctx context.Context) (*Peer, error) {
	a := &m.arrivals
	for {
		var p *Peer
		m.Lock()
		if len(a.peers) > 0 {
			p, a.peers[0], a.peers = a.peers[0], nil, a.peers[1:]
		}
		if len(a.peers) > 0 {
			notify(a.signal) // for the next caller
		} else {
			a.peers, a.pruneAt = nil, 0
		}
		m.Unlock()
		if p != nil {
			return p, nil
		}
		select {
		case <-a.signal:
		case <-m.open.Done():
			return nil, ErrNodeClosed
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// Event is a peer's arrival, or a change in its health.
type Event struct {
	Peer    *Peer
	Health  liveness.Health
	Arrived bool
	Missed  int
}

// Watcher is one reader of events.
type Watcher struct {
	mesh   *Mesh
	queue  []Event
	missed int
	signal chan struct{}
	link   chain.Link[Watcher]
}

// Watch starts with an arrival for each present peer. It, and the watcher's methods, need no lock.
func (m *Mesh) Watch() *Watcher {
	w := &Watcher{mesh: m, signal: make(chan struct{}, 1)}
	m.Lock()
	defer m.Unlock()
	for _, p := range m.Peers() {
		w.queue = append(w.queue, Event{Peer: p, Health: p.Health(), Arrived: true})
	}
	m.watchers.Push(&w.link, w)
	return w
}

func (m *Mesh) publish(event Event) {
	m.log.Debug("peer", "peer", event.Peer.ID, "health", event.Health, "arrived", event.Arrived)
	for w := m.watchers.Front(); w != nil; w = w.link.Next() {
		w.queue = append(w.queue, event)
		if len(w.queue) > MostEvents {
			w.queue[0], w.queue = Event{}, w.queue[1:]
			w.missed++
		}
		notify(w.signal)
	}
}

// Next reports false when ctx has ended, or the node has closed and every event has been read.
func (w *Watcher) Next(ctx context.Context) (event Event, ok bool) {
	for ctx.Err() == nil {
		w.mesh.Lock()
		closed := w.mesh.ctx.Err() != nil || !w.link.Linked()
		if ok = len(w.queue) > 0; ok {
			event, w.queue[0], w.queue = w.queue[0], Event{}, w.queue[1:]
			event.Missed, w.missed = w.missed, 0
			if len(w.queue) == 0 {
				w.queue = nil // or a burst's array would stay
			}
		}
		w.mesh.Unlock()
		if ok || closed {
			break
		}
		select {
		case <-w.signal:
		case <-w.mesh.ctx.Done():
		case <-ctx.Done():
		}
	}
	return event, ok
}

// Stop ends the watch.
func (w *Watcher) Stop() {
	w.mesh.Lock()
	defer w.mesh.Unlock()
	w.mesh.watchers.Remove(&w.link)
	w.queue = nil
	notify(w.signal)
}
