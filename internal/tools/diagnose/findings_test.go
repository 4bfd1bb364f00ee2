package diagnose

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode"

	"pgregory.net/rapid"

	"github.com/sennit-go/sennit/internal/inspect"
	"github.com/sennit-go/sennit/internal/wire"
)

const anyRank = -1

func idOf(rank int) wire.ID { return wire.ID{byte(rank), byte(rank >> 8)} }

// waiting makes a job in which each rank has long waited for the ranks in its list.
func waiting(waits ...[]int) []inspect.Node {
	nodes, members := make([]inspect.Node, len(waits)), make([]int, len(waits))
	for rank := range members {
		members[rank] = rank
	}
	var ranges []inspect.Range
	if len(members) > 1024 { // as in a report
		members, ranges = nil, []inspect.Range{{Last: len(members) - 1}}
	}
	for rank := range nodes {
		nodes[rank] = inspect.Node{ID: idOf(rank), State: inspect.Running, Job: &inspect.Job{ID: "j", Rank: rank, Size: len(waits), Groups: []inspect.Group{
			{ID: "world", Size: len(waits), Members: members, MemberRanges: ranges, MessageSpace: "sennit/m", CollectiveSpace: "sennit/c"},
		}}}
		for _, other := range waits[rank] {
			op := inspect.Operation{Kind: "receive", State: "posted", Space: "sennit/m", AgeSeconds: 5, Awaited: true}
			if other != anyRank {
				op.Peer, op.Rank = new(idOf(other)), &other
			}
			nodes[rank].Operations = append(nodes[rank].Operations, op)
		}
	}
	return nodes
}

func wantFindings(t *testing.T, nodes []inspect.Node, want ...string) {
	t.Helper()
	var got []string
	for _, f := range NewView(nodes).Findings {
		got = append(got, f.Text)
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestCycles(t *testing.T) {
	type to = []int
	wantFindings(t, waiting(to{1}, to{2}, nil))
	wantFindings(t, waiting(to{0}), "rank 0 waits on itself")
	wantFindings(t, waiting(to{1}, to{2}, to{1}, to{4}, to{3}), "ranks 1, 2 wait on each other", "ranks 3, 4 wait on each other")
	const onAny = "rank 0 waits for a message from any rank, with tag 0"
	wantFindings(t, waiting(to{anyRank}, to{0}, to{0}), "ranks 0-2 wait on each other", onAny)
	wantFindings(t, waiting(to{anyRank}, to{0}, nil), onAny)       // rank 2 may yet send
	wantFindings(t, waiting(to{anyRank}, to{0}, to{0})[:2], onAny) // and so it may from another host
	wantFindings(t, waiting(to{anyRank}, to{2}, to{1}), "ranks 1, 2 wait on each other", onAny)
	nodes := waiting(to{anyRank}, to{0}, nil)[:2]
	nodes[1].Job.Lost = []int{2}
	wantFindings(t, nodes, "ranks 0, 1 wait on each other", onAny)
	for _, change := range []func(*inspect.Operation){
		func(op *inspect.Operation) { op.AgeSeconds = 0.5 },
		func(op *inspect.Operation) { op.Awaited = false },
		func(op *inspect.Operation) { op.State = "moving" },
		func(op *inspect.Operation) { op.Space = "sennit/call" },
	} {
		nodes := waiting(to{1}, to{0})
		change(&nodes[1].Operations[0])
		wantFindings(t, nodes)
	}
}

func TestCyclicComponentsAgreeWithReachability(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const n = 7
		edges := rapid.SliceOfN(rapid.SliceOfN(rapid.IntRange(0, n-1), 0, 2), n, n).Draw(t, "edges")
		var reaches [n][n]bool
		for range n {
			for from, targets := range edges {
				for _, next := range targets {
					for to := range n {
						reaches[from][to] = reaches[from][to] || to == next || reaches[next][to]
					}
				}
			}
		}
		var want [][]int
		for a := range n {
			var set []int
			for b := range n {
				if reaches[a][b] && reaches[b][a] {
					set = append(set, b)
				}
			}
			if len(set) > 0 && set[0] == a {
				want = append(want, set)
			}
		}
		if got := cyclicComponents(edges); !reflect.DeepEqual(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func TestMissingFromACollective(t *testing.T) {
	// Rank 0 has been in collective 5 for so long, and the others have finished these.
	job := func(seconds float64, finished ...uint64) []inspect.Node {
		nodes := waiting(append([][]int{{1}}, make([][]int, len(finished))...)...)
		nodes[0].Operations[0].Space, nodes[0].Operations[0].AgeSeconds = "sennit/c", seconds
		for rank, number := range append([]uint64{5}, finished...) {
			g := &nodes[rank].Job.Groups[0]
			g.Number, g.Inside, g.Collective = number, rank == 0, "Reduce"
		}
		return nodes
	}
	wantFindings(t, job(3, 4, 5, 0), "ranks 1, 3 have not entered collective 5 of group world (Reduce), in which rank 0 waits")
	wantFindings(t, job(0.2, 4))
	wantFindings(t, job(3, 5, 6))
	nodes := job(3, 4)
	nodes[1].Job.ID = "another"
	wantFindings(t, nodes)
}

func TestAbsentPeerOnAnotherHost(t *testing.T) {
	nodes := waiting([]int{1}, nil)[:1]
	nodes[0].Peers = []inspect.Peer{{ID: wire.ID{1}, Rank: new(1), Health: "unreachable"}}
	wantFindings(t, nodes, "rank 1 is unreachable, and rank 0 waits for it")
}

// fill gives every list an element, every pointer a target, and every string text.
func fill(v reflect.Value, text string) {
	switch v.Kind() {
	case reflect.String:
		v.SetString(text)
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), text)
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0), text)
	case reflect.Struct:
		for i := range v.NumField() {
			if v.Field(i).CanSet() {
				fill(v.Field(i), text)
			}
		}
	}
}

func TestNoFieldCanDriveATerminalOrForgeALine(t *testing.T) {
	lines := func(text string) int {
		nodes := make([]inspect.Node, 2)
		for i, state := range []inspect.State{inspect.Running, inspect.Silent} {
			fill(reflect.ValueOf(&nodes[i]).Elem(), text)
			nodes[i].State, nodes[i].Job.Groups[0].Inside = state, true
		}
		view := NewView(nodes)
		shown := view.Page(Layout{All: true}).String()
		for _, s := range view.sections() {
			shown += strings.Join(s.lines(mostWaits), "\n")
		}
		if strings.ContainsFunc(shown, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }) || len(shown) > 60*inspect.MostTextBytes {
			t.Errorf("%q", shown)
		}
		return strings.Count(shown, "\n")
	}
	if plain, odd := lines("plain"), lines(strings.Repeat("\x1b]0;x\a\x9b\u009b\u202e\r\n\t\xff", 1000)); odd != plain {
		t.Errorf("%d lines, and %d with plain text", odd, plain)
	}
}

// Scripts depend on these names and types. A field can be added; any other change needs a new version.
func TestJSONIsStable(t *testing.T) {
	const traffic = "buffered_bytes:0 bytes_received:0 bytes_sent:0 "
	const rates = "per_second:{bytes_received:0 bytes_sent:0 messages_received:0 messages_sent:0}"
	const want = "{findings:[{job:s kind:s nodes:[s] ranks:[0] text:s waits:[s]}] " +
		"jobs:[{id:s left:[0] lost:[0] newcomers:0 size:0 unseen:[0]}] " +
		"nodes:[{buffer_limit:0 " + traffic + "error:s host:s id:s " +
		"job:{connecting:[0] gone_omitted:0 groups:[{collective:s collective_space:s growing:b id:s inside:b member_ranges:[{first:0 last:0}] members:[0] message_space:s number:0 size:0}] groups_omitted:0 id:s left:[0] lost:[0] newcomers:0 rank:0 size:0} " +
		"listen:s memory:{buffer_bytes:0 buffers:0 copied_once:0 handed_over:0 idle_bytes:0 lent_bytes:0 mapped_bytes:0 pool_bytes:0 pool_limit:0 region_bytes:0 " +
		"regions:[{bytes:0 closing:b direct_peers:0 holders:[{peer:s rank:0}] in_buffer:b number:0 peers:0 writable:b}] regions_omitted:0 remotes:0} " +
		"messages_received:0 messages_sent:0 name:s newcomer:b " +
		"operations:[{age_seconds:0 awaited:b bytes:0 ignore:s kind:s peer:s rank:0 space:s state:s tag:s}] operations_omitted:0 " +
		"peers:[{" + traffic + "encrypted:b failed:[{addr:s error:s}] health:s id:s links:[{bytes_received:0 bytes_sent:0 local:s remote:s}] " +
		"messages_received:0 messages_sent:0 name:s " + rates + " rank:0 resumes:0 role:s tls:b transport:s why:s}] " +
		"peers_closed:0 peers_lost:0 peers_omitted:0 " + rates + " pid:0 program:s resumes:0 role:s state:s " +
		"unreceived:[{announced:0 bytes:0 messages:0 opened:b peer:s rank:0 space:s tag:s}] unreceived_omitted:0 unreceived_partial:b uptime_seconds:0}] version:0}"
	var view View
	fill(reflect.ValueOf(&view).Elem(), "x")
	view.Nodes = NewView(view.Nodes).Nodes
	text, err := json.Marshal(view)
	var decoded any
	if err != nil || json.Unmarshal(text, &decoded) != nil {
		t.Fatal(err, text)
	}
	if got := shape(decoded); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func shape(v any) string {
	switch v := v.(type) {
	case map[string]any:
		var fields []string
		for _, name := range slices.Sorted(maps.Keys(v)) {
			fields = append(fields, name+":"+shape(v[name]))
		}
		return "{" + strings.Join(fields, " ") + "}"
	case []any:
		return "[" + shape(v[0]) + "]"
	case string:
		return "s"
	case bool:
		return "b"
	case float64:
		return "0"
	}
	return "null"
}
