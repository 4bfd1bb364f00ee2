package mesh

import (
	"github.com/sennit-go/sennit/internal/links/shm"
	"github.com/sennit-go/sennit/internal/links/shm/ring"
	"github.com/sennit-go/sennit/internal/progress"
)

const loopBytes = 512 << 10

// A ringLink joins a shared-memory channel to the engine. A node's link to itself has one ring, in its
// own memory, and no shared segment.
type ringLink struct {
	*shm.Channel
	peer    *Peer
	segment shm.Segment
	hungUp  bool
	slot    *progress.Slot
}

// A host is a link's slot, with what to do when the link closes.
type host struct {
	*progress.Slot
	closed func(error)
}

func (h host) Closed(err error) { h.closed(err) }

func (p *Peer) attachRing(segment shm.Segment) {
	if p.isGone() {
		segment.Close()
		return
	}
	reader, writer := segment.Rings()
	l := p.addRing(reader, writer, segment)
	if err := segment.Start(l.slot); err != nil {
		p.lose(err)
	}
}

func (p *Peer) attachLoop() {
	reader, writer := ring.Loop(loopBytes)
	p.addRing(reader, writer, nil)
}

func (p *Peer) addRing(reader *ring.Reader, writer *ring.Writer, segment shm.Segment) *ringLink {
	l := &ringLink{peer: p, segment: segment}
	l.slot = p.mesh.Engine.Add(l)
	notify := l.slot.Heat
	if segment != nil {
		notify = segment.Notify
	}
	l.Channel = shm.NewChannel(reader, writer, notify, p.Session.Port(), host{l.slot, l.closed})
	p.Session.Attach(l.Channel)
	p.ring, p.Hint = l, l.slot
	l.slot.Heat()
	return l
}

func (l *ringLink) Poll() bool {
	if l.hungUp {
		l.peer.afterHangUp()
		l.peer.mesh.Core.Flush()
		return true
	}
	return l.Channel.Poll()
}

func (l *ringLink) Arm() bool { return !l.hungUp && l.Channel.Arm() }

func (l *ringLink) Woken() { l.hungUp = !l.segment.ReadDoorbell() }

func (l *ringLink) closed(error) {
	l.peer.Hint = nil
	l.slot.Remove(func() {
		if l.segment != nil {
			l.segment.Close()
		}
		l.segment = nil
	})
}
