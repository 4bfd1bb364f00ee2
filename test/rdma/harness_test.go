package rdma

import (
	"bytes"
	"context"
	"log/slog"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/node"
	"github.com/sennit-go/sennit/internal/testing/fakenic"
	"github.com/sennit-go/sennit/internal/testing/testkit"
)

const patience = 2 * time.Minute // only a hang takes this long

func TestMain(m *testing.M) {
	testkit.UnsetVariables()
	goleak.VerifyTestMain(m)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func deadline(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	t.Cleanup(cancel)
	return ctx
}

// until waits for a state that no call waits for.
func until(t *testing.T, what string, reached func() bool) {
	t.Helper()
	for began := time.Now(); !reached(); time.Sleep(time.Millisecond) {
		if time.Since(began) > patience {
			t.Fatalf("still waiting until %s", what)
		}
	}
}

var noise = func() []byte {
	b := make([]byte, 9<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b) // it never fails
	return b
}()

// payload gives the bytes of the message with this number. They must not be changed.
func payload(number, size int) []byte { return noise[number:][:size] }

func config(transports string) sennit.Config {
	return sennit.Config{Listen: "127.0.0.1:0", Secret: testkit.Secret, Transports: transports}
}

// An end is a node, with what it has asked of its devices, and its warnings.
type end struct {
	*sennit.Node
	*fakenic.Meter
	peer *sennit.Peer

	mu     sync.Mutex
	warned bytes.Buffer
}

func (e *end) Write(b []byte) (int, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.warned.Write(b)
}

func (e *end) warnings() string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.warned.String()
}

// start gives a node that must have freed everything once it has closed.
func start(t *testing.T, h host, c sennit.Config) *end {
	t.Helper()
	e := &end{Meter: &fakenic.Meter{Driver: h.driver()}}
	c.Logger = slog.New(slog.NewTextHandler(e, &slog.HandlerOptions{Level: slog.LevelWarn}))
	n, err := node.New(node.Config(c), node.Options{RDMA: e.Meter})
	must(t, err)
	e.Node = (*sennit.Node)(n)
	ctx := deadline(t)
	t.Cleanup(func() {
		err := e.Close(ctx)
		if c := e.Counts(); err != nil || c.Regions != 0 || c.OpenPairs != 0 || c.Slots != 0 {
			t.Errorf("closing gave %v, and left %+v", err, c)
		}
	})
	return e
}

func connect(t *testing.T, a, b *end) {
	t.Helper()
	var err error
	a.peer, err = a.Dial(deadline(t), b.Addr())
	must(t, err)
	b.peer, err = b.Accept(deadline(t))
	must(t, err)
}

func wantTransport(t *testing.T, want string, ends ...*end) {
	t.Helper()
	for _, e := range ends {
		if stats := e.peer.Stats(); stats.Transport != want {
			t.Fatalf("the transport is not %s: %+v\n%s", want, stats, e.warnings())
		}
	}
}

// newPair gives two nodes that use RDMA.
func newPair(t *testing.T, h host) (a, b *end) {
	t.Helper()
	a, b = start(t, h, config("rdma")), start(t, h, config("rdma"))
	connect(t, a, b)
	wantTransport(t, "rdma", a, b)
	return a, b
}

// rails gives the links that are not sockets.
func (e *end) rails() (list []sennit.LinkStats) {
	for _, l := range e.peer.Stats().Links {
		if strings.Contains(l.Local, " port ") {
			list = append(list, l)
		}
	}
	return list
}

// widen gives a pair its second rail.
func widen(t *testing.T, a, b *end) {
	t.Helper()
	carry(t, a, b, 0, 256<<10)
	until(t, "there are two rails", func() bool { return len(a.rails()) == 2 && len(b.rails()) == 2 })
}

// carry sends one message, and checks it.
func carry(t *testing.T, from, to *end, number, size int) {
	t.Helper()
	ctx, got := deadline(t), make([]byte, size)
	recv := to.peer.StartRecv(1, got)
	must(t, from.peer.Send(ctx, 1, payload(number, size)))
	_, err := recv.Wait(ctx)
	if must(t, err); !bytes.Equal(got, payload(number, size)) {
		t.Fatalf("message %d, of %d bytes, is wrong", number, size)
	}
}
