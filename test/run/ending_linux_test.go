package run

import (
	"strconv"
	"strings"
	"syscall"
	"testing"
)

func TestSSHThatHangsEndsWithTheLauncher(t *testing.T) {
	tether := newTether(t)
	l := command(t, "--ssh", self+" play cling "+string(tether), "--host", "slow.invalid", "true").start()
	eventually(t, func() bool { return tether.held(t) }, "the stand-in for ssh to start")
	must(t, l.Process.Kill())
	l.want(-1)
	tether.awaitFree(t)
}

func TestRanksEndWithTheirSupervisor(t *testing.T) {
	tether := newTether(t)
	l := command(t, "-n", "1", "sh", "-c", `echo $PPID; exec "$0" play cling "$1" alone`, self, string(tether)).start()
	l.stdout.await(t, "clinging", 1)
	supervisor, err := strconv.Atoi(strings.Fields(l.stdout.String())[0])
	must(t, err)
	must(t, syscall.Kill(supervisor, syscall.SIGKILL))
	l.want(1, "its supervisor was lost")
	tether.awaitFree(t)
}
