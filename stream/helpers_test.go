package stream_test

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"runtime"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/testing/testkit"
	"github.com/sennit-go/sennit/stream"
)

const (
	secret      = testkit.Secret
	patience    = time.Minute
	windowBytes = 128 << 10
)

var transports = func() []string {
	if runtime.GOOS == "linux" {
		return []string{"shm", "tcp"}
	}
	return []string{"tcp"}
}()

func TestMain(m *testing.M) {
	if transport := os.Getenv(childVariable); transport != "" {
		echoChild(transport)
		return
	}
	goleak.VerifyTestMain(m)
}

// A pair is a client that has dialled a server, which listens for "test".
type pair struct {
	testing.TB
	ctx            context.Context
	client, server *sennit.Node
	peer           *sennit.Peer
	listener       *stream.Listener
	config         stream.Config
}

func newPair(t testing.TB, nodes sennit.Config, config stream.Config) *pair {
	return newPairOf(t, sennit.New, nodes, config)
}

func newPairOf(t testing.TB, newNode func(sennit.Config) (*sennit.Node, error), nodes sennit.Config, config stream.Config) *pair {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	t.Cleanup(cancel)
	p := &pair{TB: t, ctx: ctx, config: config}
	nodes.Listen, nodes.Secret = "127.0.0.1:0", secret
	var err error
	for _, node := range []**sennit.Node{&p.client, &p.server} {
		made, err := newNode(nodes)
		p.check(err)
		t.Cleanup(func() {
			if t.Failed() {
				cancel()
			}
			_ = made.Close(ctx)
		})
		*node = made
	}
	p.listener, err = config.Listen(p.server, "test")
	p.check(err)
	p.peer, err = p.client.Dial(ctx, p.server.Addr())
	p.check(err)
	return p
}

func overEach(t *testing.T, config stream.Config, test func(*pair)) {
	for _, transport := range transports {
		t.Run(transport, func(t *testing.T) { test(newPair(t, sennit.Config{Transports: transport}, config)) })
	}
}

func (p *pair) check(err error) {
	p.Helper()
	if err != nil {
		p.Fatal(err)
	}
}

func (p *pair) want(err, target error) {
	p.Helper()
	if !errors.Is(err, target) {
		p.Fatalf("got %v, want %v", err, target)
	}
}

func (p *pair) open() (near, far *stream.Stream) {
	p.Helper()
	near, err := p.config.Open(p.ctx, p.client, p.peer, "test")
	p.check(err)
	far, err = p.listener.Accept(p.ctx)
	p.check(err)
	return near, far
}

func (p *pair) wantRead(s *stream.Stream, want ...[]byte) [][]byte {
	p.Helper()
	got, err := s.Read(p.ctx)
	p.check(err)
	if len(got) != len(want) {
		p.Fatalf("got %d parts, want %d", len(got), len(want))
	}
	for i := range got {
		if !bytes.Equal(got[i], want[i]) {
			p.Fatalf("part %d differs: got %d bytes, want %d", i, len(got[i]), len(want[i]))
		}
	}
	return got
}

func (p *pair) wantReadError(s *stream.Stream, target error) {
	p.Helper()
	_, err := s.Read(p.ctx)
	p.want(err, target)
}

func (p *pair) wantDone(s *stream.Stream, target error) {
	p.Helper()
	select {
	case <-s.Done():
		p.want(s.Err(), target)
	case <-p.ctx.Done():
		p.Fatal("the stream has not ended")
	}
}

// awaitClosing waits until the server has begun to close the client's peer.
func (p *pair) awaitClosing() {
	p.Helper()
	p.want(p.client.Space("").SendSync(p.ctx, p.peer, 0, nil), sennit.ErrPeerClosed)
}

// soon gives a context for a call that is meant to wait for ever.
func (p *pair) soon() context.Context {
	ctx, cancel := context.WithTimeout(p.ctx, 20*time.Millisecond)
	p.Cleanup(cancel)
	return ctx
}

func start(f func() error) <-chan error {
	result := make(chan error, 1)
	go func() { result <- f() }()
	return result
}

func random(sizes ...int) (parts [][]byte) {
	source := rand.NewChaCha8([32]byte{byte(len(sizes))})
	for _, size := range sizes {
		part := make([]byte, size)
		_, _ = source.Read(part)
		parts = append(parts, part)
	}
	return parts
}
