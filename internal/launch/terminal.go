package launch

import (
	"errors"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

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

// forwardInput copies standard input to rank 0. It may be left behind in a read.
func (l *launcher) forwardInput(h *host) {
	// Reading in the background then fails, in place of stopping the launcher. No child starts
	// after this, to inherit it.
	signal.Ignore(syscall.SIGTTIN)
	for {
		chunk := make([]byte, inputChunkBytes)
		n, err := l.job.Stdin.Read(chunk)
		switch {
		case n > 0:
			select {
			case l.inputWindow <- struct{}{}:
				h.send(order{Input: chunk[:n]})
			case <-h.gone:
				return
			}
		case errors.Is(err, syscall.EIO) && inBackground(l.job.Stdin):
			time.Sleep(200 * time.Millisecond) // nothing announces the return to the foreground
		case errors.Is(err, syscall.EAGAIN):
			_, _ = unix.Poll([]unix.PollFd{{Fd: int32(l.job.Stdin.Fd()), Events: unix.POLLIN}}, -1) // the next read tells
		case errors.Is(err, io.EOF) || errors.Is(err, syscall.EBADF): // nohup leaves an input that cannot be read
			h.send(order{InputEnd: true})
			return
		case err != nil:
			l.post(event{host: h, report: report{Refusal: &refusal{statusFailed, "rank 0's input was lost: " + err.Error()}}})
			return
		}
	}
}

// suspend does for the whole job what Ctrl-Z does for one process. SIGCONT resumes it.
func (l *launcher) suspend() {
	l.tellAll(order{Pause: true})
	_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP) // a process may always signal itself
}

// tellAll waits for the order to leave, but not for long, since a host may be out of reach.
func (l *launcher) tellAll(o order) {
	var pending []chan struct{}
	for h := range l.hosts {
		written := make(chan struct{})
		select {
		case h.orders <- parcel{o, written}:
			pending = append(pending, written)
		default:
		}
	}
	limit := time.After(time.Second)
	for _, written := range pending {
		select {
		case <-written:
		case <-limit:
			return
		}
	}
}
