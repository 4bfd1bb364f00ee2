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

// push reports whether e is now the next.
func (h *eventHeap) push(e event) bool {
	*h = append(*h, e)
	all, at := *h, len(*h)-1
	for at > 0 && e.before(&all[(at-1)/heapChildren]) {
		all[at], at = all[(at-1)/heapChildren], (at-1)/heapChildren
	}
	all[at] = e
	return at == 0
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
	if e.at = n.Now() + max(d, 1); n.events.push(e) && !n.inEvent {
		n.setTimer()
	}
}

func (n *Net) setTimer() {
	if len(n.events) > 0 {
		n.timer.Reset(max(1, n.events[0].at-n.Now()))
	}
}

func (n *Net) run() {
	defer n.timer.Stop()
	for {
		select {
		case <-n.stop:
			return
		case <-n.timer.C:
		}
		// Goroutines that wake each other share a time slice, and its end would change their order.
		runtime.Gosched()
		n.mu.Lock()
		n.inEvent = true
		if len(n.events) > 0 && n.events[0].at <= n.Now() {
			if e := n.events.pop(); e.process != nil && e.process.paused {
				e.process.held = append(e.process.held, e)
			} else {
				e.do()
			}
		}
		n.inEvent = false
		n.setTimer()
		n.mu.Unlock()
	}
}
