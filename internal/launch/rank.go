package launch

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
)

// prepare gives the supervisor the ranks' environment and directory, and finds the program there.
func (s *supervisor) prepare() (status int, err error) {
	t := s.task
	if t.InputPassed {
		syscall.CloseOnExec(passedInput)
	}
	if t.Dir != "" {
		if err := os.Chdir(t.Dir); err != nil && !t.DirOptional {
			return statusFailed, err
		}
	}
	dir, _ := os.Getwd() // empty if it has been removed, which a program need not mind
	for _, entry := range append([]string{"PWD=" + dir}, t.Env...) {
		name, value, _ := strings.Cut(entry, "=")
		if err := os.Setenv(name, value); err != nil {
			return statusFailed, fmt.Errorf("setting %q: %w", name, err)
		}
	}
	// An outer job's values would come first in the environment, and win.
	if err := errors.Join(os.Unsetenv("SENNIT_RANK"), os.Unsetenv("SENNIT_LOCAL_RANK")); err != nil {
		return statusFailed, err
	}

	name := t.Args[0]
	if s.program, err = exec.LookPath(name); err == nil || errors.Is(err, exec.ErrDot) {
		return 0, nil // as in a shell, the user's PATH may hold "."
	}
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	hint := ""
	if !strings.Contains(name, "/") {
		if _, err := exec.LookPath("./" + name); err == nil {
			hint = fmt.Sprintf("; for the one in this directory, write %q", "./"+name)
		}
	} else if !strings.HasPrefix(name, "/") {
		hint = fmt.Sprintf(" (in %s)", dir)
	}
	return runStatus(err), fmt.Errorf("cannot run %q: %w%s", name, err, hint)
}

func runStatus(err error) int {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, exec.ErrNotFound) {
		return statusNotFound
	}
	return statusCannotRun
}

// startRank starts the next rank. It uses no os.Process, because reap collects every child.
func (s *supervisor) startRank() (err error) {
	rank := s.task.First + s.started
	var files []uintptr
	defer func() {
		for _, fd := range files {
			_ = syscall.Close(int(fd)) // the rank has its own copy
		}
		if err != nil {
			err = fmt.Errorf("cannot run %q as rank %d: %w", s.task.Args[0], rank, err)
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
		s.relay.watch(&stream{fd: r, rank: rank, stderr: stderr, prompts: s.task.Prompts && rank == 0})
	}
	env := append(os.Environ(), "SENNIT_RANK="+strconv.Itoa(rank), "SENNIT_LOCAL_RANK="+strconv.Itoa(s.task.FirstLocal+s.started))
	pid, err := s.family.start(s.program, s.task.Args, env, files)
	if err != nil {
		return err
	}
	s.running[pid] = rank
	s.started++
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
	r, w, err := newPipe()
	if err != nil {
		return 0, err
	}
	go func() {
		pipe := os.NewFile(uintptr(w), "rank 0's input")
		defer func() { _ = pipe.Close() }() // a pipe has nothing to flush
		for chunk := range s.input {
			if _, err := pipe.Write(chunk); err != nil {
				return // the rank closed it, so the launcher stops reading once the window is full
			}
			s.relay.send(report{InputTaken: true})
		}
	}()
	return r, nil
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
