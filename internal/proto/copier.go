package proto

import (
	"github.com/sennit-go/sennit/internal/base/chain"
	"github.com/sennit-go/sennit/internal/base/cpu"
)

// A Copier is the link.Mover that copies a session's messages from their segments, or exports, to their receives. It has work
// even after the session has gone, if the peer has left buffers that it had given.
type Copier struct {
	session *Session
	ops     chain.List[Op]
	moving  bool // from Claim to Complete
	claimed *Op  // nil if that receive has ended meanwhile
	from    []byte

	fetched  bool // the copy from an export is over, with this result
	fetchErr error
}

// Due reports whether Claim would succeed.
func (k *Copier) Due() bool { return !k.moving && !k.ops.Empty() }

func (k *Copier) add(op *Op) {
	op.turn, op.copying = 0, true
	k.ops.Push(&op.queue, op)
	k.session.sharing.link.WantCopy()
}

// remove returns when op's buffer and segment are not being touched.
func (k *Copier) remove(op *Op) {
	if k.claimed == op {
		k.session.sharing.link.DrainCopy()
		k.claimed = nil
	}
	op.copying = false
	k.ops.Remove(&op.queue)
}

// Claim implements link.Mover, as do Move and Complete.
func (k *Copier) Claim() bool {
	op := k.ops.Front()
	if op == nil || k.moving {
		return false
	}
	if k.moving, k.claimed = true, op; !op.exported {
		m := op.message
		k.from = m.segment.memory.Bytes[m.offset+op.turn:][:min(m.size-op.turn, cpu.PartBytes)]
	}
	return true
}

func (k *Copier) Move() int {
	if op := k.claimed; op.exported {
		k.fetched, k.fetchErr = k.session.awaitFetch(op)
		return op.Len
	} else if op.buffer.Packer != nil {
		op.buffer.Packer.UnpackAt(k.from, op.turn)
	} else {
		cpu.CopyPart(op.buffer.Bytes[op.turn:], k.from, op.Len)
	}
	return len(k.from)
}

func (k *Copier) Complete() {
	s, op, n := k.session, k.claimed, len(k.from)
	k.moving, k.claimed, k.from = false, nil, nil
	if op == nil {
		return
	}
	m := op.message
	if k.ops.Remove(&op.queue); op.exported {
		if op.copying = false; k.fetched {
			s.fetched(op, k.fetchErr)
			s.core.Flush()
		}
		return
	}
	if op.turn += n; op.turn < m.size {
		k.ops.Push(&op.queue, op)
		return
	}
	if op.copying = false; m.id == 0 || op.deviceErr() != nil || s.ticketOf(m).CompareAndSwap(m.id, 0) {
		s.core.pool.stats.CopiedOnce++
		s.finishPull(op)
	} else { // the sender may have changed the data. Its next frames say why.
		s.core.unshare(m)
		s.pulls.due.Push(&op.queue, op)
		s.touch()
	}
	s.core.Flush()
}

// failCopies ends the flow's receives that are copying whole messages, which outlast its other traffic.
func (fl *flow) failCopies(cause error) {
	if fl.session.sharing == nil {
		return
	}
	for op := fl.session.sharing.copier.ops.Front(); op != nil; {
		next := op.queue.Next()
		if op.message.flow == fl {
			fl.session.putBack(op, cause)
		}
		op = next
	}
}
