package run

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	library "github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/testing/testkit"
	"github.com/sennit-go/sennit/job"
)

func TestReplacementAtTheDoorIsDismissed(t *testing.T) {
	h := healing(command(t, "-n", "3", "--respawn", "5", "--label"), 3)
	h.signal(1, syscall.SIGKILL)
	h.signal(3, syscall.SIGKILL)
	h.wantAt(4, "/1")
	h.awaitStep(2, 1)
	h.stdout.await(t, "a newcomer waits", 1)
	h.finish().want(0, "")
	var own []string // the replacement itself may say that the job has ended
	for line := range strings.Lines(h.stderr.String()) {
		if !strings.HasPrefix(line, "[4] ") {
			own = append(own, line)
		}
	}
	const want = "sennit run: rank 1 on localhost was killed by SIGKILL; rank 3 on localhost replaces it (1 of 5)\n" +
		"sennit run: rank 3 on localhost was killed by SIGKILL; rank 4 on localhost replaces it (2 of 5)\n" +
		"sennit run: no replacement for rank 1 was admitted, and the job went on without it\n"
	if got := strings.Join(own, ""); got != want || !strings.Contains(h.stdout.String(), "[4] process 4") {
		t.Errorf("it printed:\n%v%s", &h.stdout, got)
	}
}

func TestStatusOfARankStandsUnlessItsReplacementIsAdmitted(t *testing.T) {
	h := healing(command(t, "-n", "2", "--respawn", "1"), 2)
	h.signal(1, syscall.SIGUSR2)
	h.awaitStep(1, 1)
	h.process(2)
	h.finish().want(3, "rank 1 on localhost exited with status 3; rank 2", "no replacement for rank 1 was admitted")
}

func TestReplacementThatGivesUpIsNotReplaced(t *testing.T) {
	h := healing(command(t, "-n", "2", "--respawn", "3"), 2)
	h.signal(0, syscall.SIGKILL)
	h.signal(2, syscall.SIGUSR2)
	h.stderr.await(t, "\n", 2)
	h.finish().want(0, "").says("rank 0 on localhost was killed by SIGKILL; rank 2 on localhost replaces it (1 of 3)",
		"rank 2 on localhost exited with status 3 before it was admitted; it is not replaced",
		"no replacement for rank 0 was admitted, and the job went on without it")
}

func TestDeathsThatAreNotReplaced(t *testing.T) {
	h := healing(command(t, "-n", "1", "--respawn", "3"), 1)
	h.signal(0, syscall.SIGKILL)
	h.want(137, "").says("rank 0 on localhost was killed by SIGKILL; it is not replaced, since no other rank is left")

	command(t, "-n", "2", "--respawn", "3", "sh", "-c", `[ $SENNIT_RANK = 1 ] && exit 4; "$0" play sum 127.0.0.1:0 2>/dev/null; exit 0`, self).
		want(4, "rank 1 on localhost exited with status 4; it is not replaced")

	h = healing(command(t, "-n", "2", "--respawn", "3"), 2)
	must(t, h.Process.Signal(syscall.SIGTERM))
	h.want(143, "").says("interrupted by SIGTERM")
}

// brittle gives up when its rank 1 is killed.
func brittle([]string) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	g, err := job.Join(ctx, library.Config{})
	if err == nil {
		err = g.Barrier(ctx)
	}
	if err == nil && g.Rank() == 1 {
		err = syscall.Kill(os.Getpid(), syscall.SIGKILL)
	}
	if err != nil {
		return err
	}
	return g.Barrier(ctx)
}

func TestProgramThatDoesNotHealFailsWithItsFirstDeath(t *testing.T) {
	command(t, "-n", "4", "--respawn", "100", self, "play", "brittle").want(137, "rank 1 on localhost was killed by SIGKILL", "no other rank is left")
}

func TestReplacementThatCannotStartIsAFailure(t *testing.T) {
	l := command(t, "-n", "2", "--respawn", "3", "./wrapper")
	wrapper := write(t, l.Dir, "wrapper", "#!/bin/sh\nexec \"$@\"\n", 0o700)
	h := healing(l, 2)
	must(t, os.Remove(wrapper))
	h.signal(1, syscall.SIGKILL)
	h.stderr.await(t, `rank 2 on localhost: cannot run "./wrapper"`, 1)
	h.finish().want(127, "")
}

func TestWhatADeadRankLeftIsKilled(t *testing.T) {
	l := command(t, "-n", "2", "--respawn", "1", "sh", "-c", `echo $$ >wrapper$SENNIT_RANK; "$@"; exit`, "sh")
	h := healing(l, 2)
	pid, err := os.ReadFile(filepath.Join(l.Dir, "wrapper1"))
	must(t, err)
	must(t, syscall.Kill(atoi(t, string(pid)), syscall.SIGKILL))
	h.awaitStep(1, 1)
	h.finish().want(0, "rank 2 on localhost replaces it")
}

func TestReplacementsGoWhereThereIsRoom(t *testing.T) {
	n := newNetwork(t, "")
	hosts := write(t, n.dir, "hosts", "a slots=2 max_slots=3\nb slots=2\nspare slots=1 max_slots=1\n", 0o600)
	h := healing(n.command("--hostfile", hosts, "-n", "4", "--respawn", "9"), 4)
	n.signal("b", syscall.SIGKILL)
	h.wantAt(4, "spare/0")
	h.wantAt(5, "a/2")
	h.awaitStep(2, 1)
	n.signal("spare", syscall.SIGTERM)
	h.stderr.await(t, "no host has room", 1)
	h.finish().want(143, "ranks 2-3 on b: its supervisor was lost", "rank 2 on b was lost; rank 4 on spare replaces it (1 of 9)",
		"spare: its supervisor was interrupted by SIGTERM", "rank 4 on spare was killed by SIGTERM; it is not replaced")
}

func TestMistakesAboutGrowthAreNamed(t *testing.T) {
	for line, phrase := range map[string]string{
		"--respawn -1 true":                   "--respawn is -1, but accepts 0 to",
		"--respawn many true":                 "--respawn is many",
		"--fan-out -2 true":                   "--fan-out is -2",
		"--join= true":                        "not the address of a job",
		"--join nowhere true":                 `"nowhere" is not the address of a job`,
		"--join 127.0.0.1:1 --admit true":     "cannot go with",
		"--join 127.0.0.1:1 --respawn 1 true": "cannot go with",
		"-x SENNIT_DOOR=127.0.0.1:1 true":     "give its address with --join",
	} {
		command(t, strings.Fields(line)...).want(2, phrase).prints()
	}
}

// unsaved has rank 0 killed after it has left the job. The others exit at the end of the file args[0], a FIFO.
func unsaved(args []string) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	g, err := job.Join(ctx, library.Config{})
	if err != nil {
		return err
	}
	if err := g.Leave(ctx); err != nil {
		return err
	} else if g.Rank() == 0 {
		return syscall.Kill(os.Getpid(), syscall.SIGKILL)
	}
	_, err = os.ReadFile(args[0])
	return err
}

func TestDeathAfterLeaveStands(t *testing.T) {
	fifo := filepath.Join(t.TempDir(), "fifo")
	must(t, syscall.Mkfifo(fifo, 0o600))
	l := command(t, "-n", "2", "--respawn", "1", self, "play", "unsaved", fifo).start()
	l.stderr.await(t, "replaces it", 1)
	must(t, os.WriteFile(fifo, nil, 0o600))
	l.want(137, "no replacement for rank 0 was admitted, so its failure stands")
}

func TestRankThatCatchesItsHostsShutdownHasDied(t *testing.T) {
	trapping := []string{"--respawn", "2", "sh", "-c", `trap 'exit 0' TERM; "$@" 2>/dev/null & wait $!`, "sh"}
	n := newNetwork(t, "")
	h := healing(n.command(append([]string{"--host", "a,b"}, trapping...)...), 2)
	h.growTo(2)
	n.signal("b", syscall.SIGTERM)
	h.wantAt(2, "a/1")
	h.awaitStep(2, 2)
	h.finish().want(0, "rank 1 on b exited with status 0 when its supervisor was interrupted; rank 2 on a replaces it")

	n = newNetwork(t, "")
	h = healing(n.command(append([]string{"--host", "a:2"}, trapping...)...), 2)
	n.signal("a", syscall.SIGTERM)
	h.want(143, "it is not replaced")
}

func TestFailedRanksFilterFinishesAndItsHelperIsKilled(t *testing.T) {
	testkit.NeedPrograms(t, "bash")
	// The filter writes only once the rank has been collected. Rank 1 runs until the helper's end closes the FIFO.
	l := command(t, "-n", "2", "--respawn", "1", "bash", "-c", `[ $SENNIT_RANK = 1 ] && exec cat fifo
		exec 3>fifo; sleep 600 & exec 3>&-
		exec 2> >(while kill -0 $$ 2>/dev/null; do :; done; cat >&2); echo Traceback >&2; exit 3`)
	must(t, syscall.Mkfifo(filepath.Join(l.Dir, "fifo"), 0o600))
	l.want(3, "Traceback")
}
