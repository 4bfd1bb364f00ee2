package faultlab

import (
	"fmt"
	"time"

	"github.com/sennit-go/sennit"
)

// No firewall rule proves an exit. Each rule is on b's host alone, and blocks one direction.

const dropFINs = "table inet fins { chain out { type filter hook output priority 0; tcp flags & fin == fin drop; }; }"

func firewallScenarios() []Scenario {
	all := []Scenario{
		{Name: "firewall/drops-fins", run: finsDropped},
		{Name: "firewall/redirects", run: redirected},
	}
	for _, hook := range []string{"input", "output"} {
		for _, action := range [][2]string{{"drop", "drop"}, {"reset", "tcp flags & rst == 0 reject with tcp reset"}, {"icmp", "reject"}} {
			name := fmt.Sprintf("firewall/%s-%s/", hook, action[0])
			rules := fmt.Sprintf("table inet wall { chain c { type filter hook %s priority 0; meta l4proto tcp %s; }; }", hook, action[1])
			all = append(all,
				Scenario{Name: name + "heals", Timed: true, run: func(t *Trial) { firewallHeals(t, rules) }},
				Scenario{Name: name + "stays-idle", Timed: true, run: func(t *Trial) { firewallStays(t, rules, nil) }},
				Scenario{Name: name + "stays-busy", Timed: true, run: func(t *Trial) { firewallStays(t, rules, &light) }},
			)
		}
	}
	return all
}

// Nothing is lost when the rule is removed, and a later exit is still proven.
func firewallHeals(t *Trial, rules string) {
	p := t.pair("tcp", with(neverLost), with(neverLost))
	p.exchange(light)
	at := now()
	p.b.host.Nft(rules)
	p.a.awaitHealth(sennit.Unreachable, at)
	p.b.awaitHealth(sennit.Unreachable, at)
	time.Sleep(time.Second)
	p.b.host.Nft("delete table inet wall")
	p.awaitTraffic()
	time.Sleep(time.Second) // by when keepalive probes have found the sockets that only one end has lost
	p.awaitSockets()
	t.timed("ErrPeerLost for a later exit", p.a.awaitLost(p.b.kill(), "exited"), 2*time.Second)
}

func firewallStays(t *Trial, rules string, load *Load) {
	const limit = 8 * time.Second // in which TCP retransmits five times
	o := with("SENNIT_LOST_AFTER=" + limit.String())
	p := t.pair("tcp", o, o)
	if load != nil {
		p.exchange(*load)
	}
	randomisePhase()
	at := now()
	p.b.host.Nft(rules)
	p.awaitLostAfter(at, limit, time.Second, 2*time.Second)
}

// The dead process's kernel goes on answering while it tries to send its FINs.
func finsDropped(t *Trial) {
	p := t.pair("tcp", options{}, options{})
	p.b.host.Nft(dropFINs)
	p.a.awaitLost(p.b.kill(), "SENNIT_LOST_AFTER")
}

// Another node answers at b's address, while b lives.
func redirected(t *Trial) {
	p := t.pair("tcp", options{env: []string{neverLost}, dialOnly: true}, options{env: []string{neverLost}, port: 7000})
	t.start(p.b.host, options{port: 7001})
	p.exchange(light)
	at := now()
	p.b.host.Nft("table inet wall { chain c { type nat hook prerouting priority -100; tcp dport 7000 redirect to :7001; }; }")
	t.reset(p.a.host)
	p.a.awaitHealth(sennit.Unreachable, at)
	p.b.host.Nft("delete table inet wall")
	p.awaitTraffic()
	p.finish()
}
