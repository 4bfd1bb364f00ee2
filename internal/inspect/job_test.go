package inspect

import (
	"slices"
	"testing"

	"github.com/sennit-go/sennit/internal/wire"
)

func TestAJobIsCutToTheLimits(t *testing.T) {
	job := &Job{Nodes: make([]wire.ID, mostListedRanks+1), Groups: make([]Group, mostGroups+5), ControlSpace: "control"}
	job.Groups[mostGroups+2] = Group{ID: "busy", Inside: true, Size: mostListedRanks + 1, Members: make([]int, mostListedRanks+1)}
	n := Node{Operations: []Operation{{Space: "control"}, {Space: "other"}}}
	n.addJob(job)
	if first := job.Groups[0]; job.Nodes != nil || len(job.Groups) != mostGroups || job.GroupsOmitted != 5 || first.ID != "busy" || first.Members != nil || len(n.Operations) != 1 {
		t.Errorf("%+v, %+v", job, n.Operations)
	}
}

func TestGoneRanksAreCutToTheLatest(t *testing.T) {
	job := &Job{Left: []int{3, 1}}
	for rank := range mostListedRanks + 7 {
		job.Lost = append(job.Lost, rank)
	}
	new(Node).addJob(job)
	if len(job.Lost) != mostListedRanks || job.Lost[0] != 7 || job.GoneOmitted != 7 || job.Left[0] != 1 {
		t.Errorf("%+v", job)
	}
}

func TestSendersAndHoldersGetTheirRanks(t *testing.T) {
	n := Node{
		Unreceived: []Unreceived{{Space: "control", Opened: true}, {Peer: wire.ID{2}}, {Peer: wire.ID{9}}},
		Memory:     &Memory{Regions: []Region{{Holders: []Holder{{Peer: wire.ID{2}}}}}},
	}
	n.addJob(&Job{Nodes: []wire.ID{{1}, {2}}, ControlSpace: "control"})
	if len(n.Unreceived) != 2 || *n.Unreceived[0].Rank != 1 || n.Unreceived[1].Rank != nil || *n.Memory.Regions[0].Holders[0].Rank != 1 {
		t.Errorf("%+v, %+v", n.Unreceived, n.Memory)
	}
}

func TestALargeGroupsMembersBecomeRanges(t *testing.T) {
	var most, scattered []int
	for rank := 2 * mostListedRanks; rank >= 0; rank-- {
		if scattered = append(scattered, 2*rank); rank != 7 {
			most = append(most, rank)
		}
	}
	job := &Job{Groups: []Group{{Size: len(most), Members: most}, {Size: len(scattered), Members: scattered}}}
	new(Node).addJob(job)
	if !slices.Equal(job.Groups[0].MemberRanges, []Range{{0, 6}, {8, 2 * mostListedRanks}}) || job.Groups[1].MemberRanges != nil {
		t.Errorf("%+v", job.Groups)
	}
}
