package mesh

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"

	"github.com/sennit-go/sennit/internal/errs"
	"github.com/sennit-go/sennit/internal/mesh/handshake"
)

// The evidence of an exit. A firewall can reset and refuse connections, so neither is any.
//
// When a process exits, its kernel ends a socket with a FIN if nothing in it is unread. An exit
// socket carries no data, so it always ends that way. For a FIN to mean nothing else, a node that
// lives ends one only with a reset, from the moment that the request for it is sent or granted.

// A FIN can overtake the last messages. They are waited for until none has come for this many beats.
const lastWordsBeats = 3

var (
	errExited = errors.New("its process exited")
	errEnded  = errors.New("its process exited, or closed its node")
)

// abort closes a connection in its handshake, with a reset if it is a TCP one.
func abort(conn io.Closer) {
	if tcp, ok := conn.(interface{ SetLinger(seconds int) error }); ok {
		_ = tcp.SetLinger(0) // fails only once it is closed
	}
	_ = conn.Close()
}

// readExit looks at an exit socket between beats. l may be nil, or a probe.
func (p *Peer) readExit(l *sideLink) {
	if l != nil && l.kind == kindExit && !l.lent {
		l.read()
		p.noteExit(l)
	}
}

func (p *Peer) noteExit(l *sideLink) {
	if l.kind == kindExit && errors.Is(l.err, io.EOF) && !p.exited {
		p.exited, p.quiet = true, 0
	}
}

// leaveExit lets go of an exit socket when the session is over. A node that is closing keeps it, and
// sends the FIN once it has ceased to exist, for a peer that has missed its goodbye.
func (p *Peer) leaveExit(pa *path) {
	if m := p.mesh; pa.exit != nil && m.closing() && !errors.Is(p.Session.Err(), errs.ErrPeerLost) {
		m.lastExits, pa.exit = append(m.lastExits, pa.exit.socket), nil
	}
	p.dropSide(&pa.exit)
}

// checkExit ends the session of a peer that has exited, once its links have been read to their end.
// They may never end, if a path is cut, or if a child of the process still holds them.
func (p *Peer) checkExit() {
	switch {
	case p.isGone() || (p.shared || p.hasData()) && p.quiet < lastWordsBeats:
	case p.process.PID != 0 && p.process.Exited():
		p.bury(errExited)
	case p.exited:
		p.bury(errEnded)
	}
}

// afterHangUp takes the end of a shared-memory link's socket. A node that lives says why it leaves,
// in the ring, unless it has failed to take the link into use.
func (p *Peer) afterHangUp() {
	if p.drain(); p.isGone() {
		return
	}
	if p.ring.Traffic().BytesReceived > 0 || p.process.PID != 0 && p.process.Exited() {
		p.bury(errExited)
	} else {
		p.lose(errors.New("it hung up at the end of the handshake"))
	}
}

// checkSuccessor follows up another node's hello at the peer's own address. That shows an exit if
// the node proves itself, and has that address: a firewall may have redirected the connection to it.
func (p *Peer) checkSuccessor(ctx context.Context, at netip.AddrPort, successor handshake.Call) {
	m := p.mesh
	c, err := m.connect(ctx, at, connectPatience)
	if err != nil {
		return
	}
	defer c.hangUp()
	if c.greet(successor) != nil {
		return
	}
	if v, _, err := c.ask(&request{Mine: p.localTag, Kind: kindWhere}); err == nil && v.At == withoutZone(at) {
		m.Lock()
		defer m.Unlock()
		p.bury(fmt.Errorf("its address %v now answers as another node, %v", at, successor.Expect))
	}
}

// ReportExit ends the session on another process's word that the peer has exited. It needs the lock.
func (p *Peer) ReportExit(evidence error) { p.bury(evidence) }
