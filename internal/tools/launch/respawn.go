package launch

import (
	"fmt"
	"time"

	"github.com/sennit-go/sennit/internal/boot/directory"
)

// A death is the end of a rank that has failed, and may be replaced.
type death struct {
	host *host
	spec rankSpec
	end  *ending
	owed int // the member whose place is empty: this process, or the one that it was to replace
}

// A healing is the state of [Job.Respawn].
type healing struct {
	wireUp  wireUpState
	held    []death     // until the wire-up's outcome is known
	used    int         // of Job.Respawn
	started int         // replacements, with those that were not counted as used
	members int         // processes that run, and are no replacement that has yet to be admitted
	waiting map[int]int // what each of those replacements owes, by its rank
	closed  bool        // the hosts have been told that no more replacements will come

	lastCall <-chan time.Time // nil unless no member is left, and a replacement may yet turn out to be one
	dropped  map[int]bool     // the ranks that the others have agreed to go on without
	unfilled []int            // killed members for which no replacement was admitted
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
		l.healing.lastCall = nil
		l.heal()
	}
}

// noteEnd decides whether a process's end is a death, which it then holds for heal.
func (l *launcher) noteEnd(h *host, spec rankSpec, end *ending) {
	g := &l.healing
	owed, waiting := g.waiting[spec.Rank]
	delete(g.waiting, spec.Rank)
	if !waiting {
		g.members--
		owed = spec.Rank
	} else if !l.takesRanks(h) { // as when the ranks of a host that shuts down get their signal before its supervisor does
		g.used--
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
	if l.blame.ends[owed].killed {
		l.healing.unfilled = append(l.healing.unfilled, owed)
	} else { // its program has said that something is wrong
		l.stands(owed)
	}
	// If it gave up because the members have left the job, they are about to exit, and there is nothing to say.
	time.AfterFunc(lingerTime, func() {
		l.call(func() {
			if l.healing.members > 0 && !l.healing.closed && !l.ending() {
				l.say("%s before it was admitted; it is not replaced", end.text)
			}
		})
	})
}

// stands records the failure of a member whose place has stayed empty.
func (l *launcher) stands(rank int) {
	if len(l.blame.failures) == 0 && !l.ending() {
		l.say("no replacement for rank %d was admitted, so its failure stands", rank)
	}
	l.blame.failures = append(l.blame.failures, rank)
}

// settle judges the killed members whose places have stayed empty, now that every host has made its last report.
func (l *launcher) settle() {
	for _, rank := range l.healing.unfilled {
		if !l.healing.dropped[rank] {
			l.stands(rank)
		} else if !l.ending() {
			l.say("no replacement for rank %d was admitted, and the job went on without it", rank)
		}
	}
}

// heal replaces the ranks that have died, and lets the hosts finish once no member is left.
func (l *launcher) heal() {
	g := &l.healing
	if l.job.Respawn == 0 || l.ending() || g.wireUp == wireUpPending && g.members > 0 {
		return
	}
	if g.members == 0 && len(g.waiting) > 0 && !g.closed {
		// The last member may have admitted one, which the launcher hears only when its Join returns.
		if g.lastCall == nil {
			g.lastCall = time.After(lingerTime)
		}
		return
	}
	for _, d := range g.held {
		if why := l.replace(d); why != "" {
			l.failed(d.spec.Rank, "%s; it is not replaced, since %s", d.end.text, why)
		}
	}
	g.held = nil
	if g.members == 0 && !g.closed {
		l.closeDoor()
	}
}

// closeDoor has the hosts dismiss the replacements that are still waiting, and finish.
func (l *launcher) closeDoor() {
	l.healing.closed, l.healing.lastCall = true, nil
	l.links.broadcast(order{Close: true})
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
	case (g.members == 0 || g.closed) && l.job.Admit: // it cannot tell whether any newcomer still runs
		return "this launcher has no other rank left"
	case g.members == 0 || g.closed:
		return "no other rank is left"
	case g.used == l.job.Respawn:
		return fmt.Sprintf("--respawn %d is used up", g.used)
	case l.size+g.started == directory.MostRanks:
		return "the job has used every rank number"
	}
	h, spec := d.host, d.spec
	if !l.takesRanks(h) {
		if h = l.roomiest(spec.Program); h == nil {
			return "no host has room"
		}
		spec.Local = h.freeLocalRank()
	}
	spec.Rank = l.size + g.started
	g.started++
	g.used++
	g.waiting[spec.Rank], h.running[spec.Rank] = d.owed, spec
	h.send(order{Replace: &spec})
	l.say("%s; rank %d on %v replaces it (%d of %d)", d.end.text, spec.Rank, h.Login, g.used, l.job.Respawn)
	return ""
}
