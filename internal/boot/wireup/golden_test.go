package wireup

import (
	"fmt"
	"testing"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/base/process"
	"github.com/sennit-go/sennit/internal/base/ranks"
	"github.com/sennit-go/sennit/internal/boot/directory"
	"github.com/sennit-go/sennit/internal/testing/golden"
	"github.com/sennit-go/sennit/internal/testing/tap"
)

func TestGoldenWireUp(t *testing.T) {
	pinned := golden.Open(t, "wireup")
	p := tap.New(t, "sennit.wireup", pinned)
	served := make(chan error, 1)
	go func() {
		_, err := Serve(p.Ctx, p.Far, directory.Job{Digest: directory.Digest("golden")}, 1)
		served <- err
	}()
	c := &Client{Node: p.Near, JobID: "golden", Size: 1, Self: directory.Entry{ID: sennit.ID{1}, Addr: "example.org:7000"}}
	if a, err := c.exchange(p.Ctx, p.Peer, tagAsk, c.request()); err != nil || a.Status != statusOpen {
		t.Fatalf("got %+v: %v", a, err)
	}
	p.Want("ask")
	if _, err := c.Register(p.Ctx, p.Peer); err != nil {
		t.Fatal(err)
	}
	p.Want("register")
	if err := <-served; err != nil {
		t.Error(err)
	}

	r := c.request()
	r.Reason, r.TimedOut = "why", true
	pinned.WantJSON("giving up", r)
	pinned.WantJSON("member with a process", directory.Entry{ID: sennit.ID{1}, Addr: "example.org:7000", Process: process.Identity{Host: "boot", PID: 7, Start: "9"}})
	pinned.WantJSON("failure", answer{Status: statusFailed, Absent: ranks.Set{0b1010}, TurnedAway: "whom", Reason: "why", TimedOut: true})
	r = c.request()
	r.Root = "where"
	pinned.WantJSON("publishing", r)
	pinned.WantJSON("redirect", answer{Status: statusRedirect, Root: "where"})
	pinned.Want("tags", fmt.Sprintf("ask %d, register %d, give up %d, duplicate %d, answer %d, publish %d", tagAsk, tagRegister, tagGiveUp, tagDuplicate, tagAnswer, tagPublish))
	pinned.Want("statuses", fmt.Sprintf("%s, %s, %s, %s, %s, %s", statusOpen, statusOtherJob, statusOver, statusFailed, statusComplete, statusRedirect))
	c.Inbox = p.Near.Space("inbox")
	r = c.request()
	r.Relay, r.Ranks = true, []int{4, 2}
	pinned.WantJSON("relaying", r)
	pinned.Want("relay's tags", fmt.Sprintf("batch %d, fail %d, present %d", tagBatch, tagFail, tagPresent))
	pinned.Want("relay's statuses", fmt.Sprintf("%s, %s", statusSearching, statusRollCall))
	pinned.Want("relay's identity", c.relayIdentity([]string{"example.org:7000"}))
	pinned.Want("ports", fmt.Sprint(Ports("golden")))
}
