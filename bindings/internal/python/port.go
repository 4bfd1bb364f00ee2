//go:build cgo

package python

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/sennit-go/sennit/internal/base/sys"
)

// A port holds the replies for one event loop, or one blocking call. Its flag is raised while there
// are any, though for lazy ones only after lazyReplyTime.
type port struct {
	mu       sync.Mutex
	flag     *sys.Flag // nil once Python has released the port
	raised   bool
	timerSet bool // to raise the flag for lazy replies
	replies  []byte
	running  map[uint64]*operation // by token
}

// lazyReplyTime bounds how long Python keeps the buffers of a posted write after it has finished.
const lazyReplyTime = 5 * time.Millisecond

var ports set[*port]

// newPort gives a handle, and the descriptor to watch.
func newPort(*command) reply {
	flag, err := sys.NewFlag()
	if err != nil {
		return failed(err)
	}
	p := &port{flag: flag, running: map[uint64]*operation{}}
	ports.add(p)
	return reply{objects: []any{p}, words: []uint64{uint64(flag.FD())}}
}

// An operation is a call that has yet to give its reply.
type operation struct {
	*command
	cancel func()
	done   chan struct{} // closed once the reply is in the port
	timer  *time.Timer   // for the time-out of one that has no goroutine, or nil
}

// begin starts an operation. It must be finished once, and soon after cancel has been called.
func (c *command) begin(cancel func()) *operation {
	o := &operation{command: c, cancel: cancel, done: make(chan struct{})}
	if p := c.port; p != nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.running[c.token] = o
	}
	return o
}

func (o *operation) finish(r reply) {
	if o.timer != nil {
		o.timer.Stop()
	}
	o.unwrap()
	p := o.port
	if p == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	defer close(o.done)
	delete(p.running, o.token)
	if !p.isHeard() {
		return
	}
	p.replies = r.encode(p.replies, o.token)
	if !r.lazy {
		p.raise()
	} else if !p.timerSet {
		p.timerSet = true
		time.AfterFunc(lazyReplyTime, p.raiseLate)
	}
}

// isHeard reports whether Python still reads the port. Like raise, it needs p.mu.
func (p *port) isHeard() bool { return p.flag != nil && !exiting.Load() }

func (p *port) raise() {
	if !p.raised {
		p.raised = true
		p.flag.Raise()
	}
}

func (p *port) raiseLate() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.timerSet = false
	if len(p.replies) > 0 && p.isHeard() {
		p.raise()
	}
}

func (p *port) take() (replies []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.raised {
		p.raised = false
		p.flag.Lower()
	}
	replies, p.replies = p.replies, nil
	return replies
}

// cancelOperation takes a port, a token, and whether to wait for the reply.
func cancelOperation(c *command) reply {
	p, open := handles.get(c.args[0]).(*port)
	if !open {
		return reply{}
	}
	p.mu.Lock()
	o := p.running[c.args[1]]
	p.mu.Unlock()
	if o != nil && !o.detached {
		o.cancel()
		if c.args[2] != 0 {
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
	p.flag.Close()
	p.flag, p.raised = nil, false
}
