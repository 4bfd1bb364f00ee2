package mesh

import (
	"github.com/sennit-go/sennit/internal/base/memory"
	"github.com/sennit-go/sennit/internal/links/shm/ring"
	"github.com/sennit-go/sennit/internal/progress"
	"github.com/sennit-go/sennit/internal/proto"
)

// A sharer is a ringLink as its session's [proto.Sharer]. A node's link to itself has every segment already.
type sharer ringLink

func (l *sharer) Boards() *ring.Boards {
	if l.segment == nil {
		return ring.LoopBoards()
	}
	return l.segment.Boards()
}

func (l *sharer) Pass(m *memory.Mapping) bool { return l.segment == nil || l.segment.Pass(m) }

func (l *sharer) Passed(wanted bool) *memory.Mapping {
	if l.segment == nil {
		return nil
	}
	defer l.slot.Heat() // for any wake-up that this takes from the doorbell
	return l.segment.Passed(wanted)
}

func (l *sharer) WantCopy()  { l.copySlot.WantMove() }
func (l *sharer) DrainCopy() { l.copySlot.Drain() }

// leftovers is the source that copies what a peer has given, once its link has closed.
type leftovers struct {
	*proto.Copier
	slot *progress.Slot
}

func newLeftovers(engine *progress.Engine, copier *proto.Copier) *progress.Slot {
	l := &leftovers{Copier: copier}
	l.slot = engine.Add(l)
	l.Poll()
	return l.slot
}

func (l *leftovers) Poll() bool {
	if l.Due() {
		l.slot.WantMove()
	}
	return false
}

func (l *leftovers) Watch(w *progress.Watch) {
	if l.Due() {
		w.Ready()
	}
}

func (l *leftovers) Arm() bool { return !l.Due() }
func (*leftovers) Disarm()     {}
func (*leftovers) Drain()      {}
func (*leftovers) Woken()      {}
