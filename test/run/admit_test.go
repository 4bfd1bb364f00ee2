package run

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/sennit-go/sennit/internal/testing/testkit"
)

// admitting gives a launch with --admit that keeps to the loopback.
func admitting(t *testing.T, args ...string) *launch {
	return remote(t, append([]string{"--admit"}, args...)...)
}

var announcement = regexp.MustCompile(`admits newcomers at (\S+)\n.*\n  (sennit run --join .*)\n`)

// announced gives the address and the command that a launcher has printed.
func (l *launch) announced() (address, command string) {
	eventually(l.t, func() bool { return announcement.MatchString(l.stderr.String()) }, "an address in:\n%v", &l.stderr)
	match := announcement.FindStringSubmatch(l.stderr.String())
	return match[1], match[2]
}

func TestPrintedCommandSurvivesAShell(t *testing.T) {
	testkit.NeedPrograms(t, "bash")
	args := slices.Concat(awkward, []string{":", "=x", "~", "a!b\tc'"})
	l := admitting(t, slices.Concat([]string{"-n", "1", "-x", "AWKWARD=it's $x", "--", self, "play", "args"}, args)...).want(0, "")
	_, line := l.announced()
	shell := exec.Command("bash", "-c", line)
	shell.Env = append(l.Env, "PATH="+filepath.Dir(sennit), "AWKWARD=it's $x")
	if !strings.Contains(line, " -x AWKWARD ") || strings.Contains(l.stderr.String(), "AWKWARD=") {
		t.Errorf("it should give the variable's name alone:\n%v", &l.stderr)
	}
	output, err := shell.CombinedOutput()
	if want := fmt.Sprintf("%q %q\n", args, "it's $x"); err != nil || string(output) != want {
		t.Errorf("%s\ngave %v and %s", line, err, output)
	}
}

func TestAdmittingJobHasTheUsersSecret(t *testing.T) {
	l := admitting(t, "--host", "alpha,localhost", "sh", "-c", "echo $SENNIT_SECRET").want(0, "")
	text, err := os.ReadFile(filepath.Join(l.Dir, ".config", "sennit", "secret"))
	must(t, err)
	secret := strings.TrimSpace(string(text))
	if l.prints(secret, secret); strings.Contains(l.stderr.String(), secret) || strings.Count(l.stderr.String(), "admits") != 1 {
		t.Errorf("it said:\n%v", &l.stderr)
	}
}

func TestOuterJobsVariablesAreNotPassedOn(t *testing.T) {
	const show = `echo ${SENNIT_RANK-no},${SENNIT_SIZE-no},${SENNIT_ROOT-no},${SENNIT_JOB-no},$SENNIT_DOOR,$SENNIT_SECRET,$SENNIT_LOCAL_RANK`
	remote(t, "--join", "127.0.0.1:1", "--host", "alpha,localhost", "sh", "-c", show).
		with("SENNIT_RANK=1", "SENNIT_SIZE=2", "SENNIT_ROOT=127.0.0.1:1", "SENNIT_SECRET="+testkit.Secret).
		want(0).prints(slices.Repeat([]string{"no,no,no,no,127.0.0.1:1," + testkit.Secret + ",0"}, 2)...)
	remote(t, "--host", "alpha,localhost", self, "play", "sum", "127.0.0.1:0").with("SENNIT_DOOR=127.0.0.1:1").want(0).prints(sums(2)...)
}

func TestNewcomerWithTheWrongSecretIsTold(t *testing.T) {
	h := healing(admitting(t, "-n", "2"), 2)
	address, _ := h.announced()
	remote(t, "--join", address, "-n", "1", self, "play", "heal", h.sizeFile).want(1, "secret", "newcomer 0 on localhost exited with status 1")
	h.finish().want(0, "admits")
}

func TestLauncherSpeaksOnlyOfItsOwnRanks(t *testing.T) {
	h := healing(admitting(t, "-n", "1", "--respawn", "1"), 1)
	h.signal(0, syscall.SIGKILL)
	h.want(137, "it is not replaced, since this launcher has no other rank left")
}
