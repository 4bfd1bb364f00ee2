package recovery

import "time"

// shortestPause is less than any pause that a peer gives up in, however low its limit.
const shortestPause = 500 * time.Millisecond

// pauses notices when this process has been stopped. With a stall limit, the others give up on a rank
// that is stopped, and cannot tell it so if its links are full. When it resumes, they may have
// finished and exited, so their exits must not count towards a majority of its own.
type pauses struct {
	long         time.Duration // zero with no stall limit
	ran, resumed time.Time     // when this process was last seen to run, and to end a long pause
}

// track starts to look for pauses in which peers with this stall limit could give up.
func (p *pauses) track(w *World, limit time.Duration) {
	if limit == 0 {
		return
	}
	long := max(limit/2, shortestPause)
	*p = pauses{long: long, ran: time.Now()}
	w.Background.Go(func() {
		for sleep(w.Running, long/4) {
			w.Lock()
			p.note()
			w.Unlock()
		}
	})
}

func (p *pauses) note() {
	now := time.Now()
	if p.long > 0 && now.Sub(p.ran) >= p.long {
		p.resumed = now
	}
	p.ran = now
}

// endedWithin reports whether a long pause has ended so lately.
func (p *pauses) endedWithin(span time.Duration) bool {
	p.note()
	return !p.resumed.IsZero() && time.Since(p.resumed) < span
}
