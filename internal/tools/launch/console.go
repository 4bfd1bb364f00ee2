package launch

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// launcherRank, as a rank, marks the launcher's own messages.
const launcherRank = -1

// A console writes the ranks' output, and keeps each line to one writer.
type console struct {
	stdout, stderr io.Writer
	label          bool
	out, err       *cursor // the same one, if both lead to the same file
}

// A cursor is the state of the last line in one of the launcher's output files.
type cursor struct {
	mu       sync.Mutex
	midLine  bool
	rank     int // who wrote last, and to which stream
	stderr   bool
	returned bool // the last byte was a carriage return
	broken   bool // the console has added a newline, so the output is not just as the ranks wrote it
}

func newConsole(stdout, stderr *os.File, label bool) *console {
	c := &console{blockingWriter{stdout}, blockingWriter{stderr}, label, new(cursor), new(cursor)}
	out, outErr := stdout.Stat()
	err, errErr := stderr.Stat()
	if outErr == nil && errErr == nil && os.SameFile(out, err) {
		c.err = c.out
	}
	return c
}

// write adds a newline only where another writer's text would continue an unfinished line. So the output
// of a lone writer is passed on unchanged, even if it is binary.
func (c *console) write(o output) error {
	if len(o.Text) == 0 {
		return nil
	}
	w, at := c.stdout, c.out
	if o.Stderr {
		w, at = c.stderr, c.err
	}
	at.mu.Lock()
	defer at.mu.Unlock()
	var text []byte
	if at.midLine && (at.rank != o.Rank || at.stderr != o.Stderr) {
		text, at.midLine, at.broken = append(text, '\n'), false, true
	}
	switch {
	case c.label && o.Rank != launcherRank:
		// A carriage return would have the text overwrite the label, so that is written again.
		for rest := o.Text; len(rest) > 0; {
			end := bytes.IndexAny(rest, "\r\n") + 1
			if end == 0 {
				end = len(rest)
			}
			if !at.midLine || at.returned && rest[0] != '\n' && rest[0] != '\r' {
				text = fmt.Appendf(text, "[%d] ", o.Rank)
			}
			text, at.midLine, at.returned = append(text, rest[:end]...), rest[end-1] != '\n', rest[end-1] == '\r'
			rest = rest[end:]
		}
	case text == nil:
		text = o.Text
	default:
		text = append(text, o.Text...)
	}
	at.midLine, at.rank, at.stderr = !bytes.HasSuffix(text, []byte("\n")), o.Rank, o.Stderr
	_, err := w.Write(text)
	return err
}

// finish ends the last line of each stream, unless the stream is as the ranks wrote it.
func (c *console) finish() {
	end := func(w io.Writer, at *cursor) {
		at.mu.Lock()
		defer at.mu.Unlock()
		if at.midLine && (c.label || at.broken) {
			at.midLine = false
			_, _ = io.WriteString(w, "\n") // nothing of the ranks' is lost
		}
	}
	end(c.stdout, c.out)
	end(c.stderr, c.err)
}

// A blockingWriter waits for a file that another process, such as rank 0 on a shared terminal, has
// made non-blocking.
type blockingWriter struct{ file *os.File }

func (w blockingWriter) Write(text []byte) (written int, err error) {
	for {
		n, err := w.file.Write(text[written:])
		written += n
		if !errors.Is(err, syscall.EAGAIN) {
			return written, err
		}
		awaitReady(w.file, unix.POLLOUT)
	}
}

// awaitReady ignores errors, which the next read or write reports.
func awaitReady(file *os.File, events int16) {
	_, _ = unix.Poll([]unix.PollFd{{Fd: int32(file.Fd()), Events: events}}, -1)
}
