package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/tools/diagnose"
	"github.com/sennit-go/sennit/job"
)

// The tests of status always name their own processes with --pid, or have a network namespace of
// their own, so that they contact no other node of the user's.

const (
	testPayload = "a payload that must never be shown"
	escapes     = "\x1b[2J\u009b\u202e\a\r\n"
	hugeTag     = 1<<64 - 2
)

// With the arguments "play ROLE", this binary is a program to be looked at. Each prints its pid when
// it is ready, and then hangs.
func init() {
	if len(os.Args) == 3 && os.Args[1] == "play" {
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
		err := play(ctx, os.Args[2])
		cancel()
		fmt.Fprintln(os.Stderr, "the role has ended:", err)
		os.Exit(1)
	}
}

// playMute is a node that never answers. It prints a line when it is asked.
func playMute(ctx context.Context) error {
	listener, err := net.Listen("unix", fmt.Sprintf("@sennit-status/%d/%d/%032d", os.Geteuid(), os.Getpid(), 1))
	if err != nil {
		return err
	}
	fmt.Println(0, os.Getpid())
	conn, err := listener.Accept()
	if err != nil {
		return err
	}
	fmt.Println("asked")
	<-ctx.Done()
	return conn.Close()
}

func play(ctx context.Context, role string) error {
	config := sennit.Config{Listen: "127.0.0.1:0"}
	switch role {
	case "pair":
		return playPair(ctx, config)
	case "mute":
		return playMute(ctx)
	}
	g, err := job.Join(ctx, config)
	if err != nil {
		return err
	}
	if role == "newcomer" {
		_, err = g.Recv(ctx, 0, 9, nil)
		return err
	}
	if err := g.Barrier(ctx); err != nil {
		return err
	}
	told := make(chan os.Signal, 1)
	signal.Notify(told, syscall.SIGUSR2)
	fmt.Println(g.Rank(), os.Getpid())
	rank, next := g.Rank(), (g.Rank()+1)%g.Size()
	switch {
	case role == "ring":
		_, err = g.Recv(ctx, next, sennit.Tag(100+rank), nil)
	case role == "sends":
		err = g.Send(ctx, next, hugeTag, []byte(strings.Repeat(testPayload, 1<<15)))
	case role == "any" && rank == 0:
		_, err = g.Recv(ctx, job.AnySource, 7, nil)
	case role == "any":
		_, err = g.Recv(ctx, 0, 8, nil)
	case role == "wrong tag":
		if err = g.Send(ctx, (rank+g.Size()-1)%g.Size(), 3, []byte(testPayload)); err == nil {
			_, err = g.Recv(ctx, next, 2, nil)
		}
	case role == "manager" && rank == 0:
		_, err = g.Recv(ctx, job.AnySource, 2, nil)
	case role == "manager" && rank == 1:
		if err = g.Leave(ctx); err == nil {
			os.Exit(0)
		}
	case role == "manager":
		<-ctx.Done()
	case role == "grow": // once it is told to
		<-told
		if _, err = g.Grow(ctx, g.Size()+1); err == nil {
			<-ctx.Done()
		}
	case role == "leave":
		<-told
		if err = g.Leave(ctx); err == nil {
			os.Exit(0)
		}
	case role == "slow reader":
		for i := 0; i < 20 && err == nil; i++ { // after which the host has a segment
			err = g.Barrier(ctx)
		}
		for rank == 0 && err == nil {
			err = job.Broadcast(ctx, g, 0, []int{1})
		}
		<-ctx.Done()
	case role == "truant" && rank == 2:
		<-ctx.Done()
	case role == "truant":
		err = job.AllReduce(ctx, g, job.Sum, make([]float64, 3))
	}
	return err
}

// playPair has two nodes and no job. One sends to the other without end, and awkward things wait.
func playPair(ctx context.Context, config sennit.Config) error {
	if err := os.WriteFile("/proc/self/comm", []byte("a) T \x1b[2Jb"), 0); err != nil {
		return err
	}
	a, aErr := sennit.New(config)
	b, bErr := sennit.New(config)
	if err := errors.Join(aErr, bErr); err != nil {
		return err
	}
	toB, err := a.Dial(ctx, b.Addr())
	if err != nil {
		return err
	}
	a.Space("odd"+escapes).StartRecv(sennit.Match{Tag: 255}, []byte(testPayload))
	err = errors.Join(toB.Send(ctx, 2, []byte(testPayload)), toB.Flush(ctx))
	fmt.Println(0, os.Getpid())
	for buf := make([]byte, 1000); err == nil; time.Sleep(time.Millisecond) {
		if err = toB.Send(ctx, 1, buf); err == nil {
			_, err = b.Recv(ctx, 1, buf)
		}
	}
	return err
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A subject is a process to look at, with its descendants.
type subject struct {
	t     *testing.T
	pid   string
	pids  []int         // by rank
	lines *bufio.Reader // the rest of its output
}

func startSubject(t *testing.T, cmd *exec.Cmd, ranks int) subject {
	out, err := cmd.StdoutPipe()
	must(t, err)
	if cmd.Stderr == nil {
		cmd.Stderr = os.Stderr
	}
	must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // the test's context has killed it
	s := subject{t, fmt.Sprint(cmd.Process.Pid), make([]int, ranks), bufio.NewReader(out)}
	for range ranks {
		var rank, pid int
		_, err := fmt.Fscanln(s.lines, &rank, &pid)
		must(t, err)
		s.pids[rank] = pid
	}
	return s
}

func jobCommand(t *testing.T, ranks int, role string, flags ...string) *exec.Cmd {
	cmd := sennitCommand(t, nil, append([]string{"run", "-n", fmt.Sprint(ranks)}, flags...)...)
	cmd.Args = append(cmd.Args, cmd.Path, "play", role)
	return cmd
}

func startJob(t *testing.T, ranks int, role string, flags ...string) subject {
	return startSubject(t, jobCommand(t, ranks, role, flags...), ranks)
}

type timedJob struct {
	subject
	cmd    *exec.Cmd
	stderr *strings.Builder
}

func startTimedJob(t *testing.T, ranks int, role string, flags ...string) timedJob {
	cmd, stderr := jobCommand(t, ranks, role, append(flags, "--timeout", "1h")...), new(strings.Builder)
	cmd.Env, cmd.Stderr = append(cmd.Env, heldTimeout+"=1"), stderr
	return timedJob{startSubject(t, cmd, ranks), cmd, stderr}
}

func (j timedJob) timeOut() { must(j.t, j.cmd.Process.Signal(syscall.SIGUSR1)) }

func (j timedJob) finish() outcome {
	_ = j.cmd.Wait() // its status is in the outcome
	return outcome{"", j.stderr.String(), j.cmd.ProcessState.ExitCode()}
}

func startPair(t *testing.T, env ...string) subject {
	return startSubject(t, sennitCommand(t, env, "play", "pair"), 1)
}

// look runs the command. Like every run, it fails if the output has the secret or an escape.
func (s subject) look(flags ...string) outcome {
	s.t.Helper()
	o := runSennit(s.t, nil, append([]string{"status", "--pid", s.pid, "--interval", "0", "--timeout", "1m"}, flags...)...).want(s.t, 0)
	if strings.Contains(o.stdout, testPayload) || strings.ContainsAny(o.stdout, "\u009b\u202e\a\r") || o.stderr != "" {
		s.t.Errorf("the output has a payload, a control character or an error: %q", o.stdout+o.stderr)
	}
	return o
}

// await looks until the view is as wanted: a wait must have lasted a while to count.
func (s subject) await(wanted func(diagnose.View) bool) diagnose.View {
	s.t.Helper()
	for ctx := testContext(s.t); ; time.Sleep(200 * time.Millisecond) {
		o := s.look("--json")
		if view := decode[diagnose.View](s.t, o); wanted(view) {
			return view
		} else if ctx.Err() != nil {
			s.t.Fatalf("the view is still:\n%s", o.stdout)
		}
	}
}

// awaitFinding waits until that is the only one.
func (s subject) awaitFinding(text string) diagnose.View {
	s.t.Helper()
	return s.await(func(v diagnose.View) bool { return len(v.Findings) == 1 && v.Findings[0].Text == text })
}

func (s subject) signal(rank int, sent syscall.Signal) {
	must(s.t, syscall.Kill(s.pids[rank], sent))
}
