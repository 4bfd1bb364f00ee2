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
