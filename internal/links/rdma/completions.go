package rdma

import (
	"github.com/sennit-go/sennit/internal/links/rdma/nic"
	"github.com/sennit-go/sennit/internal/progress"
)

// spinLooks is how often a waiting caller finds the completion queue empty before it asks for a wake-up,
// which costs an interrupt and system calls.
const spinLooks = 256

// A request's ID has its rail's id in the high half, which a receive's lacks. A read's low half is its
// place in the window.
const sendRequest = window

func (r *rail) requestID(low int) uint64 { return uint64(r.id)<<32 | uint64(low) }

// completions is a device's completion queue. Whichever of its rails is polled sorts it for them all.
// That only makes notes in the rails and heats them, so it may be done within a call from a session.
type completions struct {
	batch   [32]nic.Completion
	taken   []nic.Completion // from the queue, and not yet sorted
	pollErr error
	armed   bool
	full    bool // the last batch was, so the queue may have more that will raise no event
	looks   int  // since the last request or completion
}

func (d *device) take() {
	if len(d.taken) == 0 && d.err == nil && d.pollErr == nil {
		var n int
		n, d.pollErr = d.nic.Poll(d.batch[:])
		d.taken, d.full = d.batch[:n], n == len(d.batch)
	}
}

// poll sorts one batch, and gives its size.
func (d *device) poll() int {
	d.take()
	n := len(d.taken)
	for len(d.taken) > 0 {
		c := d.taken[0]
		d.taken, d.looks = d.taken[1:], 0
		d.sort(&c)
	}
	if d.pollErr != nil {
		d.fail(d.pollErr)
	}
	return n
}

// drain sorts all that the queue had when it was called.
func (d *device) drain() {
	for n, total := 1, 0; n > 0 && total <= d.size.Completions; total += n {
		n = d.poll()
	}
}

func (d *device) sort(c *nic.Completion) {
	id, low := uint32(c.ID>>32), uint32(c.ID)
	r := d.rails[id]
	if id == 0 {
		r = d.queues[c.Queue]
	}
	switch {
	case id == 0 && (r == nil || r.gone || c.Err != nil):
		d.repost(low)
	case id == 0:
		r.onMessage(low, c.Bytes)
	case r == nil || r.err != nil || c.Err != nil:
	case low == sendRequest:
		r.popSend()
	default:
		r.onRead(&r.in[low])
	}
	if r != nil && c.Err != nil {
		r.fail(c.Err)
	} else if r != nil {
		r.heat()
	}
}

// arm reports false if there are completions to sort. It must heat nothing, as the engine is going through its hot links.
func (d *device) arm() bool {
	if !d.armed && d.err == nil && d.pollErr == nil && len(d.taken) == 0 {
		d.armed, d.pollErr = true, d.nic.Arm()
		d.take()
	} else if d.full {
		d.take()
	}
	return len(d.taken) == 0 && (d.pollErr == nil || d.err != nil)
}

// watch has the spinner poll for a while. After that it sees the wake-up, as it does any armed link's.
func (d *device) watch(w *progress.Watch) {
	if d.looks++; d.looks < spinLooks || !d.arm() {
		w.Ready()
	}
}

// unmoving is a source with no bulk data.
type unmoving struct{}

func (unmoving) Claim() bool { return false }
func (unmoving) Move() int   { return 0 }
func (unmoving) Complete()   {}
func (unmoving) Disarm()     {}
func (unmoving) Drain()      {}

// A completionSource is woken by the completion channel.
type completionSource struct {
	unmoving
	d *device
}

func (s completionSource) Arm() bool               { return s.d.arm() }
func (s completionSource) Watch(w *progress.Watch) { s.d.watch(w) }

func (s completionSource) Poll() bool {
	moved := s.d.poll() > 0
	return s.d.hub.flush() || moved
}

func (s completionSource) Woken() {
	s.d.armed = false
	s.d.nic.Woken()
}

// An eventSource is woken by the device's events.
type eventSource struct {
	unmoving
	d   *device
	due bool
}

func (s *eventSource) Woken()    { s.due = true }
func (s *eventSource) Arm() bool { return !s.due }

func (s *eventSource) Watch(w *progress.Watch) {
	if s.due {
		w.Ready()
	}
}

func (s *eventSource) Poll() bool {
	if !s.due {
		return false
	}
	var e nic.Event
	if e, s.due = s.d.nic.Event(); s.due {
		s.d.onEvent(e)
	}
	s.d.hub.flush()
	return true
}
