package main

import (
	"net"
	"strings"
	"testing"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/testing/testkit"
	"github.com/sennit-go/sennit/internal/tools/measure"
)

func listen(t *testing.T, transport string) *sennit.Node {
	node, err := sennit.New(sennit.Config{Listen: "127.0.0.1:0", Transports: transport, Secret: testkit.Secret})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { measure.CloseNow(node) })
	return node
}

func TestPingReportsTheWayAndLeavesQuietly(t *testing.T) {
	for _, transport := range transports() {
		node := listen(t, transport)
		o := runSennit(t, nil, "ping", "--json", "--count", "3", "--interval", "0", "--timeout", "1m", node.Addr()).want(t, 0)
		r := decode[pingReport](t, o)
		if r.Peer != node.ID() || r.Transport != transport || r.Health != "alive" || len(r.RTTsUS) != 3 || r.RTTsUS[2] <= 0 ||
			len(r.Links) != 1 || len(r.Tried) == 0 || r.Error != "" || (r.Fallback == "") != (transport == "shm") {
			t.Errorf("over %s: %s", transport, o.stdout)
		}
		peer, err := node.Accept(testContext(t))
		if err != nil {
			t.Fatal(err)
		}
		if <-peer.Done(); peer.Health() != sennit.Closed {
			t.Errorf("the node saw %v", peer.Err())
		}
	}
}

func TestPingText(t *testing.T) {
	node := listen(t, "tcp")
	at := node.HostPort()
	runSennit(t, nil, "ping", "-c", "2", "--timeout", "1m", at).
		want(t, 0, "tried "+at+": answered", "peer "+node.ID().String(), "-> "+at, "not shm", "of 2", "health alive")
}

func TestPingFailures(t *testing.T) {
	node, other := listen(t, "tcp"), listen(t, "tcp")
	runSennit(t, []string{"SENNIT_SECRET=" + testkit.OtherSecret}, "ping", "--timeout", "1m", node.Addr()).want(t, exitFailed, "wrong secret")

	identity, _, _ := strings.Cut(node.Addr(), "@")
	o := runSennit(t, nil, "ping", "--json", "--timeout", "1m", identity+"@"+other.HostPort()).want(t, exitFailed, "answers as another node")
	if r := decode[pingReport](t, o); r.Error == "" || r.Health != "" || len(r.RTTsUS) != 0 {
		t.Errorf("got %s", o.stdout)
	}

	silent, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = silent.Close() }()
	runSennit(t, nil, "ping", "--timeout", "100ms", silent.Addr().String()).want(t, exitFailed, "no answer within 100ms (--timeout)")
}

func TestPingTakesTheSecretOfRanksAndNewcomersOnly(t *testing.T) {
	for mark, want := range map[string]string{"SENNIT_JOB=j": "s", "SENNIT_DOOR=127.0.0.1:1": "s", "SENNIT_DOOR=": "", "OTHER=1": ""} {
		if got := jobSecret(mark + "\x00SENNIT_SECRET=s\x00"); got != want {
			t.Errorf("with %s, the secret is %q, want %q", mark, got, want)
		}
	}
}
