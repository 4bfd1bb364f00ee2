//go:build system && linux

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/sennit-go/sennit/internal/testing/testkit"
)

const twoInterfaces = `link set lo up
link add eth7 type veth peer name docker0
address add 10.7.0.1/24 dev eth7
address add 169.254.0.1/16 dev eth7
address add 172.17.0.1/16 dev docker0
link set eth7 up
link set docker0 up
`

// isolated runs the command in a new network namespace, after the ip commands in setUp.
func isolated(t *testing.T, setUp string, env []string, args ...string) outcome {
	t.Helper()
	testkit.NeedRoot(t)
	testkit.NeedPrograms(t, "ip", "sh")
	cmd := sennitCommand(t, append(env, "PATH="+os.Getenv("PATH")), args...)
	cmd.Args = append([]string{"sh", "-c", `ip -batch - && exec "$@"`, "sh"}, cmd.Args...)
	cmd.Path, cmd.Err = exec.LookPath("sh")
	cmd.Stdin = strings.NewReader(setUp)
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
	return finish(t, cmd)
}

func TestInfoShowsInterfacesTransportsAndSources(t *testing.T) {
	env := []string{"SENNIT_INTERFACES=^docker*", "SENNIT_SECERT=" + testkit.Secret, "SENNIT_\x1b[2J=1"}
	isolated(t, twoInterfaces, env, "info").want(t, 0,
		"lo 127.0.0.1 yes", "eth7 10.7.0.1 yes", "eth7 169.254.0.1 no: link-local", "docker0 172.17.0.1 no: SENNIT_INTERFACES",
		"shm yes tcp yes",
		"SENNIT_INTERFACES ^docker* environment", "SENNIT_LOST_AFTER 30s default", "SENNIT_SECRET (hidden) environment",
		"warning: SENNIT_SECERT is not a setting; the nearest is SENNIT_SECRET")
}

func TestInfoReallyTriesEachTransport(t *testing.T) {
	r := decode[infoReport](t, isolated(t, "", nil, "info", "--json").want(t, 0))
	if shm, tcp := r.Transports[0], r.Transports[1]; len(r.Interfaces) != 0 || !shm.Usable || tcp.Usable || tcp.Reason == "" {
		t.Errorf("with loopback down: %+v", r)
	}
	isolated(t, twoInterfaces, []string{"SENNIT_TRANSPORTS=tcp", "SENNIT_INTERFACES=ib0"}, "info").
		want(t, 0, "shm no: SENNIT_TRANSPORTS leaves it out tcp yes", "warning: SENNIT_INTERFACES selects none")
}

func TestInfoNamesTheSecretFileAndHidesItsContents(t *testing.T) {
	config := t.TempDir()
	o := isolated(t, twoInterfaces, []string{"SENNIT_SECRET=", "XDG_CONFIG_HOME=" + config}, "info", "--json")
	path := filepath.Join(config, "sennit", "secret")
	o.want(t, 0, path)
	if secret, err := os.ReadFile(path); err != nil || strings.Contains(o.stdout, strings.TrimSpace(string(secret))) {
		t.Errorf("%v, in:\n%s", err, o.stdout)
	}
}

func TestPingListsEachAddressThatFailed(t *testing.T) {
	isolated(t, twoInterfaces, nil, "ping", "--timeout", "1m", "127.0.0.1:7000,192.0.2.1:7000").
		want(t, exitFailed, "tried 127.0.0.1:7000: connection refused", "tried 192.0.2.1:7000: network is unreachable", "cannot connect")
}

func TestBenchConnectGivesUpAtItsTimeout(t *testing.T) {
	isolated(t, twoInterfaces, nil, "bench", "--connect", "127.0.0.1:7000", "--timeout", "100ms").
		want(t, exitFailed, "no listener within 100ms (--timeout)")
}

func TestBenchStaysOnLoopbackWhateverTheSettings(t *testing.T) {
	env := []string{"SENNIT_INTERFACES=eth7", "SENNIT_ADVERTISE=192.0.2.1"}
	o := isolated(t, twoInterfaces, env, "bench", "--json", "--time", "5ms", "--sizes", "8").want(t, 0)
	wantRows(t, decode[benchReport](t, o), transports(), 8)
}
