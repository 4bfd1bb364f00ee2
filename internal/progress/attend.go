package progress

import "time"

// A peer's access needs no caller here, so there may be no spinner for it, and a wake-up takes several times as long
// as the access. So the background attends to the hot links for a while after one. It never yields its core, as nothing would
// wake it for a hot link. If no further access comes, it stays out of more and more of the next wake-ups: the peer may be waiting for this core.

const (
	attendTime  = 100 * time.Microsecond
	attendPolls = 4096 // at most, for a clock that stands still
	mostSkipped = 63
)

type attention struct {
	lingers       bool // it attends in the Block mode too, and after bulk moves as well
	accessed      bool
	until         time.Duration // or 0 if the background is not attending
	polls         int           // since anything moved
	backoff, skip int           // wake-ups
}

// Accessed says that a peer has just made an access, which others are likely to follow.
func (e *Engine) Accessed() { e.attention.accessed = true }

// attends reports whether the background should poll again, although it may have found nothing.
func (e *Engine) attends(moved bool) bool {
	a := &e.attention
	accessed := a.accessed
	switch a.accessed = false; {
	case e.mode == Block && !a.lingers || e.pace.oneProc || !accessed && a.until == 0:
		return false
	case accessed && a.until != 0:
		a.backoff = 0
	case accessed && a.skip > 0:
		a.skip--
		return false
	}
	now := e.now()
	if accessed || moved {
		a.until, a.polls = now+min(attendTime, e.pace.most), 0
	}
	if a.polls++; now >= a.until || a.polls > attendPolls || len(e.hot) == 0 {
		a.backoff = min(2*a.backoff+1, mostSkipped)
		a.until, a.skip = 0, a.backoff
		return false
	}
	if a.polls%16 == 0 && e.poller != nil { // no other processor may be free to hear the armed links
		e.poller.pollReady(e)
	}
	return true
}
