package mesh

import (
	"errors"
	"fmt"
	"slices"

	"github.com/sennit-go/sennit/internal/errs"
	"github.com/sennit-go/sennit/internal/wire"
)

const (
	mostTombstones = 4096
	// mostUnreported is how many departed peers with undelivered messages Close names one by one.
	mostUnreported = 64
)

// departures is what a node keeps of the peers that have gone.
type departures struct {
	tombstones tombstones
	totals     Totals
	unreported []*Peer // with undelivered messages, and not closed by the caller
	untold     int     // more of those than fit
}

func (d *departures) add(p *Peer) {
	d.totals.add(p)
	d.tombstones.add(p.ID, tombstoneOf(p))
	d.unreported = slices.DeleteFunc(d.unreported, func(other *Peer) bool {
		other.told = other.Session.Outcome() != nil
		return !other.told
	})
	d.noteLosses(p)
}

// noteLosses keeps a peer for the node's Close to report on, if need be.
func (d *departures) noteLosses(p *Peer) {
	if p.told || p.Session.Outcome() == nil || !p.published && p.Session.Stats().MessagesSent == 0 {
		return
	}
	p.told = true
	if len(d.unreported) < mostUnreported {
		d.unreported = append(d.unreported, p)
	} else {
		d.untold, p.counted = d.untold+1, true
	}
}

// noteReported takes a peer's losses off what the node's Close will report.
func (m *Mesh) noteReported(p *Peer) {
	if d := &m.departures; !m.closing() {
		p.told = true
		d.unreported = slices.DeleteFunc(d.unreported, func(other *Peer) bool { return other == p })
		if p.counted {
			d.untold, p.counted = d.untold-1, false
		}
	}
}

// Forget frees a peer that has gone, unless messages of its are waiting. The caller has reported its losses.
// Only the tombstone stays. It needs the lock.
func (m *Mesh) Forget(id wire.ID) {
	record := m.departures.tombstones.byPeer[id]
	if p := record.last; p != nil && p.Session.Buffered() == 0 {
		m.noteReported(p)
		record.last = nil
		m.departures.tombstones.byPeer[id] = record
		m.arrivals.peers = slices.DeleteFunc(m.arrivals.peers, func(other *Peer) bool { return other == p })
	}
}

// takeLosses gives the error for the node's Close.
func (d *departures) takeLosses() error {
	for _, id := range d.tombstones.order { // a send may have been started after its peer had gone
		if p := d.tombstones.byPeer[id].last; p != nil {
			d.noteLosses(p)
		}
	}
	var failures []error
	for _, p := range d.unreported {
		failures = append(failures, p.Session.Outcome())
	}
	if d.untold > 0 {
		failures = append(failures, fmt.Errorf("messages to %d more peers are not known to be delivered", d.untold))
	}
	d.unreported = nil
	return errors.Join(failures...)
}

// A tombstone is what a peer is told if it redials a session that is over.
type tombstone struct {
	localNumber, remoteNumber uint64
	closed                    bool
	received                  uint64
	reason                    string
	last                      *Peer // the latest that the caller could know of
}

func tombstoneOf(p *Peer) tombstone {
	record := tombstone{localNumber: p.localNumber, remoteNumber: p.remoteNumber}
	_, record.received = p.Session.Port().Received()
	if p.published {
		record.last = p
	}
	var lost *errs.LostError
	switch {
	case errors.As(p.Session.Err(), &lost):
		record.reason = fmt.Sprintf("it gave up on this node, for this reason: %v", lost.Cause)
	case p.Session.Closed():
		record.closed = true
	default:
		record.reason = "it aborted the connection"
	}
	return record
}

// tombstones keeps the latest tombstone of each of the last mostTombstones peers, and of any others whose
// messages are still waiting.
type tombstones struct {
	byPeer map[wire.ID]tombstone
	order  []wire.ID
}

func (g *tombstones) add(id wire.ID, record tombstone) {
	if g.byPeer == nil {
		g.byPeer = map[wire.ID]tombstone{}
	}
	old, known := g.byPeer[id]
	if record.last == nil {
		record.last = old.last
	}
	if !known {
		g.order = append(g.order, id)
	}
	for looks := 0; len(g.order) > mostTombstones && looks < 2; looks++ {
		oldest := g.order[0]
		if last := g.byPeer[oldest].last; oldest == id || last != nil && last.Session.Buffered() > 0 {
			g.order = append(g.order, oldest)
		} else {
			delete(g.byPeer, oldest)
		}
		g.order = g.order[1:]
	}
	g.byPeer[id] = record
}

func (g *tombstones) verdict(id wire.ID, r *request) verdict {
	switch record := g.byPeer[id]; {
	case record.localNumber != r.Yours || record.remoteNumber != r.Mine:
		return verdict{Status: statusGone, Reason: "it does not know this connection"}
	case record.closed:
		return verdict{Status: statusClosed, Received: record.received}
	default:
		return verdict{Status: statusGone, Reason: record.reason}
	}
}
