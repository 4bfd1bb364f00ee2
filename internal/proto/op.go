package proto

import (
	"sync/atomic"

	"github.com/sennit-go/sennit/internal/base/chain"
	"github.com/sennit-go/sennit/internal/base/span"
	"github.com/sennit-go/sennit/internal/errs"
	"github.com/sennit-go/sennit/internal/proto/match"
	"github.com/sennit-go/sennit/link"
)

// Kind says what an operation does.
type Kind uint8

// The kinds.
const (
	Send     Kind = iota
	SyncSend      // completes only once matched
	Recv
	Peek       // reports a message and leaves it
	Claim      // takes a message, to be received later
	Take       // is Claim for a caller that will receive the message at once, so a close waits for it
	View       // is Recv, but gives the message to a Packer, or shows it to Op.use and copies it only if it has to
	deviceRecv // is Recv into device memory
	flush
	ping
	give // is Send of a buffer, to a peer that may be able to map it

	// On regions:
	openRegion
	put
	get
	atomicOp
	flushRemote
	closeRegion
	servePut // the owner's half of a transfer. It is not a user's, and is never begun.
	serveGet
)

type opState uint8

const (
	done      opState = iota
	queued            // a send, waiting for credit or for room in the channel
	unsent            // a small send, in the channel's queue, waiting to leave the host
	announced         // a send, waiting to be pulled or being pulled
	posted            // a receive, waiting for a message
	pulling           // a receive, matched to an announced message
	waiting           // a flush or a ping

	accessQueued  // in its session's queue of requests
	accessAsked   // waiting for its Reply
	accessMoving  // as a transfer
	accessWaiting // a remote's flush, or a region's close
)

// Notifier is told when an operation completes.
type Notifier interface{ Fire() }

// A bulkNotifier also wants to know when its receive begins to pull a message.
type bulkNotifier interface{ ExpectBulk() }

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
	bestEffort bool   // a notice: see notice.go
	unseen     bool   // its failure is counted: see undelivered.go
	copying    bool   // a receive that is in its session's Copier
	began      uint32 // Core.tick at begin
	load       int32  // its share of Core.load

	next    *Op // among the free ones
	limit   int // the longest message that a receive takes
	space   *Space
	receive match.Receive[Op]
	buffer  link.Buffer

	// A receive:
	use     func([]byte)
	message *Message // being pulled, or claimed

	// A send or a flush:
	flow       *flow
	queue      chain.Link[Op]     // in a list of its session's, as is a receive whose Pull is due
	order      uint64             // of a send, or of the put that it follows, or of the last of those before a flush
	eagerCount uint64             // Eager frames up to its own, or up to the last that a flush waits for
	frameEnd   uint64             // output.bytes after the frame of an unsent send
	inFlow     chain.Link[Op]     // in flow.queue, flow.announced, pulls.fenced or Core.accesses
	entry      *match.Message[Op] // in its flow's backlog, if that has an index
	flush      flushState

	// A rendezvous:
	announcement uint64   // the sequence number of a send's Announce
	pull         uint64   // the sequence number of the current Pull, or 0
	spans        span.Set // left to send, or received so far
	turn         int      // bytes taken since this send last went to the back, or that a Copier has copied

	segment *segment       // that a send holds
	ticket  *atomic.Uint64 // see share.go
	onDevice
	request *request // of an operation on a region
}

// Done reports whether the operation has completed.
func (op *Op) Done() bool { return op.state == done }

// Succeeded reports whether the operation has completed with no error.
func (op *Op) Succeeded() bool { return op.state == done && op.Err == nil }

// receives reports whether the operation takes a message's payload.
func (op *Op) receives() bool { return op.kind == Recv || op.kind == View }

// deliver gives a receive the whole of its message.
func (op *Op) deliver(payload []byte) {
	switch {
	case op.use != nil:
		op.use(payload)
	case op.buffer.Packer != nil:
		op.buffer.Packer.UnpackAt(payload, 0)
	default:
		copy(op.buffer.Bytes, payload)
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

func (c *Core) begin(op *Op, state opState) { c.beginWith(op, state, UrgentLoad) }

func (c *Core) beginWith(op *Op, state opState, load int32) {
	op.state, op.began, op.load = state, c.tick, load
	c.pending++
	c.load += int(load)
}

// complete ends an operation that has begun and is in no list.
func (c *Core) complete(op *Op, err error) {
	c.pending--
	c.load -= int(op.load)
	op.state, op.buffer.Bytes, op.buffer.Packer, op.use, op.space, op.Err = done, nil, nil, nil, nil, err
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
		if !op.hasBegun() {
			c.Abandon(op, errs.ErrCanceled)
		}
	case announced:
		op.Session.retract(op)
	case accessQueued:
		if op.request.reaching.mayCancel() {
			c.Abandon(op, errs.ErrCanceled)
		}
	}
}

// Abandon completes op at once, with cause unless it has completed already. It waits for any bulk
// move of its buffer, which is not touched again.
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
	case accessQueued, accessAsked, accessMoving, accessWaiting:
		c.abandonAccess(op, cause)
	}
}
