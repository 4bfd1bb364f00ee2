package launch

import "time"

// An ending is a rank's exit, or the loss of its host.
type ending struct {
	status   int
	text     string
	blamed   []int
	affected bool
}

// A blame tells the first failure from those that it caused. The order of the exits cannot, since a
// rank that fails often leaves the job, which fails the others, before it prints its error.
type blame struct {
	ends     map[int]*ending
	failures []int            // ranks, in the order heard
	waited   <-chan time.Time // nil unless a blamed rank is awaited
}

const noRank = -1

// trace follows the ranks that a failed rank blames, and those that they blame, to the earliest failure,
// which may be its own. A blamed rank that is still running may yet turn out to have failed earlier.
// Then trace also returns that rank, and otherwise noRank.
func (b *blame) trace(rank int) (first *ending, pending int) {
	pending = noRank
	var uncaused *ending       // a failure that no other explains, which ends the search
	harmless := map[int]bool{} // the ranks visited: true if one, and all that it blames, exited with 0
	var visit func(rank int) bool
	visit = func(rank int) bool {
		if known, visited := harmless[rank]; visited {
			return known
		}
		harmless[rank] = false
		e := b.ends[rank]
		if e == nil {
			if pending == noRank {
				pending = rank
			}
			return false
		}
		caused := false
		for _, blamed := range e.blamed {
			if uncaused == nil && !visit(blamed) {
				caused = true
			}
		}
		switch {
		case uncaused != nil:
		case e.status == 0:
			harmless[rank] = !caused
		case !caused:
			uncaused = e
		case first == nil || first.affected && !e.affected:
			// Ranks blame each other if one left a subgroup and then saw the others go. Prefer the unaffected one.
			first = e
		}
		return harmless[rank]
	}
	visit(rank)
	if uncaused != nil {
		return uncaused, noRank
	}
	return first, pending
}

// first gives the first failure as far as is known, or nil if there has been none.
func (b *blame) first() *ending {
	if len(b.failures) == 0 {
		return nil
	}
	first, _ := b.trace(b.failures[0])
	return first
}
