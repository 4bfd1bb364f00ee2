package mesh

import (
	"net"
	"net/netip"

	"github.com/sennit-go/sennit/internal/links/tcp"
	"github.com/sennit-go/sennit/internal/mesh/handshake"
)

type tcpListener struct{ tcp.Listener }

func (l tcpListener) accept() (incoming, error) {
	conn, err := l.Accept()
	return tcpIncoming{conn}, err
}

type tcpIncoming struct{ tcp tcp.Conn }

func (in tcpIncoming) conn() net.Conn { return in.tcp }
func (in tcpIncoming) begin() error   { return nil }
func (in tcpIncoming) release()       { _ = in.tcp.Close() } // it may have been reset, or detached

func (in tcpIncoming) check(m *Mesh, x *handshake.Exchange, r *request) (ends, *verdict) {
	if !m.settings.TCP {
		return ends{}, &verdict{Status: statusRejected, Reason: "its SENNIT_TRANSPORTS leaves out tcp"}
	}
	at := endsOf(in.tcp)
	at.direct, at.encrypted = at.remote.Port() == r.Port, x.Encrypted()
	return at, nil
}

func (in tcpIncoming) join(p *Peer, x *handshake.Exchange, r *request, at ends) {
	socket, err := detach(in.tcp, x, r.Kind)
	p.mesh.Lock()
	defer p.mesh.Unlock()
	if err != nil {
		p.mesh.log.Error("cannot keep a connection", "peer", p.ID, "error", err)
		p.tcp.maintain()
		return
	}
	p.tcp.attach(socket, r, false, at)
}

// ends are a TCP connection's two addresses, as this host sees them, and what its handshake showed.
// They are zero for shared memory.
type ends struct {
	local, remote netip.AddrPort
	// direct says that both ends see the same port for the dialler. A proxy has a port of its own, so
	// the two kernels then talk to each other, and a FIN comes from the other one.
	direct    bool
	encrypted bool
}

func (e ends) transport() transport {
	if e.local.IsValid() {
		return overTCP
	}
	return overShm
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
