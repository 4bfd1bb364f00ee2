package wireup

import (
	"context"
	"errors"
	"sync"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/boot/directory"
)

// A relay stands in for the root on one host. It is run by a rank, whose client leads to the real root.
type relay struct {
	client  *Client
	space   *sennit.Space
	job     string        // the digest of its identity
	found   chan struct{} // closed when it has reached the root
	over    chan struct{} // once it is closed, nothing below changes
	arrived chan struct{} // signals a change to held
	failure chan error    // the first reason to end the wire-up

	mu      sync.Mutex
	ended   bool
	present map[int]bool
	waiting map[*sennit.Peer]request
	held    []request // for the next batch
}

// relay runs this host's relay on a node, which it closes, and joins as its own rank.
func (c *Client) relay(ctx context.Context, way Way, node *sennit.Node, job string) (*directory.Table, error) {
	r := &relay{
		client: c, space: node.Space(spaceName), job: job,
		found: make(chan struct{}), over: make(chan struct{}), arrived: make(chan struct{}, 1), failure: make(chan error, 1),
		present: map[int]bool{c.Rank: true}, waiting: map[*sennit.Peer]request{},
	}
	var work sync.WaitGroup
	work.Go(func() { _ = answerRequests(r.space, r.handle) }) // it ends when the node is closed
	defer work.Wait()
	defer CloseNode(node)
	root, err := way.Reach(ctx)
	if err != nil {
		r.end()
		return nil, err
	}
	close(r.found)

	forwarding, stop := context.WithCancel(context.WithoutCancel(ctx))
	work.Go(func() { r.forward(forwarding, root) })
	a, err := c.await(ctx, root, "the root", r.request(), func(ctx context.Context) { r.answerRollCall(ctx, root) })
	stop()
	r.end()
	var table *directory.Table
	if err == nil {
		table, err = c.conclude(ctx, root, a)
	}
	if table == nil && (a.data == nil || a.Status == statusComplete || a.Status == statusRollCall) {
		a.data = encode(failed(err))
	}
	r.announce(ctx, a.data, table)
	return table, err
}

func (r *relay) request() request {
	own := r.client.request()
	own.Relay = true
	return own
}

func (r *relay) handle(from *sennit.Peer, kind sennit.Tag, q request) *answer {
	if kind == tagAsk && q.Job == r.job {
		return r.greet(from)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	_, waits := r.waiting[from]
	switch {
	case kind == tagPublish || r.ended && waits:
		return nil
	case r.ended || q.Job != r.job || q.Rank < 0 || q.Rank >= r.client.Size:
		return &answer{Status: statusOtherJob}
	}
	if !waits { // a tagGiveUp may be handled before its tagRegister
		r.waiting[from] = q
		r.add(from, q)
	}
	if kind == tagGiveUp {
		r.fail(gaveUp(q))
	}
	return nil
}

// greet keeps a rank from registering until the root has been reached.
func (r *relay) greet(from *sennit.Peer) *answer {
	select {
	case <-r.found:
	default:
		_ = r.space.Send(context.Background(), from, tagAnswer, encode(answer{Status: statusSearching, Relay: r.client.Rank})) // it may have gone
		select {
		case <-r.found:
		case <-r.over:
		case <-from.Done():
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ended {
		return &answer{Status: statusOtherJob}
	}
	return &answer{Status: statusOpen, Relay: r.client.Rank}
}

// add needs the lock.
func (r *relay) add(from *sennit.Peer, q request) {
	if r.present[q.Rank] {
		r.fail(claimedTwice(q.Rank))
		return
	}
	r.present[q.Rank], r.held = true, append(r.held, q)
	select {
	case r.arrived <- struct{}{}:
	default:
	}
	go func() {
		select {
		case <-from.Done():
			if !errors.Is(from.Err(), sennit.ErrPeerClosed) { // a rank says goodbye only once it has an answer
				r.fail(wentAway(q.Rank, from.Err()))
			}
		case <-r.over:
		}
	}()
}

func (r *relay) fail(cause error) {
	select {
	case r.failure <- cause:
	default:
	}
}

func (r *relay) end() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.ended = true
	close(r.over)
}

// announce passes the last answer on. table is nil unless that holds one.
func (r *relay) announce(ctx context.Context, data []byte, table *directory.Table) {
	ctx, cancel := outlast(ctx, grace)
	defer cancel()
	var sends sync.WaitGroup
	for peer, q := range r.waiting {
		sends.Go(func() {
			switch {
			case table == nil:
				tell(ctx, r.space, peer, data)
			case table.ID(q.Rank) != q.Member.ID: // it came too late, perhaps for the next job of this identity
				tell(ctx, r.space, peer, encode(answer{Status: statusOtherJob}))
			default:
				tellIfLeftOut(ctx, r.space, peer, data)
			}
		})
	}
	sends.Wait()
}
