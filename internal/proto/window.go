package proto

import "github.com/sennit-go/sennit/internal/base/cpu"

// A buffer that is given does not wait for its receive, so a fast giver could run its pool dry. It gets ahead of its
// peers by a window, which those that have its buffers share equally. A peer counts what it has taken on the giver's board.

const (
	mostWindowBytes  = 1 << 30
	leastBufferBytes = 256 << 10 // that a buffer counts for
	takenWord        = 0
	firstFreeWord    = 8 // on the next cache line
)

// window counts the buffers of one session, in bytes.
type window struct {
	given, knownTaken int64 // of those that this node has given
	taken             int64 // of the peer's
}

func windowCharge(size int) int64 { return int64(max(size, leastBufferBytes)) }

// mayGiveAtOnce reports whether a buffer need not wait for its receive: it fits the window, or takes no more memory than
// the peer has already, or nothing else waits to be taken.
func (s *Session) mayGiveAtOnce(e *export, size int) bool {
	p, sh := &s.core.pool, s.sharing
	if e.loans == sh.loans {
		return true
	}
	share := min(p.LimitBytes/4, mostWindowBytes) / p.borrowerCount
	if !e.segment.own { // all the stages of a pipeline draw on the first one's pool
		share /= 16
	}
	w, room := &sh.window, max(0, int64(share)-windowCharge(size))
	if w.given-w.knownTaken > room {
		w.knownTaken = int64(sh.boards.Ours[takenWord].Load())
	}
	return w.given-w.knownTaken <= room
}

// countTaken is for a buffer that no longer waits here.
func (s *Session) countTaken(size int) {
	if sh := s.sharing; sh.boards != nil {
		sh.window.taken += windowCharge(size)
		cpu.Release(&sh.boards.Theirs[takenWord], uint64(sh.window.taken))
	}
}
