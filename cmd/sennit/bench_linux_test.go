package main

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

func openTerminal(t *testing.T) (screen, terminal *os.File) {
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = screen.Close() })
	if err := unix.IoctlSetPointerInt(int(screen.Fd()), unix.TIOCSPTLCK, 0); err != nil {
		t.Fatal(err)
	}
	number, err := unix.IoctlGetUint32(int(screen.Fd()), unix.TIOCGPTN)
	if err != nil {
		t.Fatal(err)
	}
	if terminal, err = os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|syscall.O_NOCTTY, 0); err != nil {
		t.Fatal(err)
	}
	return screen, terminal
}

// childOf gives the one child of a process.
func childOf(t *testing.T, parent int) int {
	statuses, err := filepath.Glob("/proc/[0-9]*/status")
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range statuses {
		if text, err := os.ReadFile(path); err == nil && strings.Contains(string(text), fmt.Sprintf("\nPPid:\t%d\n", parent)) {
			if pid, err := strconv.Atoi(filepath.Base(filepath.Dir(path))); err == nil {
				return pid
			}
		}
	}
	t.Fatal("the command has no second process")
	return 0
}

func TestBenchLeavesNoProcessBehind(t *testing.T) {
	for _, c := range []struct {
		name   string
		second bool // the signal is for the second process
		signal syscall.Signal
		status int
		says   string
	}{
		{"interrupted", false, syscall.SIGINT, exitInterrupted, "interrupted"},
		{"killed", false, syscall.SIGKILL, -1, ""},
		{"second killed", true, syscall.SIGKILL, exitFailed, "the second process failed: signal: killed"},
	} {
		for _, transport := range transports() {
			t.Run(c.name+"/"+transport, func(t *testing.T) {
				screen, terminal := openTerminal(t)
				cmd := sennitCommand(t, nil, "bench", "--suite", "p2p", "--transport", transport, "--sizes", "8", "--time", "1m")
				cmd.Stderr = terminal
				if err := cmd.Start(); err != nil {
					t.Fatal(err)
				}
				_ = terminal.Close() // the command has its own
				shown := bufio.NewReader(screen)
				if status, err := shown.ReadString('B'); err != nil || !strings.HasSuffix(status, "1/2  "+transport+" latency at 8 B") {
					t.Fatalf("the terminal shows %q, %v", status, err)
				}
				victim, second := cmd.Process.Pid, childOf(t, cmd.Process.Pid)
				ended, err := unix.PidfdOpen(second, 0)
				if err != nil {
					t.Fatal(err)
				}
				defer func() { _ = unix.Close(ended) }()
				if c.second {
					victim = second
				}
				if err := syscall.Kill(victim, c.signal); err != nil {
					t.Fatal(err)
				}
				said, _ := shown.ReadString(0) // until the terminal is hung up
				if err := cmd.Wait(); cmd.ProcessState.ExitCode() != c.status || !strings.Contains(said, c.says) {
					t.Errorf("it ended with %v, and said %q", err, said)
				}
				n := 0
				for err = unix.EINTR; err == unix.EINTR; {
					n, err = unix.Poll([]unix.PollFd{{Fd: int32(ended), Events: unix.POLLIN}}, 60_000)
				}
				if n != 1 {
					t.Errorf("the second process still runs (%v); killing it: %v", err, syscall.Kill(second, syscall.SIGKILL))
				}
			})
		}
	}
}
