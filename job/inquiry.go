package job

import (
	"math/bits"
	"sync/atomic"
	"time"
)

// Ranks that disagree on a collective may all end up waiting, with no message to show it. So a
// rank that has slept a while tells the one that it waits for which collective it is in, and that
// one compares it with its own. A collective that does not sleep pays nothing for this.

const (
	firstInquiry = 500 * time.Millisecond
	lastInquiry  = 8 * time.Second // between two, once the wait has been long
	remembered   = 64              // collectives
)

type inquiry struct {
	Number    uint64    `json:"number"`
	Signature signature `json:"signature"`
}

type inquirer struct {
	count   atomic.Uint64 // of the group's collectives, this one included
	digest  uint64        // of all their signatures
	history [remembered]atomic.Uint64
	asleep  bool

	// Under world.mu:
	timer *time.Timer
	asked int // the rank to ask, or -1
	gap   time.Duration
}

// record numbers a collective.
func (q *inquirer) record(s signature) signature {
	number := q.count.Load() + 1
	if s.kind() == barrier {
		s |= signature(q.digest >> 13)
	}
	s |= signature(number) << numberShift
	q.history[number%remembered].Store(uint64(s))
	q.count.Store(number)
	q.digest = bits.RotateLeft64(q.digest^uint64(s), 29) * 0x9e3779b97f4a7c15
	return s
}

func (q *inquirer) recall(number uint64) signature {
	return signature(q.history[number%remembered].Load())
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
	if r.asleep {
		w := r.group.world
		w.mu.Lock()
		defer w.mu.Unlock()
		r.asleep, r.asked = false, -1
		r.timer.Stop()
	}
}

func (r *run) inquire() {
	g, w := r.group, r.group.world
	w.mu.Lock()
	defer w.mu.Unlock()
	if r.asked < 0 {
		return
	}
	if to := g.members[r.asked]; len(w.members[to].outbox) == 0 && w.members[to].peer.Load() != nil {
		number := r.count.Load()
		w.post(to, control{Group: g.id, Inquiry: &inquiry{number, r.recall(number)}})
	}
	r.gap = min(2*r.gap, lastInquiry)
	r.timer.Reset(r.gap)
}

// onInquiry needs world.mu.
func (g *Group) onInquiry(from int, theirs inquiry) {
	ours := g.run.recall(theirs.Number)
	rank, isMember := g.rankOf[from]
	if isMember && g.run.count.Load()-theirs.Number < remembered && ours.number() == uint8(theirs.Number) && ours != theirs.Signature {
		g.revokeLocked(g.mismatch(theirs.Number, rank, theirs.Signature))
	}
}
