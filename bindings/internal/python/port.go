//go:build cgo

package python

import (
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// A port holds the replies for one event loop, or one blocking call. Its pipe holds a byte while
// there are any, though for idle ones only after idleReplyTime.
type port struct {
	mu      sync.Mutex
	pipe    [2]int // Python's, which closes it after the release
	closed  bool
	rung    bool // the pipe holds its byte
	due     bool // a timer is going to ring
	replies []byte
	running map[uint64]*operation // by token
}

// idleReplyTime bounds how long Python keeps the buffers of a posted write after it has finished.
const idleReplyTime = 5 * time.Millisecond

type operation struct {
	cancel  func()
	done    chan struct{}
	lasting bool
}

var ports set[*port]

func newPort(c *call) reply {
	spareProcessor()
	p := &port{pipe: [2]int{int(c.args[0]), int(c.args[1])}, running: map[uint64]*operation{}}
	ports.add(p)
	return reply{objects: []any{p}}
}

func (p *port) begin(token uint64, lasting bool, cancel func()) (finish func(reply)) {
	o := &operation{cancel: cancel, done: make(chan struct{}), lasting: lasting}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.running[token] = o
	return func(r reply) {
		p.mu.Lock()
		defer p.mu.Unlock()
		if !p.closed && !exiting.Load() {
			if p.replies = r.encode(p.replies, token); !r.idle {
				p.ring()
			} else if !p.due {
				p.due = true
				time.AfterFunc(idleReplyTime, p.ringLate)
			}
		}
		delete(p.running, token)
		close(o.done)
	}
}

func (p *port) ring() {
	if !p.rung {
		p.rung = true
		_, _ = unix.Write(p.pipe[1], []byte{0}) // cannot fail: the pipe is empty, and open
	}
}

func (p *port) ringLate() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.due = false; len(p.replies) > 0 && !p.closed && !exiting.Load() {
		p.ring()
	}
}

func (p *port) take() (replies []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.rung {
		p.rung = false
		_, _ = unix.Read(p.pipe[0], []byte{0})
	}
	replies, p.replies = p.replies, nil
	return replies
}

// cancelOperation takes a port, a token, and whether to wait for the reply. It leaves a lasting
// operation alone.
func cancelOperation(c *call) reply {
	p, open := handles.get(c.args[0]).(*port)
	if !open {
		return reply{}
	}
	p.mu.Lock()
	o := p.running[c.args[1]]
	p.mu.Unlock()
	if o != nil && !o.lasting {
		if o.cancel(); c.args[2] != 0 {
			<-o.done
		}
	}
	return reply{}
}

func (p *port) operations() []*operation {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Collect(maps.Values(p.running))
}

func (p *port) release() {
	ports.remove(p)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
}
