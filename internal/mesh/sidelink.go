package mesh

import "github.com/sennit-go/sennit/internal/links/tcp"

// Heartbeats that a stopped process has not read would fill its buffer in the end. After this many,
// the kernel's keepalive probes take over.
const mostUnanswered = 64

// A sideLink is a path's probe or its exit socket. It is looked at on each beat, and wakes nobody.
//
// A probe carries one byte a beat, so the other kernel answers on it even behind a full window. An
// exit socket carries nothing: see exit.go.
type sideLink struct {
	line
	peer    *Peer
	kind    kind
	doubted bool // the data link beside it broke, so the other end may have lost this one too
	lent    bool // to the beat, which uses the socket and the fields below without the lock
	dropped bool // meanwhile

	reading    tcp.Reading
	heard      bool
	err        error // the first, as a socket that was reset reads as ended from then on
	unanswered int
	buf        [2 * mostUnanswered]byte
	bufs       [1][]byte
}

// canSkip reports whether a path's idle sockets can be left alone on this beat. While heartbeats
// come, they are looked at only now and then.
func (p *Peer) canSkip(pa *path) bool {
	const everyBeats = 4
	return p.beats%everyBeats != 0 && pa.goodData() && pa.goodProbe() && pa.probe.heard
}

func (p *Peer) lendSides(lent []*sideLink) []*sideLink {
	p.beats++
	for _, pa := range p.paths {
		for _, l := range [...]*sideLink{pa.probe, pa.exit} {
			if l != nil && (l == pa.probe || !p.canSkip(pa)) {
				l.lent, lent = true, append(lent, l)
			}
		}
	}
	return lent
}

// look senses the socket, reads the peer's heartbeats, and sends ours.
func (l *sideLink) look() {
	l.reading = l.socket.Sense()
	if l.read(); l.kind == kindProbe && l.err == nil && l.unanswered < mostUnanswered {
		l.unanswered++
		l.buf[0], l.bufs[0] = 0, l.buf[:1]
		_, l.err = l.socket.Write(l.bufs[:])
	}
}

func (l *sideLink) read() {
	var n int
	if l.bufs[0] = l.buf[:]; l.err == nil {
		n, l.err = l.socket.Read(l.bufs[:])
	}
	if l.heard = n > 0; l.heard {
		l.unanswered = 0
	}
}

func (l *sideLink) giveBack() {
	l.lent = false
	if l.peer.noteExit(l); l.dropped {
		l.peer.mesh.discard(l.socket, true)
	}
}

// dropSide empties a place on a path. It always sends a reset, as a FIN would claim an exit.
func (p *Peer) dropSide(place **sideLink) {
	l := *place
	if *place = nil; l == nil {
		return
	}
	if l.dropped = true; !l.lent {
		p.readExit(l)
		p.mesh.discard(l.socket, true)
	}
}

func (p *Peer) dropBroken(pa *path) {
	for _, place := range [...]**sideLink{&pa.probe, &pa.exit} {
		if l := *place; l != nil && !l.lent && l.err != nil {
			p.dropSide(place)
		}
	}
}
