package sim

import (
	"errors"
	"testing"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/testing/simnet"
)

const (
	promptly = 2 * time.Second
	patience = 5 * time.Second
)

var impatient = setup{config: sennit.Config{LostAfter: patience}}

// eitherWay has each side take a turn as the observer: only one of them made the connection.
func eitherWay(t *testing.T, s setup, test func(l *lab, observer, subject *side)) {
	t.Run("dialler", func(t *testing.T) { inLab(t, s, func(l *lab) { test(l, l.a, l.b) }) })
	t.Run("acceptor", func(t *testing.T) { inLab(t, s, func(l *lab) { test(l, l.b, l.a) }) })
}

func TestIdlePeerStaysAlive(t *testing.T) {
	inLab(t, impatient, func(l *lab) {
		time.Sleep(time.Minute)
		l.saw(l.a, "alive")
		l.saw(l.b, "alive")
	})
}

func TestPausedPeerIsOnlyStalled(t *testing.T) {
	for name, count := range map[string]int{"idle": 0, "behind a full window": 40} {
		t.Run(name, func(t *testing.T) {
			eitherWay(t, setup{config: impatient.config, window: 16 << 10}, func(l *lab, observer, subject *side) {
				resume := subject.process.Pause()
				finish := l.stream(observer, subject, count, 8<<10)
				l.becomes(observer, sennit.Stalled, promptly)
				time.Sleep(40 * patience)
				resume()
				l.becomes(observer, sennit.Alive, promptly)
				finish()
				time.Sleep(patience)
				l.saw(observer, "alive stalled alive")
				l.saw(subject, "alive")
			})
		})
	}
}

func TestPausedPeerOutlastsAReset(t *testing.T) {
	eitherWay(t, impatient, func(l *lab, observer, subject *side) {
		resume := subject.process.Pause()
		finish := l.stream(observer, subject, 4, 100<<10)
		observer.host.Reset()
		time.Sleep(40 * patience)
		l.becomes(observer, sennit.Stalled, 0)
		resume()
		l.becomes(observer, sennit.Alive, promptly)
		finish()
	})
}

func TestStallLimit(t *testing.T) {
	eitherWay(t, setup{config: sennit.Config{StallLimit: patience}}, func(l *lab, observer, subject *side) {
		subject.process.Pause()
		if took := l.becomes(observer, sennit.Lost, patience+time.Second); took < patience-time.Second {
			l.Errorf("lost after only %v", took)
		}
		l.lost(observer, "SENNIT_STALL_LIMIT")
	})
}

func TestOwnPauseIsNotHeldAgainstThePeer(t *testing.T) {
	// The network is down meanwhile, so the kernels too have been silent for far too long.
	inLab(t, impatient, func(l *lab) {
		resumeA, resumeB, heal := l.a.process.Pause(), l.b.process.Pause(), l.net.Partition(l.a.host, l.b.host)
		time.Sleep(10 * patience)
		resumeA()
		resumeB()
		time.Sleep(500 * time.Millisecond)
		heal()
		l.stream(l.a, l.b, 4, 100<<10)()
		l.becomes(l.a, sennit.Alive, promptly)
		l.becomes(l.b, sennit.Alive, promptly)
	})
}

func TestPartitionIsUnreachableUntilItHeals(t *testing.T) {
	for name, cut := range map[string]func(*simnet.Net, *simnet.Host, *simnet.Host, ...*simnet.LAN) func(){
		"both ways": (*simnet.Net).Partition, "inbound only": (*simnet.Net).Cut,
	} {
		t.Run(name, func(t *testing.T) {
			eitherWay(t, setup{}, func(l *lab, observer, subject *side) {
				finish := l.stream(observer, subject, 8, 300<<10)
				time.Sleep(5 * time.Millisecond)
				heal := cut(l.net, subject.host, observer.host)
				l.becomes(observer, sennit.Unreachable, promptly)
				time.Sleep(15 * time.Second) // by when TCP tries only every 12 s
				heal()
				healed := time.Now()
				l.becomes(observer, sennit.Alive, promptly)
				if finish(); time.Since(healed) > promptly {
					l.Errorf("the transfer ended %v after the healing", time.Since(healed))
				}
				l.saw(observer, "alive unreachable alive")
			})
		})
	}
}

func TestLongPartitionIsLostAtLostAfter(t *testing.T) {
	eitherWay(t, impatient, func(l *lab, observer, subject *side) {
		heal := l.net.Partition(observer.host, subject.host)
		if took := l.becomes(observer, sennit.Lost, patience+time.Second); took < patience-time.Second {
			l.Errorf("lost after only %v", took)
		}
		l.lost(observer, "SENNIT_LOST_AFTER")
		l.saw(observer, "alive unreachable lost")

		// They may connect again.
		heal()
		observer.peer = must(observer.Dial(l.Context(), subject.Addr()))
		subject.peer = must(subject.Dial(l.Context(), observer.Addr()))
		l.stream(observer, subject, 2, 100)()
	})
}

func TestKilledPeerIsLostAfterItsMessages(t *testing.T) {
	eitherWay(t, setup{}, func(l *lab, observer, subject *side) {
		if err := errors.Join(subject.peer.Send(l.Context(), 1, []byte("last")), subject.peer.Flush(l.Context())); err != nil {
			l.Fatal(err)
		}
		subject.process.Kill()
		l.becomes(observer, sennit.Lost, promptly)
		if info, err := observer.peer.Recv(l.Context(), 1, make([]byte, 4)); err != nil || info.Len != 4 {
			l.Errorf("its last message: %v", err)
		}
		l.lost(observer, "exited")
	})
}

func TestNewProcessOnTheSamePort(t *testing.T) {
	eitherWay(t, setup{}, func(l *lab, observer, subject *side) {
		subject.host.PowerOff()() // which sends no FIN
		heir := must(subject.host.Start().Node(sennit.Config{Listen: listenAt}))
		if err := observer.peer.Send(l.Context(), 1, []byte("for the old one")); err != nil {
			l.Fatal(err)
		}
		l.becomes(observer, sennit.Lost, promptly)
		l.lost(observer, "another node")
		l.proven(observer, true)
		if _, found, _ := heir.Space("").TryPeek(sennit.Match{Ignore: sennit.AnyTag}); found || len(heir.Peers()) > 0 {
			l.Error("the new node was taken for the old one")
		}
		if err := observer.peer.Close(l.Context()); !errors.Is(err, sennit.ErrPeerLost) {
			l.Errorf("Close gave %v, with a message undelivered", err)
		}
	})
}

func TestClosedPeerIsClosedAfterItsMessages(t *testing.T) {
	eitherWay(t, setup{}, func(l *lab, observer, subject *side) {
		if err := errors.Join(subject.peer.Send(l.Context(), 1, []byte("last")), subject.Close(l.Context())); err != nil {
			l.Fatal(err)
		}
		subject.process.Kill()
		time.Sleep(time.Minute)
		l.saw(observer, "alive closed")
		for _, want := range []error{nil, sennit.ErrPeerClosed} {
			if _, err := observer.peer.Recv(l.Context(), 1, make([]byte, 4)); !errors.Is(err, want) {
				l.Errorf("Recv gave %v, want %v", err, want)
			}
		}
	})
}

func TestResetsTenTimesASecond(t *testing.T) {
	inLab(t, setup{dialOnly: true, speeds: []float64{20e6}, window: 64 << 10, seeds: 3}, func(l *lab) {
		for i := range time.Duration(100) {
			l.net.After(i*100*time.Millisecond, []*side{l.a, l.b}[i%2].host.Reset)
		}
		small, large := l.stream(l.a, l.b, 2000, 1000), l.stream(l.b, l.a, 8, 3<<20)
		small()
		if took := large(); took > 3*time.Second {
			l.Errorf("large messages that need 1.3 s took %v", took)
		}
		l.saw(l.a, "alive")
		l.saw(l.b, "alive")
	})
}

func TestPeerWithNoProbeStaysAlive(t *testing.T) {
	inLab(t, setup{dialOnly: true}, func(l *lab) {
		l.b.host.Reject()
		l.b.host.Trip(1, func(s simnet.Segment) { s.Reset() }) // only heartbeats are moving
		time.Sleep(time.Minute)
		l.saw(l.a, "alive")
		l.saw(l.b, "alive")
	})
}
