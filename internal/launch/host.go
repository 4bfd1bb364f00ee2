package launch

import (
	"bufio"
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/sennit-go/sennit/internal/hostfile"
)

const (
	mostChatterBytes   = 1 << 20 // of what a login script prints before the greeting
	mostComplaintBytes = 2 << 10
)

// A host is the launcher's end of one supervisor.
type host struct {
	login  hostfile.Login
	index  int // in Job.Hosts
	local  bool
	search search

	cmd       *exec.Cmd // the supervisor, or ssh
	input     io.WriteCloser
	complaint tail // cmd's standard error, shown only if it fails
	orders    chan parcel
	gone      chan struct{}

	// These belong to the launcher's loop.
	cpus         int // 0 until it has answered
	first, count int
	firstLocal   int // not 0 if this host was listed before, under another name
	exited       int
	dismissed    bool
}

// A parcel is an order on its way. written, if not nil, is closed once the order has left.
type parcel struct {
	order
	written chan struct{}
}

// An event is a host's report, or its last event, which has ended set.
type event struct {
	host *host
	report
	ended bool
	err   error
}

// connect starts the host's supervisor. Its lines go to the console, and all else to events.
func (l *launcher) connect(h *host) error {
	args := []string{l.self, SupervisorCommand}
	if !h.local {
		args, h.search = sshArgs(l.job.SSH, h.login), newSearch(l.job.RemoteSennit, l.self)
	}
	h.cmd = exec.Command(args[0], args[1:]...)
	// A session of its own keeps it from signals meant for the launcher's group or terminal. It also
	// lets rank 0 read that terminal without being in its foreground.
	h.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if !h.local {
		dieWithParent(h.cmd.SysProcAttr) // while it is connecting, ssh does not notice its input end
	}
	h.cmd.Stderr = &h.complaint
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
	h.input, h.orders, h.gone = input, make(chan parcel, inputWindow+8), make(chan struct{})
	go h.writeOrders()
	go func() {
		err := l.readReports(h, bufio.NewReaderSize(reports, 64<<10))
		// Closing both ends leaves the process nothing to wait for.
		_, _ = input.Close(), reports.Close()
		waitErr := h.cmd.Wait()
		close(h.gone)
		l.post(event{host: h, ended: true, err: h.explain(err, waitErr)})
	}()
	return nil
}

// writeOrders leaves its errors to readReports, which sees the same failure with its cause.
func (h *host) writeOrders() {
	if !h.local {
		_, _ = io.WriteString(h.input, h.search.lines())
	}
	encoder := gob.NewEncoder(h.input)
	for {
		select {
		case <-h.gone:
			return
		case p := <-h.orders:
			_ = encoder.Encode(p.order)
			if p.written != nil {
				close(p.written)
			}
		}
	}
}

// send queues an order. The queue has room for a window of input and the job's fixed orders.
func (h *host) send(o order) {
	select {
	case h.orders <- parcel{order: o}:
	case <-h.gone:
	}
}

// dismiss has the supervisor end its ranks. Their last output still arrives.
func (h *host) dismiss() {
	h.dismissed = true
	_ = h.input.Close() // it may be closed already
	if h.cpus == 0 {
		_ = h.cmd.Process.Kill() // it has no task yet, and may be waiting for a host that is down
	}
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
				l.post(event{host: h, report: report{Refusal: &refusal{statusFailed, "its output was lost: " + err.Error()}}})
			}
		default:
			l.post(event{host: h, report: m})
		}
	}
}

func awaitGreeting(r *bufio.Reader) error {
	for skipped := 0; skipped < mostChatterBytes; {
		line, err := r.ReadSlice('\n')
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			break
		}
		if _, theirs, found := bytes.Cut(line, []byte(greeting)); found {
			if theirs = bytes.TrimSpace(theirs); string(theirs) != protocol {
				return fmt.Errorf("its sennit has launch protocol %.20q, and this one %q: install the same version on both", theirs, protocol)
			}
			return nil
		}
		skipped += len(line)
	}
	return errNoGreeting
}

// explain says why the reports ended early, if they did.
func (h *host) explain(readErr, waitErr error) error {
	if readErr == nil {
		return nil
	}
	how := "no error"
	if waitErr != nil {
		how = waitErr.Error()
	}
	const sshFailed = 255
	unanswered, status := errors.Is(readErr, errNoGreeting), h.cmd.ProcessState.ExitCode()
	var text string
	switch {
	case unanswered && !h.local && status == statusNotFound:
		text = h.search.failure()
	case unanswered && !h.local && status == sshFailed:
		text = "ssh could not log in, which it must do with no prompt"
	case unanswered:
		text = fmt.Sprintf("%q did not start (%s)", "sennit "+SupervisorCommand, how)
	case errors.Is(readErr, io.EOF) || errors.Is(readErr, io.ErrUnexpectedEOF):
		text = fmt.Sprintf("its supervisor was lost (%s)", how)
	default:
		text = readErr.Error()
	}
	for line := range strings.Lines(string(h.complaint)) {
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
	*t = (*t)[max(0, len(*t)-mostComplaintBytes):]
	return len(text), nil
}
