package mesh

import (
	"github.com/sennit-go/sennit/internal/links/shm"
	"github.com/sennit-go/sennit/internal/links/shm/ring"
	"github.com/sennit-go/sennit/internal/progress"
	"github.com/sennit-go/sennit/internal/proto"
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

	// The session's copies take turns with the channel's moves, and have a slot of their own once the link has closed.
	copier   *proto.Copier
	copySlot *progress.Slot
	copying  bool // the latest claim was the copier's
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
	l.copier, l.copySlot = p.Session.Share((*sharer)(l)), l.slot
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
	if l.copier.Due() {
		l.slot.WantMove()
	}
	return l.Channel.Poll()
}

func (l *ringLink) Arm() bool { return !l.hungUp && !l.copier.Due() && l.Channel.Arm() }

func (l *ringLink) Watch(w *progress.Watch) {
	if l.Channel.Watch(w); l.copier.Due() {
		w.Ready()
	}
}

func (l *ringLink) Claim() bool {
	if (l.copying || !l.copier.Due()) && l.Channel.Claim() {
		l.copying = false
		return true
	}
	l.copying = l.copier.Claim()
	return l.copying
}

func (l *ringLink) Move() int {
	if l.copying {
		return l.copier.Move()
	}
	return l.Channel.Move()
}

func (l *ringLink) Complete() {
	if !l.copying {
		l.Channel.Complete()
	} else if l.copier.Complete(); l.copySlot != l.slot && l.copier.Due() { // the link closed during this move
		l.copySlot.WantMove()
	}
}

func (l *ringLink) Woken() { l.hungUp = !l.segment.ReadDoorbell() }

func (l *ringLink) closed(error) {
	l.peer.Hint = nil
	l.slot.Remove(func() {
		if l.segment != nil {
			l.segment.Close()
		}
		l.segment = nil
	})
	l.copySlot = newLeftovers(l.peer.mesh.Engine, l.copier)
}
