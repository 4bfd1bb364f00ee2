package mesh

import (
	"time"

	"github.com/sennit-go/sennit/internal/links/tcp"
	"github.com/sennit-go/sennit/internal/mesh/liveness"
)

// Heartbeats that a stopped process has not read would fill its buffer in the end. After this many,
// the kernel's keepalive probes take over.
const mostUnanswered = 64

// A sideSocket is a path's probe or its exit socket. It is looked at on each beat, and wakes nobody.
//
// A probe carries one byte a beat, so the other kernel answers on it even behind a full window. An
// exit socket carries nothing: see exit.go.
type sideSocket struct {
	pathSocket
	set     *pathSet
	kind    kind
	doubted bool // the data link beside it broke, so the other end may have lost this one too
	use     sideUse

	reading    tcp.Reading
	heard      bool
	brief      bool  // on this beat, a heartbeat will do in place of a reading
	unsensed   int   // heartbeats sent since the last reading
	overdue    int   // of those before this beat, the ones that its reading shows to be unacknowledged
	err        error // the first, as a socket that was reset reads as ended from then on
	unanswered int
	buf        [2 * mostUnanswered]byte
	bufs       [1][]byte
}

type sideUse uint8

const (
	sideIdle    sideUse = iota
	sideLent            // to the beat, which polls it without the lock
	sideDropped         // while lent, so the beat is to close it
)

// canSkip reports whether a path's idle sockets can be left alone on this beat. While heartbeats
// come, they are looked at only now and then.
func (s *pathSet) canSkip(pa *path) bool {
	const everyBeats = 4
	return s.beats%everyBeats != 0 && pa.goodData() && pa.goodProbe() && pa.probe.heard
}

func (s *pathSet) lendSides(lent []*sideSocket) []*sideSocket {
	s.beats++
	for _, pa := range s.paths {
		for _, l := range [...]*sideSocket{pa.probe, pa.exit} {
			if l != nil && (l == pa.probe || !s.canSkip(pa)) {
				l.use, l.brief, lent = sideLent, s.canSkip(pa), append(lent, l)
			}
		}
	}
	return lent
}

// poll reads the peer's heartbeats, senses the socket, and sends ours.
func (l *sideSocket) poll() {
	l.read()
	l.sense()
	if l.kind == kindProbe && l.err == nil && l.unanswered < mostUnanswered {
		l.unanswered++
		l.unsensed++
		l.buf[0], l.bufs[0] = 0, l.buf[:1]
		_, l.err = l.socket.Write(l.bufs[:])
	}
}

// sense asks the kernel, unless a heartbeat has come and nothing waited to be acknowledged at the last reading.
func (l *sideSocket) sense() {
	last := l.reading
	if l.overdue = 0; l.brief && l.heard && !last.Waiting {
		l.reading.Silence = liveness.Beat // at most
		return
	}
	if l.reading = l.socket.Sense(); l.reading.Waiting && !last.Waiting {
		l.overdue = l.unsensed - int(l.reading.Acked-last.Acked)
	}
	l.unsensed = 0
}

// observeProbe gives the silence that the beat's poll shows. Each heartbeat is a byte, so the count of those
// that are overdue tells how long the first has waited, however many readings were left out.
func (l *sideSocket) observeProbe(step time.Duration) time.Duration {
	if l.overdue > 0 {
		l.silence.Waited(time.Duration(l.overdue-1)*step, l.reading.Acked)
	}
	return l.observe(step, l.reading)
}

func (l *sideSocket) read() {
	var n int
	if l.err == nil {
		l.bufs[0] = l.buf[:]
		n, l.err = l.socket.Read(l.bufs[:])
	}
	l.heard = n > 0
	if l.heard {
		l.unanswered = 0
	}
}

func (l *sideSocket) giveBack() {
	l.set.noteExit(l)
	if l.use == sideDropped {
		l.set.mesh.discard(l.socket)
	}
	l.use = sideIdle
}

// dropSide empties a place on a path. It always sends a reset, as a FIN would claim an exit.
func (s *pathSet) dropSide(place **sideSocket) {
	l := *place
	*place = nil
	switch {
	case l == nil:
	case l.use == sideIdle:
		s.readExit(l)
		s.mesh.discard(l.socket)
	default:
		l.use = sideDropped
	}
}

func (s *pathSet) dropBroken(pa *path) {
	for _, place := range [...]**sideSocket{&pa.probe, &pa.exit} {
		if l := *place; l != nil && l.use == sideIdle && l.err != nil {
			s.dropSide(place)
		}
	}
}
