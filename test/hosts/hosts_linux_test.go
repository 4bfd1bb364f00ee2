//go:build system

package hosts

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/links/tcp"
	"github.com/sennit-go/sennit/internal/testing/netlab"
	"github.com/sennit-go/sennit/internal/testing/testkit"
	"github.com/sennit-go/sennit/job"
)

const (
	roleVariable = "HOSTS_ROLE"
	marker       = "a payload that must not show"
	messages     = 100
)

var roles = map[string]func(ctx context.Context, size int) error{"rank": rank, "receiver": receiver, "dying sender": dyingSender}

func TestMain(m *testing.M) {
	if role := os.Getenv(roleVariable); role != "" {
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		defer cancel()
		size, _ := strconv.Atoi(os.Args[1])
		if err := roles[role](ctx, size); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	testkit.UnsetVariables()
	if err := os.Setenv("SENNIT_SECRET", rand.Text()); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func twoHosts(t *testing.T) (a, b *netlab.Host, link netlab.Cable) {
	lab := netlab.Test(t)
	a, b = lab.Host("a"), lab.Host("b")
	return a, b, lab.Join(a.Port("eth0", "10.0.0.1/24"), b.Port("eth0", "10.0.0.2/24"))
}

func start(t *testing.T, host *netlab.Host, role string, size int, env ...string) *netlab.Process {
	self, err := os.Executable()
	must(t, err)
	cmd := exec.Command(self, strconv.Itoa(size))
	cmd.Env, cmd.Stderr = append(append(os.Environ(), env...), roleVariable+"="+role), t.Output()
	return host.Start(cmd)
}

func rank(ctx context.Context, _ int) error {
	g, err := job.Join(ctx, sennit.Config{})
	if err != nil {
		return err
	}
	for _, copies := range []int{1, 5000} {
		err = errors.Join(err, job.Broadcast(ctx, g, 0, bytes.Repeat([]byte(marker), copies)))
	}
	return errors.Join(err, g.Leave(ctx))
}

// capture records the packets of a host's own interface. Calling the result gives them all.
func capture(t *testing.T, host *netlab.Host) func() []byte {
	var fd int
	must(t, host.Do(func() (err error) {
		const everyProtocol = unix.ETH_P_ALL << 8 // in network order
		fd, err = unix.Socket(unix.AF_PACKET, unix.SOCK_RAW|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, everyProtocol)
		return err
	}))
	t.Cleanup(func() { _ = unix.Close(fd) })
	must(t, unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, 64<<20))
	return func() (all []byte) {
		for packet := make([]byte, 1<<17); ; {
			n, err := unix.Read(fd, packet)
			if err != nil {
				return all
			}
			all = append(all, packet[:n]...)
		}
	}
}

func TestACaptureOfAJobShowsNothing(t *testing.T) {
	for mode, shows := range map[string]bool{"": false, "never": true} {
		a, b, _ := twoHosts(t)
		captured := capture(t, a)
		var ranks []*netlab.Process
		for i, host := range []*netlab.Host{a, b} {
			ranks = append(ranks, start(t, host, "rank", 0, "SENNIT_ENCRYPT="+mode, "SENNIT_ROOT=10.0.0.1", "SENNIT_SIZE=2", fmt.Sprint("SENNIT_RANK=", i)))
		}
		must(t, errors.Join(ranks[0].Wait(), ranks[1].Wait()))
		packets := captured()
		for _, text := range []string{marker, "Member", "candidates"} { // data, the wire-up, and a handshake
			if bytes.Contains(packets, []byte(text)) != shows {
				t.Errorf("with SENNIT_ENCRYPT=%s, whether %q shows in %d bytes is not %v", mode, text, len(packets), shows)
			}
		}
	}
}

// The receiver talks back, so the sender dies with input unread and its kernel resets the link.
func receiver(ctx context.Context, size int) error {
	node, err := sennit.New(sennit.Config{Listen: ":7000"})
	if err != nil {
		return err
	}
	for i, buf := 0, make([]byte, size); i < messages; i++ {
		info, err := node.Recv(ctx, 1, buf)
		if err != nil || buf[size-1] != byte(i) {
			return fmt.Errorf("message %d ends with %d: %w", i, buf[size-1], err)
		}
		info.Peer.StartSend(2, nil)
	}
	return nil
}

func dyingSender(ctx context.Context, size int) error {
	node, err := sennit.New(sennit.Config{})
	if err != nil {
		return err
	}
	peer, err := node.Dial(ctx, "10.0.0.1:7000")
	for i := 0; i < messages && err == nil; i++ {
		err = peer.Send(ctx, 1, bytes.Repeat([]byte{byte(i)}, size))
	}
	if err != nil {
		return err
	}
	return syscall.Kill(os.Getpid(), syscall.SIGKILL)
}

func TestAKillAfterSendLosesNothingOnASlowLink(t *testing.T) {
	for _, mode := range []string{"auto", "never"} {
		for _, size := range []int{8, 16000} {
			t.Run(fmt.Sprint(mode, size), func(t *testing.T) {
				a, b, link := twoHosts(t)
				link.Shape(100)
				start(t, b, "dying sender", size, "SENNIT_ENCRYPT="+mode)
				must(t, start(t, a, "receiver", size, "SENNIT_ENCRYPT="+mode).Wait())
			})
		}
	}
}

func TestAWaitingDialLeavesItsPortToTheServer(t *testing.T) {
	host := netlab.Test(t).Host("a")
	host.Sysctl("net/ipv4/ip_local_port_range", "41000 41000")
	at := netip.MustParseAddrPort("127.0.0.1:41000")
	must(t, host.Do(func() error {
		for range 5 {
			if _, err := (tcp.System{}).Dial(t.Context(), at); !errors.Is(err, syscall.ECONNREFUSED) {
				return fmt.Errorf("dialling the only port that there is to dial from gave %w", err)
			}
		}
		// A plain socket, as a server that does not ask to reuse its address has.
		fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
		if err != nil {
			return err
		}
		return errors.Join(unix.Bind(fd, &unix.SockaddrInet4{Port: int(at.Port()), Addr: at.Addr().As4()}), unix.Close(fd))
	}))
}
