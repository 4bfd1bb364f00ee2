//go:build system

package run

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/sennit-go/sennit/internal/testing/netlab"
	"github.com/sennit-go/sennit/internal/testing/testkit"
)

// A cluster is a desk, where the launcher runs, and the hosts alpha and beta, each with an sshd.
// Only they know its user, "worker". beta's sshd is on port 2222 as well.
type cluster struct {
	t                 *testing.T
	dir               string // keys and settings, and the worker's home
	desk, alpha, beta *netlab.Host
	alphaLink         netlab.Cable
}

func newCluster(t *testing.T) *cluster {
	testkit.NeedPrograms(t, "ssh", "ssh-keygen", "sshd", "bash")
	lab := netlab.Test(t)
	c := &cluster{t: t, dir: t.TempDir(), desk: lab.Host("desk"), alpha: lab.Host("alpha"), beta: lab.Host("beta")}
	network := lab.Switch()
	network.Plug(c.desk.Port("eth0", "10.0.0.1/24"))
	c.alphaLink = network.Plug(c.alpha.Port("eth0", "10.0.0.2/24"))
	network.Plug(c.beta.Port("eth0", "10.0.0.3/24", "fd00::3/64"))
	c.desk.Run("ip", "address", "add", "fd00::1/64", "dev", "eth0")

	for _, key := range []string{"user_key", "host_key"} {
		c.desk.Run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", filepath.Join(c.dir, key))
	}
	for name, text := range map[string]string{
		"passwd":  "worker:*:0:0::DIR:/bin/bash\nsshd:*:65534:65534::/run/sshd:/bin/false\n",
		"banner":  "Authorised use only\n",
		".bashrc": "echo a talkative login script; printf 'with no newline'; echo noise >&2; PATH=DIR/bin:/usr/bin:/bin\n",
		"sshd_config": "HostKey DIR/host_key\nAuthorizedKeysFile DIR/user_key.pub\nBanner DIR/banner\n" +
			"PidFile none\nStrictModes no\nUsePAM no\nUseDNS no\n",
		"ssh_config": "Host alpha\nHostName 10.0.0.2\nHost beta\nHostName 10.0.0.3\nHost *\nUser worker\nIdentityFile DIR/user_key\n" +
			"UserKnownHostsFile DIR/known_hosts\nStrictHostKeyChecking accept-new\nRequestTTY force\n",
	} {
		must(t, os.WriteFile(filepath.Join(c.dir, name), []byte(strings.ReplaceAll(text, "DIR", c.dir)), 0o600))
	}
	sshd, err := exec.LookPath("sshd")
	must(t, err)
	for host, ports := range map[*netlab.Host][]string{c.alpha: {"-p22"}, c.beta: {"-p22", "-p2222"}} {
		host.Run("mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", "/run")
		host.Run("mkdir", "/run/sshd")
		host.Run("mount", "--bind", filepath.Join(c.dir, "passwd"), "/etc/passwd")
		var log record
		server := exec.Command(sshd, append(ports, "-D", "-e", "-f", filepath.Join(c.dir, "sshd_config"))...)
		server.Stderr = logFile(t, &log)
		host.Start(server)
		log.await(t, "Server listening", 2*len(ports))
	}
	return c
}

// logFile gives a file that leads to the record. Unlike a writer, it is not waited for.
func logFile(t *testing.T, to *record) *os.File {
	r, w, err := os.Pipe()
	must(t, err)
	go func() { _, _ = r.WriteTo(to) }() // it ends when r is closed
	t.Cleanup(func() { _, _ = r.Close(), w.Close() })
	return w
}

func (c *cluster) command(args ...string) *launch {
	return command(c.t, append([]string{"--ssh", "ssh -F " + filepath.Join(c.dir, "ssh_config")}, args...)...)
}

func (c *cluster) start(l *launch) *launch {
	l.wait = c.desk.Start(l.Cmd).Wait
	return l
}

func (c *cluster) run(args ...string) *launch { return c.start(c.command(args...)) }

func TestRemotePlacement(t *testing.T) {
	c := newCluster(t)
	const show = `echo $SENNIT_RANK $SENNIT_LOCAL_RANK $SENNIT_SIZE $(uname -n) ${SSH_CONNECTION##* }`
	file := filepath.Join(c.dir, "hosts")
	must(t, os.WriteFile(file, []byte("alpha slots=2\ndesk:1\nworker@fd00::3 port=2222 slots=1\n"), 0o600))
	c.run("--hostfile", file, "sh", "-c", show).want(0).prints("0 0 4 alpha 22", "1 1 4 alpha 22", "2 0 4 desk", "3 0 4 beta 2222")

	// A bare line has as many slots as that host has CPUs, which here is not as many as the desk has.
	must(t, os.WriteFile(filepath.Join(c.dir, ".bashrc"), []byte("taskset -cp $(taskset -cp $$ | grep -o '[0-9]*$') $$\n"), 0o600))
	must(t, os.WriteFile(file, []byte("alpha\nbeta\n"), 0o600))
	c.run("--hostfile", file, "uname", "-n").want(0).prints("alpha", "beta")
}

func TestRemoteRanksJoin(t *testing.T) {
	c := newCluster(t)
	c.run("--host", "alpha:3,beta:3,localhost:2", self, "play", "sum", ":0").want(0).prints(sums(8)...)
	c.run("-n", "3", "-x", "SENNIT_INTERFACES=eth0", "-x", "SENNIT_TRANSPORTS=tcp", self, "play", "sum", ":0").want(0).prints(sums(3)...)
}

func TestRemoteArgumentsAndEnvironment(t *testing.T) {
	c := newCluster(t)
	value := strings.Join(awkward, ",")
	c.start(c.command(append([]string{"--host", "alpha", "-x", "AWKWARD", self, "play", "args"}, awkward...)...).with("AWKWARD=" + value)).
		want(0).prints(fmt.Sprintf("%q %q", awkward, value))

	l := c.command("--host", "alpha", "-x", "APP_*", "sh", "-c", `echo "$APP_A,$APP_B,$OTHER,$SENNIT_BUFFER,$SENNIT_ADVERTISE,$HOME"; pwd`)
	c.start(l.with("APP_A=1", "APP_B=2", "OTHER=3", "SENNIT_BUFFER=8MiB", "SENNIT_ADVERTISE=10.0.0.1")).want(0).prints("1,2,,8MiB,,"+c.dir, l.Dir)

	l = c.command("--host", "alpha", "pwd")
	l.Dir = filepath.Join(c.dir, "projects", "only-on-the-desk")
	must(t, os.MkdirAll(l.Dir, 0o700))
	c.alpha.Run("mount", "-t", "tmpfs", "tmpfs", filepath.Dir(l.Dir))
	c.start(l).want(0).prints(c.dir)
}

func TestSecretIsInNoCommandLine(t *testing.T) {
	c := newCluster(t)
	l := c.run("--host", "alpha,localhost", "sh", "-c", `echo $SENNIT_SECRET up; exec sleep 600`)
	l.stdout.await(t, " up", 2)
	secret := strings.Fields(l.stdout.String())[0]
	for _, host := range []*netlab.Host{c.desk, c.alpha} {
		all := host.Run("sh", "-c", "cat /proc/[0-9]*/cmdline; true")
		if len(secret) < 32 || strings.Contains(all, secret) || !strings.Contains(all, "supervise") {
			t.Errorf("the secret is %q, and the command lines on %s are %q", secret, host.Name, all)
		}
	}
	must(t, l.Process.Signal(syscall.SIGINT))
	l.want(130, "SIGINT")
}

func TestRemoteStreams(t *testing.T) {
	c := newCluster(t)
	data := append([]byte("\n~.\n"), noise()...) // ssh's escape
	l := c.command("--host", "alpha,beta", "cat")
	l.Stdin = bytes.NewReader(data)
	if got := c.start(l).want(0).stdout.String(); got != string(data) {
		t.Errorf("%d of %d bytes came back", len(got), len(data))
	}
	l = c.run("--host", "alpha:2,beta:2,localhost:2", "--label", self, "play", "dribble").want(0, "\n")
	wantDribbled(t, l.stdout.String()+l.stderr.String(), 6, 2, true)
}

func TestRemoteRanksEndWithTheLauncher(t *testing.T) {
	c := newCluster(t)
	for signal, status := range map[syscall.Signal]int{syscall.SIGINT: 130, syscall.SIGKILL: -1} {
		tether := newTether(t)
		l := c.command("--host", "alpha:2,beta", "--grace", "200ms", self, "play", "cling", string(tether))
		l.Stdin = bytes.NewReader(noise()) // more than fits on the way, and nobody reads it
		c.start(l).stdout.await(t, "clinging", 3*clingers)
		must(t, l.Process.Signal(signal))
		l.want(status, "")
		tether.awaitFree(t)
	}
}

func TestRemoteFailureEndsTheOthers(t *testing.T) {
	newCluster(t).run("--host", "alpha,localhost,beta", "sh", "-c", `[ $SENNIT_RANK = 2 ] && exit 255; exec sleep 600`).
		want(255, "rank 2 on beta exited with status 255")
}

func TestHostThatIsCutOffFailsTheJob(t *testing.T) {
	c := newCluster(t)
	ssh := "ssh -o ServerAliveInterval=1 -F " + filepath.Join(c.dir, "ssh_config")
	l := c.run("--ssh", ssh, "--host", "localhost,alpha:2", "sh", "-c", "echo up; exec sleep 600")
	l.stdout.await(t, "up", 3)
	c.alphaLink.Cut()
	l.want(1, "ranks 1-2 on alpha: its supervisor was lost")
}

func TestHostThatCannotTakePartStartsNoRank(t *testing.T) {
	c := newCluster(t)
	c.run("--host", "localhost,stranger@alpha", "echo", "ran").want(1, "stranger@alpha: ssh could not log in", "Permission denied").prints()
	c.alphaLink.Cut()
	c.run("--host", "beta,alpha", "--timeout", "1s", "echo", "ran").want(124, "timed out").prints()

	c.beta.Run("mount", "-t", "tmpfs", "tmpfs", filepath.Dir(self))
	c.run("--host", "localhost,beta", self, "play", "args").want(127, "beta: cannot run").prints()
}

func TestFindingSennitOnAnotherHost(t *testing.T) {
	c := newCluster(t)
	c.alpha.Run("mount", "-t", "tmpfs", "tmpfs", filepath.Dir(sennit))
	job := []string{"--host", "alpha", "echo", "ran"}
	c.run(job...).want(1, "alpha: it has no sennit", sennit, "--remote-sennit").prints()

	odd := filepath.Join(c.dir, `it's a "$place"`)
	given := slices.Concat([]string{"--remote-sennit", odd}, job)
	c.run(given...).want(1, "it has no "+odd).prints()
	c.desk.Run("cp", sennit, odd)
	c.run(given...).want(0).prints("ran")

	c.desk.Run("install", "-D", sennit, filepath.Join(c.dir, "bin", "sennit"))
	c.run(job...).want(0).prints("ran")
}

func TestOneHostLogsInToAnother(t *testing.T) {
	c := newCluster(t)
	job := []string{"--fan-out", "1", "--host", "alpha,beta", "sh", "-c", `echo $(uname -n) from ${SSH_CONNECTION%% *}`}
	c.run(job...).want(0).prints("alpha from 10.0.0.1", "beta from 10.0.0.2")
	c.run("--fan-out", "1", "--host", "alpha:2,beta:2", self, "play", "sum", ":0").want(0).prints(sums(4)...)

	c.alpha.Run("mount", "--bind", "/dev/null", filepath.Join(c.dir, "user_key"))
	c.run(job...).want(0).prints("alpha from 10.0.0.1", "beta from 10.0.0.1")
}

func TestJobOnOneHostAdmitsRanksFromOthers(t *testing.T) {
	c := newCluster(t)
	h := healer{c.command("--admit", "-n", "2"), filepath.Join(c.dir, "size")}
	program := []string{self, "play", "heal", h.sizeFile}
	h.Args = append(h.Args, program...)
	address, _ := c.start(h.launch).announced()
	joiners := c.command(append([]string{"--join", address, "--host", "alpha,beta"}, program...)...).with("HOME=" + h.Dir)
	joiners.wait = c.alpha.Start(joiners.Cmd).Wait
	h.growTo(4)
	h.awaitStep(4, 1)
	h.finish().want(0, "admits")
	joiners.want(0)
}
