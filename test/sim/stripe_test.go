package sim

import (
	"fmt"
	"testing"
	"time"
)

const (
	pathSpeed    = 50e6 // 400 Mbit/s
	messageBytes = 3 << 20
	messageCount = 8
)

func paths(speeds ...float64) setup { return setup{speeds: speeds, window: 1 << 20, seeds: 3} }

// speed gives that of a transfer, as a multiple of pathSpeed. In virtual time, the load on the
// machine does not change it.
func (l *lab) speed(from, to *side) float64 {
	l.Helper()
	return messageCount * messageBytes / l.stream(from, to, messageCount, messageBytes)().Seconds() / pathSpeed
}

func (l *lab) atLeast(least float64, from, to *side, when string) {
	l.Helper()
	if got := l.speed(from, to); got < least {
		l.Errorf("%s: %.2f times the speed of one path, want %.2f; %+v", when, got, least, from.peer.Stats().Links)
	} else {
		l.Logf("%s: %.2f times the speed of one path", when, got)
	}
}

func TestTwoEqualPaths(t *testing.T) {
	eitherWay(t, paths(pathSpeed, pathSpeed), func(l *lab, from, to *side) { l.atLeast(1.7, from, to, "from cold") })
}

func TestSlowPathDoesNoHarm(t *testing.T) {
	var alone float64
	inLab(t, setup{window: 1 << 20, seeds: 1}, func(l *lab) { alone = l.speed(l.a, l.b) })
	for _, speeds := range [][]float64{{pathSpeed, pathSpeed / 10}, {pathSpeed, pathSpeed / 400}, {pathSpeed / 10, pathSpeed}, {pathSpeed / 400, pathSpeed}} {
		t.Run(fmt.Sprintf("%.0f", speeds), func(t *testing.T) {
			eitherWay(t, paths(speeds...), func(l *lab, from, to *side) {
				// If the dial took the slow path, the fast one has to be found first.
				if speeds[0] < speeds[1] {
					l.atLeast(alone/2, from, to, "from cold")
				}
				l.atLeast(0.98*alone, from, to, "with both")
			})
		})
	}
}

func TestPathIsLostAndRegained(t *testing.T) {
	for lan := range 2 {
		t.Run(fmt.Sprint("eth", lan), func(t *testing.T) {
			eitherWay(t, paths(pathSpeed, pathSpeed), func(l *lab, from, to *side) {
				finish := l.stream(from, to, messageCount, messageBytes)
				time.Sleep(100 * time.Millisecond)
				heal := l.net.Partition(from.host, to.host, l.lans[lan])
				if took := finish(); took > time.Second+promptly {
					l.Errorf("the transfer took %v", took)
				}
				time.Sleep(15 * time.Second)
				l.atLeast(0.95, from, to, "on the path that is left")
				heal()
				time.Sleep(promptly)
				l.atLeast(1.7, from, to, "after the healing")
				l.saw(from, "alive")
				l.saw(to, "alive")
			})
		})
	}
}
