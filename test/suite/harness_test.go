// Package suite tests the public API, over both transports and all three progress modes.
package suite

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/links/shm"
	"github.com/sennit-go/sennit/internal/mesh"
	"github.com/sennit-go/sennit/internal/node"
	"github.com/sennit-go/sennit/internal/testing/testkit"
	"github.com/sennit-go/sennit/internal/wire"
)

const (
	secret   = testkit.Secret
	loopback = "127.0.0.1:0"
	patience = time.Minute // only a hang takes this long

	tiny  = 8 // crosses a ring in one cache line
	small = 100
	large = 4 * wire.MaxEagerBytes // always waits for its receive
)

func TestMain(m *testing.M) {
	if job := os.Getenv(childVariable); job != "" {
		runChild(job)
	}
	testkit.UnsetVariables()
	goleak.VerifyTestMain(m)
}

// A setup is how a test's nodes are made.
type setup struct {
	Transport, Progress string
	NoTimers            bool
	BufferBytes         int
}

// plain has the default transports and progress mode.
var plain setup

var transports = func() []string {
	if shm.Supported {
		return []string{"shm", "tcp"}
	}
	return []string{"tcp"}
}

// each runs a test over every transport and progress mode.
func each(t *testing.T, test func(*testing.T, setup)) {
	eachTransport(t, func(t *testing.T, s setup) {
		for _, s.Progress = range []string{"adaptive", "block", "poll"} {
			t.Run(s.Progress, func(t *testing.T) { test(t, s) })
		}
	})
}

func eachTransport(t *testing.T, test func(*testing.T, setup)) {
	for _, transport := range transports() {
		t.Run(transport, func(t *testing.T) { test(t, setup{Transport: transport}) })
	}
}

// eachPair runs a test on two connected nodes, in every setup.
func eachPair(t *testing.T, test func(*testing.T, *pair)) {
	each(t, func(t *testing.T, s setup) { test(t, s.pair(t)) })
}

// eachSize is eachPair with each kind of message.
func eachSize(t *testing.T, test func(t *testing.T, p *pair, size int)) {
	for _, size := range []int{tiny, small, large} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			eachPair(t, func(t *testing.T, p *pair) { test(t, p, size) })
		})
	}
}

func (s setup) config() sennit.Config {
	return sennit.Config{Listen: loopback, Secret: secret, Transports: s.Transport, Progress: s.Progress, BufferBytes: s.BufferBytes}
}

func newNode(config sennit.Config, options mesh.Options) (*sennit.Node, error) {
	n, err := node.New(node.Config(config), options)
	return (*sennit.Node)(n), err
}

// start makes a node that is freed at the end of the test, whatever it still holds.
func start(t testing.TB, config sennit.Config, options mesh.Options) *sennit.Node {
	t.Helper()
	node, err := newNode(config, options)
	must(t, err)
	t.Cleanup(func() { _ = node.Close(ended()) })
	return node
}

func (s setup) node(t testing.TB, edits ...func(*sennit.Config)) *sennit.Node {
	t.Helper()
	config := s.config()
	for _, edit := range edits {
		edit(&config)
	}
	return start(t, config, mesh.Options{NoTimers: s.NoTimers})
}

// A pair is two nodes in this process. a has dialled b; ab is a's peer, and ba is b's.
type pair struct {
	setup
	ctx    context.Context
	a, b   *sennit.Node
	ab, ba *sennit.Peer
}

func (s setup) pair(t testing.TB) *pair {
	t.Helper()
	p := &pair{setup: s, ctx: deadline(t), a: s.node(t), b: s.node(t)}
	p.ab, p.ba = connect(t, p.a, p.b)
	if s.Transport != "" {
		equal(t, "transport", p.ab.Stats().Transport, s.Transport)
	}
	return p
}

// third connects another node to b, and gives its peer and b's.
func (p *pair) third(t testing.TB) (cb, bc *sennit.Peer) { return connect(t, p.node(t), p.b) }

// roundTrip returns when each side has handled all that the other had written.
func (p *pair) roundTrip(t testing.TB) {
	t.Helper()
	for _, peer := range []*sennit.Peer{p.ab, p.ba} {
		_, err := peer.Ping(p.ctx)
		must(t, err)
	}
}

func connect(t testing.TB, a, b *sennit.Node) (ab, ba *sennit.Peer) {
	t.Helper()
	ctx := deadline(t)
	ab, err := a.Dial(ctx, b.Addr())
	must(t, err)
	ba, err = b.Accept(ctx)
	must(t, err)
	return ab, ba
}

// deadline outlasts the test only as far as its clean-up.
func deadline(t testing.TB) context.Context { return within(t, patience) }

// brief is for a call that is expected to wait for ever.
func brief(t testing.TB) context.Context { return within(t, 10*time.Millisecond) }

func within(t testing.TB, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), d)
	t.Cleanup(cancel)
	return ctx
}

func ended() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}

func background(f func() error) <-chan error {
	result := make(chan error, 1)
	go func() { result <- f() }()
	return result
}

// until waits for a state that no call waits for.
func until(t testing.TB, what string, reached func() bool) {
	t.Helper()
	for began := time.Now(); !reached(); time.Sleep(200 * time.Microsecond) {
		if time.Since(began) > patience {
			t.Fatalf("still waiting until %s", what)
		}
	}
}

func awaitDone(t testing.TB, peer *sennit.Peer) {
	t.Helper()
	select {
	case <-peer.Done():
	case <-deadline(t).Done():
		t.Fatalf("the peer is still %v", peer.Health())
	}
}

// pause is finer than time.Sleep.
func pause(d time.Duration) {
	for began := time.Now(); time.Since(began) < d; {
		runtime.Gosched()
	}
}

// payload gives bytes that differ with the seed and with their offset.
func payload(seed, size int) []byte {
	buf := make([]byte, size)
	fill(buf, seed)
	return buf
}

const period = 4099 * 8 // no multiple of a chunk or of a ring

func fill(buf []byte, seed int) {
	var word [8]byte
	at := 0
	for ; at < min(len(buf), period); at += 8 {
		binary.LittleEndian.PutUint64(word[:], (uint64(seed)<<20+uint64(at)+1)*0x9e3779b97f4a7c15+uint64(seed))
		copy(buf[at:], word[:])
	}
	for at < len(buf) {
		at += copy(buf[at:], buf[:at])
	}
}

func verify(buf []byte, seed, size int) error {
	if len(buf) != size {
		return fmt.Errorf("message %d has %d bytes, want %d", seed, len(buf), size)
	}
	head := min(size, period)
	if !bytes.Equal(buf[:head], payload(seed, head)) || !bytes.Equal(buf[head:], buf[:size-head]) {
		return fmt.Errorf("message %d, of %d bytes, has the wrong contents", seed, size)
	}
	return nil
}

// receive takes a message that must be payload(seed, size).
func receive(ctx context.Context, from *sennit.Peer, tag sennit.Tag, seed, size int) error {
	buf := make([]byte, size)
	info, err := from.Recv(ctx, tag, buf)
	if err != nil {
		return fmt.Errorf("receiving message %d, of %d bytes: %w", seed, size, err)
	}
	if want := (sennit.Info{Peer: from, Tag: tag, Len: size}); info != want {
		return fmt.Errorf("received %+v, want %+v", info, want)
	}
	return verify(buf, seed, size)
}

// exchange shows that a connection works in both directions, for both kinds of message.
func exchange(t testing.TB, ab, ba *sennit.Peer) {
	t.Helper()
	const tag = 0xec4a
	ctx := deadline(t)
	for _, size := range []int{small, large} {
		for _, way := range [][2]*sennit.Peer{{ab, ba}, {ba, ab}} {
			send := way[0].StartSend(tag, payload(size, size))
			must(t, receive(ctx, way[1], tag, size, size))
			must(t, errOf(send.Wait(ctx)))
		}
	}
}

func errOf[T any](_ T, err error) error { return err }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func is(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

func as[T error](t testing.TB, err error) T {
	t.Helper()
	typed, ok := errors.AsType[T](err)
	if !ok {
		t.Fatalf("got error %v, want a %T", err, typed)
	}
	return typed
}

func mentions(t testing.TB, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Fatalf("got error %v, want one that mentions %q", err, word)
		}
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}

func pending(t testing.TB, r sennit.Request) {
	t.Helper()
	if info, done, err := r.Test(); done {
		t.Fatalf("the request has completed: %+v, %v", info, err)
	}
}

func nothingWaits(t testing.TB, space *sennit.Space) {
	t.Helper()
	if info, found, err := space.TryPeek(sennit.Match{Ignore: sennit.AnyTag}); found || err != nil {
		t.Fatalf("want no message waiting, got %+v, %v", info, err)
	}
}
