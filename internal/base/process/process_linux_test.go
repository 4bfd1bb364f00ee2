package process

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"slices"
	"testing"

	"golang.org/x/sys/unix"
)

func init() {
	if os.Getenv("PROCESS_CHILD") != "" {
		_ = os.WriteFile("/proc/self/comm", []byte("a) Z 1 (b"), 0) // a name that looks like the next fields
		_ = json.NewEncoder(os.Stdout).Encode(Self())
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(0)
	}
}

func TestOnlyAnExitCounts(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	cmd := exec.CommandContext(t.Context(), "/proc/self/exe")
	cmd.Env = append(os.Environ(), "PROCESS_CHILD=1")
	_, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	must(errors.Join(inErr, outErr, cmd.Start()))
	var id Identity
	must(json.NewDecoder(out).Decode(&id))
	after := func(signal unix.Signal, state int) {
		must(cmd.Process.Signal(signal))
		err := error(unix.EINTR)
		for err == unix.EINTR {
			err = unix.Waitid(unix.P_PID, id.PID, new(unix.Siginfo), state|unix.WNOWAIT, nil)
		}
		must(err)
	}

	elsewhere, earlier := id, id
	elsewhere.Host, earlier.Start = "another host", "1"
	if !id.Visible() || id.Exited() || elsewhere.Visible() || earlier.Visible() || !earlier.Exited() || (Identity{}).Visible() {
		t.Errorf("%+v is mistaken while it runs", id)
	}
	if after(unix.SIGSTOP, unix.WSTOPPED); id.Exited() {
		t.Error("a stopped process has exited")
	}
	if status, err := Stat(id.PID); !status.Stopped || status.Command != "a) Z 1 (b" || status.Parent != os.Getpid() {
		t.Errorf("a stopped process has the status %+v, %v", status, err)
	}
	if after(unix.SIGKILL, unix.WEXITED); !id.Exited() {
		t.Error("a zombie has not exited")
	}
	if _ = cmd.Wait(); !id.Exited() || id.Visible() {
		t.Error("a process that was reaped has not exited")
	}
}

func TestTreeOfProcesses(t *testing.T) {
	child := exec.CommandContext(t.Context(), "sleep", "600")
	if err := child.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = child.Process.Kill(), child.Wait() }()
	if below := Descendants(os.Getpid()); !slices.Equal(below, []int{child.Process.Pid}) {
		t.Errorf("the descendants are %v, and the child is %d", below, child.Process.Pid)
	}
	var lineage []int
	for pid := range Lineage(child.Process.Pid) {
		lineage = append(lineage, pid)
	}
	if len(lineage) < 2 || lineage[0] != child.Process.Pid || lineage[1] != os.Getpid() {
		t.Errorf("the child's lineage is %v", lineage)
	}
}
