package proto

import (
	"slices"

	"github.com/sennit-go/sennit/internal/wire"
)

// A stand-in is a session with no channel, for a peer that is yet to be connected. Its receives hold
// their places among all others, and its sends queue, until that peer's session takes them over.

// StandIn starts a stand-in for a peer that has none. End it with EndStandIn, unless it is taken
// over: then moved is given its successor, and must not call back.
func (c *Core) StandIn(peer wire.ID, moved func(*Session)) *Session {
	s := c.NewSession(peer, standIn(moved))
	if c.standIns == nil {
		c.standIns = map[wire.ID]*Session{}
	}
	c.standIns[peer] = s
	return s
}

type standIn func(*Session)

func (standIn) Dialed() {}
func (standIn) Bulk()   {}
func (standIn) Ended()  {}
func (standIn) Gone()   {}

// EndStandIn fails the operations of a peer's stand-in, and its later ones, if there is one.
func (c *Core) EndStandIn(peer wire.ID, cause error) {
	if s := c.standIns[peer]; s != nil {
		delete(c.standIns, peer)
		s.end(cause)
	}
}

// Sending counts the sends that are under way.
func (s *Session) Sending() int { return s.sends.count }

// TakeOver moves the operations of the peer's stand-in, if it has one, to s. Call it before s has
// carried a message either way.
func (s *Session) TakeOver() {
	c := s.core
	old := c.standIns[s.peer]
	if old == nil {
		return
	}
	defer old.events.(standIn)(s) // tells its owner, once the operations have moved
	if s.close.err != nil {
		c.EndStandIn(s.peer, s.close.err)
		return
	}
	delete(c.standIns, s.peer)
	s.number, s.sends.order, s.sends.count = old.number, old.sends.order, old.sends.count
	for f := old.flushes.Front(); f != nil; f = old.flushes.Front() {
		old.flushes.Remove(&f.queue)
		if f.Session = s; f.flow != nil {
			f.flow = s.flow(f.flow.space)
		}
		s.flushes.Push(&f.queue, f)
	}
	for _, from := range slices.Collect(old.flows.all) {
		to := s.flow(from.space)
		for op := from.queue.Front(); op != nil; op = from.queue.Front() {
			from.dequeue(op)
			op.Session, op.flow = s, to
			to.enqueue(op)
			to.sends++
		}
		to.schedule()
		old.flows.due.Remove(&from.due)
		from.drop()
	}
	old.sends.count = 0
	old.end(s.closedHere())
}
