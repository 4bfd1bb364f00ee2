//go:build system

package netlab_test

import (
	"bufio"
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sennit-go/sennit/internal/testing/netlab"
)

const patience = 30 * time.Second

func listen(t *testing.T, h *netlab.Host) (l net.Listener) {
	t.Helper()
	if err := h.Do(func() (err error) { l, err = net.Listen("tcp", ":7000"); return err }); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = l.Close() })
	return l
}

func dial(t *testing.T, h *netlab.Host, addr string, limit time.Duration) (c net.Conn, err error) {
	err = h.Do(func() (err error) { c, err = net.DialTimeout("tcp", addr, limit); return err })
	if err == nil {
		t.Cleanup(func() { _ = c.Close() })
		err = c.SetDeadline(time.Now().Add(patience))
	}
	return c, err
}

func mustDial(t *testing.T, h *netlab.Host, addr string) net.Conn {
	t.Helper()
	c, err := dial(t, h, addr, patience)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestHostIsAlone(t *testing.T) {
	h := netlab.Test(t).Host("alone")
	if got := h.Run("ls", "/sys/class/net"); strings.Contains(got, "eth") || !strings.Contains(got, "lo\n") {
		t.Errorf("interfaces: %q", got)
	}
	if got := h.Run("ip", "route"); got != "" {
		t.Errorf("routes: %q", got)
	}
	if got := h.Run("uname", "-n"); got != "alone\n" {
		t.Errorf("name: %q", got)
	}
}

func TestCutHealAndReset(t *testing.T) {
	lab := netlab.Test(t)
	a, b, fabric := lab.Host("a"), lab.Host("b"), lab.Switch()
	link := fabric.Plug(a.Port("eth0", "10.0.0.1/24", "fd00::1/64"))
	fabric.Plug(b.Port("eth0", "10.0.0.2/24", "fd00::2/64"))
	listen(t, b)
	link.Cut()
	var timeout net.Error
	if _, err := dial(t, a, "10.0.0.2:7000", 200*time.Millisecond); !errors.As(err, &timeout) || !timeout.Timeout() {
		t.Fatalf("dialling over a cut link: %v", err)
	}
	link.Heal()
	conns := []net.Conn{mustDial(t, a, "10.0.0.2:7000"), mustDial(t, a, "[fd00::2]:7000")}
	if n, err := a.Reset(); n != len(conns) || err != nil {
		t.Fatalf("reset %d connections: %v", n, err)
	}
	for _, c := range conns {
		if _, err := c.Read(make([]byte, 1)); !errors.Is(err, syscall.ECONNABORTED) {
			t.Errorf("reading after a reset: %v", err)
		}
	}
}

func TestShapeSlowsALink(t *testing.T) {
	lab := netlab.Test(t)
	a, b := lab.Host("a"), lab.Host("b")
	lab.Join(a.Port("eth0", "10.0.0.1/24"), b.Port("eth0", "10.0.0.2/24")).Shape(16)
	l, c := listen(t, b), mustDial(t, a, "10.0.0.2:7000")
	accepted, err := l.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = accepted.Close() }()
	const bytes = 1e6 // half a second's worth
	began := time.Now()
	go func() { _, _ = accepted.Write(make([]byte, bytes)) }()
	if _, err := io.CopyN(io.Discard, c, bytes); err != nil || time.Since(began) < 400*time.Millisecond {
		t.Fatalf("the transfer took %v: %v", time.Since(began), err)
	}
}

// The victim leaves an orphan on a host. The orphan holds a pipe, whose end shows that it has gone.
func TestKilledTestLeavesNoProcess(t *testing.T) {
	lab := netlab.Test(t)
	if os.Getenv("NETLAB_VICTIM") != "" {
		orphan := exec.Command("sh", "-c", "sleep 600 & echo started")
		orphan.Stdout = os.Stdout
		lab.Host("doomed").Start(orphan)
		time.Sleep(patience)
		return
	}
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = r.Close() }()
	victim := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	victim.Env, victim.Stdout = append(os.Environ(), "NETLAB_VICTIM=1"), w
	if err := errors.Join(victim.Start(), w.Close(), r.SetDeadline(time.Now().Add(patience))); err != nil {
		t.Fatal(err)
	}
	line, err := bufio.NewReader(r).ReadString('\n')
	_ = victim.Process.Kill()
	_ = victim.Wait()
	if line != "started\n" {
		t.Fatalf("the victim said %q: %v", line, err)
	}
	if _, err := io.ReadAll(r); err != nil {
		t.Fatalf("the orphan outlived its test: %v", err)
	}
}
