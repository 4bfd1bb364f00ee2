package recovery

import (
	"context"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/job/roster"
	"github.com/sennit-go/sennit/internal/node"
)

// An outbox sends control messages.
type outbox struct {
	w      *World
	queues map[*roster.Member]*queue // of the members that have posted messages under way
	sent   map[*roster.Member]uint64
}

type queue struct {
	requests []sennit.Request
	emptied  chan struct{}
	onlyNews bool
}

// post starts to send a message, and dials if need be. If the member has gone, the message is dropped.
func (o *outbox) post(to *roster.Member, c control) { o.postText(to, c, c.encode()) }

// postText is post for a message that has been encoded.
func (o *outbox) postText(to *roster.Member, c control, text []byte) {
	if o.w.leave.stage >= quiet && c.Abort == nil || o.w.leave.open.Err() != nil {
		return
	}
	request := o.w.control.StartSend(to.RouteLocked(), tagControl, text)
	o.w.expectSoon()
	o.sent[to]++
	if q := o.queues[to]; q != nil {
		q.requests, q.onlyNews = append(q.requests, request), q.onlyNews && c.isNews()
		return
	}
	q := &queue{[]sennit.Request{request}, make(chan struct{}), c.isNews()}
	o.queues[to] = q
	o.w.Background.Go(func() {
		o.w.Lock()
		defer o.w.Unlock()
		for ; len(q.requests) > 0; q.requests = q.requests[1:] {
			first := q.requests[0]
			o.w.Unlock()
			_, _ = first.Wait(o.w.Running) // whoever watches the member learns of a failure
			o.w.Lock()
		}
		delete(o.queues, to)
		close(q.emptied)
	})
}

// await waits until the messages that have been posted to these members have gone out.
func (o *outbox) await(ctx context.Context, wanted func(*roster.Member) bool) {
	var emptied []chan struct{}
	o.w.Lock()
	for m, q := range o.queues {
		if wanted(m) {
			emptied = append(emptied, q.emptied)
		}
	}
	o.w.Unlock()
	awaitAll(ctx, emptied...)
}

func everyMember(*roster.Member) bool { return true }

func awaitAll(ctx context.Context, all ...chan struct{}) {
	for _, each := range all {
		select {
		case <-each:
		case <-ctx.Done():
		}
	}
}

// hasUserSends reports whether sends of the program's, and not only control messages, wait for the member's dial.
func (o *outbox) hasUserSends(m *roster.Member) bool {
	posted := 0
	if q := o.queues[m]; q != nil {
		posted = len(q.requests)
	}
	return m.StandIn() != nil && (*node.Peer)(m.StandIn()).Sending() > posted
}

// tell sends a message to a member that is connected, and reports whether that has received it. So it
// leaves nothing for Leave to wait for, or to report as lost. A member that an agreement has gone on
// without is told nothing, or it could take the exits of the others for a majority of its own.
func (o *outbox) tell(ctx context.Context, to *roster.Member, c control) bool {
	o.w.Lock()
	willing := to.Adopt() && !o.w.exits.dropped.Has(to.Rank)
	o.w.Unlock()
	return willing && o.sendSync(ctx, to, tagControl, c.encode())
}

// sendSync reports whether a member, which must have a peer, has received the payload. Only its caller learns of a
// failure, even if the node has begun to close meanwhile, as it can while a smaller group is still being left.
func (o *outbox) sendSync(ctx context.Context, to *roster.Member, tag sennit.Tag, payload []byte) bool {
	o.w.Lock()
	o.sent[to]++
	o.w.Unlock()
	return (*node.Space)(o.w.control).SendAs(ctx, node.Synchronous|node.BestEffort, (*node.Peer)(to.Peer()), uint64(tag), payload, nil) == nil
}
