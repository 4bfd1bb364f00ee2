package ring

import "sync/atomic"

// BoardWords is the size of a board.
const BoardWords = 1024

// A Board has words on which two processes settle a matter at once, even if one of them is stopped. One
// side gives the words out, and both change them.
type Board [BoardWords]atomic.Uint64

// Boards are one process's view of a segment's two boards.
type Boards struct {
	Ours, Theirs *Board
	// Reached says that goroutines which nobody waits for may touch a board, for as long as they refer to
	// this. Watched says that a word is still in use once the link has closed. The segment's closer heeds both.
	Reached, Watched bool
	// HungUp reports whether the other side has closed its end. A side whose boards are watched does that only
	// once nothing refers to them, or by exiting. It may be called until this side has closed, or else if Watched is set.
	HungUp func() bool
}

// OpenBoards is [Open] for the boards.
func OpenBoards(segment []byte, side int) *Boards {
	return &Boards{Ours: boardOf(segment, side), Theirs: boardOf(segment, 1-side), HungUp: never}
}

// LoopBoards is [Loop] for the boards.
func LoopBoards() *Boards {
	board := new(Board)
	return &Boards{Ours: board, Theirs: board, HungUp: never}
}

func never() bool { return false }
