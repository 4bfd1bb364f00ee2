package run

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// A network has hosts that are all this one. Its ssh records each login, and the process at its far end.
type network struct {
	t        *testing.T
	dir, ssh string
}

// newNetwork takes shell code that runs before each login, from the host $from to $to. The launcher's is "desk".
func newNetwork(t *testing.T, rule string) *network {
	n := &network{t: t, dir: t.TempDir()}
	n.ssh = write(t, n.dir, "pretend-ssh", `#!/bin/sh
while [ "$1" != -- ]; do shift; done
from=${AT:-desk} to=$2
`+rule+`
echo "$from $to $$" >>"$0.log"
cd /
exec env -i PATH=/usr/bin:/bin GORACE=atexit_sleep_ms=0 AT="$to" sh -c "$3"
`, 0o700)
	return n
}

func (n *network) command(args ...string) *launch {
	return command(n.t, append([]string{"--ssh", n.ssh}, args...)...).with("SENNIT_INTERFACES=lo", "SENNIT_ADVERTISE=127.0.0.1")
}

// logins gives the host that logged in to each host, and the process there.
func (n *network) logins() (from map[string]string, pids map[string]int) {
	text, err := os.ReadFile(n.ssh + ".log")
	must(n.t, err)
	from, pids = map[string]string{}, map[string]int{}
	for line := range strings.Lines(string(text)) {
		words := strings.Fields(line)
		if from[words[1]] != "" {
			n.t.Errorf("%s was logged in to twice", words[1])
		}
		from[words[1]] = words[0]
		pids[words[1]] = atoi(n.t, words[2])
	}
	return from, pids
}

func (n *network) signal(host string, s syscall.Signal) {
	_, pids := n.logins()
	if pids[host] <= 0 {
		n.t.Fatalf("nobody has logged in to %s", host)
	}
	must(n.t, syscall.Kill(pids[host], s))
}

func (n *network) wantFlat(hosts int) {
	n.t.Helper()
	from, _ := n.logins()
	for host, parent := range from {
		if parent != "desk" {
			n.t.Errorf("%s logged in to %s", parent, host)
		}
	}
	if len(from) != hosts {
		n.t.Errorf("%d hosts were logged in to, want %d", len(from), hosts)
	}
}

func oneEach(hosts int) (lines []string) {
	for rank := range hosts {
		lines = append(lines, fmt.Sprintf("%d n%d", rank, rank+1))
	}
	return lines
}

const showHost = "echo $SENNIT_RANK $AT"

func TestManyHostsStartThroughATree(t *testing.T) {
	for _, c := range []struct {
		flags                []string
		hosts, fanOut, depth int
	}{{nil, 32, 32, 1}, {nil, 100, 32, 2}, {[]string{"--fan-out", "3"}, 39, 3, 3}} {
		n := newNetwork(t, "")
		n.command(append(c.flags, "--host", fmt.Sprintf("n[1-%d]", c.hosts), "sh", "-c", showHost)...).want(0).prints(oneEach(c.hosts)...)
		from, _ := n.logins()
		started, most, deepest := map[string]int{}, 0, 0
		for host, parent := range from {
			started[parent]++
			depth := 0
			for ; from[host] != ""; host = from[host] {
				depth++
			}
			most, deepest = max(most, started[parent]), max(deepest, depth)
		}
		if len(from) != c.hosts || most != c.fanOut || deepest != c.depth {
			t.Errorf("%+v: there were %d logins, up to %d from one host, and up to %d deep", c, len(from), most, deepest)
		}
	}
}

func TestRanksWorkBelowOtherHosts(t *testing.T) {
	deep := func(args ...string) *launch {
		return newNetwork(t, "").command(slices.Concat([]string{"--fan-out", "2", "--host", "n[1-7]"}, args)...)
	}
	deep(self, "play", "sum", "127.0.0.1:0").want(0).prints(sums(7)...)
	deep("sh", "-c", `[ $AT = n7 ] && exit 9; exec sleep 600`).want(9, "rank 6 on n7 exited with status 9")
	l := deep(self, "play", "anchor").want(0)
	l.prints(slices.Repeat([]string{strings.Fields(l.stdout.String())[0] + " 99"}, 7)...)

	// The ranks of the inner hosts end first, and the last host still hears a signal and is heard.
	l = deep("sh", "-c", `[ $AT = n7 ] || { echo done; exit; }; trap 'echo warned; exit' USR1; echo ready; while sleep 0.05; do :; done`).start()
	l.stdout.await(t, "\n", 7)
	must(t, l.Process.Signal(syscall.SIGUSR1))
	l.want(0).prints(append(slices.Repeat([]string{"done"}, 6), "ready", "warned")...)
}

func TestHostThatGetsNoRankStillLeadsToOthers(t *testing.T) {
	n := newNetwork(t, "")
	hosts := write(t, n.dir, "hosts", "n1\nn2\nn3\n", 0o600)
	l := n.command("--fan-out", "1", "--hostfile", hosts, "-n", "3", "cat", ":", "--host", "n5", "sh", "-c", "echo $AT")
	l.Stdin = strings.NewReader("typed\n")
	l.want(0).prints("typed", "n5")
}

func TestLauncherLogsInWhereOtherHostsCannot(t *testing.T) {
	job := []string{"--fan-out", "2", "--host", "n[1-9]", "sh", "-c", showHost}
	n := newNetwork(t, `[ $from = desk ] || { echo Permission denied >&2; exit 255; }`)
	n.command(job...).want(0).prints(oneEach(9)...)
	n.wantFlat(9)

	n = newNetwork(t, "") // only the launcher has this ssh on its PATH
	n.command(append([]string{"--ssh", filepath.Base(n.ssh)}, job...)...).with("PATH=" + n.dir + ":" + os.Getenv("PATH")).want(0).prints(oneEach(9)...)
	n.wantFlat(9)
}

func TestFaultyHostBelowAnotherIsNamed(t *testing.T) {
	for rule, phrase := range map[string]string{
		`echo "no route from $from" >&2; exit 255`:             "n8: ssh could not log in, which it must do with no prompt\n  no route from desk",
		`echo 'sennit supervisor, protocol 0'; exec sleep 0.1`: "n8: its sennit has launch protocol",
	} {
		n := newNetwork(t, "if [ $to = n8 ]; then "+rule+"; fi")
		n.command("--fan-out", "2", "--host", "n[1-9]", "echo", "ran").want(1, phrase).prints()
	}
	n := newNetwork(t, `[ $to = n3 ] && exec sleep 600`)
	n.command("--fan-out", "1", "--host", "n[1-4]", "--timeout", "1s", "echo", "ran").want(124, "timed out").prints()
}

func TestLossOfAnInnerHost(t *testing.T) {
	job := []string{"--fan-out", "2", "--host", "n[1-4]", "sh", "-c", "echo up; exec sleep 600"}
	n := newNetwork(t, "")
	l := n.command(job...).start()
	l.stdout.await(t, "up", 4)
	n.signal("n3", syscall.SIGKILL)
	l.want(1, "rank 2 on n3: its supervisor was lost")

	n = newNetwork(t, "")
	l = n.command(append([]string{"--keep-going"}, job...)...).start()
	l.stdout.await(t, "up", 4)
	n.signal("n3", syscall.SIGKILL)
	l.stderr.await(t, "rank 3 on n4: it was reached through n3: its supervisor was lost", 1)
	must(t, l.Process.Signal(syscall.SIGTERM))
	l.want(143, "rank 2 on n3: its supervisor was lost")
}

func TestSomeLoginsAreNeverHandedOn(t *testing.T) {
	n := newNetwork(t, "")
	n.command("--keep-going", "--host", "n[1-34]", "true").want(0)
	n.wantFlat(34)

	n = newNetwork(t, "")
	n.command("--fan-out", "1", "--host", "n1,tunnel@localhost", "true").want(0)
	n.wantFlat(2)
}

func TestRanksBelowOtherHostsEndWithTheLauncher(t *testing.T) {
	// Like a real ssh, this one leaves the far end running when it is killed.
	const detached = `echo "$from $to 0" >>"$0.log"; env -i PATH=/usr/bin:/bin GORACE=atexit_sleep_ms=0 AT="$to" sh -c "$3"; exit`
	for signal, status := range map[syscall.Signal]int{syscall.SIGINT: 130, syscall.SIGKILL: -1} {
		tether := newTether(t)
		l := newNetwork(t, detached).command("--fan-out", "1", "--host", "n[1-3]", "--grace", "100ms", self, "play", "cling", string(tether)).start()
		l.stdout.await(t, "clinging", 3*clingers)
		must(t, l.Process.Signal(signal))
		l.want(status, "")
		tether.awaitFree(t)
	}
}
