package sim

import (
	"fmt"
	"net/netip"
	"sync"
	"testing"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/testing/simnet"
)

// There are more diallers than the listener has room for, and their link is so slow that a handshake
// takes seconds.
func TestAHerdOfDialsSucceeds(t *testing.T) {
	bubble(t, 1, func(t *testing.T) {
		const herd = 600
		net := simnet.New(simnet.Config{Seed: 1, Backlog: herd, Trace: printer()})
		defer net.Close()
		lan := net.LAN(100*time.Microsecond, 500e3)
		config := sennit.Config{Listen: listenAt, BufferBytes: 1 << 20}
		listener, host := must(net.Host("listener", lan).Start().Node(config)), net.Host("herd", lan)
		config.Listen = ""
		var dials sync.WaitGroup
		for range herd {
			node := must(host.Start().Node(config))
			dials.Go(func() {
				if _, err := node.TryDial(t.Context(), listener.HostPort()); err != nil {
					t.Error(err)
				}
			})
		}
		dials.Wait()
		time.Sleep(promptly)
		if stats := listener.Stats(); stats.Peers[sennit.Alive] != herd {
			t.Errorf("the listener's peers, by health: %v", stats.Peers)
		}
	})
}

func TestASlowHandshakeIsNotRacedByTheNextAddress(t *testing.T) {
	inLab(t, setup{speeds: []float64{50e3, 1e9}, seeds: 1}, func(l *lab) {
		if remote := l.a.peer.Stats().Links[0].Remote; remote != l.b.HostPort() {
			l.Errorf("the link leads to %s, not %s", remote, l.b.HostPort())
		}
	})
}

func TestALateAnswerDoesNotEndAHandshake(t *testing.T) {
	for segment := 1; segment <= 6; segment++ {
		t.Run(fmt.Sprint("segment ", segment), func(t *testing.T) {
			inLab(t, setup{seeds: 1}, func(l *lab) {
				c, d := l.side("c", sennit.Config{}, false), l.side("d", sennit.Config{}, true)
				d.host.Trip(segment, func(simnet.Segment) { l.net.After(2500*time.Millisecond, l.net.Partition(c.host, d.host)) })
				if _, err := c.TryDial(l.Context(), d.HostPort()); err != nil {
					l.Error(err)
				}
			})
		})
	}
}

func TestStrangersThatFallSilentAfterAHelloKeepNobodyOut(t *testing.T) {
	inLab(t, setup{seeds: 1}, func(l *lab) {
		hello := append([]byte("\x89SENNIT\n\x01\x00\xff\x00\x00\x00\x00\x00"), noise[:48]...)
		for range 600 {
			must(must(l.a.process.Dial(l.Context(), netip.MustParseAddrPort(l.b.HostPort()))).Write(hello))
		}
		began := time.Now()
		must(l.side("c", sennit.Config{}, false).TryDial(l.Context(), l.b.HostPort()))
		if took := time.Since(began); took < time.Second || took > 11*time.Second {
			l.Errorf("the dial took %v, behind a lobby that is full for 10 s", took)
		}
	})
}
