package rdma

import (
	"errors"
	"math/rand/v2"
	"slices"
)

// mostTryTicks bounds how long a dial waits for the first rail.
const mostTryTicks = 10

var (
	errAddressGone = errors.New("its port went down, or lost its address")
	errDropped     = errors.New("the peer gave it up")
)

// A negotiation keeps the two ends' rails alike, by their notes. The leader numbers each new rail and
// lists it, and the follower takes it up or turns it down. Either end gives one up by no longer listing it.
type negotiation struct {
	serial, heardSerial uint32
	highest             uint32
	lastCancelled       uint32 // the number of the latest rail that a cancelled transfer has cost
	remotes             []address
	tried               chan struct{}
	ticks               int

	// The leader's:
	paths  []path
	wanted int
}

// Tried is closed once the first rail works or has failed, or there can be none. It needs no lock.
func (c *Conn) Tried() <-chan struct{} { return c.tried }

func (c *Conn) markTried() {
	select {
	case <-c.tried:
	default:
		close(c.tried)
	}
}

// Widen says that the session has large messages, which are worth more than one rail.
func (c *Conn) Widen() {
	if c.wanted = mostRails; c.addRails() {
		c.post()
	}
}

func (c *Conn) post() {
	c.serial++
	n := note{serial: c.serial, highest: c.highest, cancelled: c.lastCancelled, addresses: c.hub.addresses}
	for _, r := range c.rails {
		if r.err == nil {
			each := listing{Number: r.number, Local: r.local, Remote: r.remote, Nonce: r.nonce}
			// The leader sends first, so it must not learn the follower's ends until they are connected.
			if r.stage >= connected || r.stage >= made && c.leads() {
				each.Ends = r.pair.Ends()
			}
			n.rails = append(n.rails, each)
		}
	}
	c.Post(n.encode())
}

func (c *Conn) leads() bool { return c.peer.Follows }

func (c *Conn) addressesChanged() {
	for _, r := range c.rails {
		if c.hub.device(r.local) == nil {
			r.fail(errAddressGone)
		}
	}
	if c.leads() {
		c.paths = findPaths(c.hub.addresses, c.remotes)
		if c.addRails(); len(c.rails) == 0 {
			c.markTried()
		}
	}
	c.post()
}

func (c *Conn) live() (n int) {
	for _, r := range c.rails {
		if r.err == nil {
			n++
		}
	}
	return n
}

// addRails reports whether it has started any.
func (c *Conn) addRails() (added bool) {
	for !c.closed && c.live() < c.wanted && len(c.rails) < 2*mostRails {
		p := c.nextPath()
		if p == nil {
			break
		}
		c.highest++
		if c.startRail(c.highest, p.local, p.remote, rand.Uint64()) {
			added = true
		} else {
			p.restTicks = 1
		}
	}
	return added
}

// nextPath gives the best whose ports have no rail, or nil. A failure can take seconds to show, so each path
// has its turn before a likelier one has another.
func (c *Conn) nextPath() (best *path) {
	for i := range c.paths {
		p := &c.paths[i]
		taken := func(r *rail) bool { return r.local.samePort(p.local) || r.remote.samePort(p.remote) }
		if p.restTicks == 0 && !slices.ContainsFunc(c.rails, taken) && (best == nil || p.misses < best.misses) {
			best = p
		}
	}
	return best
}

func (c *Conn) tickPaths() {
	if c.ticks++; c.ticks == mostTryTicks {
		c.markTried()
	}
	for i := range c.paths {
		c.paths[i].restTicks = max(0, c.paths[i].restTicks-1)
	}
	if c.addRails() {
		c.post()
	}
}

// forget takes a rail that has ended out of the list.
func (c *Conn) forget(r *rail) {
	c.rails = slices.DeleteFunc(c.rails, func(each *rail) bool { return each == r })
	for i := range c.paths {
		if p := &c.paths[i]; p.local == r.local && p.remote == r.remote {
			p.failed(r)
		}
	}
	if c.addRails() {
		c.post()
	}
}

func (c *Conn) onNote(text []byte) {
	n, err := parseNote(text)
	if c.closed || err == nil && n.serial <= c.heardSerial {
		return
	} else if err != nil {
		c.session.Fail(err)
		return
	}
	c.heardSerial = n.serial
	for _, r := range c.rails {
		if at := slices.IndexFunc(n.rails, func(l listing) bool { return l.Number == r.number }); at >= 0 {
			r.ends = n.rails[at].Ends
			r.connect()
		} else if r.number == n.cancelled {
			r.fail(errCancelled)
		} else if r.number <= n.highest {
			r.fail(errDropped)
		}
	}
	if !c.leads() {
		c.follow(&n)
	} else if !slices.Equal(c.remotes, n.addresses) {
		c.remotes = n.addresses
		c.addressesChanged()
	}
}

// follow takes up the leader's new rails.
func (c *Conn) follow(n *note) {
	if len(n.rails) == 0 {
		c.markTried()
	}
	before := c.highest
	for _, l := range n.rails {
		if l.Number > c.highest {
			c.highest = l.Number
			if c.live() < mostRails && len(c.rails) < 2*mostRails && c.startRail(l.Number, l.Remote, l.Local, l.Nonce) {
				c.rails[len(c.rails)-1].ends = l.Ends
			}
		}
	}
	if c.highest != before {
		c.post()
	}
}
