package launch

import (
	"errors"
	"io"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// exactBytes is how much of a pipe rank 0 must read before the launcher reads ahead of it.
const exactBytes = 1 << 20

// An input is the launcher's standard input, on its way to a rank 0 that cannot be handed it. What
// the rank does not read is left for the next command, as in a "while read" loop: a file is read
// without moving its offset, and a pipe is peeked at.
type input struct {
	file   *os.File
	window chan struct{} // an element for each chunk on its way

	mu              sync.Mutex
	start           int64 // a regular file's offset, or -1
	peeked, removed int64 // bytes of a pipe
}

func newInput(file *os.File) *input {
	in := &input{file: file, window: make(chan struct{}, inputWindow), start: -1}
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
		if offset, err := file.Seek(0, io.SeekCurrent); err == nil {
			in.start = offset
		}
	}
	return in
}

// forward sends the input to rank 0's host. It may still be blocked in a read when the job ends.
func (in *input) forward(h *host) error {
	// This makes a read in the background fail, where it would stop the launcher. No child inherits the
	// setting, since all of the launcher's have been started.
	signal.Ignore(syscall.SIGTTIN)
	for sent := int64(0); ; {
		c, err := in.next(sent)
		switch {
		case len(c.Data) > 0:
			sent += int64(len(c.Data))
			if !in.send(h, c) {
				return nil
			}
		case errors.Is(err, syscall.EIO) && inBackground(in.file):
			time.Sleep(200 * time.Millisecond) // nothing announces the return to the foreground
		case errors.Is(err, syscall.EAGAIN) || errors.Is(err, syscall.EINTR):
			awaitReady(in.file, unix.POLLIN)
		case errors.Is(err, io.EOF) || errors.Is(err, syscall.EBADF): // nohup leaves an input that cannot be read
			h.send(order{InputEnd: true})
			return nil
		case err != nil:
			return err
		}
	}
}

// send returns false if the host has gone. After an exact chunk it waits for the whole window, so that
// the pipe is not peeked at again until the rank has read that chunk.
func (in *input) send(h *host, c chunk) bool {
	if !in.reserve(h, 1) {
		return false
	}
	h.send(order{Input: &c})
	if !c.Exact {
		return true
	}
	emptied := in.reserve(h, inputWindow)
	for i := 0; emptied && i < inputWindow; i++ {
		<-in.window
	}
	return emptied
}

func (in *input) reserve(h *host, places int) bool {
	for range places {
		select {
		case in.window <- struct{}{}:
		case <-h.gone:
			return false
		}
	}
	return true
}

func (in *input) next(sent int64) (chunk, error) {
	data := make([]byte, inputChunkBytes)
	if in.start >= 0 {
		n, err := in.file.ReadAt(data, in.start+sent)
		return chunk{Data: data[:n]}, err
	}
	if sent < exactBytes {
		if n, err := peek(in.file, data); !errors.Is(err, errors.ErrUnsupported) {
			in.mu.Lock()
			defer in.mu.Unlock()
			in.peeked += int64(n)
			return chunk{data[:n], true}, err
		}
	}
	n, err := in.file.Read(data)
	return chunk{Data: data[:n]}, err
}

// advance consumes as much of the input as rank 0 has read. If that fails, the next command gets it again.
func (in *input) advance(read int64, chunkTaken bool) {
	in.mu.Lock()
	if in.start >= 0 {
		_, _ = in.file.Seek(in.start+read, io.SeekStart)
	} else if more := min(read, in.peeked) - in.removed; more > 0 {
		in.removed += more
		// Another reader may have taken it, and then a read would wait.
		_, _ = io.CopyN(io.Discard, in.file, min(more, unread(in.file.Fd())))
	}
	in.mu.Unlock()
	if chunkTaken {
		<-in.window
	}
}

// unread gives how much a pipe holds.
func unread(fd uintptr) int64 {
	n, _ := unix.IoctlGetInt(int(fd), ioctlUnread) // 0 if it fails
	return int64(n)
}

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// inBackground says whether f is this process's terminal, with another process group in its foreground.
func inBackground(f *os.File) bool {
	group, err := unix.IoctlGetInt(int(f.Fd()), unix.TIOCGPGRP)
	return err == nil && group != syscall.Getpgrp()
}

// passesInput says whether a rank 0 on this host gets the launcher's standard input itself. That
// is better than a copy: it stays a terminal or a file, and what the rank does not read is left.
func (l *launcher) passesInput(h *host) bool { return h.local && !l.background }
