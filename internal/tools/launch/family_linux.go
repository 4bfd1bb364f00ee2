package launch

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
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
	if self, _ := os.Readlink("/proc/self"); self != strconv.Itoa(os.Getpid()) {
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
	for _, pid := range descendants(os.Getpid()) {
		for _, signal := range signals {
			_ = syscall.Kill(pid, signal) // it may have ended; end notices one that refuses
		}
	}
}

// descendants lists parents before their children.
func descendants(ancestor int) []int {
	children, found := childrenByParent(), []int{ancestor}
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i]]...)
		delete(children, found[i])
	}
	return found[1:]
}

func childrenByParent() map[int][]int {
	children := make(map[int][]int)
	entries, _ := os.ReadDir("/proc") // found has checked it, and end tries again
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		stat, err := os.ReadFile("/proc/" + entry.Name() + "/stat")
		if err != nil {
			continue
		}
		// "pid (name) state parent ...", where the name can hold anything.
		if fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:]); len(fields) > 1 {
			if parent, err := strconv.Atoi(string(fields[1])); err == nil {
				children[parent] = append(children[parent], pid)
			}
		}
	}
	return children
}
