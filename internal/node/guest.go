package node

import (
	"context"
	"slices"
	"unsafe"

	"github.com/sennit-go/sennit/internal/lease"
	"github.com/sennit-go/sennit/internal/proto"
)

// A guest counts the load of the requests that it posts, as the core would.
const ReceiveLoad, UrgentLoad = proto.ReceiveLoad, proto.UrgentLoad

// A Guest is code in this process that is not Go, and moves small messages itself: see package lease. It calls
// these methods for what it cannot do. Most of them end with a lease, so that it can do the next thing.
type Guest struct {
	node     *Node
	table    *lease.Table
	lanes    []guestLane // that the next lease offers
	links    []guestLink // of this lease
	sockets  int         // among those
	endLease func()
	inGo     [lease.MostRequests]Request // for the guest's requests in that state, by their places
}

// A Route is a flow, or with no peer all the flows of a space, and the guest's name for it: see lease.Lane.
type Route struct {
	Key   uint64
	Space *Space
	Peer  *Peer
}

// NewGuest takes a table that is not in use, and will last as long as the node. A node has at most one guest.
func (n *Node) NewGuest(table *lease.Table) *Guest {
	n.lock.Lock()
	defer n.lock.Unlock()
	g := &Guest{node: n, table: table}
	g.endLease = g.takeBack
	n.lock.Admit(table)
	return g
}

// Lease offers the guest routes on which it could do a blocking call, and those that it has lately used.
func (g *Guest) Lease(routes ...Route) {
	if !slices.ContainsFunc(routes, func(r Route) bool { return r.Peer == nil || !r.Peer.neverLeased.Load() }) {
		return
	}
	g.node.lock.Enter()
	for _, route := range routes {
		if p := route.Peer; p != nil && p.session.NeverLeased() {
			p.neverLeased.Store(true)
		}
		g.remember(route)
	}
	g.leave()
}

// Started says what has become of a call that starts a request.
type Started uint8

// The outcomes.
const (
	NoVacancy Started = iota // nothing has been done
	Placed                   // the request has a place in the table
	Sent                     // the send is done, and needs none
)

// StartSend leaves a lease if the guest could make or post another such send. buf must not be Go's memory.
func (g *Guest) StartSend(route Route, tag uint64, buf []byte, small bool) (_ Started, id uint32) {
	n := g.node
	n.lock.Enter()
	r := g.describe(route, tag, 0, buf, true)
	if r == nil {
		n.lock.FlushAndLeave()
		return NoVacancy, 0
	}
	n.lock.Starting()
	op, started := g.startSend(route, tag, buf), Sent
	if op != nil {
		started, g.inGo[r.ID()%lease.MostRequests] = Placed, n.request(op)
		r.Become(lease.InGo)
	}
	if id = r.ID(); small && (op == nil || route.Peer.session.Gathering()) {
		g.remember(route)
		g.leave()
	} else {
		n.lock.FlushAndLeave()
	}
	return started, id
}

// startSend gives nil for a send that has succeeded already.
func (g *Guest) startSend(route Route, tag uint64, buf []byte) (op *proto.Op) {
	core, sp, s := g.node.core, route.Space.space, route.Peer.session
	if !sp.TrySend(s, tag, buf) {
		op = sp.StartSend(s, proto.Send, tag, buf, nil)
	} else if core.Dirty() {
		op = sp.Sent(s, tag, len(buf))
	} else {
		return nil
	}
	if core.Dirty() {
		s.Gather(len(buf))
	}
	if op.Succeeded() {
		core.Recycle(op)
		return nil
	}
	return op
}

// StartRecv posts the receive in a new lease, if the guest could have. buf must not be Go's memory.
func (g *Guest) StartRecv(route Route, tag, ignore uint64, buf []byte) (_ Started, id uint32) {
	n, from := g.node, Match{route.Peer, tag, ignore}
	load := int64(proto.LoadOf(len(buf)))
	n.lock.Enter()
	selector, _ := route.Space.selector(from)
	leasable := route.Space.space.GuestMayReceive(selector.Session) && g.prepare() && g.table.PostBytes >= load
	r := g.describe(route, tag, ignore, buf, false)
	if r == nil {
		n.lock.FlushAndLeave()
		return NoVacancy, 0
	}
	if g.remember(route); leasable {
		g.fill()
		if lane := &g.table.Lanes[lease.Place(route.Key)]; lane.Key == route.Key && lane.Receives {
			g.table.Post(r)
			g.table.PostBytes -= load
			id = r.ID()
			n.lock.LeaveLeased(g.endLease)
			return Placed, id
		}
		g.withdraw()
	}
	id = r.ID()
	g.inGo[id%lease.MostRequests] = n.request(route.Space.newRecv(proto.Recv, from, buf, len(buf)))
	r.Become(lease.InGo)
	g.settle(r)
	n.lock.FlushAndLeave()
	return Placed, id
}

// describe fills in a request that is still free, or gives nil.
func (g *Guest) describe(route Route, tag, ignore uint64, buf []byte, sends bool) *lease.Request {
	r := g.table.Vacancy()
	if r != nil {
		r.Sends, r.Key, r.Tag, r.Ignore = sends, route.Key, tag, ignore
		r.Buffer, r.Bytes = uintptr(unsafe.Pointer(unsafe.SliceData(buf))), uint64(len(buf))
	}
	return r
}

// Await waits for each request that next gives, until one does not become Done. That one is for [Guest.TakeOver]:
// it has failed, or is a receive from any peer, or ctx has ended.
func (g *Guest) Await(ctx context.Context, next func() (id uint32, ok bool)) {
	g.node.lock.Enter()
	for id, ok := next(); ok; id, ok = next() {
		r, state := g.table.Find(id)
		if state == lease.InGo && uint32(r.Key) != lease.AnyPeer {
			g.inGo[id%lease.MostRequests].await(ctx)
			if r, state = g.table.Find(id); state == lease.InGo && g.settle(r) {
				continue
			}
		}
		if state != lease.Done {
			break
		}
	}
	g.leave()
}

// await is wait that collects nothing. The request may be zero, or be taken by another goroutine meanwhile.
func (r Request) await(ctx context.Context) {
	pending := func() bool { return r.node != nil && r.check() == nil && !r.op.Done() }
	if pending() {
		r.op.Session.EndBurst()
	}
	for turns := 0; pending() && r.glance() && turns < quickYields && r.node.engine.GiveWay(); {
		turns++
	}
	if pending() {
		r.node.await(ctx, r.op, nil)
	}
}

// settle makes a request Done if it has succeeded in Go, and its key names its peer.
func (g *Guest) settle(r *lease.Request) bool {
	request := &g.inGo[r.ID()%lease.MostRequests]
	if request.node == nil || !request.succeeded() || uint32(r.Key) == lease.AnyPeer {
		return false
	}
	r.Tag, r.Bytes = request.op.Tag, uint64(request.op.Len)
	g.node.core.Recycle(request.op)
	*request = Request{}
	r.Become(lease.Done)
	return true
}

// TakeOver gives, once, the node's request for one of the guest's that is not Done. That one stays InGo until
// the caller releases it.
func (g *Guest) TakeOver(id uint32) (r Request, taken bool) {
	g.node.lock.Enter()
	defer g.node.lock.FlushAndLeave()
	if _, state := g.table.Find(id); state == lease.InGo {
		r, g.inGo[id%lease.MostRequests] = g.inGo[id%lease.MostRequests], Request{}
	}
	return r, r.node != nil
}

// Forget ends the lease, and drops the routes with some keys. It gives the IDs of their requests that are in Go.
func (g *Guest) Forget(some func(key uint64) bool) (ids []uint32) {
	g.node.lock.Lock()
	defer g.node.lock.Unlock()
	g.lanes = slices.DeleteFunc(g.lanes, func(l guestLane) bool { return some(l.Key) })
	for place, request := range &g.inGo {
		if r := &g.table.Requests[place]; request.node != nil && some(r.Key) {
			ids = append(ids, r.ID())
		}
	}
	return ids
}

// Leave releases the lock that the calling thread has taken as the guest, and ends the lease.
func (g *Guest) Leave() {
	g.node.lock.TakeFromGuest()
	g.node.lock.FlushAndLeave()
}
