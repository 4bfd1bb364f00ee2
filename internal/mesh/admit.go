package mesh

import (
	"bytes"
	"errors"

	"github.com/sennit-go/sennit/internal/base/safe"
	"github.com/sennit-go/sennit/internal/errs"
	"github.com/sennit-go/sennit/internal/links/tcp"
	"github.com/sennit-go/sennit/internal/mesh/handshake"
	"github.com/sennit-go/sennit/internal/wire"
)

// The acceptor's side of a new link.

func (m *Mesh) admit(in incoming, v *backlogEntry) {
	defer in.release()
	if x, r := m.readRequest(in, v); r != nil {
		at, refusal := in.check(m, x, r)
		if refusal == nil {
			if p := m.answer(x, r, v, at); p != nil {
				in.join(p, x, r, at)
			}
			return
		}
		_ = x.Send(refusal) // the dialler may have gone
	}
	m.Lock()
	defer m.Unlock()
	m.backlog.leave(v)
}

// readRequest runs the handshake as far as the request. It gives nil if that fails.
func (m *Mesh) readRequest(in incoming, v *backlogEntry) (*handshake.Exchange, *request) {
	if in.begin() != nil {
		return nil, nil
	}
	conn := in.conn()
	x, err := handshake.Accept(conn, &m.local, func(id wire.ID) string {
		m.Lock()
		defer m.Unlock()
		m.backlog.greet(v)
		if p := m.peers[id]; p != nil {
			return p.origin.serverName
		} else if f := m.pending[id]; f != nil {
			return f.origin.serverName
		}
		return ""
	})
	if errors.Is(err, errs.ErrRejected) {
		m.log.Warn("rejected a connection", "from", conn.RemoteAddr(), "error", err)
		last := &rejection{from: "this host", cause: err}
		if from := tcp.AddrPort(conn.RemoteAddr()).Addr(); from.IsValid() {
			last.from = from.String()
		}
		m.rejected.Store(last)
	}
	r := new(request)
	// The dialler hangs up here if another of its attempts was quicker, or if it found itself.
	if err != nil || x.Receive(r) != nil || x.Peer == m.local.ID || r.Mine == 0 {
		return nil, nil
	}
	return x, r
}

type rejection struct {
	from  string
	cause error
}

// LastRejection gives the latest handshake that the node turned away, or a nil cause. It needs no lock.
func (m *Mesh) LastRejection() (from string, cause error) {
	if last := m.rejected.Load(); last != nil {
		return last.from, last.cause
	}
	return "", nil
}

// answer sends the verdict, and gives the peer that the link is to join, if any.
func (m *Mesh) answer(x *handshake.Exchange, r *request, v *backlogEntry, at ends) *Peer {
	var p *Peer
	var said verdict
	var chosen *endpoint
	if r.Yours == 0 && r.Kind == kindData && at.transport() == overTCP && len(r.About.Links) > 0 {
		chosen = m.answerOffers(v, r.About.Links)
	}
	if len(r.About.RDMA) > 0 && at.transport() == overTCP {
		m.openRDMA()
	}
	m.Lock()
	switch {
	case r.Kind == kindWhere:
		said.Status = statusOK
	case r.Kind != kindData && r.Kind != kindProbe && r.Kind != kindExit:
		said = verdict{Status: statusRejected, Reason: "it does not know that kind of link"}
	case r.Kind == kindExit && !at.direct:
		said.Status = statusProxied
	case r.Yours == 0:
		p, said = m.decideNew(x, r, at.transport(), chosen)
	default:
		p, said = m.decideKnown(x, r)
	}
	chosen.discard() // unless a new session has opened it
	if at.direct {
		said.At = withoutZone(at.local)
	}
	if p != nil {
		said.Mine, said.Generation, said.About = p.localNumber, r.Generation, p.about()
	}
	if p != nil && p.tcp != nil {
		// The session stays even if this link breaks, and then needs an address at which to look for the peer.
		if from := at.remote.Addr(); from.WithZone("") == r.From {
			p.tcp.proveReverse(from, at.direct)
		}
		p.tcp.generation = max(p.tcp.generation, r.Generation)
		said.Generation = p.tcp.generation
		if !p.tcp.wouldKeep(r, false) {
			p, said.Status = nil, statusCrossed
		}
	}
	m.Unlock()

	err := x.Send(said)

	m.Lock()
	defer m.Unlock()
	if stayed := m.backlog.leave(v); p == nil || stayed && err == nil {
		return p
	}
	abort(v.conn)
	if p.tcp == nil {
		p.lose(errors.New("it hung up in the handshake"))
	} else {
		p.tcp.maintain()
	}
	return nil
}

// decideNew decides on a request for a new session. When two nodes dial each other at once, the
// dial of the one with the lower identity stays.
func (m *Mesh) decideNew(x *handshake.Exchange, r *request, over transport, chosen *endpoint) (*Peer, verdict) {
	if x.Reversed || r.Kind != kindData {
		return nil, verdict{Status: statusRejected, Reason: "that kind of link cannot start a session"}
	}
	if p := m.peers[x.Peer]; p != nil {
		switch {
		case r.Mine > p.remoteNumber:
			p.lose(errors.New("it gave up on this connection, and made a new one"))
		case r.Mine < p.remoteNumber || p.tcp == nil && !p.initiator:
			return nil, verdict{Status: statusStale}
		case p.initiator:
			return nil, verdict{Status: statusCrossed}
		case over == overShm:
			return nil, verdict{Status: statusNoShm, Reason: "the connection began over TCP"}
		default: // our first verdict did not arrive
			return p, verdict{Status: statusOK}
		}
	}
	f := m.pending[x.Peer]
	switch {
	case m.closing():
		return nil, verdict{Status: statusLeaving}
	case r.Mine <= m.departures.tombstones.byPeer[x.Peer].remoteNumber:
		return nil, verdict{Status: statusStale}
	case f != nil && f.asking != nil && bytes.Compare(m.local.ID[:], x.Peer[:]) < 0:
		return nil, verdict{Status: statusCrossed}
	}
	p := m.newPeer(x.Peer, r.Mine, r.About, over)
	if over == overTCP {
		p.openAsAcceptor(chosen, r.About)
		p.noShm = safe.Clip(r.NoShm, mostTextBytes)
	}
	return p, verdict{Status: statusOK}
}

// decideKnown decides on a link for a session that the dialler already has.
func (m *Mesh) decideKnown(x *handshake.Exchange, r *request) (*Peer, verdict) {
	p := m.peers[x.Peer]
	if f := m.pending[x.Peer]; f != nil && f.number == r.Yours && x.Reversed && !m.closing() {
		// It took our request, and its verdict did not arrive.
		m.establish(f, r.Mine, r.About, overTCP)
		p = m.peers[x.Peer] // nil if its registered link has failed to open
	}
	switch {
	case p == nil || p.localNumber != r.Yours || p.remoteNumber != r.Mine:
		return nil, m.departures.tombstones.verdict(x.Peer, r)
	case p.tcp == nil || x.Reversed != p.initiator:
		return nil, verdict{Status: statusRejected, Reason: "that kind of link cannot join this session"}
	}
	return p, verdict{Status: statusOK}
}
