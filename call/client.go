package call

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/base/device"
)

// windowCalls is how many unanswered calls a client has for one name. Each name has its own window,
// so that a busy handler holds up no other.
const windowCalls = 256

// keptRoutes is how many names a client remembers when no call uses them.
const keptRoutes = 1024

// A scratch holds a small request, and then its reply.
type scratch [4096]byte

var scratches = sync.Pool{New: func() any { return new(scratch) }}

// Client calls the handlers of one peer. Its methods are safe from any goroutine. It needs no
// closing.
//
// It has at most 256 unanswered calls and one-way messages for each name. More wait their turn.
type Client struct {
	// MaxReplyBytes bounds what a reply can make this process allocate. Zero means 64 MiB. Set it
	// before the first call.
	MaxReplyBytes int

	space *sennit.Space
	ids   *idPool
	peer  *sennit.Peer

	mu      sync.Mutex
	routes  map[string]*route
	sweepAt int      // the count of routes at which the idle ones are dropped
	oneWay  inFlight // one-way messages that are not yet answered
	failure error    // the first of theirs since the last Flush
}

// A route is a client's state for one handler's name.
type route struct {
	name   string
	hash   sennit.Tag
	window chan struct{} // holds a token for each id in use
	users  atomic.Int64  // calls that have a place in the window, or wait for one
}

// NewClient makes a client for one of node's peers. It sends nothing.
func NewClient(node *sennit.Node, peer *sennit.Peer) *Client {
	e := endpointOf(node)
	return &Client{space: e.space, ids: &e.ids, peer: peer, routes: map[string]*route{}}
}

// Peer gives the peer that the client calls.
func (c *Client) Peer() *sennit.Peer { return c.peer }

// Call runs the named handler with request, and gives its reply. Both slices are the caller's once
// it returns. If the peer has never started a server, the call waits for one. request may be in GPU
// memory; the handler gets it in host memory, as the caller does the reply.
//
// The error is an [*Error] if the server answered, and [ErrOverloaded] if the call could not be
// sent. Otherwise it matches ctx's error, [sennit.ErrPeerLost], [sennit.ErrPeerClosed] or
// [sennit.ErrClosed], and the handler may or may not have run.
func (c *Client) Call(ctx context.Context, name string, request []byte) ([]byte, error) {
	r, id, err := c.begin(ctx, name)
	if err != nil {
		return nil, err
	}
	var timeout time.Duration
	if deadline, ok := ctx.Deadline(); ok {
		timeout = max(1, time.Until(deadline))
	}
	buf := scratches.Get().(*scratch)
	defer scratches.Put(buf)
	if err := c.send(ctx, kindCall|r.hash|id, appendHeader(buf[:0], timeout, name), request); err != nil {
		return nil, c.abandon(r, id, err)
	}
	return c.await(ctx, r, id, buf)
}

// Notify sends a one-way message to the named handler, and does not wait for it to run. A nil
// error means that request is the caller's again; [Client.Flush] says how the message fared.
//
// ctx bounds only the sending, which waits for room in the window and, for a large message, until
// it is this node's next for the handler. The message runs even if this node then closes.
func (c *Client) Notify(ctx context.Context, name string, request []byte) error {
	r, id, err := c.begin(ctx, name)
	if err != nil {
		return err
	}
	buf := scratches.Get().(*scratch)
	if err := c.send(ctx, kindNotify|r.hash|id, appendHeader(buf[:0], 0, name), request); err != nil {
		scratches.Put(buf)
		return c.abandon(r, id, err)
	}
	c.mu.Lock()
	c.oneWay.add()
	c.mu.Unlock()
	go func() {
		_, err := c.await(context.Background(), r, id, buf)
		scratches.Put(buf)
		c.mu.Lock()
		defer c.mu.Unlock()
		c.failure = cmp.Or(c.failure, err)
		c.oneWay.remove()
	}()
	return nil
}

// Flush waits until none of the client's one-way messages is still to be handled. It gives the
// first error that one of them has met since the last Flush, as [Client.Call] would have.
func (c *Client) Flush(ctx context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.oneWay.wait(ctx, &c.mu); err != nil {
		return err
	}
	err := c.failure
	c.failure = nil
	return err
}

// begin takes a place in the name's window, and an id. release gives them back.
func (c *Client) begin(ctx context.Context, name string) (*route, sennit.Tag, error) {
	if err := checkName(name); err != nil {
		return nil, 0, err
	}
	if err := ctx.Err(); err != nil {
		return nil, 0, unanswered(name, err)
	}
	r := c.route(name)
	if err := r.enter(ctx, c.peer); err != nil {
		r.users.Add(-1)
		return nil, 0, unanswered(name, err)
	}
	id, ok := c.ids.take(c.peer)
	if !ok {
		r.leave()
		return nil, 0, unanswered(name, ErrOverloaded)
	}
	return r, id, nil
}

func (c *Client) release(r *route, id sennit.Tag) {
	c.ids.give(c.peer, id)
	r.leave()
}

func (r *route) enter(ctx context.Context, peer *sennit.Peer) error {
	select {
	case r.window <- struct{}{}: // this is quicker than the select below
		return nil
	default:
	}
	select {
	case r.window <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-peer.Done():
		return peer.Err()
	}
}

func (r *route) leave() {
	<-r.window
	r.users.Add(-1)
}

func (c *Client) route(name string) *route {
	c.mu.Lock()
	defer c.mu.Unlock()
	r := c.routes[name]
	if r == nil {
		if len(c.routes) >= max(keptRoutes, c.sweepAt) {
			c.dropIdleRoutes()
		}
		r = &route{name: name, hash: hashName(name), window: make(chan struct{}, windowCalls)}
		c.routes[name] = r
	}
	r.users.Add(1)
	return r
}

func (c *Client) dropIdleRoutes() {
	busy := map[string]*route{}
	for name, r := range c.routes {
		if r.users.Load() > 0 {
			busy[name] = r
		}
	}
	c.routes, c.sweepAt = busy, 2*len(busy)
}

func (c *Client) send(ctx context.Context, tag sennit.Tag, header, data []byte) error {
	if len(header)+len(data) <= cap(header) && !device.Holds(data) {
		return c.space.Send(ctx, c.peer, tag, append(header, data...))
	}
	return c.space.SendParts(ctx, c.peer, tag, header, data)
}

// await receives the answer in the caller's own goroutine, which therefore polls the link itself.
// It sees to it that id is released.
func (c *Client) await(ctx context.Context, r *route, id sennit.Tag, buf *scratch) ([]byte, error) {
	from := sennit.Match{Peer: c.peer, Tag: kindReply | id}
	limit := cmp.Or(c.MaxReplyBytes, defaultMaxBytes)
	var reply []byte
	info, err := c.space.Recv(ctx, from, buf[:])
	switch {
	case err == nil:
		reply = bytes.Clone(buf[:info.Len])
	case !errors.Is(err, sennit.ErrTruncated):
	case info.Len-1 > limit:
		go c.settle(r, id, kindCancel)
		return nil, c.tooLarge(r, info.Len-1, limit)
	default:
		reply, _, err = c.space.RecvNew(ctx, from, info.Len)
	}
	if err != nil {
		return nil, c.abandon(r, id, err)
	}
	c.release(r, id)
	status, data := parseReply(reply)
	if status != statusOK {
		return nil, c.errorFrom(r.name, statusErrors[status], data)
	}
	if len(data) > limit {
		return nil, c.tooLarge(r, len(data), limit)
	}
	return data, nil
}

// abandon gives up on a call that has failed with err, and gives the caller's error.
func (c *Client) abandon(r *route, id sennit.Tag, err error) error {
	kind := kindCancel
	if errors.Is(err, context.DeadlineExceeded) {
		kind = kindExpire
	}
	go c.settle(r, id, kind)
	return unanswered(r.name, err)
}

// settle cancels a call, and discards its late reply. A cancelled send may or may not have arrived,
// so only the server can say when nothing more will come. Until then the call keeps its place in
// the window, which bounds these goroutines, and what a stalled server finds when it wakes.
func (c *Client) settle(r *route, id, kind sennit.Tag) {
	defer c.release(r, id)
	ctx := context.Background()
	// If this fails the peer has gone, and the loop ends after what it left here.
	_, _ = c.space.StartNotice(c.peer, kind|id, nil).Wait(ctx)
	from := sennit.Match{Peer: c.peer, Tag: kindReply | id, Ignore: kindReply ^ kindSettled}
	for {
		m, err := c.space.Claim(ctx, from)
		m.Discard()
		if err != nil || m.Tag&kindMask == kindSettled {
			return
		}
	}
}

func (c *Client) errorFrom(name string, kind error, text []byte) error {
	return &Error{Peer: c.peer.ID(), Name: name, Kind: kind, Text: printable(text)}
}

func (c *Client) tooLarge(r *route, size, limit int) error {
	return c.errorFrom(r.name, ErrTooLarge, fmt.Appendf(nil, "the reply has %d bytes, and MaxReplyBytes is %d", size, limit))
}

func unanswered(name string, err error) error { return fmt.Errorf("calling %q: %w", name, err) }

func checkName(name string) error {
	if name == "" || len(name) > maxNameBytes {
		return fmt.Errorf("a handler's name must have 1 to %d bytes, not %d", maxNameBytes, len(name))
	}
	return nil
}
