package launch

import (
	"fmt"
	"time"
)

// A death is the end of a rank that has failed, and may be replaced.
type death struct {
	host *host
	spec rankSpec
	end  *ending
	// owed is the rank whose failure counts unless a replacement is admitted, or noRank. That is a rank which
	// gave a status of its own: its program has said that something is wrong.
	owed int
}

// A healing is the state of [Job.Respawn].
type healing struct {
	wireUp  wireUpState
	held    []death     // until the wire-up's outcome is known
	used    int         // of Job.Respawn
	members int         // processes that run, and are no replacement that has yet to be admitted
	waiting map[int]int // what each of those replacements owes, by its rank
	closed  bool        // the hosts have been told that no more replacements will come
}

type wireUpState int

const (
	wireUpPending wireUpState = iota
	wireUpComplete
	wireUpFailed
)

// wiredUp takes the outcome of the wire-up.
func (l *launcher) wiredUp(err error) {
	if l.healing.wireUp = wireUpComplete; err != nil {
		l.healing.wireUp = wireUpFailed
	}
	l.heal()
}

// admitted takes the news that a replacement has become a member.
func (l *launcher) admitted(rank int) {
	if _, waiting := l.healing.waiting[rank]; waiting {
		delete(l.healing.waiting, rank)
		l.healing.members++
	}
}

// noteEnd decides whether a process's end is a death, which it then holds for heal.
func (l *launcher) noteEnd(h *host, spec rankSpec, end *ending) {
	g := &l.healing
	owed, waiting := g.waiting[spec.Rank]
	delete(g.waiting, spec.Rank)
	if !waiting {
		g.members--
		if owed = spec.Rank; end.killed {
			owed = noRank
		}
	}
	switch {
	case end.unstarted:
		l.failed(spec.Rank, "%s", end.text)
	case waiting && (g.closed || !end.killed):
		l.neverAdmitted(end, owed)
	case end.status != 0:
		g.held = append(g.held, death{h, spec, end, owed})
	}
}

// neverAdmitted handles a replacement that was dismissed, or has given up. Another would only do the same.
func (l *launcher) neverAdmitted(end *ending, owed int) {
	if owed != noRank {
		if len(l.blame.failures) == 0 && !l.ending() {
			l.say("no replacement for rank %d was admitted, so its failure stands", owed)
		}
		l.blame.failures = append(l.blame.failures, owed)
	}
	// If it gave up because the members have left the job, they are about to exit, and there is nothing to say.
	time.AfterFunc(lingerTime, func() {
		l.call(func() {
			if !l.healing.closed && !l.ending() {
				l.say("%s before it was admitted; it is not replaced", end.text)
			}
		})
	})
}

// heal replaces the ranks that have died, and lets the hosts finish once no member is left.
func (l *launcher) heal() {
	g := &l.healing
	if l.job.Respawn == 0 || l.ending() || g.wireUp == wireUpPending && g.members > 0 {
		return
	}
	for _, d := range g.held {
		if why := l.replace(d); why != "" {
			l.failed(d.spec.Rank, "%s; it is not replaced, since %s", d.end.text, why)
		}
	}
	g.held = nil
	if g.members == 0 && !g.closed {
		g.closed = true
		l.links.broadcast(order{Close: true})
	}
}

// failed records a death that stands.
func (l *launcher) failed(rank int, format string, args ...any) {
	l.blame.failures = append(l.blame.failures, rank)
	if !l.ending() {
		l.say(format, args...)
	}
}

// replace starts a process in a dead one's place, or says why not.
func (l *launcher) replace(d death) (whyNot string) {
	g := &l.healing
	switch {
	case g.wireUp == wireUpFailed:
		return "the ranks had not all joined"
	case g.members == 0 || g.closed:
		return "no other rank is left"
	case g.used == l.job.Respawn:
		return fmt.Sprintf("--respawn %d is used up", g.used)
	}
	h, spec := d.host, d.spec
	if !l.takesRanks(h) {
		if h = l.roomiest(spec.Program); h == nil {
			return "no host has room"
		}
		spec.Local = h.freeLocalRank()
	}
	spec.Rank = l.size + g.used
	g.used++
	g.waiting[spec.Rank], h.running[spec.Rank] = d.owed, spec
	h.send(order{Replace: &spec})
	l.say("%s; rank %d on %v replaces it (%d of %d)", d.end.text, spec.Rank, h.Login, g.used, l.job.Respawn)
	return ""
}
