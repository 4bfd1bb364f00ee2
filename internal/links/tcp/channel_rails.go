package tcp

import "github.com/sennit-go/sennit/link"

// A rail is a link whose stream is not a socket, but RDMA. It carries the numbered frames in preference
// to any socket, and no Data frames: its owner moves the bulk data, and closes it before the channel.
type rails struct {
	// OnNote is set if the channel may have rails. It is given each note that the peer has posted, perhaps
	// late or more than once.
	OnNote func(note []byte)

	railLinks []*Link
	note      []byte
	diverted  bool
}

// AddRail gives the channel a rail, whose Mover is never needed. The caller then heats it.
func (c *Channel) AddRail(stream Stream, host link.Host) *Link {
	l := &Link{channel: c, stream: stream, host: host, rail: true}
	if c.railLinks = append(c.railLinks, l); len(c.railLinks) == 1 {
		c.setPrimary(l)
	}
	return l
}

// Primary reports whether l carries the numbered frames.
func (l *Link) Primary() bool { return l.channel.primary == l }

// Post replaces the channel's note. That goes with an Ack on every link, and on each socket that joins later,
// so the peer has the latest as long as any of them works.
func (c *Channel) Post(note []byte) {
	c.note = note
	for _, links := range [][]*Link{c.links, c.railLinks} {
		for _, l := range links {
			l.noteDue = true
			l.ackSoon()
		}
	}
}

// Divert says whether the sockets are to leave bulk data to the rails.
func (c *Channel) Divert(diverted bool) {
	c.diverted = diverted
	c.session.Schedule()
}

// Requeue hands a range back to the session, and counts it if it is to be sent again.
func (c *Channel) Requeue(r link.Range) {
	if c.session.Requeue(r) {
		c.resent += uint64(r.Len)
	}
}
