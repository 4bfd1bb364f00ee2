package node

import (
	"github.com/sennit-go/sennit/internal/progress"
	"github.com/sennit-go/sennit/internal/proto"
)

// lock is the engine's lock, with ways to release it that first write what the holder has queued.
// A messaging call begins with Enter and ends with FlushAndLeave, or with a plain Leave on a fast path
// that has queued nothing. A started send ends with GatherAndLeave, which may put the write off.
// Everything else, the mesh included, uses Lock and Unlock.
//
// Others may run while the holder is in [Node.await] or [Node.poll], so it must check any request
// again after those.
type lock struct {
	*engineLock
	core *proto.Core
}

type engineLock = progress.Lock

func (l *lock) Unlock() {
	if l.core.Dirty() {
		l.core.Flush()
		l.Wrote()
	}
	l.engineLock.Unlock()
}

func (l *lock) FlushAndLeave() {
	if l.core.Dirty() {
		l.core.Flush()
	}
	l.Leave(l.core.Urgent())
}

// GatherAndLeave is FlushAndLeave for a call that has started a send and will not wait for it. In a
// burst of small sends it puts the write off, so that one system call carries several.
func (l *lock) GatherAndLeave(send *proto.Op) { l.Gather(send.Session, send.Len) }

// Gather is GatherAndLeave for a send or an access of n bytes. s is nil if that has failed at its start.
func (l *lock) Gather(s *proto.Session, n int) {
	l.Starting()
	gathered := l.core.Dirty() && s != nil && s.Gather(n)
	l.Leave(gathered || l.core.Urgent())
}
