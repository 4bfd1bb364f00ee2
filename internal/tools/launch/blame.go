package launch

import (
	"fmt"
	"strings"
	"time"
)

// An ending is a rank's exit, or the loss of its host.
type ending struct {
	status   int
	text     string
	blamed   []int
	affected bool

	killed    bool // by a signal, as far as can be told behind a wrapper, or with its host
	unstarted bool // it is a replacement that could not be started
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

// name gives a process as the launcher's messages call it. A newcomer's rank is not the launcher's to choose.
func (l *launcher) name(h *host, ranks string) string {
	if l.job.Join != "" {
		ranks = strings.Replace(ranks, "rank", "newcomer", 1)
	}
	return fmt.Sprintf("%s on %v", ranks, h.Login)
}

func (l *launcher) rankExited(h *host, e *exit) {
	how := fmt.Sprint(" exited with status ", e.Status)
	if e.Signal != "" {
		how = " was killed by " + e.Signal
	} else if e.Unstarted != "" {
		how = ": " + e.Unstarted
	}
	const mostSignal = 64
	end := &ending{
		status: e.Status, text: l.name(h, fmt.Sprint("rank ", e.Rank)) + how, blamed: e.Blamed, affected: e.Affected,
		killed: e.Status > statusSignalBase && e.Status <= statusSignalBase+mostSignal, unstarted: e.Unstarted != "",
	}
	if h.leaving != nil && !end.unstarted { // even one that has caught the signal and exited with 0 was cut short
		end.status, end.killed = h.leaving.Status, true
		if e.Signal == "" {
			end.text += " when its supervisor was interrupted"
		}
	}
	l.record(h, e.Rank, end)
	l.judge(e.Rank, end)
}

func (l *launcher) hostLost(h *host, why string) {
	end, lost := &ending{status: statusFailed, text: l.name(h, h.ranks()) + ": " + why, killed: true}, h.runningRanks()
	if l.job.Respawn > 0 && !l.ending() {
		l.say("%s", end.text)
	}
	for _, rank := range lost {
		l.root.exited(rank)
		if l.job.Respawn > 0 { // each gets a line of its own
			end = &ending{status: statusFailed, text: l.name(h, fmt.Sprint("rank ", rank)) + " was lost", killed: true}
		}
		l.record(h, rank, end)
	}
	l.judge(lost[len(lost)-1], end)
}

func (l *launcher) record(h *host, rank int, end *ending) {
	spec := h.running[rank]
	delete(h.running, rank)
	l.blame.ends[rank] = end
	if l.job.Respawn > 0 {
		l.noteEnd(h, spec, end)
	}
}

// judge acts on an end that has been recorded. It stops the job once the first failure is known for certain.
func (l *launcher) judge(rank int, end *ending) {
	b := &l.blame
	if end.status != 0 && l.job.Respawn == 0 {
		b.failures = append(b.failures, rank)
	}
	switch {
	case l.job.Respawn > 0:
		l.heal()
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
