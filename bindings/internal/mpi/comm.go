//go:build cgo && linux

package mpi

import "C"

import (
	"errors"
	"sync"
	"sync/atomic"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/bindings/internal/mpi/topology"
	"github.com/sennit-go/sennit/internal/job/roster"
	"github.com/sennit-go/sennit/job"
)

// A comm is a communicator.
type comm struct {
	world   *world
	handle  handle
	group   *job.Group
	space   *sennit.Space
	members []int            // their ranks in the world
	routes  []*roster.Member // the same members
	grid    *topology.Grid
	graph   *graph
	queue   queue
	name    objectName

	exchanges *sennit.Space // of the neighbourhood collectives; the first of them opens it

	handler    atomic.Pointer[handler]
	handlerSet atomic.Bool
	holders    atomic.Int32 // its handle, requests and messages

	mu         sync.Mutex
	attributes []attribute
	children   map[string]int // how many communicators have been made from it, in each way
}

func (w *world) newComm(g *job.Group, h *handler) *comm {
	c := &comm{world: w, group: g, space: g.Space(), members: make([]int, g.Size()), routes: make([]*roster.Member, g.Size())}
	for rank := range c.members {
		c.members[rank] = g.WorldRank(rank)
		c.routes[rank] = w.watch.job.Member(c.members[rank])
	}
	c.space.DiscardTruncated()
	c.handler.Store(h.hold())
	return c.hold()
}

// find gives nil for a bad handle.
func (w *world) find(h handle) *comm {
	switch h {
	case commWorld:
		return w.all
	case commSelf:
		return w.self
	}
	return comms.find(h)
}

func commOf(h handle) *comm { return comms.check(h, running().find(h)) }

func (c *comm) hold() *comm {
	c.holders.Add(1)
	return c
}

// release leaves the group once nothing uses it. That waits for what was sent, so it is done in the
// background. A send that fails has been reported by its request, if it has one, and ranks that turn
// out to have disagreed on a collective are reported by MPI_Finalize.
func (c *comm) release() {
	if c.holders.Add(-1) == 0 {
		c.handler.Load().release()
		c.world.departures.Go(func() {
			if err := c.group.Leave(forever); errors.Is(err, job.ErrMismatch) {
				c.world.mismatch.CompareAndSwap(nil, classify(err))
			}
			if c.exchanges != nil {
				_ = c.exchanges.Close(forever)
			}
		})
	}
}

func (c *comm) checkRank(class int32, rank int32) int {
	if rank < 0 || int(rank) >= len(c.members) {
		fail(class, "a communicator of %d has no rank %d", len(c.members), rank)
	}
	return int(rank)
}

// peer never waits. For a member that has yet to be connected, it starts the dial, and gives a
// stand-in that only sends, receives and probes may use.
func (c *comm) peer(rank int32) *sennit.Peer { return c.routes[rank].Route() }

// blame gives the failure of a message to or from a rank, which may be anySource.
func (c *comm) blame(rank int32, err error) *failure {
	f := *classify(err)
	if f.class == errRankGone && rank >= 0 && !freedThere(err) {
		c.world.watch.job.Launcher.Blame(c.members[rank])
	}
	if _, named := err.(*job.RankError); !named && rank >= 0 {
		f.cause = (&job.RankError{Rank: int(rank), Cause: err}).Error()
	}
	f.comm = c
	return &f
}

//export sennit_MPI_Comm_rank
func sennit_MPI_Comm_rank(on handle, rank *int32) {
	defer guard(on)
	*need(rank) = int32(commOf(on).group.Rank())
}

//export sennit_MPI_Comm_size
func sennit_MPI_Comm_size(on handle, size *int32) {
	defer guard(on)
	*need(size) = int32(len(commOf(on).members))
}

//export sennit_MPI_Comm_test_inter
func sennit_MPI_Comm_test_inter(on handle, flag *int32) {
	defer guard(on)
	commOf(on)
	*need(flag) = 0 // nothing makes an intercommunicator
}

//export sennit_MPI_Comm_get_parent
func sennit_MPI_Comm_get_parent(parent *handle) {
	defer guard(commNull)
	*need(parent) = commNull // nothing spawns a process
}

//export sennit_MPI_Comm_set_info
func sennit_MPI_Comm_set_info(on, hints handle) {
	defer guard(on)
	commOf(on)
	checkHints(hints)
}

// sennit_MPI_Comm_get_info gives the hints that are in use, which are none.
//
//export sennit_MPI_Comm_get_info
func sennit_MPI_Comm_get_info(on handle, used *handle) {
	defer guard(on)
	commOf(on)
	*need(used) = infos.add(new(info))
}

//export sennit_MPI_Comm_compare
func sennit_MPI_Comm_compare(a, b handle, result *int32) {
	defer guard(a)
	*need(result) = compare(commOf(a).members, commOf(b).members)
	if *result == identical && a != b {
		*result = congruent
	}
}

//export sennit_MPI_Comm_group
func sennit_MPI_Comm_group(on handle, result *handle) {
	defer guard(on)
	*need(result) = newGroup(commOf(on).members)
}

//export sennit_MPI_Comm_set_name
func sennit_MPI_Comm_set_name(on handle, name *byte) {
	defer guard(on)
	commOf(on).name.set(textAt(name))
}

//export sennit_MPI_Comm_get_name
func sennit_MPI_Comm_get_name(on handle, name *byte, length *int32) {
	defer guard(on)
	if on == commNull {
		*need(length) = putText(name, mostNameBytes, "MPI_COMM_NULL")
	} else {
		*need(length) = commOf(on).name.put(name)
	}
}

//export sennit_MPI_Comm_free
func sennit_MPI_Comm_free(on *handle) {
	h := commNull
	if on != nil {
		h = *on
	}
	defer guard(h)
	commOf(*need(on))
	comms.get(h).dropAttributes()
	comms.remove(h).release()
	*on = commNull
}
