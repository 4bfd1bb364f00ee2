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

// A dialer opens links, for the launcher or for a branch.
type dialer struct {
	route
	self  string // this process's program
	inner bool   // it is a branch's
	// deliver takes every report, on its link's goroutine. Each host's last one has Gone.
	deliver func(report)
}

// dialLocal starts a supervisor on this host. input, if it is not nil, is for rank 0.
func (d *dialer) dialLocal(c contact, input *os.File) (*link, error) {
	k := &link{hosts: []contact{c}, local: true, cmd: exec.Command(d.self, SupervisorCommand)}
	if input != nil {
		k.cmd.ExtraFiles = []*os.File{input}
	}
	return d.open(k)
}

// dial logs in to the first of some hosts, and has it log in to the others.
func (d *dialer) dial(hosts []contact) (*link, error) {
	if _, err := exec.LookPath(d.SSH[0]); err != nil {
		return nil, err
	}
	args := ignoringSignals(sshArgs(d.SSH, hosts[0].Login, d.inner))
	return d.open(&link{hosts: hosts, cmd: exec.Command(args[0], args[1:]...)})
}

func (d *dialer) open(k *link) (*link, error) {
	// setsid keeps it from the signals that are meant for the launcher's group or terminal. It also
	// lets rank 0 read that terminal without being in its foreground.
	k.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if !k.local {
		dieWithParent(k.cmd.SysProcAttr) // while it is connecting, ssh does not notice its input end
	}
	k.cmd.Stderr = &k.stderr
	k.cmd.WaitDelay = time.Second // a shared ssh connection can keep standard error open
	input, inErr := k.cmd.StdinPipe()
	reports, outErr := k.cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return nil, err
	}
	if err := k.cmd.Start(); err != nil {
		return nil, err
	}
	k.input, k.encoder = input, gob.NewEncoder(input)
	if !k.local { // remoteCommand reads the two paths to try
		k.orders.Go(func() {
			fmt.Fprintf(input, "%s\n%s\n", cmp.Or(d.RemoteSennit, d.Sennit), cmp.Or(d.RemoteSennit, "sennit"))
		})
	}
	if len(k.hosts) > 1 {
		k.send(order{Branch: &branch{d.route, k.hosts}})
	} else {
		k.send(order{Count: d.Count})
	}
	go func() {
		ended := map[int]bool{} // hosts
		err := d.readReports(k, bufio.NewReaderSize(reports, 64<<10), ended)
		// Closing both ends leaves the process nothing to wait for.
		_, _ = input.Close(), reports.Close()
		failure := d.explain(k, err, k.cmd.Wait())
		for i, c := range k.hosts {
			g := gone{Failure: failure, Unreached: d.inner && !k.local && errors.Is(err, errNoGreeting)}
			if i > 0 && failure != "" {
				g.Failure = fmt.Sprintf("it was reached through %v: %s", k.hosts[0].Login, failure)
			}
			if !ended[c.Number] {
				d.deliver(report{From: c.Number, Gone: &g})
			}
		}
	}()
	return k, nil
}

var errNoGreeting = errors.New("no greeting")

// readReports gives nil if the other end said that it was done.
func (d *dialer) readReports(k *link, r *bufio.Reader, ended map[int]bool) error {
	if err := awaitGreeting(r); err != nil {
		return err
	}
	for decoder := gob.NewDecoder(r); ; {
		var m report
		if err := decoder.Decode(&m); err != nil || m.Done {
			return err
		}
		k.answered.Store(true)
		m.From = cmp.Or(m.From, k.hosts[0].Number)
		if m.Gone != nil {
			ended[m.From] = true
		}
		d.deliver(m)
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
func (d *dialer) explain(k *link, readErr, waitErr error) string {
	if readErr == nil {
		return ""
	}
	how := cmp.Or(waitErr, errors.New("no error"))
	const sshFailed = 255
	unanswered, status := errors.Is(readErr, errNoGreeting), k.cmd.ProcessState.ExitCode()
	var text string
	switch {
	case unanswered && !k.local && status == statusNotFound && d.RemoteSennit != "":
		text = fmt.Sprintf("it has no %s, which --remote-sennit names", d.RemoteSennit)
	case unanswered && !k.local && status == statusNotFound:
		text = fmt.Sprintf("it has no sennit, at %s or on its PATH: install it there, or give its place with --remote-sennit", d.Sennit)
	case unanswered && !k.local && status == sshFailed:
		text = "ssh could not log in, which it must do with no prompt"
	case unanswered:
		text = fmt.Sprintf("%q did not start (%s)", "sennit "+SupervisorCommand, how)
	case errors.Is(readErr, io.EOF) || errors.Is(readErr, io.ErrUnexpectedEOF):
		text = fmt.Sprintf("its supervisor was lost (%s)", how)
	default:
		text = readErr.Error()
	}
	for line := range strings.Lines(string(k.stderr)) {
		if line = strings.TrimSpace(line); line != "" {
			text += "\n  " + line
		}
	}
	return text
}

// A tail keeps the end of what is written to it.
type tail []byte

func (t *tail) Write(text []byte) (int, error) {
	*t = append(*t, text...)
	*t = (*t)[max(0, len(*t)-mostStderrBytes):]
	return len(text), nil
}
