package proto

import "github.com/sennit-go/sennit/internal/wire"

// A small receive that nobody waits for gains nothing from being matched while its caller computes: its message
// waits in the ring or the socket, and as a rule its sender is done. To wake the background for it would cost both ends more
// than the message does. So each operation has a load, and work is urgent only once the loads add up.

const (
	// patientBytes is how much may be posted before that. It is a flow's least window of credit.
	patientBytes = 128 << 10
	// ReceiveLoad is added to a small receive's bytes.
	ReceiveLoad = 1 << 10
	// UrgentLoad is that of any other operation.
	UrgentLoad = patientBytes + 1
)

// Urgent reports whether work is under way that should not wait for the hand-over timer.
func (c *Core) Urgent() bool { return c.load > patientBytes }

// Stalls counts the times that a sender has been found waiting for this node: for a match, for credit, or for room in a ring.
func (c *Core) Stalls() uint64 { return c.stalls }

// NoteStall is for a link that has made room for a sleeping writer.
func (p *Port) NoteStall() { p.core.stalls++ }

// Patience gives how much load can be added before work is urgent.
func (c *Core) Patience() int { return patientBytes - c.load }

// loadOf is for a receive or a probe that has just been started.
func (sp *Space) loadOf(kind Kind, limit int) int32 {
	switch {
	case sp.Seldom:
		return 0
	case kind == Recv:
		return LoadOf(limit)
	}
	return UrgentLoad
}

// LoadOf gives the load of a receive that nobody waits for.
func LoadOf(bytes int) int32 {
	if bytes > wire.MaxEagerBytes {
		return UrgentLoad
	}
	return int32(bytes + ReceiveLoad)
}

// Attach has notify fire when op completes, which is urgent from now on. op must not be done.
func (c *Core) Attach(op *Op, notify Notifier) {
	if op.Notify = notify; op.load != 0 {
		c.urge(op)
	}
}

func (c *Core) urge(op *Op) {
	c.load += UrgentLoad - int(op.load)
	op.load = UrgentLoad
}
