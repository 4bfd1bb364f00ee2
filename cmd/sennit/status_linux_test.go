package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/sennit-go/sennit/internal/inspect"
	"github.com/sennit-go/sennit/internal/tools/diagnose"
)

func TestStatusFindsRanksThatWaitOnEachOther(t *testing.T) {
	t.Parallel()
	s := startJob(t, 3, "ring")
	found := s.awaitFinding("ranks 0-2 wait on each other").Findings[0]
	if found.Kind != "cycle" || !slices.Equal(found.Ranks, []int{0, 1, 2}) {
		t.Errorf("%+v", found)
	}
	s.look("--all").want(t, 0, "rank 1 of 3 in job "+found.Job, fmt.Sprint("pid ", s.pids[1]), "shm (same host)",
		"receive from rank 2 tag 101 0 B", "ranks 0-2 wait on each other rank 0: receive from rank 1, tag 100", "rank 2: receive from rank 0, tag 102")
}

func TestStatusFindsSendsThatWaitOnEachOther(t *testing.T) {
	t.Parallel()
	s := startJob(t, 2, "sends", "-x", "SENNIT_TRANSPORTS=tcp")
	s.awaitFinding("ranks 0, 1 wait on each other")
	s.look().want(t, 0, "send to rank 1 tag 18446744073709551614 1.1 MiB", "announced",
		"tcp (no shared memory: SENNIT_TRANSPORTS leaves out shm) 127.0.0.1:")
	s.look("--json").want(t, 0, `"tag": "18446744073709551614"`)
}

func TestStatusFindsADeadlockThroughAReceiveFromAny(t *testing.T) {
	t.Parallel()
	s := startJob(t, 3, "any")
	s.await(func(v diagnose.View) bool {
		return len(v.Findings) == 2 && v.Findings[0].Text == "ranks 0-2 wait on each other"
	})
	s.look().want(t, 0, "rank 0: receive from any, tag 7 rank 1: receive from rank 0, tag 8",
		"rank 0 waits for a message from any rank, with tag 7 ranks 1, 2 are waiting too")
}

const truantFinding = "rank 2 has not entered collective 2 of group world (AllReduce of 3 float64 with Sum), in which ranks 0, 1, 3 wait"

func TestStatusFindsARankMissingFromACollective(t *testing.T) {
	t.Parallel()
	s := startJob(t, 4, "truant")
	if found := s.awaitFinding(truantFinding).Findings[0]; found.Kind != "missing" || !slices.Equal(found.Ranks, []int{2}) {
		t.Errorf("%+v", found)
	}
	s.look("--all").want(t, 0, truantFinding, "group world: finished collective 1, Barrier", "group world: in collective 2", "nothing pending")
}

func TestStatusFindsTheReaderThatARootWaitsForInASegment(t *testing.T) {
	t.Parallel()
	s := startJob(t, 2, "slow reader")
	s.await(func(v diagnose.View) bool { return len(v.Findings) > 0 })
	s.look().want(t, 0, "rank 1 has not entered collective", "(Broadcast of 1 int at root 0), in which rank 0 waits", "finished collective 21, Barrier")
}

func TestStatusShowsAStoppedRankAndDoesNotWaitForIt(t *testing.T) {
	t.Parallel()
	s := startJob(t, 3, "ring")
	s.awaitFinding("ranks 0-2 wait on each other")
	s.signal(1, syscall.SIGSTOP)
	s.await(func(v diagnose.View) bool {
		return slices.ContainsFunc(v.Nodes, func(n inspect.Node) bool {
			return n.Job != nil && n.Job.Rank == 0 && slices.ContainsFunc(n.Peers, func(p inspect.Peer) bool { return p.Health == "stalled" })
		})
	})
	// Waiting for it would outlast the test.
	s.look("--all", "--timeout", "1h").want(t, 0, "rank 1 of 3", fmt.Sprintf("pid %d STOPPED", s.pids[1]), "rank 1 stalled", "rank 1 is stopped, and rank 0 waits for it")
	s.signal(1, syscall.SIGCONT)
	s.awaitFinding("ranks 0-2 wait on each other")
}

func TestStatusShowsPlainNodesAndTheirRates(t *testing.T) {
	t.Parallel()
	s := startPair(t)
	s.look().want(t, 0, "a) T ?[2Jb, pid "+s.pid, "receive from any tag 255 in space odd?[2J????? 34 B", "posted, not awaited")
	for ctx := testContext(t); ctx.Err() == nil; { // a starved process may send nothing between two samples
		view := decode[diagnose.View](t, s.look("--json", "--interval", "100ms"))
		if len(view.Nodes) != 2 || len(view.Findings) != 0 {
			t.Fatalf("%+v", view)
		}
		receiver := view.Nodes[slices.IndexFunc(view.Nodes, func(n inspect.Node) bool { return n.MessagesSent == 0 })]
		from := receiver.Peers[0]
		if from.BufferedBytes < len(testPayload) || receiver.Job != nil || from.Rank != nil || from.Rates.MessagesSent != 0 {
			t.Fatalf("%+v", receiver)
		}
		if r := from.Rates; r.MessagesReceived > 0 {
			if each := r.BytesReceived / r.MessagesReceived; each < 999 || each > 1001 {
				t.Errorf("messages of 1,000 bytes give %+v", r)
			}
			return
		}
	}
	t.Error("no traffic was seen")
}

func TestStatusKeepsToTheProcessesNamed(t *testing.T) {
	t.Parallel()
	s := startJob(t, 2, "ring")
	s.pid = fmt.Sprint(s.pids[1])
	if nodes := decode[diagnose.View](t, s.look("--json")).Nodes; len(nodes) != 1 || nodes[0].Job.Rank != 1 {
		t.Errorf("%+v", nodes)
	}
}

func TestStatusWithNoNode(t *testing.T) {
	t.Parallel()
	cmd := sennitCommand(t, nil)
	cmd.Path, cmd.Args = "/bin/sh", []string{"sh", "-c", "echo 0 $$; exec sleep 600"}
	s := startSubject(t, cmd, 1)
	s.look().want(t, 0, "No node")
	s.look("--json").want(t, 0, `{ "version": 1, "nodes": [], "jobs": [], "findings": [] }`)
}

func TestStatusNamesBadArguments(t *testing.T) {
	for line, phrase := range map[string]string{
		"extra":                `"extra"`,
		"--timeout 0":          "--timeout is 0s",
		"--interval -1s":       "--interval is -1s",
		"--watch --interval 0": "--watch needs it positive",
		"--rank -1":            "ranks count from 0",
		"--rank 1-3":           `"1-3"`,
		"--pid x":              `"x"`,
		"--pid 0":              "--pid is 0",
		"--pid 2147483647":     "no such process",
		"--pid 4294967297":     "no such process",
	} {
		runSennit(t, nil, strings.Fields(fmt.Sprint("status --pid ", os.Getpid(), " ", line))...).want(t, exitUsage, phrase)
	}
}

func TestWatchPrintsALineOfJSONForEachView(t *testing.T) {
	t.Parallel()
	s := startPair(t)
	cmd := sennitCommand(t, nil, "status", "--pid", s.pid, "--watch", "--json", "--interval", "10ms", "--timeout", "1m")
	out, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	lines := bufio.NewScanner(out)
	next := func() (view diagnose.View) {
		if !lines.Scan() {
			t.Fatal("the watch has ended: ", lines.Err())
		}
		must(t, json.Unmarshal(lines.Bytes(), &view))
		return view
	}
	if first, second := next(), next(); first.Nodes[0].Rates != nil || second.Nodes[0].Rates == nil {
		t.Errorf("only the second should have rates:\n%+v\n%+v", first, second)
	}
	s.signal(0, syscall.SIGKILL)
	for len(next().Nodes) > 0 {
	}
	must(t, cmd.Process.Signal(syscall.SIGINT))
	for lines.Scan() {
	}
	must(t, cmd.Wait())
}

func TestWatchRedrawsATerminalAndFitsIt(t *testing.T) {
	t.Parallel()
	const rows, columns = 12, 60
	s := startJob(t, 3, "ring")
	s.awaitFinding("ranks 0-2 wait on each other")
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0)
	must(t, err)
	fd := int(screen.Fd())
	number, err := unix.IoctlGetInt(fd, unix.TIOCGPTN)
	must(t, errors.Join(err, unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0), unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: rows, Col: columns})))
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|syscall.O_NOCTTY, 0)
	must(t, err)
	cmd := sennitCommand(t, nil, "status", "--pid", s.pid, "--watch", "--interval", "10ms", "--timeout", "1m")
	cmd.Stdout = terminal
	must(t, errors.Join(cmd.Start(), terminal.Close()))
	t.Cleanup(func() { _, _ = cmd.Wait(), screen.Close() }) // the test's context has killed it
	shown := bufio.NewReader(screen)
	for range 2 {
		var frame string
		for !strings.HasSuffix(frame, "\x1b[J") {
			more, err := shown.ReadString('J')
			must(t, err)
			frame += more
		}
		text, home := strings.CutPrefix(strings.TrimSuffix(frame, "\x1b[J"), "\x1b[H")
		lines := strings.Split(text, "\x1b[K\r\n")
		if !home || len(lines) > rows || slices.ContainsFunc(lines, func(line string) bool { return len(line) >= columns }) ||
			!strings.Contains(text, "ranks 0-2 wait on each other") || !strings.Contains(text, "summary") {
			t.Fatalf("%q", frame)
		}
	}
}

func TestRunPrintsTheViewBeforeItEndsAJob(t *testing.T) {
	t.Parallel()
	j := startTimedJob(t, 4, "truant")
	j.awaitFinding(truantFinding)
	j.timeOut()
	j.finish().want(t, 124, "timed out after 1h", "AllReduce", truantFinding)
}

func TestRunShowsAStoppedRankAndEndsItToo(t *testing.T) {
	t.Parallel()
	j := startTimedJob(t, 3, "ring")
	j.awaitFinding("ranks 0-2 wait on each other")
	j.signal(1, syscall.SIGSTOP)
	j.awaitFinding("rank 1 is stopped, and rank 0 waits for it")
	j.timeOut()
	j.finish().want(t, 124, fmt.Sprintf("pid %d STOPPED", j.pids[1]), "receive from rank 0 tag 102", "rank 1 is stopped, and rank 0 waits for it")
	for _, pid := range j.pids {
		if err := syscall.Kill(pid, 0); !errors.Is(err, syscall.ESRCH) {
			t.Errorf("process %d outlived its job: %v", pid, err)
		}
	}
}

// The look at the rank would outlast the test.
func TestALookAtASilentRankDoesNotPutOffItsEnd(t *testing.T) {
	t.Parallel()
	for signal, exit := range map[syscall.Signal]int{syscall.SIGINT: 124, syscall.SIGKILL: -1} {
		j := startTimedJob(t, 1, "mute")
		rank, err := unix.PidfdOpen(j.pids[0], 0)
		must(t, err)
		j.timeOut()
		_, err = j.lines.ReadString('\n') // it has been asked
		must(t, errors.Join(err, j.cmd.Process.Signal(signal)))
		j.finish().want(t, exit)
		ended, err := 0, error(unix.EINTR)
		for errors.Is(err, unix.EINTR) {
			ended, err = unix.Poll([]unix.PollFd{{Fd: int32(rank), Events: unix.POLLIN}}, 60_000)
		}
		if must(t, errors.Join(err, unix.Close(rank))); ended == 0 {
			t.Errorf("the rank has outlived a launcher that got %v", signal)
		}
	}
}

func TestRunPrintsNoViewOfAJobWithNoNode(t *testing.T) {
	t.Parallel()
	o := runSennit(t, []string{"PATH=" + os.Getenv("PATH")}, "run", "-n", "2", "--timeout", "500ms", "sleep", "600").want(t, 124)
	if o.stderr != "sennit run: timed out after 500ms (--timeout)\n" {
		t.Errorf("%q", o.stderr)
	}
}
