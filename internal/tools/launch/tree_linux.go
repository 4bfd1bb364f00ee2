package launch

import (
	"fmt"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/sennit-go/sennit/internal/base/process"
)

// A processTree is the ranks and their descendants. Here the supervisor adopts every orphan, so they are
// all below it in the tree of processes, whatever group or session they have moved to.
type processTree struct{}

// adoptOrphans makes the supervisor the parent of any descendant whose own parent exits.
func (processTree) adoptOrphans() error {
	// Under another name, the supervisor survives "killall -9 sennit" and can clean up. A failure is harmless.
	_ = os.WriteFile("/proc/self/comm", []byte("rank-supervisor"), 0)
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("becoming a subreaper: %w", err)
	}
	if !process.Listed() {
		return fmt.Errorf("/proc does not list this process as %d, so the ranks' descendants could not be found", os.Getpid())
	}
	return nil
}

// start gives the rank a process group, so that its "kill 0" reaches no other rank.
func (processTree) start(program string, args []string, attributes *syscall.ProcAttr) (int, error) {
	attributes.Sys = &syscall.SysProcAttr{Setpgid: true}
	dieWithParent(attributes.Sys)
	return syscall.ForkExec(program, args, attributes)
}

// dieWithParent has a child killed when the thread that started it ends, so lock that thread.
func dieWithParent(attributes *syscall.SysProcAttr) { attributes.Pdeathsig = syscall.SIGKILL }

// hasUntracked says whether there may be members that waiting for children would miss.
func (processTree) hasUntracked() bool { return false }

// signal sends each signal to every member, parents first.
func (processTree) signal(signals ...syscall.Signal) {
	for _, pid := range process.Descendants(os.Getpid()) {
		for _, signal := range signals {
			_ = syscall.Kill(pid, signal) // it may have ended; end notices one that refuses
		}
	}
}
