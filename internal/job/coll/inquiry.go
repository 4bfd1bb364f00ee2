package coll

import (
	"sync"
	"time"
)

// Ranks that disagree on a collective may all end up waiting, with no message to show it. So a
// rank that has slept a while tells the one that it waits for which collective it is in, and that
// one compares it with its own. A collective that does not sleep pays nothing for this.

const (
	firstInquiryGap = 500 * time.Millisecond
	maxInquiryGap   = 8 * time.Second
)

type inquirer struct {
	mu    sync.Mutex
	armed bool // only the collective's goroutine changes this, so that may read it without mu
	rank  int  // the one to ask
	gap   time.Duration
	timer *time.Timer
}

// inquireLater is called when a step is about to sleep. It starts the time to the first inquiry anew.
func (t *Team) inquireLater() {
	q := &t.inquirer
	q.mu.Lock()
	defer q.mu.Unlock()
	q.armed, q.rank, q.gap = true, t.execution.awaited, firstInquiryGap
	if q.timer == nil {
		q.timer = time.AfterFunc(q.gap, t.inquire)
	} else {
		q.timer.Reset(q.gap)
	}
}

func (t *Team) inquire() {
	q := &t.inquirer
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.armed {
		t.config.Group.Inquire(q.rank, t.Last())
		q.gap = min(2*q.gap, maxInquiryGap)
		q.timer.Reset(q.gap)
	}
}

func (q *inquirer) disarm() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.armed = false
	q.timer.Stop()
}
