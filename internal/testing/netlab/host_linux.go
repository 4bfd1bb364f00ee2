package netlab

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// The host's first process. The shell outlives cat, and meanwhile reaps the host's orphans.
const initScript = `mount -t proc proc /proc && mount -t sysfs sysfs /sys && echo && cat; exit`

// A Host has a loopback interface, and whatever is joined to it. Its processes see only each other
// in /proc, and what they mount stays on the host.
type Host struct {
	Name string

	lab        *Lab
	namespaces []*os.File // the network's is first
}

// Host makes a host.
func (l *Lab) Host(name string) *Host {
	l.r.Helper()
	h := &Host{Name: name, lab: l}
	l.check(h.boot())
	l.check(h.Do(func() error { return unix.Sethostname([]byte(name)) }))
	h.Sysctl("net/ipv6/conf/default/accept_dad", "0") // addresses work at once
	h.Run("ip", "link", "set", "lo", "up")
	return h
}

func (h *Host) boot() error {
	var stderr bytes.Buffer
	first := exec.Command("sh", "-c", initScript)
	first.Stderr = &stderr
	first.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:   unix.CLONE_NEWNET | unix.CLONE_NEWPID | unix.CLONE_NEWUTS,
		Unshareflags: unix.CLONE_NEWNS, // this way, os/exec also stops mounts from spreading
		Setsid:       true,
	}
	stdin, inErr := first.StdinPipe()
	ready, outErr := first.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return err
	}
	if err := first.Start(); err != nil {
		return fmt.Errorf("making host %s: %w", h.Name, err)
	}
	halt := func() {
		_ = stdin.Close()
		_ = first.Wait() // returns when no process is left on the host
		for _, namespace := range h.namespaces {
			_ = namespace.Close()
		}
	}
	if _, err := io.ReadFull(ready, make([]byte, 1)); err != nil {
		halt()
		return fmt.Errorf("making host %s: %s", h.Name, &stderr)
	}
	h.lab.r.Cleanup(halt)
	for _, kind := range []string{"net", "pid", "uts", "mnt"} {
		namespace, err := os.Open(fmt.Sprintf("/proc/%d/ns/%s", first.Process.Pid, kind))
		if err != nil {
			return err
		}
		h.namespaces = append(h.namespaces, namespace)
	}
	return nil
}

// Do calls f on a thread that is on the host. The sockets that f itself opens are the host's, and
// stay so. Goroutines that it starts are not on the host. Any goroutine may call Do.
func (h *Host) Do(f func() error) error {
	result := make(chan error)
	go func() {
		runtime.LockOSThread() // never unlocked, so that the thread ends with the goroutine
		if unix.Gettid() == unix.Getpid() {
			// The main thread never ends, and /proc/self describes it. Hold it, to get another.
			defer runtime.UnlockOSThread()
			result <- h.Do(f)
		} else if err := h.enter(); err != nil {
			result <- fmt.Errorf("entering host %s: %w", h.Name, err)
		} else {
			result <- f()
		}
	}()
	return <-result
}

func (h *Host) enter() error {
	dir, err := os.Getwd()
	if err != nil {
		return err
	}
	if err := unix.Unshare(unix.CLONE_FS); err != nil {
		return err
	}
	for _, namespace := range h.namespaces {
		if err := unix.Setns(int(namespace.Fd()), 0); err != nil {
			return err
		}
	}
	return unix.Chdir(dir)
}

// Sysctl sets one of the host's network parameters, such as "net/ipv4/ip_forward".
func (h *Host) Sysctl(name, value string) {
	h.lab.r.Helper()
	if !strings.HasPrefix(name, "net/") {
		h.lab.r.Fatalf("netlab: %s would change the whole machine", name)
	}
	h.lab.check(h.Do(func() error { return os.WriteFile("/proc/sys/"+name, []byte(value), 0) }))
}

// A Process runs on a host.
type Process struct {
	*os.Process // for signals; Pid is as the caller sees it, not as the host does

	done chan struct{}
	err  error
}

// Done is closed when the process has ended, and its output has been copied.
func (p *Process) Done() <-chan struct{} { return p.done }

// Wait gives what [exec.Cmd.Wait] gave. It can be repeated.
func (p *Process) Wait() error {
	<-p.done
	return p.err
}

// Start starts cmd on the host. It is waited for at once, because a host cannot end while it has
// a zombie: so give cmd files or writers, and do not use its StdoutPipe or its Wait.
func (h *Host) Start(cmd *exec.Cmd) *Process {
	h.lab.r.Helper()
	p, err := h.start(cmd)
	h.lab.check(err)
	return p
}

func (h *Host) start(cmd *exec.Cmd) (*Process, error) {
	if err := h.Do(cmd.Start); err != nil {
		return nil, err
	}
	p := &Process{Process: cmd.Process, done: make(chan struct{})}
	go func() {
		defer close(p.done)
		p.err = cmd.Wait()
	}()
	return p, nil
}

// Run runs a program that must succeed, and gives its standard output.
func (h *Host) Run(name string, args ...string) string {
	h.lab.r.Helper()
	output, err := h.Output(exec.Command(name, args...))
	h.lab.check(err)
	return output
}

// Output runs cmd and gives its standard output. The error quotes its standard error. Any
// goroutine may call it.
func (h *Host) Output(cmd *exec.Cmd) (string, error) {
	var output, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &output, &stderr
	p, err := h.start(cmd)
	if err == nil {
		err = p.Wait()
	}
	if err != nil {
		err = fmt.Errorf("on host %s, %q: %w: %s", h.Name, cmd.Args, err, bytes.TrimSpace(stderr.Bytes()))
	}
	return output.String(), err
}

// Reset aborts the host's TCP connections, or those that match an ss filter, and counts them. Both
// ends see an error. Listeners stay. Any goroutine may call it.
func (h *Host) Reset(filter ...string) (int, error) {
	args := append([]string{"--kill", "--tcp", "--numeric", "--no-header", "state", "connected", "exclude", "time-wait"}, filter...)
	output, err := h.Output(exec.Command("ss", args...))
	return strings.Count(output, "\n"), err
}
