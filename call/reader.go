package call

import (
	"context"
	"fmt"
	"time"

	"github.com/sennit-go/sennit"
)

// read is the endpoint's reader, until the node closes or another goroutine takes over the role. It
// takes the lock itself. The reader claims every message at once and waits for no peer, so a full queue
// holds up no cancellation and no other handler.
func (e *endpoint) read() {
	for {
		m, err := e.space.Claim(e.drain.requested, toServer)
		if err != nil && e.drain.requested.Err() != nil {
			e.admitRest()
			continue
		} else if err != nil {
			e.close(err)
			return
		}
		e.mu.Lock()
		t := e.dispatch(m)
		if t != nil {
			e.handOff(t)
		}
		e.mu.Unlock()
		if t != nil && !e.run(t) {
			return
		}
	}
}

// close takes the lock, and ends everything because the node has closed.
func (e *endpoint) close(cause error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.server = nil
	close(e.drain.done) // it stays closed, as there is no reader to wait for any more
	for _, c := range e.callers {
		e.stopTasks(c, statusShutdown, cause, func(*task) bool { return true })
	}
}

// A drain is a shutdown's request that the reader admit the messages that have reached the node, and
// then refuse the rest. The sender of such a message may have left, so it must not be refused. Only
// the reader may claim them, as a second goroutine would upset their order.
type drain struct {
	requested context.Context // ends to interrupt the reader
	request   context.CancelFunc
	limit     context.Context // the shutdown's, which ends the drain if a peer never pauses
	done      chan struct{}
}

func newDrain() *drain {
	requested, request := context.WithCancel(context.Background())
	return &drain{requested: requested, request: request, done: make(chan struct{})}
}

// stopIntake requests a drain, and releases the lock while it waits for that.
func (e *endpoint) stopIntake(limit context.Context) {
	d := e.drain
	d.limit = limit
	d.request()
	e.mu.Unlock()
	<-d.done
	e.mu.Lock()
}

// admitRest takes the lock and does a drain. No call is answered meanwhile, so the clients' windows
// fill and bring it to an end.
func (e *endpoint) admitRest() {
	e.mu.Lock()
	defer e.mu.Unlock()
	for more := true; more; more = e.drain.limit.Err() == nil {
		m, found, _ := e.space.TryClaim(toServer) // the next Claim gives any error
		if !found {
			break
		}
		if t := e.dispatch(m); t != nil {
			go e.run(t)
		}
	}
	close(e.drain.done)
	e.server, e.drain = nil, newDrain()
}

// dispatch acts on a message, and gives a task for the reader to run, if one can start.
func (e *endpoint) dispatch(m sennit.Message) *task {
	c := e.caller(m.Peer)
	defer e.forgetIfGone(c)
	kind := m.Tag & kindMask
	if kind == kindCall || kind == kindNotify {
		return e.admit(c, m)
	}
	m.Discard()
	e.cancel(c, m.Tag&idMask, kind)
	return nil
}

func (e *endpoint) admit(c *caller, m sennit.Message) *task {
	id, oneWay := m.Tag&idMask, m.Tag&kindMask == kindNotify
	// A caller that has its reply may use the id again before the end of that send is noticed here.
	old := c.tasks[id]
	if old != nil && old.state != answering || c.gone && !oneWay { // no answer could reach the right caller
		m.Discard()
		return nil
	}
	h, refusal, text := e.findHandler(c, m)
	if h == nil {
		m.Discard()
		e.sendNotice(c, kindReply|id, append([]byte{byte(refusal)}, text...))
		return nil
	}
	q := c.queue(h)
	t := &task{id: id, oneWay: oneWay, message: m, arrived: time.Now(), queue: q}
	c.tasks[id] = t
	c.held++
	h.server.tasks.add()
	q.held++
	q.waiting.Push(&t.link, t)
	e.advance(q)
	return e.next(h)
}

// findHandler gives a request's handler, or else the reason to refuse it.
func (e *endpoint) findHandler(c *caller, m sennit.Message) (*handler, status, string) {
	if e.server == nil {
		return nil, statusShutdown, ""
	}
	h := e.server.handlers[m.Tag&hashMask]
	if h == nil {
		return nil, statusUnknown, ""
	}
	if size, limit := m.Len-fixedBytes-len(h.name), e.server.config.MaxRequestBytes; size > limit {
		return nil, statusTooLarge, fmt.Sprintf("the request has %d bytes, and MaxRequestBytes is %d", size, limit)
	}
	if c.held >= maxPeerCalls {
		return nil, statusOverloaded, ""
	}
	return h, statusOK, ""
}

func (e *endpoint) cancel(c *caller, id, kind sennit.Tag) {
	t := c.tasks[id]
	if t == nil {
		e.sendNotice(c, kindSettled|id, nil)
		return
	}
	cause := context.Canceled
	if kind == kindExpire {
		cause = context.DeadlineExceeded
	}
	t.abandoned = true
	e.stop(t, statusCanceled, cause)
	e.schedule(t.queue)
}
