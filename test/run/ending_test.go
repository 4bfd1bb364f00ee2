package run

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
)

func TestFirstFailureEndsTheOthers(t *testing.T) {
	for _, c := range []struct {
		action, how string
		status      int
	}{
		{"exit 7", "exited with status 7", 7},
		{"kill -9 $$", "was killed by SIGKILL", 137},
		{"kill 0", "was killed by SIGTERM", 143},
	} {
		script := `if [ $SENNIT_RANK = 2 ]; then echo last words >&2; ` + c.action + `; fi; exec sleep 600`
		l := command(t, "-n", "4", "sh", "-c", script).want(c.status, c.how)
		if want := "last words\nsennit run: rank 2 on localhost " + c.how + "\n"; l.stderr.String() != want {
			t.Errorf("got %q, want %q", &l.stderr, want)
		}
	}
}

func TestKeepGoing(t *testing.T) {
	l := command(t, "-n", "3", "--keep-going", "sh", "-c", `case $SENNIT_RANK in 0) read x; echo $x; exit 3;; 1) exit 5;; esac`)
	input, err := l.StdinPipe()
	must(t, err)
	l.start().stderr.await(t, "rank 1 on localhost exited with status 5", 1)
	_, err = fmt.Fprintln(input, "still here")
	must(t, err)
	l.want(5, "rank 0 on localhost exited with status 3").prints("still here")
}

func TestRanksMayCleanUp(t *testing.T) {
	l := command(t, "-n", "2", "sh", "-c", `trap 'echo tidied; exit' TERM; (echo up; exec sleep 600) & wait`).start()
	l.stdout.await(t, "up", 2)
	must(t, l.Process.Signal(syscall.SIGTERM))
	l.want(143, "interrupted by SIGTERM").prints("up", "up", "tidied", "tidied")
}

func TestNothingOutlivesTheLauncher(t *testing.T) {
	for signal, status := range map[syscall.Signal]int{syscall.SIGINT: 130, syscall.SIGTERM: 143, syscall.SIGKILL: -1} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			tether := newTether(t)
			l := command(t, "-n", "3", "--grace", "200ms", self, "play", "cling", string(tether))
			l.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
			l.start().stdout.await(t, "clinging", 3*clingers)
			if !tether.held(t) {
				t.Fatal("the ranks do not hold the tether")
			}
			must(t, syscall.Kill(-l.Process.Pid, signal)) // the whole group, as a terminal or a shell does
			l.want(status, "")
			tether.awaitFree(t)
		})
	}
}

func TestTimeoutHoldsWhileNobodyReads(t *testing.T) {
	t.Parallel()
	r, w, err := os.Pipe()
	must(t, err)
	l := command(t, "-n", "2", "--timeout", "500ms", "--grace", "0", "yes")
	l.Stdout = w
	l.want(124, "timed out after 500ms")
	must(t, w.Close())
	must(t, r.Close())
}

func TestWhatRanksLeaveRunningIsEnded(t *testing.T) {
	t.Parallel()
	tether := newTether(t)
	l := command(t, "-n", "1", "sh", "-c", `"$0" play cling "$1" & read x`, self, string(tether))
	input, err := l.StdinPipe()
	must(t, err)
	l.start().stdout.await(t, "clinging", clingers)
	_, err = fmt.Fprintln(input)
	must(t, err)
	if l.want(0); tether.held(t) {
		t.Error("a descendant outlived a clean job")
	}
}

// The stop that a failure brings arrives after the host's last rank has exited, and still gives the whole grace.
func TestChildOfAFailedRankGetsTheWholeGrace(t *testing.T) {
	t.Parallel()
	script := `(trap 'sleep 3; echo saved; exit' TERM; (echo up; exec sleep 600) & wait) & read x; exit 7`
	l := command(t, "-n", "1", "--grace", "1h", "sh", "-c", script)
	input, err := l.StdinPipe()
	must(t, err)
	l.start().stdout.await(t, "up", 1)
	must(t, input.Close())
	l.want(7, "exited with status 7").prints("up", "saved")
}

func TestLostSupervisorFailsTheJob(t *testing.T) {
	l := command(t, "-n", "1", "sh", "-c", "kill -9 $PPID").want(1, "rank 0 on localhost: its supervisor was lost")
	if !strings.Contains(l.stderr.String(), "killed") {
		t.Errorf("no cause in %q", &l.stderr)
	}
}
