package mesh

import (
	"bytes"
	"errors"
	"net"
	"net/netip"

	"github.com/sennit-go/sennit/internal/base/safe"
	"github.com/sennit-go/sennit/internal/errs"
	"github.com/sennit-go/sennit/internal/links/shm"
	"github.com/sennit-go/sennit/internal/links/tcp"
	"github.com/sennit-go/sennit/internal/mesh/handshake"
	"github.com/sennit-go/sennit/internal/wire"
)

// The acceptor's side of a new link.

func (m *Mesh) admitTCP(conn tcp.Conn, v *visitor) {
	x, r := m.hear(conn, v)
	if r == nil || !m.settings.TCP {
		m.turnAway(x, v, verdict{Status: statusRejected, Reason: "its SENNIT_TRANSPORTS leaves out tcp"})
		_ = conn.Close()
		return
	}
	at := endsOf(conn)
	at.direct, at.encrypted = at.remote.Port() == r.Port, x.Encrypted()
	p := m.answer(x, r, v, at)
	if p == nil {
		_ = conn.Close() // unless answer has reset it
		return
	}
	socket, err := detach(conn, x, r.Kind)
	m.Lock()
	defer m.Unlock()
	if err != nil {
		m.log.Error("cannot keep a connection", "peer", p.ID, "error", err)
		p.tend()
		return
	}
	p.attach(socket, r, false, at)
}

func (m *Mesh) admitShm(conn shm.Conn, v *visitor) {
	defer conn.Release()
	if conn.Receive() != nil {
		m.turnAway(nil, v, verdict{})
		return
	}
	x, r := m.hear(conn, v)
	if r == nil || r.Yours != 0 || r.Kind != kindData {
		m.turnAway(x, v, verdict{Status: statusRejected, Reason: "shared memory cannot join a session"})
		return
	}
	if err := conn.Map(); err != nil {
		m.turnAway(x, v, verdict{Status: statusNoShm, Reason: err.Error()})
		return
	}
	p := m.answer(x, r, v, ends{})
	if p == nil {
		return
	}
	segment, err := conn.Detach()
	m.Lock()
	defer m.Unlock()
	if err != nil {
		m.log.Error("cannot keep a connection", "peer", p.ID, "error", err)
		p.lose(err)
		return
	}
	p.attachRing(segment)
}

// hear runs the handshake as far as the request. It gives nil if that fails.
func (m *Mesh) hear(conn net.Conn, v *visitor) (*handshake.Exchange, *request) {
	x, err := handshake.Accept(conn, &m.local, func(id wire.ID) string {
		m.Lock()
		defer m.Unlock()
		m.lobby.greet(v)
		if p := m.peers[id]; p != nil {
			return p.origin.serverName
		} else if f := m.foundings[id]; f != nil {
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

func (m *Mesh) turnAway(x *handshake.Exchange, v *visitor, why verdict) {
	if x != nil {
		_ = x.Send(why) // a courtesy
	}
	m.Lock()
	defer m.Unlock()
	m.lobby.leave(v)
}

// answer sends the verdict, and gives the peer that the link is to join, if any. Shared memory has no ends.
func (m *Mesh) answer(x *handshake.Exchange, r *request, v *visitor, at ends) *Peer {
	var p *Peer
	var said verdict
	shared := !at.local.IsValid()
	m.Lock()
	switch {
	case r.Kind == kindWhere:
		said.Status = statusOK
	case r.Kind != kindData && r.Kind != kindProbe && r.Kind != kindExit:
		said = verdict{Status: statusRejected, Reason: "it does not know that kind of link"}
	case r.Kind == kindExit && !at.direct:
		said.Status = statusProxied
	case r.Yours == 0:
		p, said = m.judgeNew(x, r, shared)
	default:
		p, said = m.judgeKnown(x, r)
	}
	if at.direct {
		said.At = withoutZone(at.local)
	}
	// Now, as the session stays even if this link breaks, and needs an address to judge it by.
	if from := at.remote.Addr(); p != nil && !shared && from.WithZone("") == r.From {
		p.proveReverse(from, at.direct)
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
	if abort(v.conn); shared {
		p.lose(errors.New("it hung up in the handshake"))
	}
	p.tend()
	return nil
}

// judgeNew decides on a request for a new session. When two nodes dial each other at once, the
// dial of the one with the lower identity stays.
func (m *Mesh) judgeNew(x *handshake.Exchange, r *request, shared bool) (*Peer, verdict) {
	if x.Reversed || r.Kind != kindData {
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

// ends are a TCP connection's two addresses, as this host sees them, and what its handshake showed.
type ends struct {
	local, remote netip.AddrPort
	// direct says that both ends see the same port for the dialler. A proxy has a port of its own, so
	// the two kernels then talk to each other, and a FIN comes from the other one.
	direct    bool
	encrypted bool
}

func withoutZone(at netip.AddrPort) netip.AddrPort {
	return netip.AddrPortFrom(at.Addr().WithZone(""), at.Port())
}

func endsOf(conn net.Conn) ends {
	return ends{local: tcp.AddrPort(conn.LocalAddr()), remote: tcp.AddrPort(conn.RemoteAddr())}
}

// detach ends a handshake. An exit socket carries nothing, so it needs no encryption.
func detach(conn tcp.Conn, x *handshake.Exchange, k kind) (tcp.Socket, error) {
	if k != kindExit {
		return x.Detach(conn)
	}
	socket, err := conn.Detach()
	if err != nil {
		abort(conn)
	}
	return socket, err
}
