package main

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/inspect"
	"github.com/sennit-go/sennit/internal/tools/diagnose"
	"github.com/sennit-go/sennit/internal/tools/measure"
	"github.com/sennit-go/sennit/internal/wire/address"
)

// noSecret leaves it to the launcher to make one, and to ping to find it.
var noSecret = []string{"SENNIT_SECRET="}

// A visitedJob has two ranks, which leave when they get SIGUSR2.
type visitedJob struct {
	subject
	cmd    *exec.Cmd
	rank   inspect.Node // rank 1
	secret string
}

func startVisitedJob(t *testing.T) visitedJob {
	cmd := jobCommand(t, 2, "leave")
	cmd.Env = append(cmd.Env, noSecret...)
	j := visitedJob{subject: startSubject(t, cmd, 2), cmd: cmd}
	j.rank = decode[diagnose.View](t, j.look("--json", "--rank", "1")).Nodes[0]
	found := findLocalRank(t.Context(), j.addr(j.rank.Listen))
	if found == nil || found.PID != j.pids[1] {
		t.Fatal("rank 1 was not found at ", j.rank.Listen)
	}
	j.secret = found.secret
	return j
}

// addr gives rank 1's identity with these places.
func (j visitedJob) addr(places ...string) string {
	return address.Address{ID: j.rank.ID, Candidates: places}.String()
}

func (j visitedJob) leave() {
	j.signal(0, syscall.SIGUSR2)
	j.signal(1, syscall.SIGUSR2)
	must(j.t, j.cmd.Wait())
}

func TestPingReachesARankOfTheUsersJob(t *testing.T) {
	t.Parallel()
	j := startVisitedJob(t)
	shown := j.look("--all").stdout + j.look("--json").stdout
	for _, addr := range []string{j.rank.Listen, j.addr(j.rank.Listen), strings.Replace(j.rank.Listen, "127.0.0.1", "localhost", 1)} {
		for _, transports := range []string{"shm,tcp", "tcp"} {
			o := runSennit(t, append([]string{"SENNIT_TRANSPORTS=" + transports}, noSecret...), "ping", "--json", "-c", "1", "--timeout", "1m", addr).want(t, 0)
			if r := decode[pingReport](t, o); r.Peer != j.rank.ID || r.SecretOf != j.pids[1] || r.Health != "alive" {
				t.Errorf("at %s: %s", addr, o.stdout)
			}
			shown += o.stdout + o.stderr
		}
	}
	shown += runSennit(t, noSecret, "ping", "-c", "1", "--timeout", "1m", j.rank.Listen).want(t, 0, fmt.Sprint("secret that of the job of pid ", j.pids[1])).stdout
	shown += runSennit(t, nil, "ping", "--timeout", "1m", j.rank.Listen).want(t, exitFailed, "wrong secret", "Unset SENNIT_SECRET").stderr
	if strings.Contains(shown, j.secret) {
		t.Error("the job's secret was shown")
	}
	j.leave()
}

func TestPingKeepsAJobsSecretForItsRank(t *testing.T) {
	t.Parallel()
	j := startVisitedJob(t)
	// This node would accept the job's secret, so it shows whether that is tried.
	other, err := sennit.New(sennit.Config{Listen: "127.0.0.1:0", Secret: j.secret})
	must(t, err)
	defer measure.CloseNow(other)
	runSennit(t, noSecret, "ping", "--timeout", "1m", other.Addr()).want(t, exitFailed, "wrong secret", "the network path to it works", "ping it on its host")

	if findLocalRank(t.Context(), j.addr(other.HostPort())) != nil {
		t.Error("a rank's identity was enough to use its secret at another process's port")
	}
	_, port, _ := strings.Cut(j.rank.Listen, ":")
	// Finding a rank sends nothing, so nothing goes to the address of another host.
	found := findLocalRank(t.Context(), j.addr("192.0.2.1:"+port, other.HostPort(), j.rank.Listen))
	if found == nil || found.Addr.String() != j.addr(j.rank.Listen) {
		t.Error("the places that are not the rank's were not left out")
	}
	j.leave()
}

func TestAVisitorDoesNotHoldUpLeave(t *testing.T) {
	t.Parallel()
	for _, transports := range []string{"shm,tcp", "tcp"} {
		for _, sent := range []syscall.Signal{syscall.SIGCONT, syscall.SIGSTOP, syscall.SIGKILL} {
			t.Run(fmt.Sprint(transports, " ", sent), func(t *testing.T) {
				t.Parallel()
				j := startVisitedJob(t)
				ping := sennitCommand(t, append([]string{"SENNIT_TRANSPORTS=" + transports}, noSecret...), "ping", "-c", "1000000", "--timeout", "1m", j.addr(j.rank.Listen))
				must(t, ping.Start())
				t.Cleanup(func() { _ = ping.Wait() }) // the test's context has killed it
				j.await(func(v diagnose.View) bool {
					return slices.ContainsFunc(v.Only(diagnose.Layout{Ranks: []int{1}}).Nodes[0].Peers, func(p inspect.Peer) bool { return p.Rank == nil })
				})
				must(t, ping.Process.Signal(sent))
				if sent == syscall.SIGSTOP {
					must(t, unix.Waitid(unix.P_PID, ping.Process.Pid, nil, unix.WSTOPPED, nil))
				}
				j.leave()
			})
		}
	}
}
