package suite

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/links/shm"
	"github.com/sennit-go/sennit/internal/links/shm/ring"
	"github.com/sennit-go/sennit/internal/wire"
)

// descriptors maps each open descriptor of a process to what it is.
func descriptors(t *testing.T, pid any) map[string]string {
	dir := fmt.Sprintf("/proc/%v/fd/", pid)
	entries, err := os.ReadDir(dir)
	must(t, err)
	open := map[string]string{}
	for _, entry := range entries {
		if target, err := os.Readlink(dir + entry.Name()); err == nil {
			open[entry.Name()] = target
		}
	}
	return open
}

func mappings(t *testing.T, pid any) string {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%v/maps", pid))
	must(t, err)
	return string(text)
}

func TestCloseFreesEverything(t *testing.T) {
	plain.pair(t) // Go's poller keeps the descriptors that it makes on first use
	each(t, func(t *testing.T, s setup) {
		before, segments, running := descriptors(t, "self"), strings.Count(mappings(t, "self"), "memfd:sennit"), goleak.IgnoreCurrent()
		p, c := s.pair(t), s.node(t)
		exchange(t, p.ab, p.ba)
		cb, _ := connect(t, c, p.b)
		connect(t, c, c)
		newQueue(t, c).Close()
		silent := visit(t, "tcp", p.b.HostPort())
		cb.Abort()
		p.ab.StartSend(1, payload(1, large))
		_ = as[*sennit.UndeliveredError](t, p.a.Close(ended()))
		must(t, errors.Join(p.b.Close(p.ctx), c.Close(p.ctx), silent.Close()))
		if after := descriptors(t, "self"); !maps.Equal(after, before) {
			t.Errorf("descriptors: %v, and before %v", after, before)
		}
		equal(t, "mapped segments", strings.Count(mappings(t, "self"), "memfd:sennit"), segments)
		goleak.VerifyNone(t, running)
	})
}

var idle = newRole("idle", func(c *child) error {
	c.say("started")
	c.hear()
	return nil
})

func TestAChildInheritsNoDescriptor(t *testing.T) {
	inherited := func() []string {
		p := plain.spawnFor(t, nil, idle)
		p.hear()
		var kinds []string
		for _, target := range descriptors(t, p.cmd.Process.Pid) {
			if strings.Contains(target, "anon_inode") || strings.Contains(target, "memfd") {
				kinds = append(kinds, target)
			} else if kind, _, found := strings.Cut(target, ":["); found {
				kinds = append(kinds, kind)
			}
		}
		slices.Sort(kinds)
		return kinds
	}
	before := inherited()
	for _, transport := range transports() {
		p := setup{Transport: transport}.pair(t)
		exchange(t, p.ab, p.ba)
		newQueue(t, p.a)
	}
	if after := inherited(); !slices.Equal(after, before) {
		t.Fatalf("a child has %v, and had %v with no node here", after, before)
	}
}

func TestNothingIsLeftOnDiskAfterAKill(t *testing.T) {
	dir := t.TempDir()
	for _, variable := range []string{"HOME", "TMPDIR", "XDG_CONFIG_HOME", "XDG_RUNTIME_DIR"} {
		t.Setenv(variable, dir)
	}
	t.Chdir(dir)
	p := plain.spawn(t, echo)
	must(t, errors.Join(p.peer.Send(p.ctx, 1, payload(1, large)), receive(p.ctx, p.peer, 1, 1, large)))
	shared := 0
	for line := range strings.Lines(mappings(t, p.cmd.Process.Pid)) {
		if strings.Fields(line)[1] == "rw-s" {
			shared++
			mentions(t, errors.New(line), "/memfd:")
		}
	}
	equal(t, "shared mappings", shared, 1)
	p.kill()
	awaitDone(t, p.peer)
	left, err := os.ReadDir(dir)
	must(t, err)
	equal(t, "files", len(left), 0)
	sockets, err := os.ReadFile("/proc/net/unix")
	must(t, err)
	equal(t, "the child's socket is there", bytes.Contains(sockets, fmt.Appendf(nil, "sennit/%v", p.peer.ID())), false)
}

func TestCorruptRingContentsFailOnlyThatPeer(t *testing.T) {
	p, id := setup{Transport: "shm"}.pair(t), byte(0)
	frames := corruptFrames()
	frames["short record"], frames["long record"] = []byte{1}, append(dialedFrame(), 1, 2, 3)
	for name, frame := range frames {
		t.Run(name, func(t *testing.T) {
			id++
			conn, err := shm.Dial(p.ctx, p.b.ID(), ring.LeastBytes)
			must(t, err)
			defer conn.Release()
			prove(t, conn, id)
			segment, err := conn.Detach()
			must(t, err)
			defer segment.Close()
			_, writer := segment.Rings()
			write := func(frame []byte) {
				copy(writer.Reserve(len(frame)), frame)
				writer.Commit()
				segment.Notify()
			}
			write(dialedFrame())
			failsAlone(t, p, func() { write(frame) })
		})
	}
}

func TestStrangersOnTheUnixSocket(t *testing.T) {
	p := setup{Transport: "shm"}.pair(t)
	id, _, _ := strings.Cut(p.b.Addr(), "@")
	for _, said := range strangersWords() {
		conn := visit(t, "unix", "@sennit/"+id)
		_, _ = conn.Write(append([]byte{0}, said...)) // it may hang up first
		wantHangUp(t, conn)
	}
	for range 300 {
		visit(t, "unix", "@sennit/"+id)
	}
	cb, bc := p.third(t)
	exchange(t, cb, bc)
}

// A listener that is crowded, or short of descriptors, hangs up on visitors that have yet to speak.
func TestADiallerThatIsTurnedOutTriesSharedMemoryAgain(t *testing.T) {
	for _, transports := range []string{"shm", "shm,tcp"} {
		t.Run(transports, func(t *testing.T) {
			var id wire.ID
			_, _ = rand.Read(id[:]) // it never fails
			listener, err := shm.Listen(id)
			must(t, err)
			defer func() { _ = listener.Close() }() // unless the dial has
			elsewhere, err := net.Listen("tcp", loopback)
			must(t, err)
			defer func() { must(t, elsewhere.Close()) }()

			ctx, cancel := context.WithCancel(deadline(t))
			node := setup{Transport: transports}.node(t)
			dialled := background(func() error {
				defer func() { _ = listener.Close() }() // so that Accept fails, if the dial ends too soon
				return errOf(node.Dial(ctx, fmt.Sprintf("%x@%v", id[:], elsewhere.Addr())))
			})
			for range 3 {
				conn, err := listener.Accept()
				must(t, err)
				conn.Release()
			}
			cancel()
			is(t, <-dialled, context.Canceled)
		})
	}
}

// A logged is an io.Writer that hands over the first lines that a node logs.
type logged chan string

func (l logged) Write(line []byte) (int, error) {
	select {
	case l <- string(line):
	default:
	}
	return len(line), nil
}

const descriptorLimit = 64

func useUpDescriptors() (held []int) {
	for {
		fd, err := syscall.Dup(0)
		if err != nil {
			return held
		}
		held = append(held, fd)
	}
}

func giveBack(held []int) {
	for _, fd := range held {
		_ = syscall.Close(fd)
	}
}

func limitDescriptors(to uint64) error {
	return syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: to, Max: descriptorLimit})
}

func namesTheLimit(what string, err error) error {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		return err
	}
	if err == nil || !strings.Contains(err.Error(), fmt.Sprint("RLIMIT_NOFILE is ", limit.Cur)) {
		return fmt.Errorf("%s: got %v, want an error that names the limit", what, err)
	}
	return nil
}

var runOutOfDescriptors = newRole("runOutOfDescriptors", func(c *child) error {
	log, config := make(logged, 1), c.Setup.config()
	config.Logger = slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelError}))
	node, err := sennit.New(config)
	if err != nil {
		return err
	}
	// Using them up could leave one free, as an accept holds one while it finds that nobody waits.
	if err := limitDescriptors(3); err != nil {
		return err
	}
	if err := errors.Join(
		namesTheLimit("New", errOf(sennit.New(config))),
		namesTheLimit("Dial", errOf(node.Dial(c.ctx, c.Addr))),
		namesTheLimit("NewQueue", errOf(node.NewQueue())),
		errOf(c.peer.Ping(c.ctx)),
	); err != nil {
		return err
	}
	c.say(node.Addr())
	if err := namesTheLimit("accepting", errors.New(<-log)); err != nil {
		return err
	}
	before := processorTime()
	time.Sleep(300 * time.Millisecond)
	if after := processorTime(); after-before > 100*time.Millisecond {
		return fmt.Errorf("a busy loop: %v of processor time in 300 ms", after-before)
	}
	return errors.Join(limitDescriptors(descriptorLimit), errOf(node.Accept(c.ctx)), errOf(node.Dial(c.ctx, c.Addr)), node.Close(c.ctx), c.node.Close(c.ctx))
})

func TestRunningOutOfDescriptors(t *testing.T) {
	eachTransport(t, func(t *testing.T, s setup) {
		p := s.spawn(t, runOutOfDescriptors)
		must(t, errOf(s.node(t).Dial(p.ctx, p.hear())))
		p.wait()
	})
}

// dialWithFewDescriptors runs out at each step of a dial in turn, until it has enough.
var dialWithFewDescriptors = newRole("dialWithFewDescriptors", func(c *child) error {
	node, err := sennit.New(c.Setup.config())
	if err != nil {
		return err
	}
	if err := limitDescriptors(descriptorLimit); err != nil {
		return err
	}
	for spare := range 10 {
		held := useUpDescriptors()
		giveBack(held[:spare])
		peer, err := node.Dial(c.ctx, c.Addr)
		giveBack(held[spare:])
		if err == nil {
			return errors.Join(errOf(peer.Ping(c.ctx)), node.Close(c.ctx), c.node.Close(c.ctx))
		} else if err := namesTheLimit(fmt.Sprint("Dial with ", spare, " to spare"), err); err != nil {
			return err
		}
	}
	return errors.New("no dial succeeded")
})

func TestRunningOutAtEachStepOfADial(t *testing.T) {
	eachTransport(t, func(t *testing.T, s setup) { s.spawn(t, dialWithFewDescriptors).wait() })
}
