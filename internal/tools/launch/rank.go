package launch

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sennit-go/sennit/internal/boot/supervised"
	"github.com/sennit-go/sennit/internal/tools/topology"
)

const threadsVariable = "OMP_NUM_THREADS"

// prepare finds the task's programs and CPUs, so that no rank starts anywhere if a host lacks one.
func (s *supervisor) prepare() (status int, err error) {
	t := s.task
	if t.InputPassed {
		syscall.CloseOnExec(passedInput)
	} else if t.Ranks[0].Rank == 0 {
		if s.input, err = newInputPipe(s.relay); err != nil {
			return statusFailed, err
		}
	}
	s.programs = make([]*program, len(t.Programs))
	for _, rankSpec := range t.Ranks {
		if s.programs[rankSpec.Program] != nil {
			continue
		}
		p, err := newProgram(t.Programs[rankSpec.Program])
		if err != nil {
			return statusFailed, err
		}
		if err = p.find(t.SearchDir); err == nil {
			err = p.checkLineEnd()
		}
		if err != nil {
			return runStatus(err), err
		}
		s.programs[rankSpec.Program] = p
		if t.Size > 1 {
			if library := p.linkedMPI(); library != "" {
				s.relay.send(report{Notice: otherMPIWarning(library)})
				s.warned = true
			}
		}
	}
	if t.Binding.To != "" {
		if s.machine, err = topology.This(); err == nil {
			s.cpus, err = s.machine.Bind(t.Binding, len(t.Ranks))
		}
		if err != nil {
			return statusFailed, err
		}
	}
	s.server, err = supervised.Listen(t.Root, ranksOf(t.Ranks), s.relay)
	return statusFailed, err
}

// threads gives a rank's share of the host's CPUs, or 0 if it may have all.
func (s *supervisor) threads(localRank int) int {
	cpus, sharers := runtime.NumCPU(), len(s.task.Ranks)
	if s.cpus != nil {
		own := s.cpus[localRank]
		cpus, sharers = len(own), 0
		for _, other := range s.cpus {
			if slices.Contains(other, own[0]) {
				sharers++
			}
		}
	} else if sharers == 1 && s.task.CPUsPerRank <= 0 {
		return 0
	} else if os.Getenv("GOMAXPROCS") == "" {
		cpus = runtime.GOMAXPROCS(0) // which heeds a container's quota
	}
	if s.task.CPUsPerRank > 0 {
		return max(1, min(cpus/sharers, s.task.CPUsPerRank))
	}
	return max(1, cpus/sharers)
}

func (s *supervisor) environment(localRank int) []string {
	rankSpec := s.task.Ranks[localRank]
	p := s.programs[rankSpec.Program]
	env := slices.Concat(p.env, []string{
		"SENNIT_RANK=" + strconv.Itoa(rankSpec.Rank), "SENNIT_APPNUM=" + strconv.Itoa(rankSpec.Program), s.server.Entry(rankSpec.Rank),
		"SENNIT_LOCAL_RANK=" + strconv.Itoa(localRank), "SENNIT_LOCAL_SIZE=" + strconv.Itoa(len(s.task.Ranks)),
	})
	if threads := s.threads(localRank); threads > 0 && variable(p.env, threadsVariable) == "" {
		env = append(env, threadsVariable+"="+strconv.Itoa(threads))
	}
	return withoutRepeats(env) // or an outer job's values, which come first, would win
}

// startRank starts the next rank. It uses no os.Process, because reap collects every child.
func (s *supervisor) startRank() (err error) {
	rank, p := s.task.Ranks[s.started].Rank, s.programs[s.task.Ranks[s.started].Program]
	var files []uintptr
	defer func() {
		for _, fd := range files {
			_ = syscall.Close(int(fd)) // the rank has its own copy
		}
		if err != nil {
			err = fmt.Errorf("cannot run %q as rank %d: %w", p.args[0], rank, err)
		}
	}()
	stdin, err := s.openInput(rank)
	if err != nil {
		return err
	}
	files = append(files, uintptr(stdin))
	for _, stderr := range []bool{false, true} {
		r, w, err := newPipe()
		if err != nil {
			return err
		}
		files = append(files, uintptr(w))
		if err := syscall.SetNonblock(r, true); err != nil {
			return err
		}
		s.relay.watch(&outputPipe{fd: r, rank: rank, stderr: stderr, prompts: s.task.Prompts && rank == 0})
	}
	where := "is not bound"
	if s.cpus != nil {
		if err := topology.Confine(s.cpus[s.started]); err != nil {
			return err
		}
		defer func() { _ = topology.Confine(s.machine.CPUs) }() // if that fails, only this thread is slower
		where = fmt.Sprint("is bound to CPUs ", s.cpus[s.started])
	}
	if s.task.ShowCPUs {
		hostname, _ := os.Hostname() // it is only shown
		s.relay.send(report{Notice: fmt.Sprintf("rank %d on %s %s", rank, hostname, where)})
	}
	pid, err := s.tree.start(p.path, p.args, &syscall.ProcAttr{Dir: p.dir, Env: s.environment(s.started), Files: files})
	if err != nil {
		return p.explain(err)
	}
	if s.started == 0 && s.task.Size > 1 && !s.warned {
		s.mpiWatch = mpiWatch{next: time.After(firstCheck), pause: firstCheck, pid: pid}
	}
	s.running[pid] = rank
	s.started++
	if s.started == len(s.task.Ranks) {
		s.phase = ranksRunning
	}
	return nil
}

// openInput gives a descriptor for the rank's standard input, which the caller closes.
func (s *supervisor) openInput(rank int) (int, error) {
	if rank != 0 {
		return syscall.Open(os.DevNull, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	}
	if s.task.InputPassed {
		return passedInput, nil
	}
	return unix.FcntlInt(uintptr(s.input.r), unix.F_DUPFD_CLOEXEC, 0)
}

// newPipe needs no lock against forks, as the one goroutine that calls it is the one that forks.
func newPipe() (r, w int, err error) {
	var fds [2]int
	if err := syscall.Pipe(fds[:]); err != nil {
		return 0, 0, fmt.Errorf("making a pipe: %w", err)
	}
	syscall.CloseOnExec(fds[0])
	syscall.CloseOnExec(fds[1])
	return fds[0], fds[1], nil
}
