package faultlab

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/testing/netlab"
)

// A session outlives the resets of its sockets.

var resetScenarios = []Scenario{
	{Name: "resets/plain", Alone: true, run: func(t *Trial) { resetRepeatedly(t.pair("tcp", options{}, options{})) }},
	{Name: "resets/tls", Alone: true, run: resetsUnderTLS},
	{Name: "resets/dial-only", run: func(t *Trial) {
		p := t.pair("tcp", options{dialOnly: true}, options{})
		p.cable.Shape(200)
		resetRepeatedly(p)
	}},
	{Name: "resets/two-paths", run: func(t *Trial) {
		p, _ := t.twoPaths(100, 100, options{})
		resetRepeatedly(p)
	}},
	{Name: "redial/by-dialler", run: func(t *Trial) { redial(t, true) }},
	{Name: "redial/by-listener", run: func(t *Trial) { redial(t, false) }},
	{Name: "redial/behind-nat", run: behindNAT},
	{Name: "tls-stranger", run: tlsStranger},
}

// reset aborts all of a host's connections, of which there must be some.
func (t *Trial) reset(host *netlab.Host) {
	t.Helper()
	t.until("a connection to reset", func() bool {
		count, err := host.Reset()
		t.check(err)
		return count > 0
	})
}

// resetRepeatedly resets every socket ten times a second, from each host in turn, under load and
// during the close exchange.
func resetRepeatedly(p pair) {
	const leastResumes = 30
	p.exchange(mixed)
	var stop atomic.Bool
	var resetting sync.WaitGroup
	defer resetting.Wait()
	defer stop.Store(true)
	resetting.Go(func() {
		for turn, tick := 0, time.Tick(100*time.Millisecond); !stop.Load(); turn++ {
			<-tick
			if _, err := p.both()[turn%2].host.Reset(); err != nil {
				p.t.Errorf("%v", err)
				return
			}
		}
	})
	p.a.await("many resumes", func(Status) bool { return p.a.stats().Resumes >= leastResumes })
	p.awaitTraffic()
	p.never(sennit.Lost)
	p.finish()
}

func resetsUnderTLS(t *Trial) {
	ca := t.newAuthority()
	p := t.pair("tcp", with(ca.issue()...), with(ca.issue()...))
	if !p.a.stats().TLS || !p.b.stats().TLS {
		t.Fatalf("the links are not encrypted")
	}
	resetRepeatedly(p)
}

// The stranger knows the secret and trusts the authority, but its own certificate is from another.
func tlsStranger(t *Trial) {
	hostA, hostB, _ := t.twoHosts()
	ca := t.newAuthority()
	member := t.start(hostB, with(ca.issue()...))
	stranger := t.start(hostA, with(append(t.newAuthority().issue(), "SENNIT_TLS_CA="+ca.file)...))
	for from, to := range map[*node]*node{stranger: member, member: stranger} {
		got := from.dial(to.addr)
		if !got.Failure.Rejected || to.status().Arrivals > 0 {
			t.Errorf("%s should have been rejected: %+v", from.Name, got)
		}
		t.wantWords(got.Failure.Text, "certificate")
	}
}

// A firewall lets only one side make connections.
func redial(t *Trial, byDialler bool) {
	p := t.pair("tcp", with(neverLost), with(neverLost))
	initiator := p.b
	if byDialler {
		initiator = p.a
	}
	initiator.host.Nft("table inet wall { chain in { type filter hook input priority 0; tcp flags & (syn | ack) == syn drop; }; }")
	p.exchange(light)
	for _, n := range p.both() {
		before := initiator.stats().Resumes
		t.reset(n.host)
		initiator.await("a resume", func(Status) bool { return initiator.stats().Resumes > before })
		p.awaitTraffic()
	}
	p.finish()
}

// pairWithNAT puts the dialler behind a router. b sees it at the router's address, and has no route to its real one.
func (t *Trial) pairWithNAT(a, b options) pair {
	hostA, router, hostB := t.lab.Host("a"), t.lab.Host("router"), t.lab.Host("b")
	t.lab.Join(hostA.Port("eth0", "192.168.0.2/24"), router.Port("lan", "192.168.0.1/24"))
	t.lab.Join(router.Port("wan", "10.0.0.1/24"), hostB.Port("eth0", "10.0.0.2/24"))
	hostA.Run("ip", "route", "add", "10.0.0.0/24", "via", "192.168.0.1")
	router.Sysctl("net/ipv4/ip_forward", "1")
	router.Nft(`table ip nat { chain out { type nat hook postrouting priority 100; oifname "wan" masquerade; }; }`)
	return t.connect(t.start(hostA, a), t.start(hostB, b))
}

func behindNAT(t *Trial) {
	p := t.pairWithNAT(with(neverLost), with(neverLost))
	p.exchange(light)
	for _, n := range p.both() {
		t.reset(n.host)
		p.awaitTraffic()
	}
	p.finish()
}
