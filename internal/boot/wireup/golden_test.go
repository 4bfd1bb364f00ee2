package wireup

import (
	"fmt"
	"testing"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/base/process"
	"github.com/sennit-go/sennit/internal/testing/golden"
	"github.com/sennit-go/sennit/internal/testing/tap"
)

func TestGoldenMeeting(t *testing.T) {
	pinned := golden.Open(t, "meeting")
	p := tap.New(t, "sennit.rendezvous.1", pinned)
	served := make(chan error, 1)
	go func() { served <- Serve(p.Ctx, p.Far, "golden", 1) }()
	v := &Visitor{Node: p.Near, JobID: "golden", Size: 1, Self: Member{ID: sennit.ID{1}, Addr: "example.org:7000"}}
	if a, err := v.exchange(p.Ctx, p.Peer, tagAsk); err != nil || a.Status != statusOpen {
		t.Fatalf("got %+v: %v", a, err)
	}
	p.Want("ask")
	if _, err := v.Enrol(p.Ctx, p.Peer); err != nil {
		t.Fatal(err)
	}
	p.Want("enrol")
	if err := <-served; err != nil {
		t.Error(err)
	}

	r := v.request()
	r.Reason, r.TimedOut = "why", true
	pinned.WantJSON("giving up", r)
	pinned.WantJSON("member with a process", Member{sennit.ID{1}, "example.org:7000", process.Identity{Host: "boot", PID: 7, Start: "9"}})
	pinned.WantJSON("failure", answer{Status: statusFailed, Missing: []int{1, 3}, TurnedAway: "whom", Reason: "why", TimedOut: true})
	r = v.request()
	r.Root = "where"
	pinned.WantJSON("announcing", r)
	pinned.WantJSON("signpost", answer{Status: statusSignpost, Root: "where"})
	pinned.Want("tags", fmt.Sprintf("ask %d, enrol %d, give up %d, rival %d, answer %d, announce %d", tagAsk, tagEnrol, tagGiveUp, tagRival, tagAnswer, tagAnnounce))
	pinned.Want("statuses", fmt.Sprintf("%s, %s, %s, %s, %s, %s", statusOpen, statusOtherJob, statusOver, statusFailed, statusComplete, statusSignpost))
	pinned.Want("ports", fmt.Sprint(Ports("golden")))
}
