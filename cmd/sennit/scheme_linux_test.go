package main

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/sennit-go/sennit/internal/node"
	"github.com/sennit-go/sennit/internal/tools/diagnose"
)

func TestStatusShowsTheProcessAtAnAddressByRoleAndName(t *testing.T) {
	scheduler, worker := listen(t, "tcp"), listen(t, "tcp")
	(*node.Node)(scheduler).SetLabel("scheduler", "100%d"+escapes+strings.Repeat("x", 1<<20))
	peer, err := scheduler.Dial(testContext(t), "sennit://"+worker.HostPort())
	must(t, err)
	(*node.Peer)(peer).SetLabel("worker", "7")
	child := startPair(t)

	s, at := subject{t: t, pid: fmt.Sprint(os.Getpid())}, "sennit://"+scheduler.HostPort()
	s.look(at).want(t, 0, "scheduler 100%d?[2J?????xxx", "x...x", "worker 7 alive", "worker 7, node "+worker.ID().String())
	s.look(at, "--json").want(t, 0, `"role": "worker", "name": "7"`)
	for _, n := range decode[diagnose.View](t, s.look(at, "--json")).Nodes {
		if n.PID != os.Getpid() {
			t.Errorf("it shows pid %d too", n.PID)
		}
	}
	runSennit(t, nil, "status", "--pid", child.pid, at).want(t, exitFailed, "--pid leaves it out")
	must(t, scheduler.Close(testContext(t)))
	runSennit(t, nil, "status", "--pid", s.pid, at).want(t, exitFailed, "no node of yours on this host listens at "+scheduler.HostPort())
}

func TestCommandsTakeTheSchemeThatDaskPrints(t *testing.T) {
	at := listen(t, "tcp").HostPort()
	runSennit(t, nil, "ping", "-c", "1", "--timeout", "1m", "sennit://"+at).want(t, 0, "health alive")
	runSennit(t, nil, "run", "--dry-run", "-n", "1", "--join", "sennit://"+at, "true").want(t, 0)
	runSennit(t, nil, "bench", "--timeout", "500ms", "--connect", "sennit://"+at).want(t, exitFailed, "within 500ms (--timeout)")
	for _, command := range []string{"ping", "status", "bench --connect", "run -n 1 --join"} {
		args := append(strings.Fields(command), "tcp://"+at)
		if args[0] == "run" {
			args = append(args, "true")
		}
		if o := runSennit(t, nil, args...); o.status == 0 || !strings.Contains(o.stderr, `has the scheme "tcp://", but an address has "sennit://" or none`) {
			t.Errorf("%s: %+v", command, o)
		}
	}
}
