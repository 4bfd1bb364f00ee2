package suite

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/mesh"
	"github.com/sennit-go/sennit/internal/testing/testkit"
)

const childVariable = "SUITE_CHILD"

// A child is the test binary run again, to play a role. Its node has dialled the test's.
type child struct {
	Role  string
	Setup setup
	Addr  string
	Args  []int

	ctx   context.Context
	node  *sennit.Node
	peer  *sennit.Peer
	lines chan struct{}
}

// A role is a child's program. The child exits as soon as it returns.
type role string

var roles = map[role]func(*child) error{}

func newRole(name role, play func(*child) error) role {
	roles[name] = play
	return name
}

func runChild(job string) {
	c := &child{ctx: context.Background(), lines: make(chan struct{}, 16)}
	go func() {
		for in := bufio.NewScanner(os.Stdin); in.Scan(); {
			c.lines <- struct{}{}
		}
		os.Exit(3) // the test has gone
	}()
	if err := c.run(job); err != nil {
		fmt.Fprintln(os.Stderr, "child:", err)
		os.Exit(1)
	}
	os.Exit(0)
}

func (c *child) run(job string) (err error) {
	if err := json.Unmarshal([]byte(job), c); err != nil {
		return err
	}
	if c.Addr != "" {
		if c.node, err = newNode(c.Setup.config(), mesh.Options{NoTimers: c.Setup.NoTimers}); err != nil {
			return err
		}
		if c.peer, err = c.node.Dial(c.ctx, c.Addr); err != nil {
			return err
		}
	}
	return roles[role(c.Role)](c)
}

// say and hear talk to the test without Sennit.
func (c *child) say(v any) { fmt.Println(v) }
func (c *child) hear()     { <-c.lines }

// A process is a child as the test sees it.
type process struct {
	t      testing.TB
	ctx    context.Context
	node   *sennit.Node // the test's
	peer   *sennit.Peer
	cmd    *exec.Cmd
	in     io.Writer
	out    *bufio.Reader
	stderr bytes.Buffer
}

// spawn starts a child, and a node here that it dials.
func (s setup) spawn(t testing.TB, r role, args ...int) *process {
	t.Helper()
	return s.spawnFor(t, s.node(t), r, args...)
}

// spawnFor starts a child that dials node. If that is nil, the child has no node either.
func (s setup) spawnFor(t testing.TB, node *sennit.Node, r role, args ...int) *process {
	t.Helper()
	job := child{Role: string(r), Setup: s, Args: args}
	if node != nil {
		job.Addr = node.Addr()
	}
	encoded, err := json.Marshal(job)
	must(t, err)
	self, err := os.Executable()
	must(t, err)
	p := &process{t: t, ctx: deadline(t), node: node, cmd: exec.CommandContext(within(t, 5*patience), self)}
	p.cmd.Env = append(os.Environ(), childVariable+"="+string(encoded), "GORACE=atexit_sleep_ms=0")
	p.cmd.Stderr = &p.stderr
	p.in, err = p.cmd.StdinPipe()
	must(t, err)
	out, err := p.cmd.StdoutPipe()
	must(t, err)
	p.out = bufio.NewReader(out)
	must(t, p.cmd.Start())
	t.Cleanup(func() {
		p.kill()
		if p.stderr.Len() > 0 {
			t.Errorf("the child printed:\n%s", &p.stderr)
		}
	})
	if node != nil {
		p.peer, err = node.Accept(p.ctx)
		must(t, err)
	}
	return p
}

func (p *process) tell() {
	p.t.Helper()
	must(p.t, errOf(io.WriteString(p.in, "\n")))
}

func (p *process) hear() string {
	p.t.Helper()
	line, err := p.out.ReadString('\n')
	if err != nil {
		p.t.Fatalf("listening to the child: %v", err)
	}
	return line[:len(line)-1]
}

func (p *process) hearNumber() (n int) {
	p.t.Helper()
	must(p.t, errOf(fmt.Sscan(p.hear(), &n)))
	return n
}

// wait is for a child that ends well, and has printed nothing more.
func (p *process) wait() {
	p.t.Helper()
	rest, err := io.ReadAll(p.out)
	must(p.t, err)
	must(p.t, p.cmd.Wait())
	equal(p.t, "the child's output", string(rest), "")
}

func (p *process) kill() {
	if p.cmd.ProcessState == nil {
		_ = p.cmd.Process.Kill() // it may have exited
		_ = p.cmd.Wait()
	}
}

// freeze returns once the child has stopped.
func (p *process) freeze() {
	p.t.Helper()
	must(p.t, testkit.Freeze(p.cmd.Process))
}

func (p *process) thaw() { must(p.t, p.cmd.Process.Signal(syscall.SIGCONT)) }

func processorTime() time.Duration {
	usage := resourceUsage()
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func resourceUsage() (usage syscall.Rusage) {
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		panic(err)
	}
	return usage
}

// peakBytes avoids getrusage on Linux, where a child's figure starts at its parent's.
func peakBytes() (int, error) {
	if runtime.GOOS != "linux" {
		return int(resourceUsage().Maxrss), nil
	}
	status, err := os.ReadFile("/proc/self/status")
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes int
	err = errors.Join(err, errOf(fmt.Sscan(rest, &kibibytes)))
	return kibibytes << 10, err
}

func liveHeap() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc + stats.StackInuse)
}
