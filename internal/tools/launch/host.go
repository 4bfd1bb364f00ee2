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
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/sennit-go/sennit/internal/tools/hostfile"
)

const (
	mostChatterBytes   = 1 << 20 // of what a login script prints before the greeting
	mostComplaintBytes = 2 << 10
)

// A host is the launcher's end of one supervisor.
type host struct {
	login  hostfile.Login
	local  bool
	search search

	cmd       *exec.Cmd // the supervisor, or ssh
	input     io.WriteCloser
	complaint tail // cmd's standard error, shown only if it fails
	gone      chan struct{}

	mu     sync.Mutex
	queue  []parcel
	queued chan struct{}

	// These belong to the launcher's loop.
	units     int // 0 until it has answered
	seats     []seat
	exited    int
	dismissed bool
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
		if _, err := exec.LookPath(l.job.SSH[0]); err != nil {
			return err
		}
		args, h.search = shielded(sshArgs(l.job.SSH, h.login)), newSearch(l.job.RemoteSennit, l.self)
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
	h.input, h.queued, h.gone = input, make(chan struct{}, 1), make(chan struct{})
	h.send(order{Count: l.job.counted()})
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
		case <-h.queued:
		}
		h.mu.Lock()
		parcels := h.queue
		h.queue = nil
		h.mu.Unlock()
		for _, p := range parcels {
			_ = encoder.Encode(p.order)
			if p.written != nil {
				close(p.written)
			}
		}
	}
}

// send queues an order, and never waits for a host that is out of reach.
func (h *host) send(o order) { h.post(parcel{order: o}) }

func (h *host) post(p parcel) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if last := len(h.queue) - 1; last >= 0 && p.Ended != nil && h.queue[last].Ended != nil {
		h.queue[last].Ended = append(h.queue[last].Ended, p.Ended...)
		return
	}
	p.Ended = slices.Clone(p.Ended)
	h.queue = append(h.queue, p)
	select {
	case h.queued <- struct{}{}:
	default:
	}
}

// dismiss has the supervisor end its ranks. Their last output still arrives.
func (h *host) dismiss() {
	h.dismissed = true
	if h.units > 0 {
		h.send(order{Stop: true})
		return
	}
	_ = h.input.Close()      // it may be closed already
	_ = h.cmd.Process.Kill() // it has no task yet, and may be waiting for a host that is down
}

// ranks gives "rank 2", "ranks 2-5" or "ranks 0,2-3".
func (h *host) ranks() string {
	var text []byte
	for i, s := range h.seats {
		if i == 0 || h.seats[i-1].Rank != s.Rank-1 {
			text = fmt.Append(text, ",", s.Rank)
		} else if i == len(h.seats)-1 || h.seats[i+1].Rank != s.Rank+1 {
			text = fmt.Append(text, "-", s.Rank)
		}
	}
	if len(h.seats) == 1 {
		return "rank " + string(text[1:])
	}
	return "ranks " + string(text[1:])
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
		case m.InputTaken || m.InputRead > 0:
			l.input.advance(m.InputRead, m.InputTaken)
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
