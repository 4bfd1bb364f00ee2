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

const inspectInterval = 250 * time.Millisecond

// An inspection collects the reports of the job's nodes, between the timeout and the end of the ranks.
type inspection struct {
	over    <-chan time.Time // nil unless it is under way
	awaited map[*host]struct{}
	nodes   []inspect.Node
}

func (l *launcher) timeOut() {
	why := fmt.Sprintf("timed out after %v (--timeout)", l.job.Timeout)
	l.stopAwaitingBlame()
	if l.phase != running {
		l.abort(statusTimeout, why)
		return
	}
	l.phase, l.status = inspecting, statusTimeout // this status replaces that of any failure that KeepGoing let pass
	l.say("%s", why)
	l.inspection = inspection{over: time.After(2 * l.job.NodeTimeout), awaited: map[*host]struct{}{}}
	for h := range l.hosts {
		if !h.stopped {
			l.inspection.awaited[h] = struct{}{}
		}
	}
	l.links.broadcast(order{Inspect: l.job.NodeTimeout})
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
			nodes[i].Host = h.Login.Name
		}
	}
	in.nodes = append(in.nodes, nodes...)
	delete(in.awaited, h)
	if len(in.awaited) == 0 {
		l.endInspection()
	}
}

// endInspection prints what has been collected, and ends the job.
func (l *launcher) endInspection() {
	if l.phase != inspecting {
		return
	}
	in := l.inspection
	l.inspection = inspection{}
	if len(in.nodes) > 0 {
		l.say("this is what the job was doing:\n\n%s", diagnose.NewView(in.nodes).Text())
	}
	for _, h := range l.needed {
		if _, silent := in.awaited[h]; silent && len(h.running) > 0 {
			l.say("%v did not describe its %s in time", h.Login, h.ranks())
		}
	}
	l.stopHosts()
	l.giveUp = time.After(l.job.Grace + exitMargin)
}

// sendNodes answers the order Inspect. A host that cannot see its nodes reports none.
func (r *relay) sendNodes(timeout time.Duration) {
	query := diagnose.Query{PIDs: []int{os.Getpid()}, Timeout: timeout}
	nodes, _ := query.Measure(context.Background(), inspectInterval)
	if text, err := json.Marshal(nodes); err == nil {
		r.send(report{Nodes: text})
	}
}
