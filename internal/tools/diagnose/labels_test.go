package diagnose

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/sennit-go/sennit/internal/inspect"
)

// cluster makes a scheduler, whose streams to the workers are idle, and then the workers.
func cluster(workers int) []inspect.Node {
	nodes := []inspect.Node{{ID: idOf(0), PID: 100, State: inspect.Running, Listen: "h:1", Label: inspect.Label{Role: "scheduler", Name: "s"}}}
	for i := range workers {
		id := idOf(workers - i)
		nodes = append(nodes, inspect.Node{ID: id, PID: 1000 - i, State: inspect.Running, Listen: "h:2", Label: inspect.Label{Role: "worker", Name: fmt.Sprint(i)}})
		nodes[0].Peers = append(nodes[0].Peers, inspect.Peer{ID: id, Health: "alive"})
		nodes[0].Operations = append(nodes[0].Operations,
			inspect.Operation{Kind: "receive", State: "posted", Space: "sennit/stream/1", Peer: &id, AgeSeconds: 5, Awaited: true})
	}
	return nodes
}

func TestANodeHasItsLabelWhereverItIsNamed(t *testing.T) {
	nodes := cluster(2)
	nodes[0].Peers[0].Label = inspect.Label{Role: "out of date"}
	nodes[0].Unreceived = []inspect.Unreceived{{Peer: nodes[2].ID, Opened: true, Tag: 3, Messages: 1}}
	wantText(t, nodes, "scheduler s, node "+idOf(0).String(), "worker 0 alive", "worker 1 alive", "receive from worker 0", "from worker 1 tag 3")
}

func TestANodeThatCannotBeAskedHasTheLabelThatItsPeerHasHeard(t *testing.T) {
	nodes := cluster(2)
	for i := range 2 {
		nodes[0].Peers[i].Label = nodes[i+1].Label
	}
	nodes[0].Peers[1].Health = "unreachable"
	nodes[1] = inspect.Node{ID: nodes[1].ID, PID: 7, State: inspect.Stopped}
	wantText(t, nodes[:2], "worker 0, node "+nodes[1].ID.String()+": ?, pid 7 STOPPED",
		"worker 0 is stopped, and scheduler s waits for it", "worker 1 is unreachable, and scheduler s waits for it")
}

func TestASummaryHasALineForEachLabelledNode(t *testing.T) {
	nodes := append(cluster(11), inspect.Node{ID: idOf(50), PID: 5, State: inspect.Running})
	nodes[3].State = inspect.Silent
	wantText(t, nodes, "ROLE PID LISTENS ON PEERS OUT/s NAME scheduler 100 h:1 11 - s worker 1000 h:2 0 - 0", "worker 998 SILENT - - 2",
		"- 9 worker 990 h:2 0 - 10 1 node in no job")
}

func TestALargeClusterIsSummedUpByRole(t *testing.T) {
	nodes := cluster(500)
	nodes[78].State = inspect.Stopped
	wantText(t, nodes, "1 scheduler node scheduler s (?, pid 100) has nothing pending", "500 worker nodes", "and 496 more have nothing pending",
		"worker 77 (?, pid 923) is STOPPED")
}

func FuzzALabelIsShortPrintableText(f *testing.F) {
	for _, text := range []string{"", "%s %!d", "a\tb\nc\x1b[2J\u202e", "\xff", strings.Repeat("é", 5000) + "-7", strings.Repeat("\x80", 200)} {
		f.Add(text, text)
	}
	f.Fuzz(func(t *testing.T, role, name string) {
		nodes := cluster(1)
		nodes[1].Label = inspect.Label{Role: role, Name: name}
		v := NewView(nodes)
		got := v.Nodes[1].Label
		if len(got.Role) > inspect.MostRoleBytes || len(got.Name) > inspect.MostNameBytes || got != got.Fit() ||
			!utf8.ValidString(got.Text()) || strings.ContainsAny(got.Text(), "\t\n\x1b\u202e") {
			t.Fatalf("%q", got)
		}
		if strings.HasSuffix(name, "-7") && !strings.HasSuffix(got.Name, "-7") {
			t.Errorf("the name has lost its end: %q", got.Name)
		}
		if text := v.Page(Layout{All: true}).Nodes; !strings.Contains(text, "receive from "+got.Text()) {
			t.Errorf("no %q in:\n%s", got.Text(), text)
		}
	})
}
