package progress

import "sync"

// turnBytes is how much bulk data one link moves before the others get a turn.
const turnBytes = 512 << 10

// move is the state of a link's bulk moves. While one runs, or the link has a tender, it is busy. It then
// stays hot, and nobody else polls, arms or watches it: that is left to the goroutine that moves the data.
type move struct {
	wanted  bool
	busy    bool
	copying sync.Mutex // held while the data moves
}

// WantMove says that s has bulk data to move. The next to poll or to leave calls its Mover.
func (s *Slot) WantMove() {
	s.move.wanted, s.engine.movesDue, s.engine.quickLeave = true, true, false
	s.Heat()
}

// Drain returns when no data is moving on s. It keeps the lock, which a move does not need.
func (s *Slot) Drain() {
	if s.move.busy {
		s.move.copying.Lock()
		defer s.move.copying.Unlock()
	}
}

// runMoves gives s one turn of bulk moves, each with the lock released. It reports whether any data moved,
// or a tender has been given the rest.
func (e *Engine) runMoves(s *Slot) bool {
	total := 0
	for total < turnBytes && !s.removed {
		if e.delegate(s) {
			return true
		}
		if !s.source.Claim() {
			break
		}
		s.move.busy = true
		s.move.copying.Lock()
		e.release()
		n := s.source.Move()
		s.move.copying.Unlock()
		if s.AfterMove != nil {
			s.AfterMove()
		}
		e.acquire()
		if s.move.busy = s.tended; !s.tended {
			e.interruptSpinner() // a spinner may have begun to watch without s
		}
		if s.source.Complete(); e.matched != nil {
			e.place(s)
		}
		if total += n; n > 0 {
			s.stalled, s.bulky = false, true
			e.attention.accessed = e.attention.accessed || e.attention.lingers
		}
	}
	if s.move.wanted = false; total == 0 {
		s.stall()
	}
	return total > 0
}

func (e *Engine) runDueMoves() {
	e.movesDue = false
	for i := 0; i < len(e.hot); i++ {
		if s := e.hot[i]; s.move.wanted && !s.move.busy {
			e.runMoves(s)
		}
	}
}
