package diagnose

import (
	"slices"
	"strings"
	"testing"

	"github.com/sennit-go/sennit/internal/inspect"
	"github.com/sennit-go/sennit/internal/wire"
)

const mib = 1 << 20

// access makes an operation on a region of rank 1 that has waited long, or for "close" on one's own.
func access(kind string) inspect.Operation {
	op := inspect.Operation{Kind: kind, State: "waiting", Bytes: 8, AgeSeconds: 5, Awaited: true}
	if kind != "close" {
		op.Peer, op.Rank = &wire.ID{1}, new(1)
	}
	return op
}

func wantWaits(t *testing.T, nodes []inspect.Node, want ...string) {
	t.Helper()
	if f := NewView(nodes).Findings; len(f) != 1 || !slices.Equal(f[0].Waits, want) {
		t.Errorf("got %+v, want one finding with %q", f, want)
	}
}

// wantLines ignores the widths of columns.
func wantLines(t *testing.T, n inspect.Node, want ...string) {
	t.Helper()
	var got []string
	for line := range strings.Lines(NewView([]inspect.Node{n}).Page(Layout{}).Nodes) {
		got = append(got, strings.Join(strings.Fields(line), " "))
	}
	if got = got[3:]; !slices.Equal(got, want) { // after its name, its uptime and "no peers"
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTextOfBuffersAndRegions(t *testing.T) {
	n := inspect.Node{State: inspect.Running}
	wantLines(t, n, "nothing pending")
	n.Memory = &inspect.Memory{Remotes: 1, PoolLimit: 64 * mib}
	wantLines(t, n, "has opened 1 region of its peers", "nothing pending")
	n.Memory = &inspect.Memory{
		PoolBytes: 10 * mib, PoolLimit: 64 * mib, IdleBytes: mib, LentBytes: 2 * mib, MappedBytes: 3 * mib, Buffers: 4, BufferBytes: 7 * mib, RegionsOmitted: 5,
		Regions: []inspect.Region{{Number: 2, Bytes: mib, Writable: true, InBuffer: true, Closing: true, Peers: 3, DirectPeers: 1}, {Number: 1, Bytes: 8}},
	}
	wantLines(t, n,
		"pool 10 MiB of 64 MiB (1 MiB idle, 2 MiB with peers), holds 4 buffers (7 MiB), maps 3 MiB of other pools",
		"REGION SIZE ACCESS IN BUFFER PEERS DIRECT STATE", "2 1 MiB read-write yes 3 1 closing", "1 8 B read-only no 0 0 open", "and 5 more regions",
		"nothing pending")
}

func TestTextOfOperationsOnRegions(t *testing.T) {
	for kind, want := range map[string]string{
		"open": "open at rank 1", "put": "put to rank 1", "get": "get from rank 1", "atomic": "atomic at rank 1", "close": "close",
	} {
		for _, state := range []string{"queued", "waiting", "moving"} {
			op := access(kind)
			op.State = state
			wantLines(t, inspect.Node{State: inspect.Running, Operations: []inspect.Operation{op}}, "PENDING WHAT SIZE AGE STATE", want+" a region 8 B 5.0s "+state)
		}
	}
}

func TestAnAccessIsNoPartOfACycle(t *testing.T) {
	for _, kind := range []string{"open", "put", "get", "atomic", "flush"} {
		nodes := waiting(nil, []int{0})
		nodes[0].Operations = []inspect.Operation{access(kind)}
		wantFindings(t, nodes)
	}
	nodes := waiting(nil, []int{0})
	nodes[0].Operations = []inspect.Operation{access("flush"), {Kind: "send", State: "announced", Peer: &wire.ID{1}}}
	wantFindings(t, nodes, "ranks 0, 1 wait on each other")
}

func TestAnAccessToAnAbsentPeerIsSpeltOut(t *testing.T) {
	nodes := waiting(nil, nil, []int{1}, nil)
	nodes[1].State = inspect.Stopped
	nodes[0].Operations, nodes[3].Operations = []inspect.Operation{access("get")}, []inspect.Operation{access("flush")}
	wantFindings(t, nodes, "rank 1 is stopped, and ranks 0, 2, 3 wait for it")
	wantWaits(t, nodes, "rank 0: get from rank 1, a region", "rank 3: flush to rank 1, no tag")

	nodes = waiting(make([][]int, mostWaits+3)...)
	for i := range nodes {
		nodes[i].Operations = []inspect.Operation{access("put")}
	}
	nodes[1].State, nodes[1].Operations = inspect.Stopped, nil
	if waits := NewView(nodes).Findings[0].Waits; len(waits) != mostWaits+1 || waits[mostWaits] != "and 2 more" {
		t.Errorf("got %q", waits)
	}
}

func TestACloseThatWaits(t *testing.T) {
	const found = "rank 0 has waited 5.0s to close a region of 8 B, which a peer is in the middle of accessing"
	nodes := waiting(nil, []int{0}, []int{0})
	nodes[0].Operations = []inspect.Operation{access("close")}
	wantFindings(t, nodes, found) // a receive from any rank would make a cycle
	wantWaits(t, nodes)

	nodes[0].Peers = []inspect.Peer{{ID: wire.ID{1}, Health: "alive"}, {ID: wire.ID{7}, Rank: new(7), Health: "stalled"}}
	nodes[2].State = inspect.Stopped // but it is in no region of rank 0
	holders := []inspect.Holder{{Peer: wire.ID{7}, Rank: new(7)}, {Peer: wire.ID{1}, Rank: new(1)}}
	nodes[0].Memory = &inspect.Memory{Regions: []inspect.Region{{Closing: true, Holders: holders}, {Closing: true, Holders: holders[:1]}}}
	wantWaits(t, nodes, "it waits for rank 7, which is stalled", "it waits for rank 1")

	nodes[0].Operations[0].AgeSeconds = 0.5
	wantFindings(t, nodes)
}

func TestAPoolNearItsLimit(t *testing.T) {
	pool := func(made, idle, lent int) []inspect.Node {
		nodes := waiting(nil)
		nodes[0].Memory = &inspect.Memory{PoolLimit: 100 * mib, PoolBytes: made * mib, IdleBytes: idle * mib, LentBytes: lent * mib}
		return nodes
	}
	wantFindings(t, pool(89, 0, 0))
	wantFindings(t, pool(100, 11, 0))
	wantFindings(t, pool(90, 0, 0), "rank 0 uses 90 MiB of its pool's 100 MiB (SENNIT_POOL): its own program holds all of that")
	wantFindings(t, pool(100, 5, 95), "rank 0 uses 95 MiB of its pool's 100 MiB (SENNIT_POOL): its peers hold all of that")
	wantFindings(t, pool(100, 0, 70), "rank 0 uses 100 MiB of its pool's 100 MiB (SENNIT_POOL): its peers hold 70 MiB, and its own program 30 MiB")
}
