package main

import (
	"fmt"
	"slices"
	"syscall"
	"testing"

	"github.com/sennit-go/sennit/internal/tools/diagnose"
)

func TestStatusExplainsAManagerWhoseWorkersHaveGone(t *testing.T) {
	t.Parallel()
	j := startTimedJob(t, 4, "manager", "--keep-going")
	j.signal(2, syscall.SIGKILL)
	j.await(func(v diagnose.View) bool {
		return slices.Equal(v.Jobs[0].Lost, []int{2}) && slices.Equal(v.Jobs[0].Left, []int{1}) && len(v.Jobs[0].Unseen) == 0 && len(v.Findings) == 1 && v.Findings[0].Kind == "any"
	})
	const finding = "rank 0 waits for a message from any rank, with tag 2 rank 2 was lost rank 1 has left rank 3 is not waiting, and may yet send"
	j.look().want(t, 0, finding)
	runSennit(t, nil, "status", "--pid", j.pid, "--interval", "0", "--timeout", "1m", "--rank", "2").want(t, exitFailed, "has lost it")
	j.timeOut()
	j.finish().want(t, 124, finding)
}

func TestStatusFollowsANewcomerIntoItsJob(t *testing.T) {
	t.Parallel()
	s := startJob(t, 2, "grow")
	first := decode[diagnose.View](t, s.look("--json", "--rank", "0")).Nodes[0]
	newcomer := sennitCommand(t, []string{"SENNIT_DOOR=" + first.Listen}, "play", "newcomer")
	must(t, newcomer.Start())
	t.Cleanup(func() { _ = newcomer.Wait() }) // the test's context has killed it
	s.pid += fmt.Sprint(",", newcomer.Process.Pid)
	s.awaitFinding("1 newcomer waits to be admitted, and no rank here is in Grow")
	s.look("--all").want(t, 0, "newcomer that waits to be admitted, node")
	s.signal(0, syscall.SIGUSR2)
	s.awaitFinding("1 newcomer waits to be admitted, and rank 1 is not in Grow")
	s.signal(1, syscall.SIGUSR2)
	s.await(func(v diagnose.View) bool {
		return len(v.Jobs) == 1 && v.Jobs[0].Size == 3 && len(v.Jobs[0].Unseen)+v.Jobs[0].Newcomers+len(v.Findings) == 0
	})
	s.look("--rank", "2").want(t, 0, "rank 2 of 3 in job "+first.Job.ID)
}
