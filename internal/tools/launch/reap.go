package launch

import (
	"cmp"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// reap collects the children that have ended, and says whether any process is left.
func (s *supervisor) reap() (anyLeft bool) {
	var exits []exit
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
		if err == syscall.EINTR {
			continue
		}
		if pid <= 0 {
			anyLeft = s.tree.hasUntracked() || err == nil
			break
		}
		if rank, ok := s.running[pid]; ok {
			delete(s.running, pid)
			exits = append(exits, s.describeExit(pid, rank, status))
		}
	}
	s.forgetEmptyRemains()
	// The kernel does not say which of these ended first. One that was killed is more likely the
	// cause of the others' exits than their effect.
	slices.SortStableFunc(exits, func(a, b exit) int { return cmp.Compare(min(len(b.Signal), 1), min(len(a.Signal), 1)) })
	for _, e := range exits {
		s.relay.send(report{Exit: &e})
	}
	return anyLeft
}

func (s *supervisor) describeExit(pid, rank int, status syscall.WaitStatus) exit {
	joined, blamed, affected := s.server.Reaped(rank)
	if pid == s.mpiWatch.pid {
		s.endMPIWatch(joined)
	}
	e := exit{Rank: rank, Status: status.ExitStatus(), Blamed: blamed, Affected: affected}
	if status.Signaled() {
		e.Status, e.Signal = signalStatus(status.Signal()), cmp.Or(unix.SignalName(status.Signal()), status.Signal().String())
	}
	if s.open && e.Status != 0 {
		s.clearUp(pid, rank)
	}
	return e
}

// end ends every process that is left, and says whether it could.
func (s *supervisor) end() bool {
	if s.task == nil || !s.reap() { // before there is a task, any child is a login script's, and is left alone
		return true
	}
	grace := s.task.Grace
	if s.phase == lingerOver {
		grace = min(grace, leftoverGrace)
	}
	s.tree.signal(syscall.SIGTERM, syscall.SIGCONT)
	killAt := time.Now().Add(grace)
	// Killing is repeated, since a process can fork between being listed and being killed.
	tick := time.NewTicker(50 * time.Millisecond)
	defer tick.Stop()
	for s.reap() {
		select {
		case <-s.childExits:
		case o, ok := <-s.orders:
			if !ok {
				s.orders = nil
				if s.server != nil {
					s.server.LauncherLost()
				}
				continue
			}
			s.obey(o)
			if o.Kill && time.Now().Before(killAt) {
				killAt = time.Now()
			}
		case <-tick.C:
			if late := time.Since(killAt); late >= 0 {
				s.tree.signal(syscall.SIGKILL)
				if late >= killTime {
					return !s.reap()
				}
			}
		}
	}
	return true
}
