package diagnose

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/sennit-go/sennit/internal/inspect"
)

// wantText looks for each phrase in the view on one screen, whatever its spacing.
func wantText(t *testing.T, nodes []inspect.Node, phrases ...string) {
	t.Helper()
	text := NewView(nodes).Text()
	lines := strings.Split(text, "\n")
	if len(lines) > ScreenLines || strings.Contains(text, "This is a summary") && slices.ContainsFunc(lines, func(line string) bool { return len(line) > ScreenColumns }) {
		t.Errorf("this does not fit a screen:\n%s", text)
	}
	for _, phrase := range phrases {
		if !strings.Contains(strings.Join(strings.Fields(text), " "), phrase) {
			t.Errorf("no %q in:\n%s", phrase, text)
		}
	}
}

// enter has a rank wait long in a collective of the whole job, for its first operation's peer.
func enter(n *inspect.Node, number uint64, collective string) {
	g := &n.Job.Groups[0]
	g.Number, g.Inside, g.Collective, n.Operations[0].Space = number, true, collective, g.CollectiveSpace
}

func TestAJobIsMergedFromItsRanksReports(t *testing.T) {
	nodes := waiting(make([][]int, 6)...)[:2]
	nodes[0].Job.Lost, nodes[0].Job.Newcomers = []int{3, 2}, 2
	nodes[1].Job.Lost, nodes[1].Job.Left, nodes[1].Job.Size = []int{6}, []int{3}, 8
	want := []Job{{ID: "j", Size: 8, Lost: []int{2, 6}, Left: []int{3}, Unseen: []int{4, 5, 7}, Newcomers: 2}}
	view := NewView(nodes)
	if !reflect.DeepEqual(view.Jobs, want) {
		t.Errorf("got %+v", view.Jobs)
	}
	wantText(t, nodes, "job j: 8 ranks of ? ranks 2, 6 were lost rank 3 has left ranks 4, 5, 7 are not seen here 2 newcomers wait to be admitted")
	for rank, reason := range map[int]string{1: "<nil>", 2: "job j has lost it", 3: "it has left job j", 4: "on another host", 8: "job j has 8 ranks"} {
		if err := view.CheckRank(rank); !strings.Contains(fmt.Sprint(err), reason) {
			t.Errorf("rank %d: %v", rank, err)
		}
	}
}

func TestRanksThatAreCutOffStillRun(t *testing.T) {
	nodes := waiting([]int{1}, nil, nil)
	nodes[0].Job.Lost, nodes[1].Job.Lost, nodes[2].Job.Lost = []int{2}, []int{2}, []int{0, 1}
	wantFindings(t, nodes, "ranks 0, 1 count rank 2 as lost, though it still runs", "rank 2 counts ranks 0, 1 as lost, though they still run")
	if lost := NewView(nodes).Jobs[0].Lost; len(lost) > 0 {
		t.Error(lost)
	}
}

func TestAGoneRankIsNeitherMissingNorUnreachable(t *testing.T) {
	nodes := waiting([]int{1}, []int{3}, nil, nil)
	enter(&nodes[0], 1, "Barrier")
	enter(&nodes[1], 1, "Barrier")
	nodes[1].Peers = []inspect.Peer{{ID: idOf(3), Rank: new(3), Health: "unreachable"}}
	nodes[2].Job.Lost = []int{3}
	wantFindings(t, nodes[:3], "rank 3 was lost, and ranks 0, 1 wait for it", "rank 2 has not entered collective 1 of group world (Barrier), in which ranks 0, 1 wait")
	nodes[0].Job.Left = []int{2} // and its process is still closing
	wantFindings(t, nodes[:3], "rank 3 was lost, and ranks 0, 1 wait for it", "rank 2 has left, and ranks 0, 1 wait for it")
}

func TestAWaitOnAnyRankSaysWhatTheSendersDo(t *testing.T) {
	nodes := waiting([]int{anyRank}, []int{0}, nil, nil, nil, nil, nil, nil)[:4]
	nodes[0].Operations[0].Tag = 2
	nodes[0].Peers = []inspect.Peer{{ID: idOf(6), Rank: new(6), Health: "unreachable"}}
	nodes[1].Job.Lost, nodes[2].Job.Left, nodes[3].State = []int{4}, []int{5}, inspect.Stopped
	wantFindings(t, nodes, "rank 0 waits for a message from any rank, with tag 2")
	wantWaits(t, nodes, "rank 4 was lost", "rank 5 has left", "rank 3 is stopped", "rank 6 is unreachable", "rank 2 is not waiting, and may yet send",
		"rank 1 is waiting too", "rank 7 is not seen here, and may be on another host")

	nodes = waiting([]int{anyRank}, nil, nil)[:1]
	nodes[0].Job.Lost, nodes[0].Job.Left = []int{2}, []int{1}
	wantFindings(t, nodes, "rank 0 waits for a message from any rank, with tag 0, and no other rank is left to send it")
	nodes[0].Operations[0].AgeSeconds = 0.5
	wantFindings(t, nodes)
}

func TestAGrownGroupStandsForTheOneThatItGrewFrom(t *testing.T) {
	nodes := waiting([]int{anyRank}, nil)[:1]
	job := nodes[0].Job
	job.Size, job.Lost = 3, []int{1}
	job.Groups = append(job.Groups, inspect.Group{ID: "a7", Size: 3, Members: []int{0, 1, 2}, MessageSpace: "sennit/m", CollectiveSpace: "sennit/c2"})
	wantFindings(t, nodes, "rank 0 waits for a message from any rank in group a7, with tag 0")
	wantWaits(t, nodes, "rank 1 was lost", "rank 2 is not seen here, and may be on another host")
}

func TestNewcomers(t *testing.T) {
	job := func(seconds float64) []inspect.Node {
		return append(waiting(nil), inspect.Node{ID: idOf(9), State: inspect.Running, Operations: []inspect.Operation{
			{Kind: "claim", State: "posted", Space: doorSpace, Peer: new(idOf(0)), Awaited: true, AgeSeconds: seconds},
		}})
	}
	wantFindings(t, job(5), "1 newcomer waits to be admitted, and no rank here is in Grow")
	wantText(t, job(5), "newcomer that waits to be admitted, node 09000000")
	wantFindings(t, job(0.1))
	wantFindings(t, job(5)[1:], "1 newcomer waits to be admitted by a rank that is not seen here: the job must call Grow")
	nodes := job(5)[:1]
	nodes[0].Job.Newcomers = 3
	wantFindings(t, nodes, "3 newcomers wait to be admitted, and no rank here is in Grow")
	nodes = waiting(make([][]int, 50)...)
	for _, n := range nodes {
		n.Job.Newcomers, n.Job.Groups[0].Growing = 1, true
	}
	wantFindings(t, nodes)
	nodes[7].Job.Groups[0].Growing = false
	wantText(t, nodes, "ranks 0-6, 8-49 are in Grow", "1 newcomer waits to be admitted, and rank 7 is not in Grow")
}

func TestTheSendersOfALargeGroup(t *testing.T) {
	nodes := waiting([]int{anyRank}, nil)
	for _, n := range nodes {
		n.Job.Size, n.Job.Lost = 5000, []int{7, 4000}
		g := &n.Job.Groups[0]
		g.Size, g.Members, g.MemberRanges = 4999, nil, []inspect.Range{{Last: 6}, {First: 8, Last: 4999}}
	}
	wantWaits(t, nodes, "rank 4000 was lost", "rank 1 is not waiting, and may yet send", "ranks 2-6, 8-3999, 4001-4999 are not seen here, and may be on other hosts")
	nodes[0].Job.Groups[0].MemberRanges = nil
	wantWaits(t, nodes, "rank 1 is not waiting, and may yet send", "the group has 4997 more ranks not seen here")
}
