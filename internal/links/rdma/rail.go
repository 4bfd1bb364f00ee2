package rdma

import (
	"errors"

	"github.com/sennit-go/sennit/internal/links/rdma/nic"
	"github.com/sennit-go/sennit/internal/links/tcp"
	"github.com/sennit-go/sennit/internal/progress"
)

// mostProofTicks is how long a rail may be connected, and not hear the peer.
const mostProofTicks = 25

var errSilent = errors.New("nothing came over it")

// A stage is how far a rail has been set up.
type stage uint8

const (
	making stage = iota
	made
	connecting
	connected
	proven // the peer's greeting has come over it
)

// A rail is a connection between two ports. It is a [progress.Source].
//
// It ends in two steps. fail stops the device at once, and may be called from anywhere. leave then hands
// its work back to the session, which must not be in the middle of anything.
type rail struct {
	conn          *Conn
	dev           *device
	host          Host
	id            uint32 // in its device
	number        uint32 // in the notes
	nonce         uint64
	local, remote address
	ends          nic.Ends // the peer's

	stage   stage
	pair    nic.Pair
	link    *tcp.Link // while it is proven, and has not left
	lent    bool      // to a goroutine, which makes or connects its pair
	err     error     // why it has failed
	gone    bool      // it has left
	drained bool
	news    bool // for its next Poll
	ticks   int  // in this stage, or since it was retired

	messages
	transfers
}

// startRail reports false if the device has gone or is full.
func (c *Conn) startRail(number uint32, local, remote address, nonce uint64) bool {
	d := c.hub.device(local)
	if d == nil {
		return false
	}
	r := &rail{conn: c, dev: d, number: number, nonce: nonce, local: local, remote: remote}
	if err := d.admit(r); err != nil {
		c.hub.warnSlower(err)
		return false
	}
	r.host, c.rails = c.hub.node.Add(r), append(c.rails, r)
	var pair nic.Pair
	r.lend(func() (err error) {
		pair, err = d.nic.NewPair(local.Address)
		return err
	}, func() {
		r.pair, r.stage = pair, made
		d.queues[pair.Ends().Messages], d.queues[pair.Ends().Reads] = r, r
	})
	return true
}

// connect goes on once both ends have made their pairs.
func (r *rail) connect() {
	if ends := r.ends; r.stage == made && r.err == nil && ends != (nic.Ends{}) {
		r.stage = connecting
		r.lend(func() error { return r.pair.Connect(r.remote.Address, ends) }, func() {
			r.stage, r.ticks, r.greetingDue = connected, 0, r.conn.leads()
		})
	}
}

// lend runs a step that may block, without the lock, and then done if it has worked.
func (r *rail) lend(step func() error, done func()) {
	var err error
	r.lent = true
	r.conn.hub.node.Go(func() { err = step() }, func() {
		if r.lent = false; err == nil {
			done()
		} else if errors.Is(err, nic.ErrLockLimit) {
			r.conn.hub.warnSlower(err)
		}
		switch {
		case r.err != nil:
			if r.halt(); r.gone {
				r.finish()
			}
		case err != nil:
			r.fail(err)
		default:
			r.connect()
			r.conn.post()
			r.heat()
		}
	})
}

func (r *rail) prove() {
	r.stage, r.ticks, r.greetingDue = proven, 0, !r.conn.leads()
	r.link = r.conn.AddRail(&stream{r}, linkHost{r.host})
	r.conn.railsChanged()
	r.conn.hub.log.Debug("an RDMA connection works", "peer", r.conn.peer.Name, "device", r.dev.name, "local", r.local, "remote", r.remote)
}

// linkHost leaves it to the rail to give up its place.
type linkHost struct{ Host }

func (linkHost) Closed(error) {}

func (r *rail) works() bool { return r.stage == proven && r.err == nil }

func (r *rail) heat() {
	r.news = true
	r.host.Heat()
}

// fail returns when the device will not touch the users' memory again.
func (r *rail) fail(err error) {
	if r.err != nil {
		return
	}
	if r.err = err; r.cancelled() {
		r.conn.lastCancelled = r.number
	}
	r.host.Drain()
	if !r.lent {
		r.halt()
	}
	r.dropTransfers()
	r.heat()
}

func (r *rail) halt() {
	if r.pair != nil {
		r.pair.Halt()
	}
}

// leave follows fail.
func (r *rail) leave() {
	if r.gone {
		return
	}
	c := r.conn
	if r.gone = true; r.link != nil {
		r.link.Close()
		r.link = nil
	}
	r.dropInbox()
	r.host.Closed(nil)
	if !c.closed {
		if c.failure = r.err; r.stage == proven {
			c.breaks++
		}
		c.hub.log.Info("an RDMA connection failed", "peer", c.peer.Name, "device", r.dev.name, "local", r.local, "remote", r.remote, "worked", r.stage == proven, "error", r.err)
		r.requeue()
		c.post()
	}
	if !r.lent {
		r.finish()
	}
	c.railsChanged()
}

func (r *rail) finish() {
	r.conn.forget(r)
	r.ticks = 0
	r.dev.retire(r)
}

// tick reports whether the peer has moved bulk data since the last.
func (r *rail) tick() (heard bool) {
	if r.ticks++; r.stage == connected && r.ticks > mostProofTicks {
		r.fail(errSilent)
	}
	heard, r.heard = r.heard, false
	return heard
}

func (r *rail) Poll() (moved bool) {
	if r.gone {
		return false
	}
	moved = r.dev.poll() > 0 || r.news
	r.news = false
	if r.greeted && r.stage == connected {
		r.prove()
	}
	if r.err != nil {
		r.Drain() // the peer takes these frames for sent, and may have exited
		r.leave()
		r.conn.session.Flush()
		return true
	}
	r.takeReceipts()
	moved = r.flush() || moved
	if r.link != nil {
		moved = r.link.Poll() || moved
	}
	return r.conn.session.Flush() || moved
}

// flush posts what is due apart from frames, and asks for the next move.
func (r *rail) flush() (moved bool) {
	if r.stage < connected || r.err != nil {
		return false
	}
	if moved = r.greet(); r.stage == proven {
		moved = r.postTransfers() || moved
	}
	if r.wantsMove() {
		r.host.WantMove()
	}
	return moved
}

func (r *rail) busy() bool {
	return r.news || r.link != nil && (len(r.inbox) > 0 || r.link.Busy()) || r.wantsMove()
}

func (r *rail) Arm() bool { return r.gone || !r.busy() && r.dev.arm() }
func (r *rail) Disarm()   {}
func (r *rail) Woken()    {}

func (r *rail) Watch(w *progress.Watch) {
	if r.dev.watch(w); r.busy() {
		w.Ready()
	}
}

// Drain leaves bulk data alone: a send does not complete until the receiver has said that it has it all.
func (r *rail) Drain() {
	if !r.gone {
		if r.dev.drain(); r.greeted && r.stage == connected {
			r.prove()
		}
	}
	if r.link != nil {
		r.link.Drain()
	}
}
