//go:build !linux

package launch

import (
	"slices"
	"syscall"
)

// A family is the ranks and their descendants. With no way to adopt orphans, it is known by the
// ranks' process groups, and loses a process that leaves its group.
type family struct{ groups []int }

func (*family) found() error { return nil }

func (f *family) start(program string, args []string, attributes *syscall.ProcAttr) (int, error) {
	attributes.Sys = &syscall.SysProcAttr{Setpgid: true}
	pid, err := syscall.ForkExec(program, args, attributes)
	if err == nil {
		f.groups = append(f.groups, pid)
	}
	return pid, err
}

// dieWithParent has no equivalent here.
func dieWithParent(*syscall.SysProcAttr) {}

// hasStrays says whether there may be members that waiting for children would miss.
func (f *family) hasStrays() bool {
	f.signal(0)
	return len(f.groups) > 0
}

// signal sends each signal to every member. It forgets empty groups, whose numbers can be reused.
func (f *family) signal(signals ...syscall.Signal) {
	for _, signal := range signals {
		f.groups = slices.DeleteFunc(f.groups, func(group int) bool { return syscall.Kill(-group, signal) != nil })
	}
}
