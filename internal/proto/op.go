package proto

import (
	"github.com/sennit-go/sennit/internal/base/chain"
	"github.com/sennit-go/sennit/internal/base/span"
	"github.com/sennit-go/sennit/internal/errs"
	"github.com/sennit-go/sennit/internal/proto/match"
)

// Kind says what an operation does.
type Kind uint8

// The kinds.
const (
	Send     Kind = iota
	SyncSend      // completes only once matched
	Recv
	Peek  // reports a message and leaves it
	Claim // takes a message, to be received later
	View  // is Recv, but shows the message to Op.use, and copies it only if it has to
	flush
	ping
)

type opState uint8

const (
	done      opState = iota
	queued            // a send, waiting for credit or for room on the link
	unsent            // a small send, in the log, waiting to leave the host
	announced         // a send, waiting to be pulled or being pulled
	posted            // a receive, waiting for a message
	pulling           // a receive, matched to an announced message
	waiting           // a flush or a ping
)

// Notifier is told when an operation completes.
type Notifier interface{ Fire() }

// Result is what a completed operation gives.
type Result struct {
	Session *Session // nil for a wildcard receive that matched nothing
	Tag     uint64
	Len     int
	Err     error
}

// Op is one operation. It is its starter's until Free, which needs it to be done.
type Op struct {
	Result
	// Notify, if set, fires once on completion.
	Notify Notifier
	// Generation changes at Free, which tells this use of the Op from the next.
	Generation uint64

	kind       Kind
	state      opState
	retracted  bool
	early      bool   // a send that is announced ahead of its turn
	awaited    bool   // a receive that was posted before its message was announced
	bestEffort bool   // a send whose failure is never owed
	unseen     bool   // its failure is counted in Session.undelivered until someone sees it
	began      uint32 // Core.tick at begin

	next    *Op
	left    int // a receive's limit, or the sends that a flush waits for
	buf     []byte
	space   *Space
	receive match.Receive[Op]
	use     func([]byte)

	parts   [][]byte // a gathered send has these in place of buf
	flow    *flow
	message *Message // being pulled, or claimed

	queue  chain.Link[Op]     // in Session.pushes, Session.pulls, Session.unsent or Session.flushes
	inFlow chain.Link[Op]     // in flow.queue or flow.announced
	entry  *match.Message[Op] // in its flow's backlog, if that has an index

	order uint64   // of a send, or of the last send before a flush
	id    uint64   // the sequence number of a send's announcement, or of a flush's Sync; an unsent send's count of Eager frames
	pull  uint64   // the sequence number of the current Pull, or 0
	spans span.Set // left to send, or received so far
	turn  int      // bytes pushed since this send last went to the back
	mark  uint64   // Eager frames that a flush needs acknowledged, or where an unsent send ends in the log
}

// Done reports whether the operation has completed.
func (op *Op) Done() bool { return op.state == done }

// Succeeded reports whether the operation has completed with no error.
func (op *Op) Succeeded() bool { return op.state == done && op.Err == nil }

// receives reports whether the operation takes a message's payload.
func (op *Op) receives() bool { return op.kind == Recv || op.kind == View }

// deliver gives a receive the whole of its message.
func (op *Op) deliver(payload []byte) {
	if op.use != nil {
		op.use(payload)
	} else {
		copy(op.buf, payload)
	}
}

// Claimed gives the message that a Claim took.
func (op *Op) Claimed() *Message { return op.message }

// Failed gives an operation that has failed with err.
func (c *Core) Failed(err error) *Op {
	op := c.newOp(Recv, nil, 0)
	op.Err = err
	return op
}

// Free recycles a completed operation whose result the caller has taken.
func (c *Core) Free(op *Op) {
	if op.Err != nil {
		op.TakeUnseen().MarkSeen()
		op.Err = nil
	}
	op.message = nil
	c.Recycle(op)
}

// UnseenFailure is a failed send that Flush and Close count until its sender has seen the error.
type UnseenFailure struct {
	session *Session // nil if nothing is owed
	flow    *flow    // nil if the session had forgotten it
}

// TakeUnseen is for a result that its caller will see only after Free.
func (op *Op) TakeUnseen() (d UnseenFailure) {
	if op.unseen {
		d = UnseenFailure{op.Session, op.flow}
	}
	op.unseen, op.flow = false, nil
	return d
}

// BestEffort stops Flush and Close from counting the failure of a send that has just been started.
func (op *Op) BestEffort() {
	if op.bestEffort = true; op.unseen {
		op.TakeUnseen().MarkSeen()
	}
}

// MarkSeen stops Close from reporting a failure that the sender saw before it called Close.
func (d UnseenFailure) MarkSeen() {
	if d.session == nil || d.session.closing || d.flow != nil && d.flow.space.closing {
		return
	}
	if d.session.undelivered--; d.flow != nil {
		d.flow.undelivered--
	}
}

func (c *Core) begin(op *Op, state opState) {
	op.state, op.began = state, c.tick
	c.pending++
}

// complete ends an operation that has begun and is in no list.
func (c *Core) complete(op *Op, err error) {
	c.pending--
	op.state, op.buf, op.use, op.space, op.Err = done, nil, nil, nil, err
	op.notify()
}

func (op *Op) notify() {
	if notify := op.Notify; notify != nil {
		op.Notify = nil
		notify.Fire()
	}
}

// Cancel completes op with ErrCanceled if it is unmatched. For an announced send only the peer
// knows that, so the outcome comes later.
func (c *Core) Cancel(op *Op) {
	switch op.state {
	case queued, posted:
		c.Abandon(op, errs.ErrCanceled)
	case announced:
		op.Session.retract(op)
	}
}

// Abandon completes op at once, with cause unless it has completed already. Its buffer is not
// touched again.
func (c *Core) Abandon(op *Op, cause error) {
	switch op.state {
	case queued, announced:
		op.Session.withdraw(op, cause)
	case unsent:
		op.Session.finishUnsent(op, cause)
	case posted:
		op.space.posted.Remove(&op.receive)
		c.complete(op, cause)
	case pulling:
		op.Session.putBack(op, cause)
	case waiting:
		op.Session.flushes.Remove(&op.queue)
		op.flow = nil
		c.complete(op, cause)
	}
}

// pieces appends n bytes of a send's payload, starting at from, to as many of vector's free
// places as they need or it has.
func (op *Op) pieces(vector [][]byte, from, n int) [][]byte {
	if op.buf != nil {
		return append(vector, op.buf[from:from+n])
	}
	for _, part := range op.parts {
		if from >= len(part) {
			from -= len(part)
			continue
		}
		part = part[from:min(len(part), from+n)]
		vector, from, n = append(vector, part), 0, n-len(part)
		if n == 0 || len(vector) == cap(vector) {
			break
		}
	}
	return vector
}

// copyOut fills dst with a send's payload, starting at from.
func (op *Op) copyOut(dst []byte, from int) {
	if op.buf != nil {
		copy(dst, op.buf[from:])
		return
	}
	for _, part := range op.parts {
		if from >= len(part) {
			from -= len(part)
			continue
		}
		if dst, from = dst[copy(dst, part[from:]):], 0; len(dst) == 0 {
			return
		}
	}
}
