//go:build cgo

package python

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/sennit-go/sennit/internal/base/sys"
)

// A port is the completion queue of one event loop. Its flag is raised while it has replies, though for lazy
// ones only after lazyReplyTime, and while the loop is to poll.
type port struct {
	poller poller

	mu       sync.Mutex
	flag     *sys.Flag // nil once Python has released the port
	raised   bool
	polling  bool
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
	return replyOf(handle(p), signed(flag.FD()))
}

// An operation is a call that has yet to give its reply.
type operation struct {
	*command
	cancel func()
	done   chan struct{} // closed once it has its reply
	timer  *time.Timer   // for the time-out of one that has no goroutine, or nil
	from   *node         // whose links will bring its result, if that is known
	left   bool          // its call has returned, so the reply goes to the port
	reply  reply         // otherwise
}

// begin starts an operation. It must be finished once, and soon after cancel has been called.
func (c *command) begin(cancel func()) *operation {
	o := &operation{command: c, cancel: cancel, done: make(chan struct{})}
	c.operation, c.kept = o, true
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
	if p != nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.running, o.token)
	}
	defer close(o.done)
	if !o.left {
		o.reply = r
		return
	}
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

func (o *operation) isDone() bool {
	select {
	case <-o.done:
		return true
	default:
		return false
	}
}

// leave ends the call that has begun an operation. It gives the reply, if that has come already.
func (p *port) leave(o *operation) reply {
	if o.from != nil && !o.isDone() {
		p.expect(o)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if o.isDone() {
		return o.reply
	}
	o.left = true
	return later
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

// setPolling with true has the loop come to the port at each of its turns.
func (p *port) setPolling(polling bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.polling = polling; polling && p.isHeard() {
		p.raise()
	}
}

func (p *port) hasReplies() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.replies) > 0
}

// take appends the replies to room.
func (p *port) take(room []byte) []byte {
	const keptBytes = 128 << 10
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.raised && (!p.polling || exiting.Load()) {
		p.raised = false
		p.flag.Lower()
	}
	if room, p.replies = append(room, p.replies...), p.replies[:0]; cap(p.replies) > keptBytes {
		p.replies = nil
	}
	return room
}

// cancel ends the operation with a token, unless that cannot be cancelled, and returns with its reply in the port.
// That takes a moment, whatever the peer does.
func (p *port) cancel(c *command) reply {
	p.mu.Lock()
	o := p.running[c.args[0]]
	p.mu.Unlock()
	if o != nil && !o.detached {
		o.cancel()
		<-o.done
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
	p.rest()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.flag.Close()
	p.flag, p.raised = nil, false
}
