package launch

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"time"

	"github.com/sennit-go/sennit/internal/inspect"
	"github.com/sennit-go/sennit/internal/tools/diagnose"
)

// Timing is for tests to change, so that a job times out when they are ready and not before.
var Timing = struct {
	// Timeout starts the job's timer.
	Timeout func(time.Duration) <-chan time.Time
	// Patience is how long a node has to answer. A job that has timed out is left running for at most
	// twice that, while its hosts look at it.
	Patience time.Duration
}{time.After, 2 * time.Second}

const inspectInterval = 250 * time.Millisecond

// An inspection collects the hosts' nodes, between the timeout and the end of the ranks.
type inspection struct {
	over    <-chan time.Time // nil unless it is under way
	awaited map[*host]struct{}
	nodes   []inspect.Node
}

func (l *launcher) timeOut() {
	why := fmt.Sprintf("timed out after %v (--timeout)", l.job.Timeout)
	l.settle()
	if !l.started || l.stopping {
		l.hurry(statusTimeout, why)
		return
	}
	l.stopping = true        // so that nothing but endInspection dismisses the hosts
	l.status = statusTimeout // also after failures that --keep-going let pass
	l.say("%s", why)
	l.inspection = inspection{over: time.After(2 * Timing.Patience), awaited: map[*host]struct{}{}}
	for h := range l.hosts {
		if h.dismissed {
			continue
		}
		h.send(order{Inspect: true})
		l.inspection.awaited[h] = struct{}{}
	}
	if len(l.inspection.awaited) == 0 {
		l.endInspection()
	}
}

// inspected takes a host's answer. A host that has ended has none, and is no longer waited for.
func (l *launcher) inspected(h *host, text []byte) {
	in := &l.inspection
	if _, awaited := in.awaited[h]; !awaited {
		return
	}
	var nodes []inspect.Node
	if json.Unmarshal(text, &nodes) != nil {
		nodes = nil
	}
	for i := range nodes {
		if !h.local {
			nodes[i].Host = h.login.Name
		}
	}
	in.nodes = append(in.nodes, nodes...)
	if delete(in.awaited, h); len(in.awaited) == 0 {
		l.endInspection()
	}
}

// endInspection prints what has been collected, and ends the job.
func (l *launcher) endInspection() {
	in := l.inspection
	if in.over == nil {
		return
	}
	l.inspection = inspection{}
	if len(in.nodes) > 0 {
		l.say("this is what the job was doing:\n\n%s", diagnose.NewView(in.nodes).Text())
		for _, h := range l.needed {
			if _, silent := in.awaited[h]; silent {
				l.say("%v did not describe its %s in time", h.login, h.ranks())
			}
		}
	}
	for h := range l.hosts {
		h.dismiss()
	}
	l.giveUp = time.After(l.job.Grace + hurryTime)
}

// sendNodes answers the order Inspect. A host that cannot see its nodes reports none.
func (r *relay) sendNodes() {
	query := diagnose.Query{PIDs: []int{os.Getpid()}, Timeout: Timing.Patience}
	nodes, _ := query.Measure(context.Background(), inspectInterval)
	if text, err := json.Marshal(nodes); err == nil {
		r.send(report{Nodes: text})
	}
}
