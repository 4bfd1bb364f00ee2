package call

import "time"

// The reader runs the job that it has just admitted, because waking another goroutine would take
// longer than a small call does. Somebody else must then read:
//
//   - at once, unless the handler has lately been quick;
//   - otherwise only if the job is still running at two ticks of a timer, which runs only while
//     there are such jobs. The handler then has to be quick for a good while to be trusted again.
//
// All of this needs the endpoint's lock, except tick.
const (
	quickRun   = 10 * time.Microsecond
	reliefTick = time.Millisecond

	// A quick run adds one to a handler's trust.
	enoughTrust = 16
	mostTrust   = 256
	slowRunCost = 16
	reliefCost  = 512
)

type relief struct {
	lent    *job // what the reader is running, if it means to come back
	seen    *job // lent, at the last tick
	used    bool // since the last tick
	ticking bool
	timer   *time.Timer
}

// lend is called by the reader before it runs j.
func (e *endpoint) lend(j *job) {
	if j.line.handler.trust < enoughTrust {
		go e.read()
		return
	}
	r := &e.relief
	r.lent, r.used = j, true
	switch {
	case r.ticking:
	case r.timer == nil:
		r.timer = time.AfterFunc(reliefTick, e.tick)
	default:
		r.timer.Reset(reliefTick)
	}
	r.ticking = true
}

// reclaim reports whether the goroutine that ran j is still the reader.
func (e *endpoint) reclaim(j *job) bool {
	if e.relief.lent != j {
		return false
	}
	e.relief.lent = nil
	return true
}

func (e *endpoint) tick() {
	e.mu.Lock()
	defer e.mu.Unlock()
	r := &e.relief
	if r.lent != nil && r.lent == r.seen {
		r.lent.line.handler.trust -= reliefCost
		r.lent = nil
		go e.read()
	}
	r.seen, r.ticking, r.used = r.lent, r.used, false
	if r.ticking {
		r.timer.Reset(reliefTick)
	}
}

func (h *handler) learn(took time.Duration) {
	if took < quickRun {
		h.trust = min(h.trust+1, mostTrust)
	} else if h.trust > 0 {
		h.trust -= slowRunCost
	}
}
