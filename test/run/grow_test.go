package run

import (
	"os/exec"
	"syscall"
	"testing"

	"github.com/sennit-go/sennit/internal/testing/testkit"
)

func TestJobOutlivesAllOfItsFirstRanks(t *testing.T) {
	h := healing(remote(t, "--host", "alpha:2,localhost", "--respawn", "5"), 3)
	h.growTo(3)
	for i, place := range []string{"alpha/0", "alpha/1", "/0", "alpha/0"} { // the last to die is a replacement
		h.signal(i, syscall.SIGKILL)
		h.wantAt(3+i, place)
		h.awaitStep(3, 2+i)
	}
	h.signal(4, syscall.SIGUSR2)
	h.awaitStep(3, 6)
	h.finish().want(0, "").says(
		"rank 0 on alpha was killed by SIGKILL; rank 3 on alpha replaces it (1 of 5)",
		"rank 1 on alpha was killed by SIGKILL; rank 4 on alpha replaces it (2 of 5)",
		"rank 2 on localhost was killed by SIGKILL; rank 5 on localhost replaces it (3 of 5)",
		"rank 3 on alpha was killed by SIGKILL; rank 6 on alpha replaces it (4 of 5)",
		"rank 4 on alpha exited with status 3; rank 7 on alpha replaces it (5 of 5)")
}

func TestReplacementOfAReplacementThatWasKilledAtTheDoor(t *testing.T) {
	h := healing(command(t, "-n", "3", "--respawn", "2"), 3)
	h.signal(2, syscall.SIGUSR2)
	h.signal(3, syscall.SIGKILL)
	h.growTo(3)
	h.awaitStep(3, 2)
	h.finish().want(0, "rank 4 on localhost replaces it (2 of 2)")
}

func TestDeathBeyondTheBudgetFailsTheJob(t *testing.T) {
	h := healing(command(t, "-n", "3", "--respawn", "1"), 3)
	h.signal(1, syscall.SIGUSR2)
	h.growTo(3)
	h.awaitStep(3, 2)
	h.growTo(0)
	h.signal(0, syscall.SIGKILL)
	h.stderr.await(t, "\n", 2)
	h.finish().want(137, "").says("rank 1 on localhost exited with status 3; rank 3 on localhost replaces it (1 of 1)",
		"rank 0 on localhost was killed by SIGKILL; it is not replaced, since --respawn 1 is used up")
}

func TestJobHealsOnASpareHost(t *testing.T) {
	n := newNetwork(t, "")
	h := healing(n.command("--host", "a:2,b:3,spare:2", "-n", "5", "--respawn", "2"), 5)
	h.growTo(5)
	n.signal("a", syscall.SIGKILL)
	h.wantAt(5, "spare/0")
	h.wantAt(6, "spare/1")
	h.awaitStep(5, 2)
	h.finish().want(0, "ranks 0-1 on a: its supervisor was lost")
}

func TestNewcomersJoinFromThePrintedAddress(t *testing.T) {
	const secret = "SENNIT_SECRET=" + testkit.Secret
	h := healing(admitting(t, "-n", "2", "--keep-going").with(secret), 2)
	address, _ := h.announced()
	h.signal(0, syscall.SIGKILL)
	h.awaitStep(1, 1)

	joiners := remote(t, "--join", address, "--host", "alpha,localhost", self, "play", "heal", h.sizeFile).with(secret).start()
	h.growTo(3)
	h.awaitStep(3, 1)

	var output record
	bare := exec.CommandContext(t.Context(), self, "play", "heal", h.sizeFile)
	bare.Env, bare.Stderr = append(joiners.Env, "SENNIT_DOOR="+address), &output
	must(t, bare.Start())
	h.growTo(4)
	h.awaitStep(4, 1)

	h.finish().want(137, "rank 0 on localhost was killed")
	joiners.want(0)
	if err := bare.Wait(); err != nil {
		t.Errorf("the process with no launcher: %v\n%v", err, &output)
	}
}

func TestNewcomerHearsThatTheJobHasEnded(t *testing.T) {
	h := healing(admitting(t, "-n", "2"), 2)
	address, _ := h.announced()
	joiner := remote(t, "--join", address, "-n", "1", self, "play", "heal", h.sizeFile).with("HOME=" + h.Dir).start()
	h.stdout.await(t, "a newcomer waits", 1)
	h.finish().want(0, "admits")
	joiner.want(1, "the job has ended")
}
