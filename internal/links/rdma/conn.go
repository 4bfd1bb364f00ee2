package rdma

import (
	"errors"
	"slices"

	"github.com/sennit-go/sennit/internal/base/chain"
	"github.com/sennit-go/sennit/internal/links/tcp"
	"github.com/sennit-go/sennit/link"
)

var errClosed = errors.New("it was closed")

// Peer is the other end of a Conn.
type Peer struct {
	Name string
	// Addresses is what its hub's method of that name gave.
	Addresses []byte
	// Follows must be set at exactly one end, which then leads: it chooses the rails.
	Follows bool
	// Changed is called when Primary may have.
	Changed func()
}

// A Conn is a session's channel: that of its sockets, with rails.
type Conn struct {
	*tcp.Channel
	hub     *Hub
	session link.Session
	peer    Peer
	inHub   chain.Link[Conn]

	rails   []*rail
	last    *link.Header // the End frame, once there is one
	breaks  uint64
	failure error // of the latest rail to fail
	closed  bool

	negotiation
	sharing
}

// NewConn begins to set up a rail. The channel must have no link yet.
func (h *Hub) NewConn(channel *tcp.Channel, session link.Session, peer Peer) *Conn {
	c := &Conn{Channel: channel, hub: h, session: session, peer: peer}
	c.wanted, c.tried = 1, make(chan struct{})
	if first, err := parseNote(peer.Addresses); err == nil { // or else its next note will say
		c.remotes = first.addresses
	}
	c.peer.Addresses, channel.OnNote = nil, c.onNote
	h.conns.Push(&c.inHub, c)
	c.addressesChanged()
	return c
}

// Flush implements [link.Channel], as do the methods that follow.
func (c *Conn) Flush(stuck bool) (moved bool) {
	for _, r := range c.rails {
		moved = r.flush() || moved
	}
	return c.Channel.Flush(stuck) || moved
}

func (c *Conn) Release(b *link.Buffer) {
	c.Channel.Release(b)
	for _, r := range c.rails {
		r.release(b)
	}
}

func (c *Conn) Tick() (heard bool) {
	for _, r := range c.rails {
		heard = r.tick() || heard
	}
	if c.tcpTicks > 0 {
		c.tcpTicks--
		c.divert()
	}
	c.tickPaths()
	return c.Channel.Tick() || heard
}

func (c *Conn) Finish(last *link.Header) {
	c.last = new(*last)
	c.Channel.Finish(last)
}

// Close halts the rails, which drops what they have yet to send. So the last frames are written to a socket too.
func (c *Conn) Close() {
	c.closed = true
	c.hub.conns.Remove(&c.inHub)
	for _, r := range slices.Clone(c.rails) {
		r.fail(errClosed)
		r.leave()
	}
	if c.last != nil {
		c.Channel.Finish(c.last)
	}
	c.Channel.Close()
}

// Drain delivers all that has come over the rails.
func (c *Conn) Drain() {
	for _, r := range slices.Clone(c.rails) {
		r.Drain()
	}
}

// railsChanged follows the proof of a rail, or its end.
func (c *Conn) railsChanged() {
	c.divert()
	c.markTried()
	c.peer.Changed()
}

// Primary gives the host of the rail that carries the frames, or nil if a socket does.
func (c *Conn) Primary() Host {
	for _, r := range c.rails {
		if r.link != nil && r.link.Primary() {
			return r.host
		}
	}
	return nil
}

// Breaks counts the rails that have worked, and then failed.
func (c *Conn) Breaks() uint64 { return c.breaks }

// Hindrance says why no rail works, or else what slows them. It is empty if nothing does.
func (c *Conn) Hindrance() string {
	switch {
	case c.Primary() == nil && c.failure != nil:
		return "no RDMA: its last connection failed: " + c.failure.Error()
	case c.Primary() == nil:
		return "no RDMA: no connection has been made between the two nodes' ports"
	case c.hub.slower != nil:
		return "RDMA is slowed: " + c.hub.slower.Error()
	}
	return ""
}

// A RailReport describes a rail that works.
type RailReport struct {
	link.Traffic
	Local, Remote string
}

// Rails gives those that work.
func (c *Conn) Rails() (list []RailReport) {
	for _, r := range c.rails {
		if r.works() {
			t := r.link.Traffic()
			t.BytesSent += r.bulk.BytesSent
			t.BytesReceived += r.bulk.BytesReceived
			list = append(list, RailReport{t, r.dev.name + " " + r.local.String(), r.remote.String()})
		}
	}
	return list
}
