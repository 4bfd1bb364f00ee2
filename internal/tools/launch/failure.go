package launch

import (
	"fmt"
	"time"
)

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
