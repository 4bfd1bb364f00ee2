package call_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/call"
)

const patience = 30 * time.Second

// "shm,tcp" is shared memory wherever the system has it.
var transports = []string{"shm,tcp", "tcp"}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got %v, want %v", err, want)
	}
}

func bounded(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	t.Cleanup(cancel)
	return ctx
}

func newNode(t testing.TB, config sennit.Config) *sennit.Node {
	node, err := sennit.New(config)
	must(t, err)
	t.Cleanup(func() {
		for _, peer := range node.Peers() {
			peer.Abort()
		}
		_ = node.Close(bounded(t)) // the tests of closing have checked its result
	})
	return node
}

// A rig is a started server that has "echo", and a client of it on another node.
type rig struct {
	ctx         context.Context
	transport   string
	front, back *sennit.Node // the client's, and the server's
	server      *call.Server
	client      *call.Client
}

func newRig(t *testing.T, transport string, serverConfig call.Config) *rig {
	r := &rig{ctx: bounded(t), transport: transport, back: newNode(t, config(transport))}
	r.server = call.NewServer(r.back, serverConfig)
	r.server.Handle("echo", echo)
	must(t, r.server.Start())
	r.front, r.client = r.dial(t)
	return r
}

func (r *rig) dial(t *testing.T) (*sennit.Node, *call.Client) {
	node := newNode(t, config(r.transport))
	peer, err := node.Dial(r.ctx, r.back.Addr())
	must(t, err)
	return node, call.NewClient(node, peer)
}

func eachTransport(t *testing.T, test func(*testing.T, *rig)) {
	for _, transport := range transports {
		t.Run(transport, func(t *testing.T) { test(t, newRig(t, transport, call.Config{})) })
	}
}

// sync returns once the server has seen all that the client's node sent before.
func (r *rig) sync(t *testing.T) {
	t.Helper()
	_, err := r.client.Call(r.ctx, "echo", nil)
	must(t, err)
}

func start(ctx context.Context, client *call.Client, name string, request []byte) <-chan error {
	result := make(chan error, 1)
	go func() {
		_, err := client.Call(ctx, name, request)
		result <- err
	}()
	return result
}

func take[T any](t *testing.T, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(patience):
		t.Fatal("nothing came")
	}
	return value
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for end := time.Now().Add(patience); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(end) {
			t.Fatalf("it never happened that %s", what)
		}
	}
}

// A gate is a handler that echoes once it is opened, and fails if its context ends first.
type gate struct {
	entered chan string
	ended   chan error // the context's cause
	open    chan struct{}
}

func (r *rig) gate(name string, options ...call.Option) *gate {
	g := &gate{entered: make(chan string, 20000), ended: make(chan error, 20000), open: make(chan struct{})}
	r.server.Handle(name, func(ctx context.Context, request []byte) ([]byte, error) {
		g.entered <- string(request)
		select {
		case <-g.open:
			return request, nil
		case <-ctx.Done():
			g.ended <- context.Cause(ctx)
			return nil, ctx.Err()
		}
	}, options...)
	return g
}
