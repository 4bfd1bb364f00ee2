package mesh

import (
	"github.com/sennit-go/sennit/internal/base/sys"
	"github.com/sennit-go/sennit/internal/links/tcp"
	"github.com/sennit-go/sennit/internal/progress"
)

// A dataLink joins a socket to the session and to the engine.
type dataLink struct {
	pathSocket
	set  *pathSet
	path *path
	*tcp.Link
	slot *progress.Slot

	// As of its last reading:
	sent    uint64
	waiting bool
}

func (s *pathSet) addData(pa *path, common pathSocket) {
	l := &dataLink{pathSocket: common, set: s, path: pa}
	l.slot = s.mesh.Engine.Add(l)
	if err := l.socket.Start(l.slot); err != nil {
		s.mesh.log.Error("cannot keep a connection", "peer", s.peer.ID, "error", err)
		s.mesh.discard(l.socket)
		return
	}
	if s.lastBreak != nil && !s.hasGoodData() {
		s.resumes++
		s.mesh.log.Info("resumed", "peer", s.peer.ID, "after", s.lastBreak)
	}
	if !common.ends.encrypted {
		s.encryptionState = somePlain
	} else if s.encryptionState == noLinkYet {
		s.encryptionState = allEncrypted
	}
	pa.data, l.Link = l, s.channel.Add(l.socket, host{l.slot, l.closed})
	if s.peer.Hint == nil {
		s.peer.chooseHint()
	}
	l.slot.Heat()
}

// chooseHint is for a peer with paths, whose links have changed.
func (p *Peer) chooseHint() {
	if p.registered != nil {
		return
	}
	p.Hint = nil
	for _, pa := range p.tcp.paths {
		if pa.data != nil {
			p.Hint = pa.data.slot
		}
	}
	if p.rdma != nil {
		if rail, ok := p.rdma.Primary().(host); ok {
			p.Hint = rail.Slot
		}
	}
}

// retire closes a link that is stale or has been replaced, after reading what it has delivered.
func (l *dataLink) retire() {
	l.Drain()
	if l.stale {
		l.set.lastBreak = errFellSilent
	}
	l.Close()
}

func (l *dataLink) Arm() bool { return !l.Busy() && l.socket.Arm(l.Blocked()) }
func (l *dataLink) Disarm()   {}
func (l *dataLink) Woken()    { l.socket.Woken() }

func (l *dataLink) Watch(w *progress.Watch) {
	l.socket.Watch(w, l.Blocked())
	if l.Busy() {
		w.Ready()
	}
}

func (l *dataLink) closed(err error) {
	s, p, m := l.set, l.set.peer, l.set.mesh
	l.path.data = nil
	p.chooseHint()
	// A reset reaches the peer at once, where a plain close would queue behind what is stuck.
	reset := !p.Session.Gone()
	l.slot.Remove(func() { l.socket.Close(reset) })
	m.running.Go(l.socket.Wait)
	if err != nil {
		s.lastBreak = sys.Plain(err)
		m.running.Go(s.afterBreak)
	}
}
