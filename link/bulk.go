package link

// A Mover moves a link's bulk data while the node's lock is released. After [Host.WantMove], the node
// repeats Claim, Move and Complete until Claim has nothing, or it is another link's turn.
//
// From Claim to Complete the link is not polled, but any other method of its channel may be called.
// One that needs the move to be over calls [Host.Drain].
type Mover interface {
	// Claim chooses the next range to move, in either direction. It reports false if there is none.
	Claim() bool
	// Move is called without the lock. It copies the range, or hands it to the kernel or a device, and
	// gives the number of bytes. It must not wait for the peer, nor call the session.
	Move() int
	// Complete records what Move has done.
	Complete()
}

// Range names part of a large message. A channel takes it to the peer with the data.
type Range struct {
	// Message and Pull name the message, and the receiver's request for it.
	Message, Pull uint64
	// Offset and Len place the range in its message, in bytes.
	Offset, Len int
}

// Transfers describe a session's large messages.
type Transfers struct {
	// NextBytes is the most that [Session.Take] would give now, and WaitingBytes all that waits for it.
	NextBytes, WaitingBytes int
	// Outgoing counts the messages that the peer has yet to finish, and Incoming those that receives
	// here are waiting for.
	Outgoing, Incoming int
}
