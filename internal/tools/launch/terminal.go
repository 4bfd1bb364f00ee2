package launch

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// inBackground says whether f is this process's terminal, and another job's to read.
func inBackground(f *os.File) bool {
	group, err := unix.IoctlGetInt(int(f.Fd()), unix.TIOCGPGRP)
	return err == nil && group != syscall.Getpgrp()
}

// passesInput says whether a rank 0 on this host gets the launcher's standard input itself. That
// is better than a copy: it stays a terminal or a file, and what the rank does not read is left.
func (l *launcher) passesInput(h *host) bool { return h.local && !l.background }
