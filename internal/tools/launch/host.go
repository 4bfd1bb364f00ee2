package launch

import (
	"maps"
	"slices"

	"github.com/sennit-go/sennit/internal/base/ranklist"
)

// A host is what the launcher knows of one supervisor.
type host struct {
	contact
	local bool
	gone  chan struct{}

	// These belong to the launcher's loop.
	link    *link    // it no longer changes once the host has answered
	stopped bool     // it has been told to end its ranks, so their exits are no failures
	leaving *refusal // why its supervisor is ending its ranks unasked, and takes no more; or nil
	units   int      // how many it has of what [Job.counted] gives
	specs   []rankSpec
	running map[int]rankSpec // by rank; with replacements, and without the ranks that have exited
}

// An event is a host's report.
type event struct {
	host *host
	report
}

// send queues an order for this host alone.
func (h *host) send(o order) {
	o.To = h.Number
	h.link.send(o)
}

func (h *host) runningRanks() []int { return slices.Sorted(maps.Keys(h.running)) }

// ranks names those that are running, as "rank 2", "ranks 2-5" or "ranks 0,2-3".
func (h *host) ranks() string {
	return ranklist.Style{Separator: ",", ShortestRange: 2}.Text(h.runningRanks())
}

// receive takes a report on its link's goroutine. The ranks' output goes to the console, and most reports become events.
func (l *launcher) receive(m report) {
	if m.From < 1 || m.From > len(l.numbered) {
		return
	}
	switch h := l.numbered[m.From-1]; {
	case m.Output != nil:
		if err := l.console.write(*m.Output); err != nil {
			l.postFailure(h, "its output was lost: "+err.Error())
		}
	case m.InputTaken || m.InputRead > 0:
		l.input.advance(m.InputRead, m.InputTaken)
	default:
		l.post(event{h, m})
	}
}

// hostGone takes a host's last event.
func (l *launcher) hostGone(h *host, g *gone) {
	if g.Unreached && !h.stopped {
		// Many clusters let only the login host use ssh. If the host is at fault, this login will say how.
		err := l.connect(h)
		if err == nil {
			return
		}
		g.Failure = err.Error()
	}
	delete(l.hosts, h)
	close(h.gone)
	switch {
	case h.stopped: // the launcher has caused its errors, so they are ignored
	case g.Failure != "" && l.phase < running:
		l.stop(statusFailed, "%v: %s", h.Login, g.Failure)
	case len(h.running) > 0 && g.Failure != "":
		l.hostLost(h, g.Failure)
	case len(h.running) > 0 && l.job.Respawn > 0: // it was leaving when it was sent a replacement
		l.hostLost(h, "its supervisor has ended")
	}
	l.inspected(h, nil)
	if len(l.hosts) == 0 {
		l.settle()
		l.messages.Go(l.console.finish)
	}
}
