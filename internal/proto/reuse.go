package proto

import "math/bits"

// What a Core keeps for reuse, so that steady traffic allocates nothing. Each store has a bound, and
// is given up when it has lain unused for a while.

const (
	keptOps      = 1 << 14
	keptMessages = 1 << 13
	keptParts    = 64 // places in an operation's list
	opsInBatch   = 32
	idleBeats    = 5
)

func (c *Core) newOp(kind Kind, s *Session, tag uint64) *Op {
	op := c.freeOps
	if op == nil {
		op = c.moreOps()
	}
	c.reuse(op, kind, s, tag)
	return op
}

// DoneSend gives a send of n bytes that has succeeded.
func (c *Core) DoneSend(s *Session, tag uint64, n int) *Op {
	op := c.newOp(Send, s, tag)
	op.Len = n
	return op
}

// reuse takes op, which is the first of the free ones.
func (c *Core) reuse(op *Op, kind Kind, s *Session, tag uint64) {
	c.freeOps = op.next
	c.freeOpCount--
	op.kind, op.Session, op.Tag, op.Len = kind, s, tag, 0
}

// moreOps makes operations in batches, but only as many as may be kept: one that is kept holds its
// whole batch in memory.
func (c *Core) moreOps() *Op {
	count := 1
	if c.batchedOps < keptOps {
		count, c.batchedOps = opsInBatch, c.batchedOps+opsInBatch
	}
	batch := make([]Op, count)
	for i := range batch {
		batch[i].receive.Value = &batch[i]
		batch[i].next, c.freeOps = c.freeOps, &batch[i]
	}
	c.freeOpCount += len(batch)
	return c.freeOps
}

// Recycle is Free for a send or a receive that has succeeded.
func (c *Core) Recycle(op *Op) {
	op.Generation++
	op.Session = nil
	if c.freeOpCount < keptOps {
		op.next, c.freeOps = c.freeOps, op
		c.freeOpCount++
	} else {
		op.next = nil
	}
}

// An idleness notices that a store is not being used, at no cost to its users: the item that would
// be used next stays the same, and so does its generation.
type idleness[T any] struct {
	next       *T
	generation uint64
	beats      int
}

func (i *idleness[T]) lasts(next *T, generation uint64) bool {
	i.beats++
	if next != i.next || generation != i.generation {
		*i = idleness[T]{next: next, generation: generation}
	}
	return i.beats >= idleBeats
}

// trim gives up the stores that a burst has filled.
func (c *Core) trim() {
	if op := c.freeOps; c.freeOpCount > 2*opsInBatch && c.idleOps.lasts(op, op.Generation) {
		for ; op != nil; op = c.freeOps {
			c.freeOps, op.next = op.next, nil
		}
		c.freeOpCount, c.batchedOps, c.idleOps = 0, 0, idleness[Op]{}
	}
	if n := len(c.freeMessages); n > 0 && c.idleMessages.lasts(c.freeMessages[n-1], c.freeMessages[n-1].Generation) {
		c.freeMessages, c.payloads, c.idleMessages = nil, payloadPool{room: c.budget / 32}, idleness[Message]{}
	}
}

// charge gives what a payload of n bytes costs in credit: the size of the buffer that holds it.
func charge(n int) int {
	switch {
	case n > 16:
		return 1 << bits.Len(uint(n-1))
	case n > 0: // finding the highest bit is slow on some processors
		return 16
	}
	return 0
}

func sizeClass(n int) int { return bits.Len(uint(n-1) | 15) }

// payloadPool recycles the buffers of small messages, up to room bytes of them.
type payloadPool struct {
	free [17][][]byte
	room int
}

func (p *payloadPool) get(n int) []byte {
	if n == 0 {
		return nil
	}
	free := &p.free[sizeClass(n)]
	last := len(*free) - 1
	if last < 0 {
		return make([]byte, n, charge(n))
	}
	b := (*free)[last]
	(*free)[last], *free = nil, (*free)[:last]
	p.room += cap(b) + sliceBytes
	return b[:n]
}

const sliceBytes = 24

func (p *payloadPool) put(b []byte) {
	if cap(b) > 0 && cap(b)+sliceBytes <= p.room {
		p.room -= cap(b) + sliceBytes
		p.free[sizeClass(cap(b))] = append(p.free[sizeClass(cap(b))], b)
	}
}
