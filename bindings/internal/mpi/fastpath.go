//go:build cgo && linux

package mpi

import (
	"sync"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/bindings/internal/mpi/fast"
	"github.com/sennit-go/sennit/internal/lease"
	"github.com/sennit-go/sennit/internal/node"
)

// fastPath is Go's side of the calls that stay in C. See docs/internals/mpi-fast-path.md.
var fastPath struct {
	*fast.Shared
	guest *node.Guest
	self  *comm

	mu sync.Mutex
	// takenOver has the requests that stand for C's, by their places in the lease's table.
	takenOver [lease.MostRequests]*request
}

// FastAttach gives Go the address of C's variable.
func FastAttach(shared pointer) { fastPath.Shared = at[fast.Shared](uintptr(shared)) }

func (w *world) startFastPath() {
	f := &fastPath
	for i, t := range predefinedTypes {
		if t != nil && t.Contiguous(2) {
			f.TypeBytes[i] = uint8(t.Size)
		}
	}
	f.guest, f.self = (*node.Node)(w.self.group.Node()).NewGuest(&f.Lease), w.self
	f.Running.Store(1)
}

// stopFastPath leaves every later call to Go, which refuses it.
func (w *world) stopFastPath() {
	fastPath.Running.Store(0)
	fastPath.guest.Forget(func(uint64) bool { return true })
	for i := range fastPath.Views {
		fastPath.Views[i].Comm.Store(0)
		forgetNumbers(handle(i))
	}
}

// leaveFastPath must come before the communicator's handle is freed. C's requests do not hold it, so Go takes them over.
func (c *comm) leaveFastPath() {
	f := &fastPath
	c.setFastView(0)
	forgetNumbers(c.handle)
	f.mu.Lock()
	defer f.mu.Unlock()
	c.leaveStoredCalls()
	for _, id := range f.guest.Forget(func(key uint64) bool {
		return handle(key>>32) == c.handle || handle(key>>32) == c.handle^fast.Collectives
	}) {
		takeOver(id, c)
	}
}

// setFastView gives C the address of its view of the communicator, or with 0 takes that back. It reports
// false if another communicator has the place, so that C will not find the view.
func (c *comm) setFastView(address uintptr) bool {
	fastPath.mu.Lock()
	defer fastPath.mu.Unlock()
	view := &fastPath.Views[c.handle%fast.Views]
	if owner := handle(view.Comm.Load()); c.handle == 0 || owner != 0 && owner != c.handle {
		return false
	}
	view.Comm.Store(0)
	if view.Address = address; address != 0 {
		view.Comm.Store(uint64(c.handle))
	}
	return true
}

// showC gives a communicator's number, which C can give from now on.
func showC(numbers *fast.Numbers, of handle, number int) int32 {
	numbers[of%fast.Views].Store(uint64(of)<<32 | uint64(number))
	return int32(number)
}

func forgetNumbers(of handle) {
	fastPath.Ranks[of%fast.Views].Store(0)
	fastPath.Sizes[of%fast.Views].Store(0)
}

// knownToC reports whether C can describe a message of this datatype.
func knownToC(dtype handle) bool {
	return dtype-typeNull < fast.Types && fastPath.TypeBytes[dtype-typeNull] != 0
}

// route names the messages to and from a rank. MPI_PROC_NULL has MPI_ANY_SOURCE's, which shows C that the communicator exists.
func (c *comm) route(rank int32) node.Route {
	route := node.Route{Key: c.key(rank), Space: (*node.Space)(c.space)}
	if rank >= 0 {
		route.Peer = (*node.Peer)(c.peer(rank))
	}
	return route
}

func (c *comm) key(rank int32) uint64 {
	if rank < 0 {
		return uint64(c.handle)<<32 | lease.AnyPeer
	}
	return uint64(c.handle)<<32 | uint64(rank)
}

// offer lets C do the next blocking call like one that Go has just done.
func (c *comm) offer(rank int32, dtype handle, bytes int) {
	if bytes < fast.SendBytes && knownToC(dtype) {
		fastPath.guest.Lease(c.route(rank))
	}
}

// startForC starts a standard send or a receive with a handle that C can wait for. If it cannot, it does nothing, and gives 0.
func (c *comm) startForC(t transfer, dtype handle) handle {
	if !knownToC(dtype) || t.data.onGPU() {
		return 0
	}
	g, route, buf := fastPath.guest, c.route(t.rank), t.data.view().bytes
	started, id := node.Sent, uint32(0)
	switch {
	case t.rank == procNull:
		c.checkRevoked()
		if g.Lease(route); t.mode == receiving {
			return fast.NoSource
		}
	case t.mode != receiving:
		started, id = g.StartSend(route, uint64(t.tag), buf, len(buf) < fast.SendBytes)
	case t.tag == anyTag:
		started, id = g.StartRecv(route, 0, uint64(sennit.AnyTag), buf)
	default:
		started, id = g.StartRecv(route, uint64(t.tag), 0, buf)
	}
	return [...]handle{node.Sent: fast.Sent, node.Placed: fast.Requests + handle(id)}[started]
}

// LeaseEnd releases the node's lock for C, which cannot wake anybody.
func LeaseEnd() { fastPath.guest.Leave() }

// LeaseUnsent gives a request for a send that C has written, and that has yet to leave the host.
func LeaseUnsent(on handle, to int32, result *handle) {
	c := commOf(on)
	r := c.newRequest(transfer{mode: standard, rank: to})
	route := c.route(to)
	r.operation, r.state = sennit.Request(route.Space.StartTransmitting(route.Peer)), active
	*result = requests.add(r)
}

// LeaseAwait waits for C's requests at the start of an array, so that C can collect them. It stops at one
// that needs more than that, such as an error.
func LeaseAwait(count int32, handles *handle) {
	rest := array(handles, count)
	fastPath.guest.Await(fastPath.self.world.watch.losses.Load().unchanged, func() (id uint32, ok bool) {
		for len(rest) > 0 {
			h := *standsFor(&rest[0])
			if rest = rest[1:]; h != requestNull && h != fast.Sent && h != fast.NoSource {
				return uint32(h - fast.Requests), h.hasPlace()
			}
		}
		return 0, false
	})
}
