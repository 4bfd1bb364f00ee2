package ring

// Pair is one process's two ends of a segment. Shared memory's channel owns it, and shows it to the
// protocol, whose fast path moves small messages with no call through an interface.
type Pair struct {
	Reader *Reader
	Writer *Writer
	// Bell wakes the peer. Call it when Advance or Commit says so.
	Bell func()
	// Claimed says that a bulk move is filling a reserved frame, so nothing else may use the Writer.
	Claimed bool
}
