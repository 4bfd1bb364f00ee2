package call

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/base/shrink"
)

const (
	// maxPeerCalls bounds a node's unanswered calls to one peer. Both sides enforce it.
	maxPeerCalls = 16384
	// maxPeerNotes bounds the refusals and settlements that wait for a peer to take them. A call has
	// at most one of each, so only a peer that ignores maxPeerCalls comes near it.
	maxPeerNotes = 4 * maxPeerCalls
)

// endpoints has each open node that has had a server.
var endpoints = struct {
	sync.Mutex
	of map[*sennit.Node]*endpoint
}{of: map[*sennit.Node]*endpoint{}}

// An endpoint is the serving side of a node. It outlives servers, so that a call between two of
// them is refused and does not hang.
//
// One goroutine at a time is its reader. The reader claims every message at once, and waits for no
// peer, so a full queue holds up no cancellation and no other handler.
type endpoint struct {
	node  *sennit.Node
	space *sennit.Space

	mu          sync.Mutex // also guards all callers, lines, jobs and handlers
	server      *Server    // nil after a shutdown
	started     bool
	callers     map[*sennit.Peer]*caller
	callersPeak int
	relief      relief
	cutoff      cutoff
}

// A caller is a peer, as the server sees it.
type caller struct {
	peer     *sennit.Peer
	ctx      context.Context
	jobs     map[sennit.Tag]*job // by id
	lines    map[*handler]*line  // those that have jobs
	jobsPeak int
	spare    *line
	held     int // jobs, including those whose id has been used again
	gone     bool

	unsentNotes int              // those that the node could not take at once
	notes       []sennit.Request // of those, the ones that collectNotes has yet to take
}

func endpointOf(node *sennit.Node) (*endpoint, error) {
	endpoints.Lock()
	defer endpoints.Unlock()
	space := openSpace(node)
	if _, _, err := space.TryPeek(toServer); err != nil {
		return nil, err
	}
	e := endpoints.of[node]
	if e == nil {
		e = &endpoint{node: node, space: space, callers: map[*sennit.Peer]*caller{}}
		e.cutoff.arm()
		endpoints.of[node] = e
	}
	return e, nil
}

// read is the reader, until the node closes or another goroutine takes the role.
func (e *endpoint) read() {
	for {
		m, err := e.space.Claim(e.cutoff.due, toServer)
		if err != nil && e.cutoff.due.Err() != nil {
			e.cutOff()
			continue
		} else if err != nil {
			e.close(err)
			return
		}
		e.mu.Lock()
		j := e.dispatch(m)
		if j != nil {
			e.lend(j)
		}
		e.mu.Unlock()
		if j != nil && !e.run(j) {
			return
		}
	}
}

func (e *endpoint) close(cause error) {
	endpoints.Lock()
	delete(endpoints.of, e.node)
	endpoints.Unlock()
	e.mu.Lock()
	defer e.mu.Unlock()
	e.server = nil
	close(e.cutoff.done) // for good, as there is no reader any more
	e.stopAll(statusShutdown, cause, func(*job) bool { return true })
}

// dispatch acts on a message, and gives a job for the reader to run, if one can start.
func (e *endpoint) dispatch(m sennit.Message) *job {
	c := e.caller(m.Peer)
	defer e.forget(c)
	switch kind := m.Tag & kindMask; kind {
	case kindCall, kindNotify:
		return e.admit(c, m)
	default:
		m.Discard()
		e.cancel(c, m.Tag&idMask, kind)
		return nil
	}
}

func (e *endpoint) admit(c *caller, m sennit.Message) *job {
	id, oneWay := m.Tag&idMask, m.Tag&kindMask == kindNotify
	// A caller that has its reply may use the id again before the send's end is noticed here.
	old := c.jobs[id]
	if old != nil && old.state != answering || c.gone && !oneWay { // no answer could reach the right caller
		m.Discard()
		return nil
	}
	h, refusal, text := e.screen(c, m)
	if h == nil {
		m.Discard()
		e.note(c, kindReply|id, append([]byte{byte(refusal)}, text...))
		return nil
	}
	j := &job{id: id, oneWay: oneWay, message: m, arrived: time.Now(), line: c.line(h)}
	c.jobs[id] = j
	c.held++
	h.server.jobs.add()
	j.line.jobs++
	j.line.push(j)
	e.advance(j.line)
	return e.next(h)
}

// screen gives a request's handler, or else the reason to refuse it.
func (e *endpoint) screen(c *caller, m sennit.Message) (*handler, status, string) {
	if e.server == nil {
		return nil, statusShutdown, ""
	}
	h := e.server.handler(m.Tag)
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
	j := c.jobs[id]
	if j == nil {
		e.note(c, kindSettled|id, nil)
		return
	}
	cause := context.Canceled
	if kind == kindExpire {
		cause = context.DeadlineExceeded
	}
	l := j.line
	j.abandoned = true
	e.stop(j, statusCanceled, cause)
	e.pump(l)
}

// note sends a small message with no waiting. A peer that leaves too many untaken loses the rest.
func (e *endpoint) note(c *caller, tag sennit.Tag, message []byte) {
	if c.unsentNotes >= maxPeerNotes {
		return
	}
	send := e.space.StartNotice(c.peer, tag, message)
	if _, done, _ := send.Test(); done { // it fails only if the peer has gone
		return
	}
	c.notes = append(c.notes, send)
	if c.unsentNotes++; c.unsentNotes == 1 {
		go e.collectNotes(c)
	}
}

// collectNotes runs only while there are some. It takes them in batches, to keep up with the reader.
func (e *endpoint) collectNotes(c *caller) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for c.unsentNotes > 0 {
		batch := c.notes
		c.notes = nil
		e.mu.Unlock()
		_ = sennit.WaitAll(context.Background(), batch)
		e.mu.Lock()
		c.unsentNotes -= len(batch)
	}
}

func (e *endpoint) caller(peer *sennit.Peer) *caller {
	c := e.callers[peer]
	if c != nil {
		return c
	}
	c = &caller{
		peer:  peer,
		ctx:   context.WithValue(context.Background(), callerKey{}, peer),
		jobs:  map[sennit.Tag]*job{},
		lines: map[*handler]*line{},
		gone:  peer.Err() != nil,
	}
	if e.callers[peer] = c; !c.gone {
		go e.outlive(c)
	}
	return c
}

// outlive ends a peer's calls when it goes. Its one-way messages need nobody to answer to.
func (e *endpoint) outlive(c *caller) {
	<-c.peer.Done()
	e.mu.Lock()
	defer e.mu.Unlock()
	c.gone = true
	e.stopSome(c, statusCanceled, c.peer.Err(), func(j *job) bool { return !j.oneWay })
	e.forget(c)
}

func (e *endpoint) forget(c *caller) {
	if c.gone && c.held == 0 && e.callers[c.peer] == c {
		shrink.Delete(&e.callers, c.peer, &e.callersPeak)
	}
}

func (e *endpoint) stopAll(why status, cause error, chosen func(*job) bool) {
	for _, c := range e.callers {
		e.stopSome(c, why, cause, chosen)
	}
}

// stopSome starts nothing until it has stopped them all.
func (e *endpoint) stopSome(c *caller, why status, cause error, chosen func(*job) bool) {
	for _, j := range c.jobs {
		if chosen(j) {
			e.stop(j, why, cause)
		}
	}
	for _, l := range c.lines {
		e.pump(l)
	}
}
