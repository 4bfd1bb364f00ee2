package node

import (
	"slices"
	"unsafe"

	"github.com/sennit-go/sennit/internal/lease"
	"github.com/sennit-go/sennit/internal/progress"
	"github.com/sennit-go/sennit/internal/proto"
)

type guestLane struct {
	Route
	credit proto.FlowLease
	idle   int // leases since it was last used
}

type guestLink struct {
	session *proto.Session
	slot    *progress.Slot
	socket  *lease.Socket // nil for rings
}

// Each lease costs a little for each lane, so it offers only those that are in use.
const (
	mostLanes      = 64
	mostIdleLeases = 16
)

// remember puts a route among those to offer, in place of any that has its place in the table, or else of the idlest.
func (g *Guest) remember(route Route) {
	at, idlest := len(g.lanes), 0
	for i := range g.lanes {
		if l := &g.lanes[i]; l.Route == route {
			l.idle = 0
			return
		} else if lease.Place(l.Key) == lease.Place(route.Key) {
			at = i
		} else if l.idle > g.lanes[idlest].idle {
			idlest = i
		}
	}
	if at == mostLanes {
		at = idlest
	} else if at == len(g.lanes) {
		g.lanes = append(g.lanes, guestLane{})
	}
	g.lanes[at] = guestLane{Route: route}
}

// leave releases the lock, with a lease if there can be one.
func (g *Guest) leave() {
	if len(g.lanes) > 0 && g.prepare() {
		g.fill()
		g.node.lock.LeaveLeased(g.endLease)
	} else {
		g.node.lock.FlushAndLeave()
	}
}

// prepare reports whether there can be a lease now. It may release the lock meanwhile.
func (g *Guest) prepare() bool {
	n := g.node
	if n.core.Dirty() {
		n.core.Flush()
	}
	return n.lock.PrepareLease(n.core.Patience()) && !n.core.Dirty()
}

func (g *Guest) fill() {
	for i := 0; i < len(g.lanes); {
		if l := &g.lanes[i]; l.idle < mostIdleLeases && g.offer(l) {
			i++
		} else {
			g.lanes = slices.Delete(g.lanes, i, i+1)
		}
	}
	g.table.LinkCount = uint32(len(g.links))
	g.table.Number++
}

func (g *Guest) offer(l *guestLane) bool {
	place, sp := lease.Place(l.Key), l.Space.space
	lane, at := &g.table.Lanes[place], lease.NoLink
	if l.Peer == nil {
		if !sp.LeaseAny(lane) {
			return false
		}
	} else if at = g.linkTo(l.Peer.session); at == lease.NoLink && l.Peer.session.UsesRings() {
		return false
	} else if !sp.Lease(l.Peer.session, lane, &l.credit, at != lease.NoLink) {
		return false
	} else if at != lease.NoLink {
		// A wait in Go has to heat a link that is armed.
		if link := &g.table.Links[at]; lane.Receives && link.Hot {
			lane.Next, link.FirstLane = link.FirstLane, place
		} else {
			lane.Receives = false
		}
	}
	lane.Key, lane.Link = l.Key, uint8(at)
	return true
}

// linkTo gives the place of the session's link, which it leases if need be, or else NoLink.
func (g *Guest) linkTo(s *proto.Session) int {
	for at, l := range g.links {
		if l.session == s {
			return at
		}
	}
	at, slot := len(g.links), peerOf(s).peer.Hint
	var socket *lease.Socket
	if !s.UsesRings() && g.sockets < lease.MostSockets {
		socket = &g.table.Sockets[g.sockets]
	}
	if at == lease.MostLinks || slot == nil || !s.Lease(&g.table.Links[at], socket) {
		return lease.NoLink
	}
	link := &g.table.Links[at]
	link.FirstLane, link.Hot, link.Socket = lease.NoLane, slot.Lease(), lease.NoSocket
	if socket != nil {
		link.Socket, g.sockets = uint8(g.sockets), g.sockets+1
	}
	g.links = append(g.links, guestLink{s, slot, socket})
	return at
}

// withdraw undoes fill.
func (g *Guest) withdraw() {
	t := g.table
	for i := range g.lanes {
		l := &g.lanes[i]
		lane := &t.Lanes[lease.Place(l.Key)]
		if lane.Key, l.idle = 0, l.idle+1; l.Peer != nil && l.credit.End(lane) {
			l.idle = 0
		}
	}
	for at, l := range g.links {
		l.slot.EndLease(l.session.EndLease(&t.Links[at], l.socket))
	}
	clear(g.links)
	g.links, g.sockets, t.BellDue = g.links[:0], 0, false
}

// takeBack ends a lease, for whoever has taken the lock. It leaves the node as if Go had made the guest's calls.
func (g *Guest) takeBack() {
	t := g.table
	g.node.engine.EndLease()
	g.withdraw()
	for at := 0; t.Posted > 0; t.Posted-- {
		r := &t.Requests[t.First]
		if t.First = r.Next; g.lanes[at].Key != r.Key {
			at = slices.IndexFunc(g.lanes, func(l guestLane) bool { return l.Key == r.Key })
		}
		g.lanes[at].idle = 0
		g.start(g.lanes[at].Route, r)
	}
}

// start makes a posted request the node's. No waiting message can match a receive, so that leaves nothing to write.
func (g *Guest) start(route Route, r *lease.Request) {
	buf := unsafe.Slice(*(**byte)(unsafe.Pointer(&r.Buffer)), r.Bytes)
	var op *proto.Op
	if !r.Sends {
		op = route.Space.newRecv(proto.Recv, Match{route.Peer, r.Tag, r.Ignore}, buf, len(buf))
	} else if op = g.startSend(route, r.Tag, buf); op == nil {
		r.Become(lease.Done)
		return
	}
	g.inGo[r.ID()%lease.MostRequests] = g.node.request(op)
	r.Become(lease.InGo)
}
