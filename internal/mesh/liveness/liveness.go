// Package liveness rates a peer by what last answered: its process, its kernel, or nothing. It
// holds no socket and reads no clock.
package liveness

import (
	"math"
	"strconv"
	"time"
)

// Health is the verdict. Package sennit documents the values.
type Health int

// The verdicts, in the order of sennit.Health.
const (
	Alive Health = iota
	Stalled
	Unreachable
	Lost
	Closed
)

func (h Health) String() string {
	if h < Alive || h > Closed {
		return "health(" + strconv.Itoa(int(h)) + ")"
	}
	return [...]string{"alive", "stalled", "unreachable", "lost", "closed"}[h]
}

const (
	// Beat is how often a node shows that it runs, and looks at its peers.
	Beat = 400 * time.Millisecond
	// KernelPatience is how long a socket may be silent. Keepalive probes come once a second, and
	// cannot be set closer.
	KernelPatience = 1400 * time.Millisecond
	// Never is the silence of a kernel to which no socket is open.
	Never time.Duration = math.MaxInt64

	processPatience = 1100 * time.Millisecond // three beats missed
)

// Step gives how much of the time between two beats counts against peers. A late beat means that
// the observer itself was paused or starved, so nearly none does.
func Step(elapsed time.Duration) time.Duration {
	if elapsed > 2*Beat {
		return Beat / 4
	}
	return elapsed
}

// Silence is how long something has not answered while the observer was running.
type Silence time.Duration

// Update takes one step, and the kernel's own account, which includes the observer's pauses.
func (s *Silence) Update(step, reported time.Duration) {
	*s = Silence(min(time.Duration(*s)+step, reported))
}

// TooLong reports whether a working socket would have answered by now.
func (s Silence) TooLong() bool { return time.Duration(s) >= KernelPatience }

// Socket follows the other kernel on one socket. The zero value is a new socket.
type Socket struct {
	Silence
	acked uint64
	wait  time.Duration
}

// Observe takes one step, and the kernel's account: how long nothing has come, how many bytes have
// been acknowledged, and whether more wait to be. It gives the silence that counts. What comes while
// nothing of ours is acknowledged does not end it, as the link may work in one direction only.
func (s *Socket) Observe(step, silence time.Duration, acked uint64, waiting bool) time.Duration {
	if s.wait += step; !waiting || acked != s.acked {
		s.wait, s.acked = 0, acked
	}
	silence = max(silence, s.wait)
	s.Update(step, silence)
	return silence
}

// Waited makes up for steps that had no account from the kernel: at the last of them, the bytes after
// acked had waited this long.
func (s *Socket) Waited(wait time.Duration, acked uint64) { s.wait, s.acked = wait, acked }

// Unacknowledged reports whether bytes have waited since the last step, with none acknowledged.
func (s *Socket) Unacknowledged() bool { return s.wait > 0 }

// Watch follows one peer. Set the limits, and leave the rest zero.
type Watch struct {
	LostAfter  time.Duration // of silence from the kernel
	StallLimit time.Duration // of silence from the process; zero means none

	process time.Duration
	kernel  Silence
	health  Health
}

// Heard records that the process answered.
func (w *Watch) Heard() { w.process, w.kernel, w.health = 0, 0, Alive }

// HeardDuring is Heard for a beat, which finds an answer that may be nearly a step old. The kernel's
// silence runs on while nothing is acknowledged, as the link may work in one direction only.
func (w *Watch) HeardDuring(step, kernelSilence time.Duration) {
	w.process, w.health = 0, Alive
	w.kernel.Update(step, kernelSilence)
}

// Missed records a beat without a sign of the process, and gives the verdict.
func (w *Watch) Missed(step, kernelSilence time.Duration) Health {
	w.process += step
	w.kernel.Update(step, kernelSilence)
	kernel := time.Duration(w.kernel)
	switch {
	case w.process < processPatience:
	case w.kernel.TooLong() && kernel >= w.LostAfter:
		w.health = Lost
	case w.kernel.TooLong():
		w.health = Unreachable
	case kernel < w.process-3*Beat/2:
		// The kernel answered well after the process fell silent, so this is not a cut in between.
		w.health = Stalled
		if w.StallLimit > 0 && w.process >= w.StallLimit {
			w.health = Lost
		}
	}
	return w.health
}

// KernelAnswers tells, after a verdict of Lost, that StallLimit ran out rather than LostAfter.
func (w *Watch) KernelAnswers() bool { return !w.kernel.TooLong() }
