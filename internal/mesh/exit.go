package mesh

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"

	"github.com/sennit-go/sennit/internal/errs"
	"github.com/sennit-go/sennit/internal/links/tcp"
	"github.com/sennit-go/sennit/internal/mesh/handshake"
)

// The evidence of an exit. A firewall can reset and refuse connections, so neither is any.
//
// When a process exits, its kernel ends a socket with a FIN if nothing in it is unread. An exit
// socket carries no data, so it always ends that way. For a FIN to mean nothing else, a node that
// lives ends one only with a reset, from the moment that the request for it is sent or granted.

// A FIN can overtake the last messages. They are waited for until none has come for this many beats.
const drainBeats = 3

var (
	errExited = errors.New("its process exited")
	errEnded  = errors.New("its process exited, or closed its node")
)

// abort closes a connection in its handshake, with a reset if it is a TCP one.
func abort(conn io.Closer) {
	if c, ok := conn.(tcp.Conn); ok {
		_ = c.SetLinger(0) // fails only once it is closed
	}
	_ = conn.Close()
}

// readExit looks at an exit socket between beats. l may be nil, or a probe.
func (s *pathSet) readExit(l *sideSocket) {
	if l != nil && l.kind == kindExit && l.use == sideIdle {
		l.read()
		s.noteExit(l)
	}
}

func (s *pathSet) readExits() {
	for _, pa := range s.paths {
		s.readExit(pa.exit)
	}
}

func (s *pathSet) noteExit(l *sideSocket) {
	if l.kind == kindExit && errors.Is(l.err, io.EOF) && !s.exited {
		s.exited, s.peer.quiet = true, 0
	}
}

// leaveExit lets go of an exit socket when the session is over. A node that is closing keeps it, and
// sends the FIN once it has ceased to exist, for a peer that has missed its goodbye.
func (s *pathSet) leaveExit(pa *path) {
	if m := s.mesh; pa.exit != nil && m.closing() && !errors.Is(s.peer.Session.Err(), errs.ErrPeerLost) {
		m.lastExits, pa.exit = append(m.lastExits, pa.exit.socket), nil
	}
	s.dropSide(&pa.exit)
}

// checkExit ends the session of a peer that has exited, once its links have been read to their end.
// They may never end, if a path is cut, or if a child of the process still holds them.
func (p *Peer) checkExit() {
	switch {
	case p.isGone() || p.mayDeliver() && p.quiet < drainBeats:
	case p.process.PID != 0 && p.process.Exited():
		p.loseExited(errExited)
	case p.sawFIN():
		p.loseExited(errEnded)
	}
}

// mayDeliver reports whether a link that carries frames is still open.
func (p *Peer) mayDeliver() bool {
	if p.registered != nil {
		return p.registered.working()
	}
	return p.tcp == nil || p.tcp.hasData()
}

func (p *Peer) sawFIN() bool { return p.tcp != nil && p.tcp.exited }

// afterHangUp takes the end of a shared-memory link's socket. A node that lives says why it leaves,
// in the ring, unless it has failed to take the link into use.
func (p *Peer) afterHangUp() {
	p.drain()
	if p.isGone() {
		return
	}
	if p.ring.Traffic().BytesReceived > 0 || p.process.PID != 0 && p.process.Exited() {
		p.loseExited(errExited)
	} else {
		p.lose(errors.New("it hung up at the end of the handshake"))
	}
}

// checkSuccessor follows up another node's hello at the peer's own address. That shows an exit if
// the node proves itself, and has that address: a firewall may have redirected the connection to it.
func (p *Peer) checkSuccessor(ctx context.Context, at netip.AddrPort, successor handshake.Target) {
	m := p.mesh
	c, err := m.connect(ctx, at, connectPatience)
	if err != nil {
		return
	}
	defer c.hangUp()
	if c.greet(successor) != nil {
		return
	}
	if v, err := c.ask(&request{Mine: p.localNumber, Kind: kindWhere}); err == nil && v.At == withoutZone(at) {
		m.Lock()
		defer m.Unlock()
		p.loseExited(fmt.Errorf("its address %v now answers as another node, %v", at, successor.Expect))
	}
}

// ReportExit ends the session on another process's word that the peer has exited. It needs the lock.
func (p *Peer) ReportExit(evidence error) { p.loseExited(evidence) }
