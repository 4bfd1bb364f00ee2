package sim

import (
	"testing"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/mesh/liveness"
)

func TestAnIdlePeerCostsFewSystemCalls(t *testing.T) {
	const beats = 100
	for name, c := range map[string]struct {
		setup setup
		calls int
	}{
		// A read and a write on each beat. On every fourth, a look at each socket, and a read of the exit socket.
		"tcp": {setup{}, 3 * beats},
		"shm": {setup{oneHost: true, config: sennit.Config{Transports: "shm,tcp"}}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			inLab(t, c.setup, func(l *lab) {
				time.Sleep(promptly)
				before := l.a.process.Usage()
				time.Sleep(beats * liveness.Beat)
				if calls := l.a.process.Usage().Calls - before.Calls; calls > c.calls || calls < c.calls/2 {
					l.Errorf("%d beats took %d calls, and should take %d", beats, calls, c.calls)
				}
				l.saw(l.a, "alive")
			})
		})
	}
}

// The times are those of docs/reference/liveness.md, from any point in the cycle of full and brief beats.
func TestAnIdlePeersSilenceShowsInTime(t *testing.T) {
	const bound = liveness.KernelPatience + liveness.Beat + 10*time.Millisecond // which is how often becomes looks
	for name, c := range map[string]struct {
		outbound, inbound bool
		within            time.Duration
	}{"both ways": {true, true, bound}, "inbound": {false, true, bound}, "outbound": {true, false, bound + 4*liveness.Beat}} {
		t.Run(name, func(t *testing.T) {
			eitherWay(t, setup{}, func(l *lab, observer, subject *side) {
				if time.Sleep(promptly); c.outbound {
					l.net.Cut(observer.host, subject.host)
				}
				if c.inbound {
					l.net.Cut(subject.host, observer.host)
				}
				l.becomes(observer, sennit.Unreachable, c.within)
				l.saw(observer, "alive unreachable")
			})
		})
	}
}
