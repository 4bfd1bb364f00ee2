package launch

import (
	"os"
	"os/exec"
	"strings"
	"syscall"

	"github.com/sennit-go/sennit/internal/base/process"
)

// noPreemption ends GODEBUG in a process that Restart has started. Go ignores the second setting.
const noPreemption = ",asyncpreemptoff=1,sennitrun=1"

// Restart replaces the process by one whose runtime sends itself no SIGURG, which it otherwise does
// to preempt goroutines. Only then can the launcher pass on a real SIGURG, such as LSF sends. Restart
// returns true in the new process, with the environment as it was, and false if it cannot start one.
func Restart() bool {
	before, restarted := strings.CutSuffix(os.Getenv("GODEBUG"), noPreemption)
	if restarted {
		process.SetVariable("GODEBUG", before)
		return true
	}
	self, err := os.Executable()
	if err != nil {
		return false
	}
	// Under the name that it was started by, such as mpirun, "pkill" still finds it.
	if typed, err := exec.LookPath(os.Args[0]); err == nil && sameFile(typed, self) {
		self = typed
	}
	env := withoutRepeats(append(os.Environ(), "GODEBUG="+before+noPreemption))
	_ = syscall.Exec(self, os.Args, env) // if it fails, this process carries on
	return false
}

func sameFile(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}
