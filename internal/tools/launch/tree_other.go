//go:build !linux

package launch

import (
	"slices"
	"syscall"
)

// A processTree is the ranks and their descendants. With no way to adopt orphans, it is known by the
// ranks' process groups, and loses a process that leaves its group.
type processTree struct{ groups []int }

func (*processTree) adoptOrphans() error { return nil }

func (f *processTree) start(program string, args []string, attributes *syscall.ProcAttr) (int, error) {
	attributes.Sys = &syscall.SysProcAttr{Setpgid: true}
	pid, err := syscall.ForkExec(program, args, attributes)
	if err == nil {
		f.groups = append(f.groups, pid)
	}
	return pid, err
}

// dieWithParent has no equivalent here.
func dieWithParent(*syscall.SysProcAttr) {}

// hasUntracked says whether there may be members that waiting for children would miss.
func (f *processTree) hasUntracked() bool {
	f.signal(0)
	return len(f.groups) > 0
}

// signal sends each signal to every member. It forgets empty groups, whose numbers can be reused.
func (f *processTree) signal(signals ...syscall.Signal) {
	for _, signal := range signals {
		f.groups = slices.DeleteFunc(f.groups, func(group int) bool { return syscall.Kill(-group, signal) != nil })
	}
}
