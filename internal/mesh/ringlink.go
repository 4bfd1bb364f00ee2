package mesh

import (
	"github.com/sennit-go/sennit/internal/links/shm"
	"github.com/sennit-go/sennit/internal/links/shm/ring"
	"github.com/sennit-go/sennit/internal/progress"
	"github.com/sennit-go/sennit/internal/proto"
)

const loopBytes = 512 << 10

// A ringLink joins a pair of rings to the engine. A node's link to itself has one ring, in its own
// memory, and no line.
type ringLink struct {
	peer   *Peer
	link   *proto.Link
	reader *ring.Reader
	writer *ring.Writer
	line   shm.Line
	hungUp bool
	pulse  uint64
	slot   progress.Slot
}

func (p *Peer) attachRing(line shm.Line) {
	if p.isGone() {
		line.Close()
		return
	}
	reader, writer := line.Rings()
	l := p.addRing(reader, writer, line)
	if err := line.Start(p.mesh.Engine, &l.slot); err != nil {
		p.lose(err)
	}
}

func (p *Peer) attachLoop() {
	reader, writer := ring.Loop(loopBytes)
	p.addRing(reader, writer, nil)
}

func (p *Peer) addRing(reader *ring.Reader, writer *ring.Writer, line shm.Line) *ringLink {
	l := &ringLink{peer: p, reader: reader, writer: writer, line: line}
	l.slot.Source = l
	l.link = p.Session.AddRing(reader, writer, l)
	p.ring, p.Hint = l, &l.slot
	l.Heat()
	return l
}

func (l *ringLink) Poll() bool {
	if l.hungUp {
		l.peer.afterHangUp()
		l.peer.mesh.Core.Flush()
		return true
	}
	return l.link.Poll()
}

func (l *ringLink) Arm() bool {
	return !l.hungUp && !l.link.Busy() && l.reader.Sleep() && (!l.link.Blocked() || l.writer.Sleep())
}

func (l *ringLink) Disarm() {
	l.reader.Rouse()
	l.writer.Rouse()
}

func (l *ringLink) Woken() { l.hungUp = !l.line.Answer() }

func (l *ringLink) Watch(w *progress.Watch) {
	word, old, ready := l.reader.Watch()
	if w.Word(word, old); ready || l.link.Busy() {
		w.Ready()
	}
	if l.link.Blocked() {
		w.Word(l.writer.Watch())
	}
}

func (l *ringLink) Heat() { l.peer.mesh.Engine.Heat(&l.slot) }

func (l *ringLink) Bell() {
	if l.line == nil {
		l.Heat()
	} else {
		l.line.Bell()
	}
}

func (l *ringLink) Closed(error) {
	l.peer.Hint = nil
	l.peer.mesh.Engine.Remove(&l.slot, func() {
		if l.line != nil {
			l.line.Close()
		}
		l.reader, l.writer, l.line = nil, nil, nil
	})
}

// beat reports whether the peer's process has run since the last one.
func (l *ringLink) beat() bool {
	before := l.pulse
	l.pulse = l.writer.Pulse()
	return l.pulse != before
}
