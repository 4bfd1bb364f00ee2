package job

import (
	"encoding/binary"
	"sync/atomic"
	"time"

	"github.com/sennit-go/sennit"
)

// Ranks that disagree on a collective may all end up waiting, with no message to show it. So a
// rank that has slept a while tells the one that it waits for which collective it is in, and that
// one compares it with its own. A collective that does not sleep pays nothing for this.

const (
	firstInquiry = 500 * time.Millisecond
	lastInquiry  = 8 * time.Second // between two, once the wait has been long
	remembered   = 64              // collectives
)

// An inquiry describes one of the sender's collectives.
type inquiry struct {
	Number uint64     `json:"number"`
	Tag    sennit.Tag `json:"tag"`
	Fields fields     `json:"fields"`
}

type inquirer struct {
	state   atomic.Uint64 // count and busy in one word, as each atomic write costs as much as all else
	digest  uint64        // of the last tag
	history [remembered]struct{ tag, rest atomic.Uint64 }
	asleep  bool

	// Under world.mu:
	timer *time.Timer
	asked int // the rank to ask, or -1
	gap   time.Duration
}

// start makes the tags depend on the host's byte order, in which elements travel.
func (q *inquirer) start() {
	q.history[0].tag.Store(uint64(binary.NativeEndian.Uint16([]byte{0, 1}) & 1))
	q.digest = mix(q.history[0].tag.Load())
}

// count gives the number of the group's collectives, with any that is under way.
func (q *inquirer) count() uint64 { return q.state.Load() >> 1 }

func (q *inquirer) busy() bool { return q.state.Load()&1 != 0 }

// recall gives a recent collective's signature, and the digest that went into its tag.
func (q *inquirer) recall(number uint64) (s signature, before uint64) {
	entry := &q.history[number%remembered]
	s.rest, before = entry.rest.Load(), mix(q.history[(number-1)%remembered].tag.Load())
	s.fields = fields(entry.tag.Load() ^ before ^ s.rest)
	return s, before
}

func (q *inquirer) inquiry(number uint64) inquiry {
	if number == 0 {
		return inquiry{}
	}
	s, before := q.recall(number)
	return inquiry{number, sennit.Tag(before ^ uint64(s.fields) ^ s.rest), s.fields}
}

func (r *run) inquireLater() {
	w := r.group.world
	w.mu.Lock()
	defer w.mu.Unlock()
	r.asleep, r.asked, r.gap = true, r.awaited, firstInquiry
	if r.timer == nil {
		r.timer = time.AfterFunc(r.gap, r.inquire)
	} else {
		r.timer.Reset(r.gap)
	}
}

func (r *run) stopInquiring() {
	w := r.group.world
	w.mu.Lock()
	defer w.mu.Unlock()
	r.asleep, r.asked = false, -1
	r.timer.Stop()
}

func (r *run) inquire() {
	g, w := r.group, r.group.world
	w.mu.Lock()
	defer w.mu.Unlock()
	if r.asked < 0 {
		return
	}
	if to := g.members[r.asked]; len(w.members[to].outbox) == 0 && w.members[to].peer.Load() != nil {
		current := r.inquiry(r.count())
		w.post(to, control{Group: g.id, Inquiry: &current})
	}
	r.gap = min(2*r.gap, lastInquiry)
	r.timer.Reset(r.gap)
}

// onInquiry needs world.mu.
func (g *Group) onInquiry(from int, theirs inquiry) {
	rank, isMember := g.rankOf[from]
	if !isMember || theirs.Number > g.run.count() {
		return
	}
	// The count is read again afterwards, as a later collective may have overwritten the history.
	if ours := g.run.inquiry(theirs.Number); ours.Tag != theirs.Tag && g.run.count()-theirs.Number < remembered-2 {
		g.revokeLocked(g.mismatch(theirs.Number, rank, theirs.Fields))
	}
}
