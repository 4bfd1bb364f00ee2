package launch

import (
	"fmt"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/sennit-go/sennit/internal/base/process"
)

// A family is the ranks and their descendants. Here the supervisor adopts every orphan, so they are
// all below it in the tree of processes, whatever group or session they have moved to.
type family struct{}

func (family) found() error {
	// Under another name, it survives "killall -9 sennit", to clean up. It works without that too.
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
func (family) start(program string, args []string, attributes *syscall.ProcAttr) (int, error) {
	attributes.Sys = &syscall.SysProcAttr{Setpgid: true}
	dieWithParent(attributes.Sys)
	return syscall.ForkExec(program, args, attributes)
}

// dieWithParent has a child killed when the thread that started it ends, so lock that thread.
func dieWithParent(attributes *syscall.SysProcAttr) { attributes.Pdeathsig = syscall.SIGKILL }

// hasStrays says whether there may be members that waiting for children would miss.
func (family) hasStrays() bool { return false }

// signal sends each signal to every member, parents first.
func (family) signal(signals ...syscall.Signal) {
	for _, pid := range process.Descendants(os.Getpid()) {
		for _, signal := range signals {
			_ = syscall.Kill(pid, signal) // it may have ended; end notices one that refuses
		}
	}
}
