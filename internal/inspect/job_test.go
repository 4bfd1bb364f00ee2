package inspect

import (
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
