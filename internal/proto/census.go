package proto

import (
	"cmp"
	"slices"

	"github.com/sennit-go/sennit/internal/wire"
)

// mostRestarts is how often a census looks for its place again in one space.
const mostRestarts = 8

// Unreceived describes a message that waits for a receive.
type Unreceived struct {
	SpaceID   uint64
	Space     string // known only if Opened
	Opened    bool
	Peer      wire.ID
	Tag       uint64
	Len       int
	Announced bool // its data is still with its sender
}

// A Census goes through the waiting messages a few at a time, so that the Core can be used in between.
// It gives no message twice, and none that came after it began. It changes nothing in the Core.
type Census struct {
	// Partial says that it has given up on a space, whose messages were received from under it too often.
	Partial bool

	spaces   []censusSpace // the last is the one in hand
	next     *Message      // where to go on, if that still waits and has nextAt for its order
	nextAt   uint64
	given    uint64 // the order of the last message that it gave
	restarts int
}

type censusSpace struct {
	*Space
	last uint64 // the order of its newest message
}

// StartCensus takes time in proportion to the number of spaces.
func (c *Core) StartCensus() *Census {
	census := new(Census)
	for _, sp := range c.spaces {
		if !sp.waiting.Empty() {
			census.spaces = append(census.spaces, censusSpace{sp, sp.waiting.LastOrder()})
		}
	}
	slices.SortFunc(census.spaces, func(a, b censusSpace) int { return cmp.Compare(b.id, a.id) })
	return census
}

// Done reports whether Step has nothing more to give.
func (c *Census) Done() bool { return len(c.spaces) == 0 }

// Step looks at up to limit messages of one space, oldest first, and appends the new ones to list.
func (c *Census) Step(list []Unreceived, limit int) []Unreceived {
	sp := c.spaces[len(c.spaces)-1]
	at := sp.waiting.Oldest()
	if m := c.next; m != nil {
		if m.flow != nil && m.flow.space == sp.Space && m.state == unmatched && m.place.Order() == c.nextAt {
			at = &m.place
		} else if c.restarts++; c.restarts > mostRestarts {
			at, c.Partial = nil, true
		}
	}
	for ; at != nil && at.Order() <= sp.last; at, limit = at.Next(), limit-1 {
		m := at.Value
		if limit == 0 {
			c.next, c.nextAt = m, at.Order()
			return list
		}
		if at.Order() > c.given {
			c.given = at.Order()
			list = append(list, Unreceived{sp.id, sp.name, sp.opened, m.flow.session.peer, at.Tag(), m.size, m.id != 0})
		}
	}
	*c = Census{Partial: c.Partial, spaces: c.spaces[:len(c.spaces)-1]}
	return list
}
