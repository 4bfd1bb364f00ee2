package faultlab

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sennit-go/sennit/internal/testing/netlab"
)

// Nodes connect with no configuration, whatever interfaces their hosts have.

var connectScenarios = []Scenario{
	{Name: "messy-hosts", Timed: true, run: messyHosts},
	{Name: "family/ipv4", run: func(t *Trial) { family(t, "10.0.0.2", "10.0.0.1/24", "10.0.0.2/24") }},
	{Name: "family/ipv6", run: func(t *Trial) { family(t, "fd00::2", "fd00::1/64", "fd00::2/64") }},
	{Name: "family/ipv4-link-local", run: func(t *Trial) { family(t, "169.254.0.2", "169.254.0.1/16", "169.254.0.2/16") }},
	{Name: "family/ipv6-link-local", run: func(t *Trial) { family(t, "fe80:") }},
	{Name: "only-path-is-link-local", run: onlyPathIsLinkLocal},
	{Name: "interfaces", run: interfaces},
	{Name: "failed-dial", run: failedDial},
}

// messy gives two hosts whose only real path, to 10.9.0.2, is listed after every useless one:
// a bridge with the same address on both, a route that drops everything, and a network to which
// there is no route. Each interface has a link-local address too.
func (t *Trial) messy() (a, b *netlab.Host) {
	a, b = t.lab.Host("a"), t.lab.Host("b")
	for _, host := range []*netlab.Host{a, b} {
		host.Bridge("docker0", "172.17.0.1/16")
		host.Bridge("bridge0", "192.168.122.1/24") // a name that gives nothing away
	}
	t.lab.Join(a.Port("dead0", "10.1.0.1/24", "fd01::1/64", "169.254.0.1/16"), b.Port("dead0", "10.1.0.2/24", "fd01::2/64", "169.254.0.2/16")).Cut()
	b.Bridge("private0", "10.2.0.2/24")
	t.lab.Join(a.Port("eth9", "10.9.0.1/24"), b.Port("eth9", "10.9.0.2/24"))
	return a, b
}

// Both nodes use one port, so that the addresses which the hosts share lead the dialler to itself.
func messyHosts(t *Trial) {
	hostA, hostB := t.messy()
	a, b := t.start(hostA, options{port: 7000}), t.start(hostB, options{port: 7000})
	p, took := t.connectAt(a, b, b.addr)
	t.timed("Dial", took, time.Second)
	a.awaitLinks("10.9.0.2")
	p.exchange(light)
	t.reset(hostA) // a redial meets the same false leads
	p.awaitTraffic()
	a.awaitLinks("10.9.0.2")
	p.finish()
}

// family joins two hosts with one address each, or none but the link-local ones.
func family(t *Trial, want string, addrs ...string) {
	hostA, hostB := t.lab.Host("a"), t.lab.Host("b")
	t.lab.Join(hostA.Port("spare0"), t.lab.Host("c").Port("eth0")) // the wrong way for a link-local address
	t.lab.Join(hostA.Port("eth0", addrs[:len(addrs)/2]...), hostB.Port("ens5", addrs[len(addrs)/2:]...))
	p := t.connect(t.start(hostA, with(neverLost)), t.start(hostB, with(neverLost)))
	if links := p.a.links(); len(links) != 1 || !strings.HasPrefix(links[0], want) {
		t.Errorf("the link should lead to %s: %v", want, links)
	}
	p.exchange(light)
	t.reset(hostB)
	p.awaitTraffic()
	p.awaitSockets()
	p.a.awaitLost(p.b.kill(), "exited")
	// The side that was dialled has to find the way back.
	p = t.connect(t.start(hostA, with(neverLost)), t.start(hostB, with(neverLost)))
	p.b.awaitLost(p.a.kill(), "exited")
}

// Each host's only other address is that of a container bridge.
func onlyPathIsLinkLocal(t *Trial) {
	hostA, hostB := t.lab.Host("a"), t.lab.Host("b")
	hostA.Bridge("docker0", "172.17.0.1/16")
	hostB.Bridge("docker0", "172.17.0.1/16")
	t.lab.Join(hostA.Port("eth0"), hostB.Port("eth0"))
	t.connect(t.start(hostA, options{}), t.start(hostB, options{})).works()
}

func interfaces(t *Trial) {
	hostA, hostB := t.lab.Host("a"), t.lab.Host("b")
	for i, name := range []string{"eth0", "eth1", "ib0"} {
		t.lab.Join(hostA.Port(name, fmt.Sprintf("10.%d.0.1/24", i)), hostB.Port(name, fmt.Sprintf("10.%d.0.2/24", i))).Shape(200)
	}
	for _, c := range []struct {
		setting string
		want    []string
	}{
		{"", []string{"10.0.0.2", "10.1.0.2", "10.2.0.2"}},
		{"ib0", []string{"10.2.0.2"}},
		{"eth1,ib0", []string{"10.1.0.2", "10.2.0.2"}},
		{"eth*", []string{"10.0.0.2", "10.1.0.2"}},
		{"10.1.0.0/16", []string{"10.1.0.2"}},
		{"^eth*", []string{"10.2.0.2"}},
		{"10.0.0.0/8,^10.0.0.0/24,^ib?", []string{"10.1.0.2"}},
	} {
		// Either side's setting is enough.
		o := with("SENNIT_INTERFACES=" + c.setting)
		for _, sides := range [][2]options{{o, {}}, {{}, o}} {
			p := t.connect(t.start(hostA, sides[0]), t.start(hostB, sides[1]))
			p.a.send(bulk)
			p.b.await("a message", func(s Status) bool { return s.Received > 0 })
			p.a.awaitLinks(c.want...)
			p.drain()
			if links := p.a.links(); !slices.Equal(links, c.want) {
				t.Errorf("with %q, the links lead to %v, not %v", c.setting, links, c.want)
			}
			p.finish()
		}
	}
	_, err := t.tryStart(hostA, with("SENNIT_INTERFACES=wlan0"))
	t.wantWords(fmt.Sprint(err), "SENNIT_INTERFACES", "eth0")
}

func failedDial(t *Trial) {
	hostA, hostB := t.messy()
	a, b := t.start(hostA, options{port: 7000}), t.start(hostB, options{port: 7000})
	b.kill()
	got := a.tryDial(b.addr)
	for addr, why := range map[string]string{
		"172.17.0.1:7000":    "node",
		"192.168.122.1:7000": "node",
		"10.1.0.2:7000":      "no ", // answer, or route once ARP has given up
		"[fd01::2]:7000":     "no ",
		"10.2.0.2:7000":      "unreachable",
		"10.9.0.2:7000":      "refused",
	} {
		t.wantWords(got.Tried[addr], why)
		t.wantWords(got.Failure.Text, addr+": "+got.Tried[addr])
	}
	restricted := t.start(hostA, with("SENNIT_INTERFACES=dead0"))
	got = restricted.dial("10.9.0.2:7000")
	t.wantWords(got.Failure.Text, "10.9.0.2:7000", "SENNIT_INTERFACES")
}
