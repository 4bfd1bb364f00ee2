package sim

import (
	"context"
	"errors"
	"io"
	"net/netip"
	"testing"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/links/tcp"
)

// What shows an exit, and what does not.

// outageKinds are the ways in which a network can come between two nodes that live.
var outageKinds = map[string]func(l *lab, from, to *side) (heal func()){
	"drop":         func(l *lab, from, to *side) func() { return l.net.Partition(from.host, to.host) },
	"drop one way": func(l *lab, from, to *side) func() { return l.net.Cut(from.host, to.host) },
	"reset": func(l *lab, from, to *side) func() {
		return together(l.net.Firewall(from.host, to.host), l.net.Firewall(to.host, from.host))
	},
	"reset one way": func(l *lab, from, to *side) func() { return l.net.Firewall(from.host, to.host) },
	"refuse": func(_ *lab, from, to *side) func() {
		defer to.host.Reset()
		return together(from.host.Reject(), to.host.Reject())
	},
	"redirect to another node": func(_ *lab, from, to *side) func() {
		must(to.host.Start().Node(sennit.Config{Listen: ":7001"}))
		defer to.host.Reset()
		return together(from.host.Reject(), to.host.Redirect(7001))
	},
	"redirect to another protocol": func(_ *lab, from, to *side) func() {
		serve(to, 80, func(c tcp.Conn) {
			_, _ = io.WriteString(c, "HTTP/1.1 403 Forbidden\r\n\r\n")
			_, _ = io.Copy(io.Discard, c)
		})
		defer to.host.Reset()
		return together(from.host.Reject(), to.host.Redirect(80))
	},
}

func together(first, second func()) func() {
	return func() {
		first()
		second()
	}
}

// serve runs a server that is no node in the side's process.
func serve(s *side, port uint16, handle func(tcp.Conn)) {
	listener := must(s.process.Listen(netip.Addr{}, port))
	context.AfterFunc(s.process.Context(), func() { _ = listener.Close() })
	go func() {
		for {
			c, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				handle(c)
				_ = c.Close()
			}()
		}
	}()
}

// chatter keeps small messages going both ways, until the peers end.
func (l *lab) chatter() {
	for _, s := range []*side{l.a, l.b} {
		ctx := s.process.Context()
		go func() {
			for s.peer.Send(ctx, 7, noise[:100]) == nil && s.process.Sleep(ctx, 50*time.Millisecond) {
			}
		}()
	}
}

func eachOutage(t *testing.T, s setup, test func(l *lab, from, to *side, heal func())) {
	s.seeds = 2
	for name, outage := range outageKinds {
		for load, start := range map[string]func(*lab){"idle": func(*lab) {}, "busy": (*lab).chatter} {
			t.Run(name+"/"+load, func(t *testing.T) {
				eitherWay(t, s, func(l *lab, from, to *side) {
					start(l)
					test(l, from, to, outage(l, from, to))
				})
			})
		}
	}
}

func TestAShortOutageIsSurvivedAndAnExitAfterItIsSeen(t *testing.T) {
	for name, dialOnly := range map[string]bool{"both listen": false, "one only dials": true} {
		t.Run(name, func(t *testing.T) {
			eachOutage(t, setup{config: impatient.config, dialOnly: dialOnly}, func(l *lab, from, to *side, heal func()) {
				time.Sleep(patience - 1500*time.Millisecond)
				heal()
				l.stream(from, to, 2, 100<<10)()
				l.stream(to, from, 2, 100<<10)()
				time.Sleep(50 * time.Millisecond) // for two more handshakes
				to.process.Kill()
				l.becomes(from, sennit.Lost, promptly)
				l.proven(from, true)
			})
		})
	}
}

func TestALongOutageIsAnUnprovenLossOnBothSides(t *testing.T) {
	const limit = 15 * time.Second // over which TCP's retransmissions grow far apart
	eachOutage(t, setup{config: sennit.Config{LostAfter: limit}}, func(l *lab, from, to *side, _ func()) {
		time.Sleep(limit - time.Second)
		if from.peer.Err() != nil || to.peer.Err() != nil {
			l.Errorf("lost too soon: %v, %v", from.peer.Err(), to.peer.Err())
		}
		time.Sleep(time.Second + promptly)
		l.proven(from, false)
		l.proven(to, false)
	})
}

func TestAnExitIsSeenWhateverLostAfterIs(t *testing.T) {
	eitherWay(t, setup{config: sennit.Config{LostAfter: time.Hour}, dialOnly: true}, func(l *lab, observer, subject *side) {
		l.chatter()
		time.Sleep(time.Second)
		subject.process.Kill()
		l.becomes(observer, sennit.Lost, promptly)
		l.proven(observer, true)
	})
}

func TestAnExitStraightAfterDialIsSeen(t *testing.T) {
	for _, dialler := range []bool{false, true} {
		inLab(t, setup{seeds: 5}, func(l *lab) {
			observer, subject := l.side("c", sennit.Config{}, false), l.side("d", sennit.Config{}, true)
			observer.peer = must(observer.Dial(l.Context(), subject.Addr()))
			if dialler {
				observer.process.Kill()
				observer = subject
				time.Sleep(time.Millisecond)
				observer.peer = must(observer.Accept(l.Context()))
			} else {
				subject.process.Kill()
			}
			l.becomes(observer, sennit.Lost, promptly)
			l.proven(observer, true)
		})
	}
}

func TestAnExitDoesNotOvertakeAMessageThatIsSentAgain(t *testing.T) {
	eitherWay(t, setup{seeds: 5}, func(l *lab, observer, subject *side) {
		time.Sleep(patience) // until the observer has nothing to write, at which the dead one's kernel would reset
		heal := l.net.Cut(subject.host, observer.host)
		if err := subject.peer.Send(l.Context(), 1, []byte("last")); err != nil {
			l.Fatal(err)
		}
		time.Sleep(time.Millisecond) // in which the message is dropped, and waits to be sent again
		heal()
		subject.process.Kill()
		l.becomes(observer, sennit.Lost, promptly)
		if _, err := observer.peer.Recv(l.Context(), 1, make([]byte, 4)); err != nil {
			l.Errorf("its last message: %v", err)
		}
	})
}

func TestAFINThatComesLateStillShowsAnExit(t *testing.T) {
	eitherWay(t, setup{seeds: 5}, func(l *lab, observer, subject *side) {
		heal := l.net.Partition(observer.host, subject.host)
		subject.process.Kill()
		time.Sleep(5 * time.Second)
		heal()
		l.becomes(observer, sennit.Lost, 5*time.Second)
		l.proven(observer, true)
	})
}

func TestAnExitWithNoFINIsAnUnprovenLoss(t *testing.T) {
	eitherWay(t, setup{config: impatient.config, seeds: 5}, func(l *lab, observer, subject *side) {
		subject.host.DropFINs()
		subject.process.Kill()
		l.becomes(observer, sennit.Lost, patience+promptly)
		l.proven(observer, false)
	})
}

// It may have gone on in a group of its own, so its exit must not count in the other's favour.
func TestANodeThatGivesUpAndThenExitsProvesNothing(t *testing.T) {
	eitherWay(t, setup{config: impatient.config, seeds: 5}, func(l *lab, observer, subject *side) {
		heal := l.net.Partition(observer.host, subject.host)
		subject.peer.Abort()
		time.Sleep(10 * time.Millisecond)
		heal()
		if err := subject.Close(l.Context()); err != nil {
			l.Fatal(err)
		}
		subject.process.Kill()
		l.becomes(observer, sennit.Lost, patience+promptly)
		l.proven(observer, false)
	})
}

func TestANodeThatClosesInAHurryIsNotWaitedFor(t *testing.T) {
	eitherWay(t, setup{window: 16 << 10, seeds: 5}, func(l *lab, observer, subject *side) {
		l.stream(subject, observer, 1, 3<<20) // which leaves no room for a goodbye
		time.Sleep(5 * time.Millisecond)
		ended, cancel := context.WithCancel(l.Context())
		cancel()
		if err := subject.Close(ended); !errors.Is(err, context.Canceled) {
			l.Fatalf("Close gave %v", err)
		}
		if time.Sleep(promptly); observer.peer.Err() == nil {
			l.Errorf("the peer is still %v", observer.peer.Health())
		}
	})
}

// The proxy ends each connection with a FIN when its other leg ends, or when it is killed.
func TestAProxysFINShowsNoExit(t *testing.T) {
	for name, fault := range map[string]func(l *lab, proxy, server *side){
		"its other leg breaks": func(l *lab, proxy, server *side) { l.net.Firewall(proxy.host, server.host) },
		"it is killed":         func(_ *lab, proxy, _ *side) { proxy.process.Kill() },
	} {
		t.Run(name, func(t *testing.T) {
			inLab(t, setup{seeds: 5}, func(l *lab) {
				client, server := l.side("client", impatient.config, false), l.side("server", impatient.config, true)
				proxy := l.side("proxy", sennit.Config{}, false)
				l.net.Partition(client.host, server.host)
				for range 10 { // so that its ports are not in step with the client's
					_ = must(proxy.process.Listen(netip.Addr{}, 0)).Close()
				}
				serve(proxy, 9000, func(near tcp.Conn) {
					far, err := proxy.process.Dial(proxy.process.Context(), netip.MustParseAddrPort(server.HostPort()))
					if err != nil {
						return
					}
					go func() {
						_, _ = io.Copy(far, near)
						_ = far.Close()
					}()
					_, _ = io.Copy(near, far)
				})
				client.peer, server.peer = must(client.Dial(l.Context(), "proxy:9000")), must(server.Accept(l.Context()))
				l.stream(client, server, 2, 100)()
				fault(l, proxy, server)
				for _, s := range []*side{client, server} {
					l.becomes(s, sennit.Lost, patience+promptly)
					l.proven(s, false)
				}
			})
		})
	}
}
