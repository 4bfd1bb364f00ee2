package job

import "time"

// With a stall limit, the others give up on a rank that is stopped, and cannot tell it so if its links
// are full. When it resumes, they may have finished and exited. So it keeps track of its own pauses.

// shortestPause is less than any pause that a peer gives up in, however low its limit.
const shortestPause = 500 * time.Millisecond

// pauses is under world.mu.
type pauses struct {
	long         time.Duration // zero with no stall limit
	ran, resumed time.Time     // when this process was last seen to run, and to end a long pause
}

// trackPauses starts to look for pauses in which peers with this stall limit could give up.
func (w *world) trackPauses(limit time.Duration) {
	if limit == 0 {
		return
	}
	long := max(limit/2, shortestPause)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.pauses = pauses{long: long, ran: time.Now()}
	w.running.Go(func() {
		for w.ctx.Err() == nil {
			select {
			case <-w.ctx.Done():
			case <-time.After(long / 4):
				w.mu.Lock()
				w.pauses.note()
				w.mu.Unlock()
			}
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
