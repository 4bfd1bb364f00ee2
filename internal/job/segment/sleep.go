package segment

// A rank that is going to sleep says which post it waits for. That request is then taken exactly once:
// back by the sleeper, or else by the poster, which owes it a wake-up.

func (p Post) code() uint64 { return p.Round*MostRanks + uint64(p.Rank) }

// Sleep asks to be woken when p is made. The caller must then look at p again before it sleeps.
func (s *Segment) Sleep(p Post) {
	s.parts[p.Rank].sleepers.Add(1) // first, so that the count is never too low
	s.own.awaits.Store(p.code())
}

// CancelSleep takes back Sleep. It reports false if it is too late, and the wake-up is on its way.
func (s *Segment) CancelSleep(p Post) bool { return s.take(s.rank, p) }

// NextSleeper gives the first rank, from this one on, that must be woken for the post that has just
// been published, or -1. It gives each only once.
func (s *Segment) NextSleeper(from int) int {
	for rank := from; rank < len(s.parts); rank++ {
		if rank != s.rank && s.take(rank, s.Current(s.rank)) {
			return rank
		}
	}
	return -1
}

func (s *Segment) take(sleeper int, p Post) bool {
	awaits := &s.parts[sleeper].awaits
	taken := awaits.Load() == p.code() && awaits.CompareAndSwap(p.code(), 0)
	if taken {
		s.parts[p.Rank].sleepers.Add(-1)
	}
	return taken
}
