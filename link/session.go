package link

// Session is the protocol as a channel sees it. Any of its methods may call back into the channel.
type Session interface {
	// Deliver takes the next frame that has come, and keeps no reference to it. It reports false if the
	// channel had better stop reading for now: a caller has its message, or the session has gone.
	Deliver(frame []byte) (more bool)
	// Fail ends the session because the peer has sent what no correct peer would.
	Fail(cause error)
	// Received counts the numbered frames that have been delivered, and the whole messages among them.
	Received() (frames, messages uint64)
	// Schedule says that there may be room again. The next Flush has the session try.
	Schedule()
	// Flush sends what the node's sessions have due, and reports whether anything moved.
	Flush() bool

	// Transfers describes the large messages that are under way.
	Transfers() Transfers
	// Take gives the next range to send, of at most most bytes, and the memory of its whole message.
	// last says that no more of that message waits. Call it only if Transfers has NextBytes.
	Take(most int) (r Range, from *Buffer, last bool)
	// Sink gives the memory of the message that a range from the peer belongs to. The range fits in it,
	// and may cross its Parts. If it gives nil, drop the range.
	Sink(r Range) *Buffer
	// Arrived says that a range is in the buffer that Sink gave, which has not been released since.
	Arrived(r Range)

	// The rest are for a channel with a Queue, or one that Resends.

	// Transmitted says that the frames in the first so many bytes given to Send have left this host. It
	// reports whether that completed any send, and whether others still wait.
	Transmitted(bytes uint64) (completed, waiting bool)
	// Account counts bytes of memory that the channel has taken, or freed if negative, against the node's
	// buffer. It gives how much more the node's channels may take.
	Account(bytes int) (room int)
	// RequestAck has the peer acknowledge every frame so far.
	RequestAck()
	// Source gives the memory of a range that Take gave earlier, or nil if the peer no longer wants it.
	Source(r Range) *Buffer
	// Requeue hands back a range that may not have arrived. It reports whether Take will give it again.
	Requeue(r Range) bool
}
