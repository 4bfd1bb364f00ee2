//go:build softroce && linux

package rdma

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/sennit-go/sennit/internal/links/rdma/nic"
	"github.com/sennit-go/sennit/internal/links/rdma/verbs"
	"github.com/sennit-go/sennit/rdma"
)

type host struct{}

// newHost makes sure that this is the guest, as the tests take its interfaces down.
func newHost(t *testing.T) host {
	if parent, _ := os.ReadFile("/sys/class/infiniband/rxe1/parent"); string(parent) != "rail1\n" {
		t.Fatal("these tests are for the guest of .ci/with-rdma")
	}
	return host{}
}

func (host) driver() nic.Driver { return verbs.Driver{} }

func run(t *testing.T, env []string, command ...string) string {
	t.Helper()
	c := exec.CommandContext(deadline(t), command[0], command[1:]...)
	c.Env = append(os.Environ(), env...)
	said, err := c.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v\n%s", command, err, said)
	}
	return strings.Join(strings.Fields(string(said)), " ")
}

func (h host) setDown(t *testing.T, device int, down bool) {
	name := fmt.Sprint("rail", device)
	if !down {
		run(t, nil, "ip", "link", "set", name, "up")
		return
	}
	t.Cleanup(func() { must(t, exec.Command("ip", "link", "set", name, "up").Run()) })
	run(t, nil, "ip", "link", "set", name, "down")
}

// withLockLimit runs the test again in a child that is not root, who has no limit.
func (host) withLockLimit(t *testing.T, bytes int, test func()) {
	if os.Getuid() != 0 {
		must(t, unix.Setrlimit(unix.RLIMIT_MEMLOCK, &unix.Rlimit{Cur: uint64(bytes), Max: uint64(bytes)}))
		test()
		return
	}
	child := exec.CommandContext(deadline(t), "/proc/self/exe", "-test.v", "-test.run", t.Name()+"$")
	child.Dir, child.SysProcAttr = "/tmp", &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	if said, err := child.CombinedOutput(); err != nil || !strings.Contains(string(said), "--- PASS: "+t.Name()) {
		t.Errorf("%v:\n%s", err, said)
	}
}

func TestCheckFindsTheDevices(t *testing.T) { must(t, rdma.Check()) }

func TestInfoSaysWhatItFoundAndWhyItIsNotUsed(t *testing.T) {
	newHost(t).setDown(t, 1, true)
	for setting, want := range map[string]string{"SENNIT_ENCRYPT=auto": "rdma no: it is not encrypted", "SENNIT_ENCRYPT=never": "rdma yes"} {
		said := run(t, []string{setting}, "mpi/bin/sennit", "info")
		for _, want := range []string{want, "rxe0 yes: RoCE v2 port 1 10.60.0.1", "rxe1 no: it has no active port"} {
			if !strings.Contains(said, want) {
				t.Errorf("with %s, %q is missing from: %s", setting, want, said)
			}
		}
	}
}

// counter reads one of the kernel's.
func counter(t *testing.T, path string) int {
	text, err := os.ReadFile(path)
	must(t, err)
	n, err := strconv.Atoi(string(bytes.TrimSpace(text)))
	must(t, err)
	return n
}

func TestAnMPIProgramRunsOverIt(t *testing.T) {
	newHost(t)
	const overTCP = "/sys/class/net/lo/statistics/tx_bytes"
	before := counter(t, overTCP)
	said := run(t, []string{"SENNIT_TRANSPORTS=rdma"}, "mpi/bin/mpiexec", "-n", "3", "./program")
	// It moves over 20 MB, and has no shared memory.
	if sent := counter(t, overTCP) - before; said != "3 ranks agree" || sent > 500<<10 {
		t.Errorf("it said %q, and sent %d bytes over TCP", said, sent)
	}
}
