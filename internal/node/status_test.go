package node_test

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/inspect"
	"github.com/sennit-go/sennit/internal/node"
	"github.com/sennit-go/sennit/internal/testing/simnet"
	"github.com/sennit-go/sennit/internal/tools/diagnose"
)

func TestAReportLeavesOutOnlyPeersThatAreAlive(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const extra = 3
		net := simnet.New(simnet.Config{})
		defer net.Close()
		lan := net.LAN(10*time.Microsecond, 1e9)
		hub, err := net.Host("hub", lan).Start().Node(sennit.Config{Listen: ":7000"})
		if err != nil {
			t.Fatal(err)
		}
		host := net.Host("others", lan)
		var process *simnet.Process
		var last *sennit.Node
		var toLast *sennit.Peer
		for range inspect.MostPeers + extra {
			process = host.Start()
			if last, err = process.Node(sennit.Config{}); err != nil {
				t.Fatal(err)
			}
			_, dialErr := last.Dial(t.Context(), hub.HostPort())
			if toLast, err = hub.Accept(t.Context()); errors.Join(dialErr, err) != nil {
				t.Fatal(dialErr, err)
			}
		}
		defer process.Pause()()
		for began := time.Now(); toLast.Health() == sennit.Alive && time.Since(began) < time.Minute; {
			time.Sleep(100 * time.Millisecond)
		}
		report := (*node.Node)(hub).Status()
		if first := report.Peers[0]; len(report.Peers) != inspect.MostPeers || report.PeersOmitted != extra || first.ID != last.ID() || first.Health != "stalled" {
			t.Errorf("%d peers and %d omitted, starting with %+v", len(report.Peers), report.PeersOmitted, first)
		}
		if text := diagnose.NewView([]inspect.Node{report}).Page(diagnose.Layout{Lines: 200, Columns: 200}).Nodes; !strings.Contains(text, "and 995 more peers") {
			t.Error(text)
		}
	})
}
