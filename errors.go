package sennit

import "github.com/sennit-go/sennit/internal/errs"

// Errors to branch on, with [errors.Is]. A call whose context ends gives an error that matches the
// context's.
var (
	// ErrPeerClosed means that the peer, or its end of the space, was closed. See [ClosedError].
	ErrPeerClosed = errs.ErrPeerClosed
	// ErrPeerLost means that the peer went away without a goodbye. See [LostError].
	ErrPeerLost = errs.ErrPeerLost
	// ErrTruncated means that the buffer was too small. The message stays receivable, unless
	// [Space.DiscardTruncated] has been called. See [TruncatedError].
	ErrTruncated = errs.ErrTruncated
	// ErrClosed means that this process has closed the node, the peer or the space.
	ErrClosed = errs.ErrClosed
	// ErrCanceled is the result of a request that was cancelled or abandoned.
	ErrCanceled = errs.ErrCanceled
	// ErrWithdrawn means that the receive had matched a message whose send was then cancelled.
	ErrWithdrawn = errs.ErrWithdrawn
	// ErrSpent means that the request's result has been collected, that the claimed message has been used, or
	// that the buffer has been released or given. It is also the error for a request that another goroutine or a queue waits for.
	ErrSpent = errs.ErrSpent
	// ErrRejected means that a dial failed in a way that retrying would not mend, such as a wrong
	// secret, protocol version or certificate.
	ErrRejected = errs.ErrRejected
	// ErrNoRoom means that a [Buffer] does not fit within [Config.PoolBytes], or in what the host or
	// the control group has left. The error says which.
	ErrNoRoom = errs.ErrNoRoom
	// ErrNoRegion means that the [Region] has been closed, or that the key is not one of that peer's.
	ErrNoRegion = errs.ErrNoRegion
	// ErrOutOfRange means that an access does not lie within its region, or that an integer is not aligned.
	ErrOutOfRange = errs.ErrOutOfRange
	// ErrReadOnly means a write to a [ReadOnly] region, or the wish to let peers write to a buffer that is lent.
	ErrReadOnly = errs.ErrReadOnly
	// ErrDevice means that the driver has failed a copy of device memory, or the work that came before it. A
	// message whose receive fails so stays receivable. One whose send does is not delivered, and
	// a receive that had matched it gets [ErrWithdrawn].
	ErrDevice = errs.ErrDevice
)

// A LostError matches [ErrPeerLost]. Its fields are:
//
//	Peer   ID
//	Cause  error // the evidence, and the setting involved if there is one
//	Proven bool  // the evidence shows an exit; otherwise the peer may be running, out of reach
type LostError = errs.LostError

// A ClosedError matches [ErrPeerClosed], and [ErrClosed] too if this node did the closing. Its
// fields are:
//
//	Peer      ID
//	Local     bool   // this node closed the peer
//	Space     string // if only that space was closed
//	Withdrawn int    // messages that the peer gave up on because its Close ran out of time
type ClosedError = errs.ClosedError

// A TruncatedError matches [ErrTruncated]. Its fields are:
//
//	MessageBytes int
//	BufferBytes  int
type TruncatedError = errs.TruncatedError

// An UndeliveredError is how Flush and Close fail. It matches its cause. Its fields are:
//
//	Peer     ID
//	Messages int   // that the other process is not known to hold; some may have arrived
//	Cause    error // the context's error, or how the peer ended
type UndeliveredError = errs.UndeliveredError

// A DialError is how Dial fails. It matches its cause, and each attempt's error. Its fields are:
//
//	Addr    string
//	Tried   []Attempt
//	Cause   error
//	Refused bool // every place refused the connection, or answered as something else; a firewall can cause that
type DialError = errs.DialError

// An Attempt is what came of trying one address. Its fields are:
//
//	Addr string // "host:port", or "shared memory"
//	Err  error  // nil if the node answered there
type Attempt = errs.Attempt
