//go:build system

package main

import (
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/sennit-go/sennit/internal/inspect"
	"github.com/sennit-go/sennit/internal/testing/testkit"
	"github.com/sennit-go/sennit/internal/tools/diagnose"
)

// isolate moves the test's goroutine, and so the processes that it starts, to a network namespace
// with only a loopback. It gives a way to run commands there as other users.
func isolate(t *testing.T) (as func(uid uint32, args ...string) *exec.Cmd) {
	testkit.NeedRoot(t)
	testkit.NeedPrograms(t, "ip")
	runtime.LockOSThread() // for good, so that the thread ends with the test
	must(t, unix.Unshare(unix.CLONE_NEWNET))
	must(t, exec.Command("ip", "link", "set", "lo", "up").Run())
	binary, err := os.ReadFile("/proc/self/exe")
	must(t, err)
	dir, err := os.MkdirTemp("", "sennit-status")
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(dir)) })
	must(t, os.Chmod(dir, 0o755))
	path := filepath.Join(dir, "sennit")
	must(t, os.WriteFile(path, binary, 0o700))
	must(t, os.Chmod(path, 0o755))
	return func(uid uint32, args ...string) *exec.Cmd {
		cmd := sennitCommand(t, nil, args...)
		cmd.Path, cmd.Dir, cmd.SysProcAttr = path, dir, &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uid, Gid: uid}}
		return cmd
	}
}

func TestStatusShowsEachUserOnlyTheirOwn(t *testing.T) {
	const alice, bob, carol = 61001, 61002, 61003
	as := isolate(t)
	pids := map[uint32]int{}
	for _, uid := range []uint32{alice, bob} {
		pids[uid] = startSubject(t, as(uid, "play", "pair"), 1).pids[0]
	}
	sees := func(uid uint32, count int, flags ...string) []inspect.Node {
		t.Helper()
		o := finish(t, as(uid, append([]string{"status", "--json", "--interval", "0", "--timeout", "1m"}, flags...)...)).want(t, 0)
		nodes := decode[diagnose.View](t, o).Nodes
		if len(nodes) != count || count > 0 && (nodes[0].PID != pids[uid] || nodes[count-1].PID != pids[uid]) {
			t.Fatalf("user %d should see %d nodes:\n%s", uid, count, o.stdout)
		}
		return nodes
	}
	id := sees(alice, 2)[0].ID
	sees(bob, 2)
	sees(carol, 0)
	sees(0, 0)
	sees(carol, 0, "--pid", fmt.Sprint(pids[alice]))

	// The node checks too: another user who dials its socket by name gets nothing.
	conn, err := net.Dial("unix", fmt.Sprintf("@sennit-status/%d/%d/%x", alice, pids[alice], id[:]))
	must(t, err)
	if answer, err := io.ReadAll(conn); len(answer) > 0 || err != nil {
		t.Errorf("another user read %q, %v", answer, err)
	}
	must(t, conn.Close())

	// And a socket that another user has given one of alice's names is not taken for hers.
	impostor, err := net.Listen("unix", fmt.Sprintf("@sennit-status/%d/%d/%s", alice, pids[alice], strings.Repeat("ab", 16)))
	must(t, err)
	sees(alice, 2)
	must(t, syscall.Kill(pids[alice], syscall.SIGSTOP))
	must(t, unix.Waitid(unix.P_PID, pids[alice], nil, unix.WSTOPPED, nil))
	if nodes := sees(alice, 2); nodes[0].State != inspect.Stopped {
		t.Errorf("%+v", nodes)
	}
	must(t, impostor.Close())
}
