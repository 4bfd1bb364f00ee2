package rdma

import (
	"errors"
	"slices"
	"sync"

	"github.com/sennit-go/sennit/internal/links/rdma/nic"
	"github.com/sennit-go/sennit/link"
)

// A transfer is one range of bulk data, at one end. Its memory is registered for just that long, so a
// registration never outlives the call that has lent the memory.
//
//	sender:   exposing -> exposed -> offered ............................................... -> idle
//	receiver:                        waiting -> locking -> locked -> reading -> read -> finished -> idle
type transfer struct {
	link.Range
	state     transferState
	buffer    *link.Buffer // nil once it has been released
	key       nic.Key
	withdrawn bool // it was offered, and its memory is no longer exposed
	charged   bool // to the node's budget

	// These belong to the move, if it is this transfer's.
	region  nic.Region
	staging *[rangeBytes]byte // stands in for memory that the device cannot reach in one piece
	err     error
}

type transferState uint8

const (
	idle transferState = iota

	exposing // in a move
	exposed  // its offer is due
	offered

	waiting
	locking // in a move
	locked  // its read is due
	reading
	read     // a move is to unlock it
	finished // its receipt is due
	refused  // likewise, and the sender is to find another way
)

type direction uint8

const (
	outward direction = iota
	inward
	directions
)

// transfers is a rail's bulk data. A place in the sender's window is the same place in the receiver's.
type transfers struct {
	out, in [window]transfer
	active  int // of those, the ones that are not idle
	reads   int // that are posted
	moving  *transfer

	finishedPlaces, refusedPlaces uint8 // from the peer's receipts
	heard                         bool  // since the last tick
	bulk                          link.Traffic
}

// sharing is how a session's rails get their part of the node's budget for registered memory.
type sharing struct {
	held     [directions]int  // transfers that are charged
	starved  [directions]bool // until one of those ends
	tcpTicks int              // for which bulk data is left to the sockets
}

var (
	stagings = sync.Pool{New: func() any { return new([rangeBytes]byte) }}

	errCancelled = errors.New("a transfer was cancelled while the device was moving its data")
)

// fits reports whether n more bytes may be registered.
func (c *Conn) fits(d direction, n int) bool {
	return c.hub.registered[d]+n <= c.hub.budget.bulkBytes()
}

func (c *Conn) charge(d direction, t *transfer) {
	c.hub.registered[d] += t.Len
	c.held[d]++
	t.charged = true
}

// starve is for when memory cannot be registered. It reports whether this session has any, whose end is worth
// waiting for. That of another session is not, as its peer may be frozen.
func (c *Conn) starve(d direction, cause error) (wait bool) {
	if c.starved[d] = c.held[d] > 0; !c.starved[d] && cause != nil {
		c.hub.warnSlower(cause)
	}
	return c.starved[d]
}

// useTCP sends bulk data over the sockets for a while.
func (c *Conn) useTCP() {
	c.tcpTicks = 2
	c.divert()
}

func (c *Conn) divert() {
	works := false
	for _, r := range c.rails {
		works = works || r.works()
	}
	c.Divert(works && c.tcpTicks == 0)
}

// register is called without the lock.
func (t *transfer) register(pair nic.Pair, d direction) {
	var vector [1][]byte
	var memory []byte
	if t.buffer.Packer == nil && (d == outward || pair.ForkSafe()) { // or else a fork could take the buffer's first or last page away
		memory = t.buffer.Slices(vector[:0], t.Offset, t.Len)[0]
	}
	if len(memory) < t.Len {
		t.staging = stagings.Get().(*[rangeBytes]byte)
		if memory = t.staging[:t.Len]; d == outward {
			t.buffer.CopyTo(memory, t.Offset)
		}
	}
	t.region, t.err = pair.Register(memory, d == outward)
}

func (t *transfer) deregister() {
	if t.region != nil {
		t.region.Close()
		t.region = nil
	}
}

// free lets go of a transfer's memory. No read into it may be under way.
func (r *rail) free(d direction, t *transfer) {
	if r.moving == t {
		r.host.Drain()
		r.moving = nil
	}
	if t.deregister(); t.staging != nil {
		stagings.Put(t.staging)
	}
	if c := r.conn; t.charged {
		c.hub.registered[d] -= t.Len
		if c.held[d]--; c.starved[d] {
			c.starved[d] = false
			c.session.Schedule()
		}
	}
	t.buffer, t.staging, t.err, t.charged = nil, nil, nil, false
}

func (r *rail) setIdle(t *transfer) {
	t.state, t.withdrawn = idle, false
	r.active--
}

// release is [link.Channel.Release] for one rail. A read cannot be called back, so one that is filling the
// buffer costs the rail its life. So does the peer's, if it comes for memory that is no longer exposed.
func (r *rail) release(b *link.Buffer) {
	for i := 0; i < window && r.active > 0; i++ {
		if t := &r.out[i]; t.buffer == b {
			if r.free(outward, t); t.state != offered {
				r.setIdle(t)
			} else if r.finishedPlaces&(1<<i) == 0 {
				t.withdrawn = true
			}
		}
		t := &r.in[i]
		if t.buffer == b && t.state == reading {
			r.dev.drain()
		}
		switch {
		case t.buffer != b:
		case t.state != reading:
			r.free(inward, t)
			t.state = finished
			r.heat()
		case t.staging != nil:
			t.buffer = nil
		default:
			r.fail(errCancelled)
		}
	}
}

// cancelled reports whether a cancelled transfer explains the rail's failure, which is then no fault of its path.
func (r *rail) cancelled() bool {
	return r.err == errCancelled || slices.ContainsFunc(r.out[:], func(t transfer) bool { return t.withdrawn })
}

// dropTransfers follows the halt of the pair.
func (r *rail) dropTransfers() {
	for i := range window {
		r.free(outward, &r.out[i])
		r.free(inward, &r.in[i])
	}
}

// requeue hands the ranges that may not have arrived back to the session.
func (r *rail) requeue() {
	for i := range r.out {
		if t := &r.out[i]; t.state != idle {
			r.conn.Requeue(t.Range)
		}
	}
}
