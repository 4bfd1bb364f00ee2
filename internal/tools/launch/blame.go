package launch

import (
	"fmt"
	"time"
)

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

// blameTime is how long a rank whose departure has failed others has to print its error, and exit.
const blameTime = 10 * time.Second

func (l *launcher) rankExited(h *host, e *exit) {
	h.exited++
	how := fmt.Sprint("exited with status ", e.Status)
	if e.Signal != "" {
		how = "was killed by " + e.Signal
	}
	end := &ending{e.Status, fmt.Sprintf("rank %d on %v %s", e.Rank, h.login, how), e.Blamed, e.Affected}
	l.blame.ends[e.Rank] = end
	l.rankEnded(e.Rank, end)
}

func (l *launcher) hostLost(h *host, err error) {
	end, lost := &ending{status: statusFailed, text: fmt.Sprintf("%s on %v: %v", h.ranks(), h.login, err)}, noRank
	for _, s := range h.specs {
		if l.blame.ends[s.Rank] == nil {
			l.blame.ends[s.Rank], lost = end, s.Rank
		}
	}
	l.rankEnded(lost, end)
}

// rankEnded records a rank's end. It stops the job once the first failure is known for certain.
func (l *launcher) rankEnded(rank int, end *ending) {
	b := &l.blame
	if end.status != 0 {
		b.failures = append(b.failures, rank)
	}
	switch {
	case l.ending() || len(b.failures) == 0:
	case l.job.KeepGoing && end.status != 0:
		l.say("%s", end.text)
	case !l.job.KeepGoing:
		for _, failed := range []int{b.failures[0], b.failures[len(b.failures)-1]} {
			if first, pending := b.trace(failed); pending == noRank {
				l.stop(first.status, "%s", first.text)
				return
			}
		}
		if b.waited == nil {
			b.waited = time.After(blameTime)
		}
	}
	// A wire-up that is still under way can now never finish. One that is complete ignores this.
	l.root.fail(fmt.Errorf("%s before every rank had joined", end.text))
}

// stopAwaitingBlame stops waiting for a blamed rank, and ends the job on what is known.
func (l *launcher) stopAwaitingBlame() {
	b := &l.blame
	if b.waited == nil {
		return
	}
	b.waited = nil
	first, pending := b.trace(b.failures[0])
	l.stop(first.status, "%s, after rank %d, which has not exited, had left the job, revoked it or been lost", first.text, pending)
}
