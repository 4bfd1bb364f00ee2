package launch

import (
	"fmt"
	"time"
)

// blameTime is how long a rank whose departure has failed others has to say why, and exit.
const blameTime = 10 * time.Second

// An ending is a rank's exit, or the loss of its host.
type ending struct {
	status   int
	text     string
	blamed   []int
	affected bool
}

// A blame tells the first failure from those that it caused. The order of the exits does not: a
// rank that fails often leaves the job, which fails the others, before it prints its error.
type blame struct {
	endings  map[int]*ending
	failures []int            // ranks, in the order heard
	waited   <-chan time.Time // nil unless a blamed rank is awaited
}

const nobody = -1

// trace follows a rank's blame to the earliest failure, which may be its own. Unless that is certain,
// it also gives a rank on the way that still runs, and so may yet turn out to have failed before.
func (b *blame) trace(rank int) (first *ending, running int) {
	running = nobody
	var uncaused *ending
	harmless := map[int]bool{} // the ranks visited: true if one, and all that it blames, exited with 0
	var visit func(rank int) bool
	visit = func(rank int) bool {
		if known, visited := harmless[rank]; visited {
			return known
		}
		harmless[rank] = false
		e := b.endings[rank]
		if e == nil {
			if running == nobody {
				running = rank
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
			// Ranks blame each other when one left a subgroup, and then saw the others go.
			first = e
		}
		return harmless[rank]
	}
	if visit(rank); uncaused != nil {
		return uncaused, nobody
	}
	return first, running
}

// first gives the first failure as far as is known, or nil if there has been none.
func (b *blame) first() *ending {
	if len(b.failures) == 0 {
		return nil
	}
	first, _ := b.trace(b.failures[0])
	return first
}

func (l *launcher) rankExited(h *host, e *exit) {
	h.exited++
	how := fmt.Sprint("exited with status ", e.Status)
	if e.Signal != "" {
		how = "was killed by " + e.Signal
	}
	end := &ending{e.Status, fmt.Sprintf("rank %d on %v %s", e.Rank, h.login, how), e.Blamed, e.Affected}
	l.blame.endings[e.Rank] = end
	l.weigh(e.Rank, end)
}

func (l *launcher) hostLost(h *host, err error) {
	end, one := &ending{status: statusFailed, text: fmt.Sprintf("%s on %v: %v", h.ranks(), h.login, err)}, nobody
	for _, s := range h.seats {
		if l.blame.endings[s.Rank] == nil {
			l.blame.endings[s.Rank], one = end, s.Rank
		}
	}
	l.weigh(one, end)
}

// weigh ends the job once a failure is known that no other came before.
func (l *launcher) weigh(rank int, end *ending) {
	b := &l.blame
	if end.status != 0 {
		b.failures = append(b.failures, rank)
	}
	switch {
	case l.stopping || len(b.failures) == 0:
	case l.job.KeepGoing && end.status != 0:
		l.say("%s", end.text)
	case !l.job.KeepGoing:
		for _, failed := range []int{b.failures[0], b.failures[len(b.failures)-1]} {
			if first, running := b.trace(failed); running == nobody {
				l.stop(first.status, "%s", first.text)
				return
			}
		}
		if b.waited == nil {
			b.waited = time.After(blameTime)
		}
	}
	// A rendezvous that is complete does not mind, and one that is not can never be.
	l.meeting.cancel(fmt.Errorf("%s before every rank had joined", end.text))
}

// settle stops waiting for a blamed rank, and ends the job on what is known.
func (l *launcher) settle() {
	b := &l.blame
	if b.waited == nil {
		return
	}
	b.waited = nil
	first, running := b.trace(b.failures[0])
	l.stop(first.status, "%s, after rank %d, which has not exited, had left the job, revoked it or been lost", first.text, running)
}
