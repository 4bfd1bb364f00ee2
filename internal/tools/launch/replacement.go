package launch

import "syscall"

// replace starts a rank in the place of one that has died. If it cannot, the job goes on.
func (s *supervisor) replace(spec rankSpec) {
	s.server.Expect(spec.Rank)
	status, err := s.findProgram(spec.Program)
	if err == nil && spec.Local >= s.localSize {
		status, err = statusFailed, s.makeRoom(spec.Local+1)
	}
	if err == nil {
		err = s.startRank(spec)
		status = runStatus(err)
	}
	if err != nil {
		s.server.Reaped(spec.Rank)
		s.relay.send(report{Exit: &exit{Rank: spec.Rank, Status: status, Unstarted: err.Error()}})
	}
}

// clearUp kills what a failed rank has left behind. A helper would keep the memory and the devices that the
// replacement needs, and a process that has outlived its wrapper would keep the rank's place in the job.
func (s *supervisor) clearUp(pid, rank int) {
	_ = syscall.Kill(-pid, syscall.SIGKILL) // its group is usually empty
	if joined := s.server.Joined(rank); joined != 0 {
		_ = syscall.Kill(joined, syscall.SIGKILL) // it may have ended
	}
}

// close kills the replacements that nobody is left to admit. They have no work to save, and after a
// polite signal they would print the failure of their Join.
func (s *supervisor) close() {
	s.open = false
	for pid, rank := range s.running {
		if rank >= s.task.Size && s.server.Dismiss(rank) {
			_ = syscall.Kill(-pid, syscall.SIGKILL) // it may have ended
			_ = syscall.Kill(pid, syscall.SIGKILL)  // in case it has left its group
		}
	}
	select {
	case s.childExits <- syscall.SIGCHLD: // so that the loop looks whether any rank is left
	default:
	}
}
