package simnet

import (
	"runtime"
	"time"
)

// An event runs with the lock held. Of those due together, the lowest key goes first.
type event struct {
	at          time.Duration
	key, serial uint64
	process     *Process // if set, the event waits while that is paused
	do          func()
}

func (e *event) before(other *event) bool {
	if e.at != other.at {
		return e.at < other.at
	}
	return e.key < other.key || e.key == other.key && e.serial < other.serial
}

// An eventHeap has the next event first. It holds values, which container/heap would put in interfaces.
type eventHeap []event

const heapChildren = 4

func (h *eventHeap) push(e event) {
	*h = append(*h, e)
	all, at := *h, len(*h)-1
	for at > 0 && e.before(&all[(at-1)/heapChildren]) {
		all[at], at = all[(at-1)/heapChildren], (at-1)/heapChildren
	}
	all[at] = e
}

func (h *eventHeap) pop() event {
	all, left := *h, len(*h)-1
	next, last, at := all[0], all[left], 0
	for first := 1; first < left; first = heapChildren*at + 1 {
		least := first
		for child := first + 1; child < min(first+heapChildren, left); child++ {
			if all[child].before(&all[least]) {
				least = child
			}
		}
		if !all[least].before(&last) {
			break
		}
		all[at], at = all[least], least
	}
	all[at], all[left], *h = last, event{}, all[:left]
	return next
}

func (n *Net) schedule(d time.Duration, key uint64, p *Process, do func()) {
	n.serial++
	n.push(d, event{key: key, serial: n.serial, process: p, do: do})
}

func (n *Net) push(d time.Duration, e event) {
	e.at = n.Now() + max(d, 1)
	if n.events.push(e); n.wakeAt > 0 && n.instant(e.at) < n.wakeAt {
		n.wakeAt = 0
		n.sooner <- struct{}{}
	}
}

func (n *Net) run() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for n.awaitEvent() {
		for more := true; more; more = n.config.Batch > 0 && n.isDue() {
			if e := n.events.pop(); e.process != nil && e.process.paused {
				e.process.held = append(e.process.held, e)
			} else {
				e.do()
			}
		}
	}
}

func (n *Net) isDue() bool { return len(n.events) > 0 && n.events[0].at <= n.Now() }

// instant gives when an event that falls due at a time runs, if none is before it.
func (n *Net) instant(at time.Duration) time.Duration {
	if batch := n.config.Batch; batch > 0 {
		return (at + batch - 1).Truncate(batch)
	}
	return at
}

// awaitEvent waits for the next event's instant, with the lock released, and reports false if the network has
// stopped. It never resets a timer, for the runtime would then go through all the timers of the bubble.
func (n *Net) awaitEvent() (running bool) {
	for due := false; !due; {
		wait := time.Hour
		if len(n.events) > 0 {
			wait = n.instant(n.events[0].at) - n.Now()
		}
		if n.wakeAt = 0; wait > 1 {
			n.wakeAt = n.Now() + wait
		}
		n.mu.Unlock()
		due, running = n.pause(wait)
		n.mu.Lock()
		if n.wakeAt = 0; !running {
			return false
		}
		if len(n.sooner) > 0 {
			<-n.sooner
		}
		due = due && n.isDue()
	}
	return true
}

func (n *Net) pause(d time.Duration) (passed, running bool) {
	if d <= 1 { // no event can come sooner
		time.Sleep(time.Nanosecond)
	} else {
		select {
		case <-time.After(d):
		case <-n.sooner:
			return false, true
		case <-n.stop:
		}
	}
	select {
	case <-n.stop:
		return false, false
	default:
		runtime.Gosched() // goroutines that wake each other share a time slice, and its end would change their order
		return true, true
	}
}
