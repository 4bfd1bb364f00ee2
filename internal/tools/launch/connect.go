package launch

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

const (
	mostBannerBytes = 1 << 20 // of what a login script prints before the greeting
	mostStderrBytes = 2 << 10
)

// connect starts the host's supervisor. The ranks' output goes to the console, and other reports become events.
func (l *launcher) connect(h *host) error {
	args := []string{l.self, SupervisorCommand}
	if !h.local {
		if _, err := exec.LookPath(l.job.SSH[0]); err != nil {
			return err
		}
		args = ignoringSignals(sshArgs(l.job.SSH, h.login))
	}
	h.cmd = exec.Command(args[0], args[1:]...)
	// setsid keeps it from the signals that are meant for the launcher's group or terminal. It also
	// lets rank 0 read that terminal without being in its foreground.
	h.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if !h.local {
		dieWithParent(h.cmd.SysProcAttr) // while it is connecting, ssh does not notice its input end
	}
	h.cmd.Stderr = &h.stderr
	h.cmd.WaitDelay = time.Second // a shared ssh connection can keep standard error open
	if l.passesInput(h) {
		h.cmd.ExtraFiles = []*os.File{l.job.Stdin}
	}
	input, inErr := h.cmd.StdinPipe()
	reports, outErr := h.cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return err
	}
	if err := h.cmd.Start(); err != nil {
		return err
	}
	h.input, h.encoder, h.gone = input, gob.NewEncoder(input), make(chan struct{})
	if !h.local { // remoteCommand reads the two paths to try
		h.orders.Go(func() {
			fmt.Fprintf(input, "%s\n%s\n", cmp.Or(l.job.RemoteSennit, l.self), cmp.Or(l.job.RemoteSennit, "sennit"))
		})
	}
	h.send(order{Count: l.job.counted()})
	go func() {
		err := l.readReports(h, bufio.NewReaderSize(reports, 64<<10))
		// Closing both ends leaves the process nothing to wait for.
		_, _ = input.Close(), reports.Close()
		waitErr := h.cmd.Wait()
		close(h.gone)
		l.post(event{host: h, ended: true, err: l.explain(h, err, waitErr)})
	}()
	return nil
}

var errNoGreeting = errors.New("no greeting")

// readReports gives nil if the supervisor said that it was done.
func (l *launcher) readReports(h *host, r *bufio.Reader) error {
	if err := awaitGreeting(r); err != nil {
		return err
	}
	for decoder := gob.NewDecoder(r); ; {
		var m report
		if err := decoder.Decode(&m); err != nil {
			return err
		}
		switch {
		case m.Done:
			return nil
		case m.Output != nil:
			if err := l.console.write(*m.Output); err != nil {
				l.postFailure(h, "its output was lost: "+err.Error())
			}
		case m.InputTaken || m.InputRead > 0:
			l.input.advance(m.InputRead, m.InputTaken)
		default:
			l.post(event{host: h, report: m})
		}
	}
}

func awaitGreeting(r *bufio.Reader) error {
	for skipped := 0; skipped < mostBannerBytes; {
		line, err := r.ReadSlice('\n')
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			break
		}
		if _, theirs, found := bytes.Cut(line, []byte(greeting)); found {
			theirs = bytes.TrimSpace(theirs)
			if string(theirs) != protocol {
				return fmt.Errorf("its sennit has launch protocol %.20q, and this one %q: install the same version on both", theirs, protocol)
			}
			return nil
		}
		skipped += len(line)
	}
	return errNoGreeting
}

// explain says why the reports ended early, if they did.
func (l *launcher) explain(h *host, readErr, waitErr error) error {
	if readErr == nil {
		return nil
	}
	how := cmp.Or(waitErr, errors.New("no error"))
	const sshFailed = 255
	unanswered, status := errors.Is(readErr, errNoGreeting), h.cmd.ProcessState.ExitCode()
	var text string
	switch {
	case unanswered && !h.local && status == statusNotFound && l.job.RemoteSennit != "":
		text = fmt.Sprintf("it has no %s, which --remote-sennit names", l.job.RemoteSennit)
	case unanswered && !h.local && status == statusNotFound:
		text = fmt.Sprintf("it has no sennit, at %s or on its PATH: install it there, or give its place with --remote-sennit", l.self)
	case unanswered && !h.local && status == sshFailed:
		text = "ssh could not log in, which it must do with no prompt"
	case unanswered:
		text = fmt.Sprintf("%q did not start (%s)", "sennit "+SupervisorCommand, how)
	case errors.Is(readErr, io.EOF) || errors.Is(readErr, io.ErrUnexpectedEOF):
		text = fmt.Sprintf("its supervisor was lost (%s)", how)
	default:
		text = readErr.Error()
	}
	for line := range strings.Lines(string(h.stderr)) {
		if line = strings.TrimSpace(line); line != "" {
			text += "\n  " + line
		}
	}
	return errors.New(text)
}

// A tail keeps the end of what is written to it.
type tail []byte

func (t *tail) Write(text []byte) (int, error) {
	*t = append(*t, text...)
	*t = (*t)[max(0, len(*t)-mostStderrBytes):]
	return len(text), nil
}
