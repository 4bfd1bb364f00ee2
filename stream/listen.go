package stream

import (
	"context"
	"fmt"

	"github.com/sennit-go/sennit"
)

// Listener takes the streams that any peer opens to one name on a node.
type Listener struct {
	endpoint *endpoint
	name     string
	config   Config
	backlog  chan *Stream // sent to with endpoint.mu held
	done     chan struct{}
	err      error // set before done is closed
}

// Listen is [Config.Listen] with the defaults.
func Listen(node *sennit.Node, name string) (*Listener, error) { return Config{}.Listen(node, name) }

// Listen takes a name, of up to 255 bytes, until [Listener.Close]. The node itself need not listen:
// either end of a peer can open streams to the other.
func (c Config) Listen(node *sennit.Node, name string) (*Listener, error) {
	c, err := c.resolve(name)
	if err != nil {
		return nil, err
	}
	e := endpointOf(node)
	defer e.start() // last, so that the opens which have waited for a node's first listener find it
	if hello, _, err := e.space.TryPeek(sennit.Match{Tag: tagHello}); err != nil && hello.Peer == nil {
		return nil, err // the node has closed
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.err != nil {
		return nil, e.err
	}
	if e.listeners[name] != nil {
		return nil, fmt.Errorf("listening for %q: %w", name, ErrInUse)
	}
	l := &Listener{endpoint: e, name: name, config: c, backlog: make(chan *Stream, c.Backlog), done: make(chan struct{})}
	e.listeners[name] = l
	return l, nil
}

// Accept gives the next stream, even if the other side has closed it since.
func (l *Listener) Accept(ctx context.Context) (*Stream, error) {
	select {
	case s := <-l.backlog:
		return s, nil
	case <-l.done:
		return nil, l.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Close frees the name, and aborts the streams that nobody has accepted. The others stay open.
func (l *Listener) Close() {
	l.endpoint.mu.Lock()
	l.stop(ErrClosed)
	l.endpoint.mu.Unlock()
	for {
		select {
		case s := <-l.backlog:
			s.Abort()
		default:
			return
		}
	}
}

func (l *Listener) stop(err error) {
	if l.err == nil {
		l.err = err
		delete(l.endpoint.listeners, l.name)
		close(l.done)
	}
}

// Open is [Config.Open] with the defaults.
func Open(ctx context.Context, node *sennit.Node, peer *sennit.Peer, name string) (*Stream, error) {
	return Config{}.Open(ctx, node, peer, name)
}

// Open opens a stream to the listener with this name on one of the node's peers. It takes a round
// trip, and does not wait for [Listener.Accept].
//
// With no such listener it fails with [ErrRefused]. But a node that has never used this package
// answers nothing, so Open waits for its first use, or for ctx to end.
func (c Config) Open(ctx context.Context, node *sennit.Node, peer *sennit.Peer, name string) (*Stream, error) {
	c, err := c.resolve(name)
	if err != nil {
		return nil, err
	}
	if peer == nil {
		return nil, fmt.Errorf("opening %q: the peer is nil", name)
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	e := endpointOf(node)
	e.start()
	m := e.muxOf(peer)
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case m.err != nil:
		return nil, m.err
	case m.queuedControl > maxQueuedControl/2:
		return nil, fmt.Errorf("%w: the peer has not taken the earlier opens", ErrRefused)
	case m.opened == 0:
		m.enqueue(queuedFrame{request: e.space.StartNotice(peer, tagHello, nil)})
	}
	m.opened++
	s := m.newStream(m.opened<<1, name, c)
	err = m.send(kindOpen, s.id, s.ours.encode(), []byte(name))
	for err == nil && !s.accepted() {
		if s.err != nil {
			err = s.err
		} else {
			err = s.await(ctx, s.writable, nil)
		}
	}
	if err != nil {
		s.abort()
		return nil, err
	}
	return s, nil
}
