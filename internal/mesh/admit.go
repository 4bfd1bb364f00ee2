package mesh

import (
	"bytes"
	"errors"
	"net"
	"net/netip"

	"github.com/sennit-go/sennit/internal/fault"
	"github.com/sennit-go/sennit/internal/handshake"
	"github.com/sennit-go/sennit/internal/safe"
	"github.com/sennit-go/sennit/internal/shm"
	"github.com/sennit-go/sennit/internal/transport"
	"github.com/sennit-go/sennit/internal/wire"
)

// The acceptor's side of a new link.

func (m *Mesh) admitTCP(conn transport.Conn, v *visitor) {
	x, r := m.hear(conn, v)
	if r == nil || !m.settings.TCP {
		m.turnAway(x, v, verdict{Status: statusRejected, Reason: "its SENNIT_TRANSPORTS leaves out tcp"})
		_ = conn.Close()
		return
	}
	p := m.answer(x, r, v, false)
	if p == nil {
		_ = conn.Close()
		return
	}
	socket, err := m.detach(conn, x, r.Probe)
	m.Lock()
	defer m.Unlock()
	if err != nil {
		m.log.Error("cannot keep a connection", "peer", p.ID, "error", err)
		p.tend()
		return
	}
	p.attach(socket, r, false, endsOf(conn))
}

func (m *Mesh) admitShm(conn shm.Conn, v *visitor) {
	defer conn.Release()
	if conn.Receive() != nil {
		m.turnAway(nil, v, verdict{})
		return
	}
	x, r := m.hear(conn, v)
	if r == nil || r.Yours != 0 || r.Probe {
		m.turnAway(x, v, verdict{Status: statusRejected, Reason: "shared memory cannot join a session"})
		return
	}
	if err := conn.Map(); err != nil {
		m.turnAway(x, v, verdict{Status: statusNoShm, Reason: err.Error()})
		return
	}
	p := m.answer(x, r, v, true)
	if p == nil {
		return
	}
	line, err := conn.Detach()
	m.Lock()
	defer m.Unlock()
	if err != nil {
		m.log.Error("cannot keep a connection", "peer", p.ID, "error", err)
		p.lose(err)
		return
	}
	p.attachRing(line)
}

// hear runs the handshake as far as the request. It gives nil if that fails.
func (m *Mesh) hear(conn net.Conn, v *visitor) (*handshake.Exchange, *request) {
	x, err := handshake.Accept(conn, &m.local, func(id wire.ID) string {
		m.Lock()
		defer m.Engine.Unlock()
		m.lobby.greet(v)
		if p := m.peers[id]; p != nil {
			return p.origin.serverName
		} else if f := m.foundings[id]; f != nil {
			return f.origin.serverName
		}
		return ""
	})
	if errors.Is(err, fault.ErrRejected) {
		m.log.Warn("rejected a connection", "from", conn.RemoteAddr(), "error", err)
	}
	r := new(request)
	// The dialler hangs up here if another of its attempts was quicker, or if it found itself.
	if err != nil || x.Receive(r) != nil || x.Peer == m.local.ID || r.Mine == 0 {
		return nil, nil
	}
	return x, r
}

func (m *Mesh) turnAway(x *handshake.Exchange, v *visitor, why verdict) {
	if x != nil {
		_ = x.Send(why) // a courtesy
	}
	m.Lock()
	defer m.Engine.Unlock()
	m.lobby.leave(v)
}

// answer sends the verdict, and gives the peer that the link is to join, if any.
func (m *Mesh) answer(x *handshake.Exchange, r *request, v *visitor, shared bool) *Peer {
	var p *Peer
	var said verdict
	m.Lock()
	if r.Yours == 0 {
		p, said = m.judgeNew(x, r, shared)
	} else {
		p, said = m.judgeKnown(x, r)
	}
	if p != nil && !shared {
		// Now, as the session stays even if this link breaks, and needs an address to judge it by.
		if from := endsOf(x.Conn).remote.Addr(); from.WithZone("") == r.From {
			p.proveReverse(from)
		}
	}
	if p != nil {
		p.generation = max(p.generation, r.Generation)
		said.Mine, said.Generation, said.About = p.localTag, p.generation, m.about()
		if !p.wouldKeep(r, false) {
			p, said.Status = nil, statusCrossed
		}
	}
	m.Unlock()

	err := x.Send(said)

	m.Lock()
	defer m.Unlock()
	if stayed := m.lobby.leave(v); p == nil || stayed && err == nil {
		return p
	}
	if shared {
		p.lose(errors.New("it hung up in the handshake"))
	}
	p.tend()
	return nil
}

// judgeNew decides on a request for a new session. When two nodes dial each other at once, the
// dial of the one with the lower identity stays.
func (m *Mesh) judgeNew(x *handshake.Exchange, r *request, shared bool) (*Peer, verdict) {
	if x.Reversed || r.Probe {
		return nil, verdict{Status: statusRejected, Reason: "that kind of link cannot start a session"}
	}
	if p := m.peers[x.Peer]; p != nil {
		switch {
		case r.Mine > p.remoteTag:
			p.lose(errors.New("it gave up on this connection, and made a new one"))
		case r.Mine < p.remoteTag || p.shared && !p.founder:
			return nil, verdict{Status: statusStale}
		case p.founder:
			return nil, verdict{Status: statusCrossed}
		case shared:
			return nil, verdict{Status: statusNoShm, Reason: "the connection began over TCP"}
		default: // our first verdict did not arrive
			return p, verdict{Status: statusOK}
		}
	}
	f := m.foundings[x.Peer]
	switch {
	case m.closing():
		return nil, verdict{Status: statusLeaving}
	case r.Mine <= m.graves.byPeer[x.Peer].remoteTag:
		return nil, verdict{Status: statusStale}
	case f != nil && f.asking != nil && bytes.Compare(m.local.ID[:], x.Peer[:]) < 0:
		return nil, verdict{Status: statusCrossed}
	}
	p := m.newPeer(x.Peer, r.Mine, r.About, shared)
	if !shared {
		p.noShm = safe.Clip(r.NoShm, mostTextBytes)
	}
	return p, verdict{Status: statusOK}
}

// judgeKnown decides on a link for a session that the dialler already has.
func (m *Mesh) judgeKnown(x *handshake.Exchange, r *request) (*Peer, verdict) {
	p := m.peers[x.Peer]
	if f := m.foundings[x.Peer]; f != nil && f.tag == r.Yours && x.Reversed && !m.closing() {
		// It took our request, and its verdict did not arrive.
		p = m.newPeer(x.Peer, r.Mine, r.About, false)
		p.found(f.origin)
	}
	switch {
	case p == nil || p.localTag != r.Yours || p.remoteTag != r.Mine:
		return nil, m.graves.verdict(x.Peer, r)
	case p.shared || x.Reversed != p.founder:
		return nil, verdict{Status: statusRejected, Reason: "that kind of link cannot join this session"}
	}
	return p, verdict{Status: statusOK}
}

// ends are a TCP connection's two addresses, as this host sees them.
type ends struct{ local, remote netip.AddrPort }

func endsOf(conn net.Conn) ends {
	return ends{transport.AddrPort(conn.LocalAddr()), transport.AddrPort(conn.RemoteAddr())}
}

// detach ends a handshake. A probe carries nothing but heartbeats, so it leaves TLS behind.
func (m *Mesh) detach(conn transport.Conn, x *handshake.Exchange, probe bool) (transport.Socket, error) {
	if m.local.TLS != nil && !probe {
		return transport.Pump(x.Conn, conn), nil
	}
	socket, err := conn.Detach()
	if err != nil {
		_ = conn.Close()
	}
	return socket, err
}
