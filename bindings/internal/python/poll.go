//go:build cgo

package python

import (
	"slices"
	"time"

	"github.com/sennit-go/sennit/internal/settings"
)

// A loop that sleeps hears of a message only after two wake-ups, one of Go's thread and one of its own, and those cost more
// than a message does. So when an operation has to wait for a peer, its loop may poll the node for a while. The call itself
// first glances for the result. Then the port's flag stays up, so the loop looks at each of its turns, and does all its other
// work in between. Either is left out more and more often while it does not pay.

const (
	glanceTime   = 40 * time.Microsecond
	glancingTime = 200 * time.Microsecond // for which a task whose glances succeed may keep the loop from the others
	pollTime     = 500 * time.Microsecond // since the last news
	// A loop that takes longer than this to come back has better things to do, or has lost its core or the interpreter.
	idleTurnTime = 100 * time.Microsecond
	busyTurnTime = time.Millisecond // the same, after news
	mostSkipped  = 63
)

// A poller belongs to whoever has Python's interpreter lock.
type poller struct {
	nodes                  []*node // that the loop is polling
	news, turned, glancing time.Duration
	hadNews                bool // at the last turn, or since
	hits                   int  // results that this run of polling has brought
	polls, glances         backoff
}

var began = time.Now()

func clock() time.Duration { return time.Since(began) + 1 }

// A backoff skips about twice as many chances after each failure in a row.
type backoff struct{ penalty, skips int }

func (b *backoff) allows() bool {
	b.skips = max(b.skips-1, -1)
	return b.skips < 0
}

func (b *backoff) learn(paid bool) {
	if b.penalty = min(2*b.penalty+1, mostSkipped); paid {
		b.penalty = 0
	}
	b.skips = b.penalty
}

// expect is for an operation that waits for a peer.
func (p *port) expect(o *operation) {
	w := &p.poller
	if !p.watch(o.from) {
		return
	}
	now := w.news
	if w.glancing == 0 {
		w.glancing = now
	}
	if now-w.glancing < glancingTime && w.glances.allows() {
		for until := now + glanceTime; !o.isDone() && now < until; now = clock() {
			o.from.reactor.Look()
		}
		if w.glances.learn(o.isDone()); o.isDone() {
			w.hits++
		}
	}
	w.news, w.turned = now, now
}

// looked is for a call that has looked at a node.
func (p *port) looked(n *node) {
	if !p.watch(n) {
		n.reactor.Rest()
	}
}

// watch has the loop poll a node, unless that is unlikely to pay.
func (p *port) watch(n *node) bool {
	w, progress := &p.poller, n.reactor.Progress
	if progress == settings.ProgressBlock || len(w.nodes) == 0 && progress != settings.ProgressPoll && !w.polls.allows() {
		return false
	}
	if len(w.nodes) == 0 {
		w.hits = 0
		p.setPolling(true)
	}
	if !slices.Contains(w.nodes, n) {
		w.nodes = append(w.nodes, n)
	}
	w.news, w.hadNews = clock(), true
	w.turned = w.news
	return true
}

// poll is one turn of the loop's. It reports whether the loop goes on polling, and has found nothing.
func (p *port) poll() (idle bool) {
	w := &p.poller
	if w.glancing = 0; len(w.nodes) == 0 {
		return false
	}
	away, moved, endless := clock()-w.turned, false, false
	late := away > busyTurnTime || away > idleTurnTime && !w.hadNews
	for _, n := range w.nodes {
		moved = n.reactor.Look() || moved
		endless = endless || n.reactor.Progress == settings.ProgressPoll
	}
	answered := p.hasReplies()
	if w.turned, w.hadNews = clock(), moved || answered; w.hadNews {
		w.news = w.turned
	}
	if answered && !late {
		w.hits++
	}
	if (late || w.turned-w.news > pollTime) && (!endless || len(p.operations()) == 0) {
		w.polls.learn(w.hits > 1) // one saves less than the last wait has cost
		p.rest()
		return false
	}
	return !w.hadNews
}

func (p *port) rest() {
	w := &p.poller
	for _, n := range w.nodes {
		n.reactor.Rest()
	}
	clear(w.nodes)
	w.nodes = w.nodes[:0]
	p.setPolling(false)
}
