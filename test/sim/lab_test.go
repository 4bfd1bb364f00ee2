package sim

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/testing/simnet"
	"github.com/sennit-go/sennit/internal/testing/testkit"
)

// A lab is two nodes, for the directed tests. a has dialled b.
type lab struct {
	*testing.T
	net  *simnet.Net
	lans []*simnet.LAN
	a, b *side
}

type side struct {
	*sennit.Node
	process *simnet.Process
	host    *simnet.Host
	peer    *sennit.Peer

	mu   sync.Mutex
	seen []sennit.Health // each change in the peer's
}

type setup struct {
	config   sennit.Config
	dialOnly bool      // a does not listen
	oneHost  bool      // a and b are on the same one
	speeds   []float64 // one for each LAN
	window   int
	seeds    uint64

	slowMoves bool
}

// inLab runs a test with several seeds, which put the faults at different points between heartbeats.
func inLab(t *testing.T, s setup, test func(*lab)) {
	t.Helper()
	if s.speeds == nil {
		s.speeds = []float64{50e6}
	}
	if s.seeds == 0 {
		s.seeds = 20
	}
	if raceDetector || testing.Short() {
		s.seeds = max(s.seeds/5, 1)
	}
	first, count := testkit.Seeds(*firstSeed, *seedCount, s.seeds)
	for seed := first; seed < first+count && !t.Failed(); seed++ {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			bubble(t, seed, func(t *testing.T) {
				l := &lab{T: t, net: simnet.New(simnet.Config{Seed: seed, WindowBytes: s.window, RingBytes: ringBytes, SlowMoves: s.slowMoves, Trace: printer()})}
				defer l.net.Close()
				for _, speed := range s.speeds {
					l.lans = append(l.lans, l.net.LAN(100*time.Microsecond, speed))
				}
				l.a = l.side("a", s.config, !s.dialOnly)
				time.Sleep(time.Duration(seed*137%400) * time.Millisecond)
				if s.oneHost {
					config := s.config
					config.Listen = ":7001"
					l.b = l.start(l.a.host, config)
				} else {
					l.b = l.side("b", s.config, true)
				}
				l.a.peer, l.b.peer = must(l.a.Dial(t.Context(), l.b.Addr())), must(l.b.Accept(t.Context()))
				time.Sleep(time.Duration(seed*613%2000) * time.Millisecond)
				test(l)
			})
		})
	}
}

func (l *lab) side(name string, config sennit.Config, listens bool) *side {
	if listens {
		config.Listen = listenAt
	}
	return l.start(l.net.Host(name, l.lans...), config)
}

func (l *lab) start(host *simnet.Host, config sennit.Config) *side {
	s := &side{host: host, process: host.Start()}
	s.Node = must(s.process.Node(config))
	events := s.Watch(s.process.Context())
	go func() {
		for event := range events {
			l.net.Note("%v sees %v", s.process, event.Health)
			s.mu.Lock()
			s.seen = append(s.seen, event.Health)
			s.mu.Unlock()
		}
	}()
	return s
}

// becomes waits for the side's peer to have a health, and gives how long that took.
func (l *lab) becomes(s *side, want sennit.Health, within time.Duration) time.Duration {
	l.Helper()
	began := time.Now()
	for s.peer.Health() != want {
		if time.Since(began) > within {
			l.Fatalf("after %v, %v finds its peer %v, want %v (%v)", within, s.host, s.peer.Health(), want, s.peer.Err())
		}
		time.Sleep(10 * time.Millisecond)
	}
	return time.Since(began)
}

// saw checks all the healths that a side has been told of.
func (l *lab) saw(s *side, want string) {
	l.Helper()
	time.Sleep(time.Millisecond) // for the watcher's turn
	s.mu.Lock()
	defer s.mu.Unlock()
	if got := fmt.Sprint(s.seen); got != "["+want+"]" {
		l.Errorf("%v saw %s, want [%s] (%v)", s.host, got, want, s.peer.Err())
	}
}

// lost checks that operations fail, and state the evidence.
func (l *lab) lost(s *side, evidence string) {
	l.Helper()
	_, err := s.peer.Recv(l.Context(), 99, nil)
	if !errors.Is(err, sennit.ErrPeerLost) || !strings.Contains(err.Error(), evidence) {
		l.Errorf("%v: Recv gave %v, want ErrPeerLost with %q", s.host, err, evidence)
	}
}

func (l *lab) proven(s *side, want bool) {
	l.Helper()
	if lost := new(sennit.LostError); !errors.As(s.peer.Err(), &lost) || lost.Proven != want {
		l.Errorf("%v: want a loss with Proven %v, got %v", s.host, want, s.peer.Err())
	}
}

// stream starts count messages from one side to the other. finish waits for them, checks them, and
// gives the time since they were started.
func (l *lab) stream(from, to *side, count, size int) (finish func() time.Duration) {
	began := time.Now()
	var requests []sennit.Request
	bufs := make([][]byte, count)
	for i := range bufs {
		bufs[i] = make([]byte, size)
		requests = append(requests, to.peer.StartRecv(1, bufs[i]), from.peer.StartSend(1, noise[i:][:size]))
	}
	return func() time.Duration {
		l.Helper()
		overdue := time.AfterFunc(finishBy, from.peer.Abort)
		defer overdue.Stop()
		if err := sennit.WaitAll(l.Context(), requests); err != nil {
			l.Fatalf("the transfer failed: %v", err)
		}
		for i, buf := range bufs {
			if !bytes.Equal(buf, noise[i:][:size]) {
				l.Fatalf("message %d is not what was sent", i)
			}
		}
		return time.Since(began)
	}
}
