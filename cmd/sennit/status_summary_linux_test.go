package main

import (
	"slices"
	"strings"
	"testing"

	"github.com/sennit-go/sennit/internal/inspect"
	"github.com/sennit-go/sennit/internal/tools/diagnose"
)

func TestStatusSumsUpALargeJobWithAWrongTag(t *testing.T) {
	t.Parallel()
	j := startTimedJob(t, 12, "wrong tag")
	j.await(func(v diagnose.View) bool {
		return len(v.Findings) == 2 && len(v.Findings[0].Ranks) == 12 && len(v.Findings[1].Ranks) == 12
	})
	summary := []string{
		"12 ranks of", "ranks 0-11 wait in receive from rank r+1, tag 2", "unreceived at ranks 0-11: from rank r+1, tag 3 (12 messages, 408 B)",
		"ranks 0-11 each wait beside a message with another tag rank 0: receive from rank 1, tag 2, but rank 1 sent tag 3 (1 message, 34 B)",
	}
	if text := j.look().want(t, 0, summary...).stdout; strings.Count(text, "\n") > diagnose.ScreenLines {
		t.Errorf("this does not fit a screen:\n%s", text)
	}
	j.look("--all").want(t, 0, "rank 0 of 12", "rank 11 of 12")
	if text := j.look("--rank", "5").want(t, 0, "rank 5 of 12", "from rank 6 tag 3 1 34 B 0").stdout; strings.Contains(text, "rank 4 of 12") {
		t.Errorf("another rank is shown:\n%s", text)
	}
	nodes := decode[diagnose.View](t, j.look("--rank", "5", "--json")).Nodes
	if len(nodes) != 1 || !slices.ContainsFunc(nodes[0].Unreceived, func(u inspect.Unreceived) bool { return u.Tag == 3 && *u.Rank == 6 && u.Bytes == 34 }) {
		t.Errorf("%+v", nodes)
	}
	runSennit(t, nil, "status", "--pid", j.pid, "--interval", "0", "--timeout", "1m", "--rank", "12").want(t, exitFailed, "rank 12 is not here", "has 12 ranks")
	j.timeOut()
	j.finish().want(t, 124, summary...)
}
