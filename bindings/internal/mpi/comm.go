//go:build cgo && linux

package mpi

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/bindings/internal/mpi/abi"
	"github.com/sennit-go/sennit/bindings/internal/mpi/topology"
	"github.com/sennit-go/sennit/internal/job/recovery"
	"github.com/sennit-go/sennit/internal/job/roster"
	"github.com/sennit-go/sennit/job"
)

// A comm is a communicator.
type comm struct {
	object
	world    *world
	session  *session   // nil unless it stems from one
	group    *job.Group // of an intercommunicator, the local one
	space    *sennit.Space
	grid     *topology.Grid
	graph    *graph
	queue    queue
	attached attached // its own buffer for buffered sends
	detached detached
	inter    *inter // nil unless it is an intercommunicator

	// The ranks that messages name are so many of state's, from the first on.
	state            *recovery.Group // of the group that has the space
	firstPeer, peers int

	exchanges   *sennit.Space // of the neighbourhood collectives; the first of them opens it
	partitioned partitionedMessages
	hasStored   bool // under fastPath.mu: see fastpersistent.go

	holders      atomic.Int32 // its handle, requests and messages
	acknowledged atomic.Int32 // how many of its losses the program has

	mu        sync.Mutex
	hints     []entry
	children  map[string]int  // how many communicators have been made from it, in each way
	agreement context.Context // ends with the latest that has been started, or is nil
}

func stateOf(g *job.Group) *recovery.Group { return recovery.StateOf(g) }

func publicGroup(state *recovery.Group) *job.Group { return recovery.Public(state).(*job.Group) }

// newComm gives a communicator that has no handle yet.
func (w *world) newComm(g *job.Group, h *handler) *comm {
	c := &comm{world: w, group: g, space: g.Space(), state: stateOf(g), peers: g.Size()}
	c.space.DiscardTruncated()
	c.begin(h)
	return c.hold()
}

// publish gives a new communicator its handle.
func (c *comm) publish() handle {
	c.handle = comms.add(c)
	return c.handle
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

// intraOf is commOf for a call that takes no intercommunicator.
func intraOf(h handle) *comm {
	c := commOf(h)
	if c.inter != nil {
		fail(errComm, "this call takes no intercommunicator")
	}
	return c
}

func (c *comm) hold() *comm {
	c.holders.Add(1)
	return c
}

// release leaves the group once nothing uses it. That waits for what was sent, so it is done in the background.
func (c *comm) release() {
	if c.holders.Add(-1) == 0 {
		c.end()
		c.world.departures.Go(c.leave)
	}
}

// leave reports nothing. A send that fails has been reported by its request, if it has one, and ranks that
// turn out to have disagreed on a collective are reported by MPI_Finalize.
func (c *comm) leave() {
	err := c.group.Leave(forever)
	if c.inter != nil {
		err = errors.Join(err, c.inter.both.Leave(forever))
	}
	if errors.Is(err, job.ErrMismatch) {
		c.world.mismatch.CompareAndSwap(nil, classify(err))
	}
	if c.exchanges != nil {
		_ = c.exchanges.Close(forever)
	}
	if c.partitioned.space != nil {
		_ = c.partitioned.space.Close(forever)
	}
}

// size counts the members: of an intercommunicator, the local ones.
func (c *comm) size() int { return c.group.Size() }

// members gives the world ranks of those, which must not be changed.
func (c *comm) members() []int { return sliceOf(&stateOf(c.group).Ranks) }

// checkRank is for a rank that a message could name, so in an intercommunicator a remote one.
func (c *comm) checkRank(class int32, rank int32) int {
	if rank < 0 || int(rank) >= c.peers {
		if c.inter != nil {
			fail(class, "a remote group of %d has no rank %d", c.peers, rank)
		}
		fail(class, "a communicator of %d has no rank %d", c.peers, rank)
	}
	return int(rank)
}

// member gives the process that a message's rank names. Its Rank is the one in the world.
func (c *comm) member(rank int32) *roster.Member { return c.state.Member(c.firstPeer + int(rank)) }

// peer never waits. For a member that has yet to be connected, it starts the dial, and gives a
// stand-in that only sends, receives and probes may use.
func (c *comm) peer(rank int32) *sennit.Peer { return c.member(rank).Route() }

// rankOf gives the rank of a message's sender, or -1 if there was no message.
func (c *comm) rankOf(p *sennit.Peer) int32 { return int32(max(-1, c.state.RankOf(p)-c.firstPeer)) }

// blame gives the failure of a message to or from a rank, which may be anySource.
func (c *comm) blame(rank int32, err error) *failure {
	f := *classify(err)
	if c.revokedBy(err) {
		f = *errRevoked
	} else if rank >= 0 && !f.ofGPU {
		if f.class == errRankGone && !freedThere(err) {
			c.world.watch.job.Launcher.Blame(c.member(rank).Launched)
		}
		if _, named := err.(*job.RankError); !named {
			f.cause = (&job.RankError{Rank: int(rank), Cause: err}).Error()
		}
	}
	f.on = &c.object
	return &f
}

func CommRank(on handle, rank *int32) {
	*need(rank) = showC(&fastPath.Ranks, on, commOf(on).group.Rank())
}

func CommSize(on handle, size *int32) { *need(size) = showC(&fastPath.Sizes, on, commOf(on).size()) }

func CommCompare(first, second handle, result *int32) {
	a, b := commOf(first), commOf(second)
	switch *need(result) = compare(a.members(), b.members()); {
	case a == b:
		return
	case (a.inter == nil) != (b.inter == nil):
		*result = abi.UNEQUAL
	case a.inter != nil:
		*result = max(*result, compare(a.remoteMembers(), b.remoteMembers()))
	}
	*result = max(*result, congruent) // the four results rise from MPI_IDENT to MPI_UNEQUAL
}

func CommGroup(on handle, result *handle) {
	c := commOf(on)
	*need(result) = c.session.newGroup(c.members())
}

// retire takes the program's handle away, and gives the communicator, which is still held for that.
func retire(on *handle) *comm {
	h := *need(on)
	commOf(h)
	comms.get(h).attributes.dropAll(h)
	comms.get(h).leaveFastPath()
	c := comms.remove(h)
	c.attached.flush()
	*on = commNull
	return c
}

func CommFree(on *handle) { retire(on).release() }

// CommDisconnect needs nothing of the other ranks' programs, as what this one has sent outlasts it.
func CommDisconnect(on *handle) {
	c := retire(on)
	c.queue.drain()
	c.detached.wait(c.world.watch, func(l *losses) bool { return c.failed(l) != nil })
	if c.holders.Add(-1) == 0 { // otherwise a request or a message will release it
		c.leave()
		c.end()
	}
}
