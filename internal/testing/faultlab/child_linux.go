package faultlab

import (
	"bytes"
	"net/rpc"
	"os"
	"os/exec"
	"syscall"

	"github.com/sennit-go/sennit/internal/testing/netlab"
	"github.com/sennit-go/sennit/internal/testing/testkit"
)

// A Child is this program again, on a host. It is controlled through net/rpc, and serves the agent
// and any other service that it has registered before it calls [ServeIfAgent].
type Child struct {
	Name    string
	service string
	r       Reporter
	process *netlab.Process
	client  *rpc.Client
	printed bytes.Buffer
}

// StartChild starts a child as the given user, with only env and a secret for its environment. The
// reporter's clean-up calls [Child.End].
func StartChild(r Reporter, host *netlab.Host, service, name string, user uint32, env ...string) *Child {
	r.Helper()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC|syscall.SOCK_NONBLOCK, 0)
	if err != nil {
		r.Fatalf("starting %s: %v", name, err)
	}
	ours, theirs := os.NewFile(uintptr(fds[0]), "control"), os.NewFile(uintptr(fds[1]), "control")
	defer func() { _ = theirs.Close() }()

	c := &Child{Name: name, service: service, r: r, client: rpc.NewClient(ours)}
	cmd := exec.Command("/proc/self/exe") // which another user can run, wherever it lies
	cmd.Env = append([]string{agentVariable + "=1", "SENNIT_SECRET=" + testkit.Secret}, env...)
	cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = &c.printed, &c.printed, []*os.File{theirs}
	if user != 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: user, Gid: user}}
	}
	c.process = host.Start(cmd)
	r.Cleanup(c.End)
	return c
}

// Begin starts a method of the child's service.
func (c *Child) Begin(method string, argument, result any) *rpc.Call {
	return c.client.Go(c.service+"."+method, argument, result, nil)
}

// Signal sends the process a signal.
func (c *Child) Signal(s syscall.Signal) error { return c.process.Signal(s) }

// Kill returns once the process has ended.
func (c *Child) Kill() {
	_ = c.process.Kill() // it may have ended
	<-c.process.Done()
}

// DumpStacks ends the process, and makes it print its goroutines.
func (c *Child) DumpStacks() {
	if c.Signal(syscall.SIGQUIT) == nil && c.Signal(syscall.SIGCONT) == nil {
		<-c.process.Done()
	}
}

// End kills the process, and reports a failure if it has printed anything, such as a data race.
func (c *Child) End() {
	c.Kill()
	_ = c.client.Close() // it may be closed already
	if c.printed.Len() > 0 {
		c.r.Errorf("%s printed:\n%s", c.Name, &c.printed)
		c.printed.Reset()
	}
}

const agentVariable = "FAULTLAB_AGENT"

// ServeIfAgent does not return in a process that [StartChild] has started. Call it first in main or
// TestMain.
func ServeIfAgent() {
	if os.Getenv(agentVariable) == "" {
		return
	}
	if err := rpc.RegisterName("Agent", new(agent)); err != nil {
		panic(err)
	}
	rpc.ServeConn(os.NewFile(3, "control"))
	os.Exit(0)
}
