package call

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/sennit-go/sennit"
)

const defaultConcurrency = 64

// A Handler answers one call. request is its own to keep. It must not change reply after
// returning it, as that may still be on its way. The reply to a one-way message is dropped. A reply
// may be in GPU memory, which must then last until the server has shut down.
//
// ctx ends when the caller gives up, its deadline passes, its peer goes, or a shutdown runs out of
// time; [context.Cause] says which. For a one-way message, only that last case or the end of this
// node ends it.
type Handler func(ctx context.Context, request []byte) (reply []byte, err error)

type callerKey struct{}

// Caller gives the peer whose call a handler's context belongs to, or nil for another context.
func Caller(ctx context.Context) *sennit.Peer {
	peer, _ := ctx.Value(callerKey{}).(*sennit.Peer)
	return peer
}

// An Option says how a handler's calls are run. The zero Option changes nothing.
type Option struct{ concurrency int }

// Concurrency lets n of the handler's calls run at once, in place of 64. Others wait, and their
// peers take turns. It panics if n is less than 1.
func Concurrency(n int) Option {
	if n < 1 {
		panic(fmt.Sprintf("call: a concurrency of %d would run nothing", n))
	}
	return Option{concurrency: n}
}

// Serial runs the handler's calls and one-way messages one at a time, and each peer's in the order
// sent, as an actor does. State that only this handler uses needs no lock.
func Serial() Option { return Concurrency(1) }

// Config sets up a server. A field that is zero takes its default.
type Config struct {
	// MaxRequestBytes bounds what one request can make the server allocate. The default is 64 MiB.
	MaxRequestBytes int

	// Logger is told of each panic in a handler, with its stack. With none, nothing is printed.
	Logger *slog.Logger
}

// Server answers the calls of all of a node's peers. Its methods are safe from any goroutine.
type Server struct {
	endpoint *endpoint
	config   Config

	// The endpoint's lock guards these.
	handlers  map[sennit.Tag]*handler // by the hashes of their names
	tasks     inFlight
	shutdowns int // under way
}

// NewServer makes a server for node. Give it its handlers, then start it.
func NewServer(node *sennit.Node, config Config) *Server {
	config.MaxRequestBytes = cmp.Or(config.MaxRequestBytes, defaultMaxBytes)
	return &Server{endpoint: endpointOf(node), config: config, handlers: map[sennit.Tag]*handler{}}
}

// Handle adds a handler, before or after [Server.Start]. It panics if serve is nil, or if the name
// is taken or does not have 1 to 255 bytes.
func (s *Server) Handle(name string, serve Handler, options ...Option) {
	if err := checkName(name); err != nil {
		panic("call: " + err.Error())
	}
	if serve == nil {
		panic(fmt.Sprintf("call: the handler %q is nil", name))
	}
	h := &handler{server: s, name: name, serve: serve, limit: defaultConcurrency}
	for _, option := range options {
		h.limit = cmp.Or(option.concurrency, h.limit)
	}
	s.endpoint.mu.Lock()
	defer s.endpoint.mu.Unlock()
	hash := hashName(name)
	if other := s.handlers[hash]; other != nil {
		panic(fmt.Sprintf("call: the name %q clashes with the handler %q", name, other.name))
	}
	s.handlers[hash] = h
}

// Start begins to serve, in the background. Calls that came before the node's first server have
// waited for it. A node has one server at a time, so Start fails while one runs: after
// [Server.Shutdown], this one or another can be started.
func (s *Server) Start() error {
	e := s.endpoint
	if _, _, err := e.space.TryPeek(toServer); err != nil { // the node has closed
		return fmt.Errorf("starting a server: %w", err)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	switch {
	case e.server != nil:
		return errors.New("the node has a running server already")
	case s.shutdowns > 0:
		return errors.New("the server is still shutting down")
	}
	e.server = s
	if e.drain == nil {
		e.drain = newDrain()
		go e.read()
	}
	return nil
}

// Shutdown refuses new calls, with [ErrShutdown], and waits for all those that have reached the
// node. A nil error means that their replies have been sent; closing the node then loses none of
// them. The node and its peers stay open.
//
// If ctx ends first, Shutdown refuses the queued calls too, cancels the running ones, and returns
// without waiting for them. A handler that calls it would wait for itself: use another goroutine.
func (s *Server) Shutdown(ctx context.Context) error {
	e := s.endpoint
	e.mu.Lock()
	defer e.mu.Unlock()
	s.shutdowns++
	if e.server == s {
		e.stopIntake(ctx)
	}
	err := s.tasks.wait(ctx, &e.mu)
	s.shutdowns--
	left := s.tasks.count
	if err == nil || left == 0 {
		return nil
	}
	for _, c := range e.callers {
		e.stopTasks(c, statusShutdown, ErrShutdown, func(t *task) bool { return t.queue.handler.server == s })
	}
	return fmt.Errorf("shutting down, with calls unfinished (%d): %w", left, err)
}
