package proto

import (
	"cmp"
	"slices"
	"time"

	"github.com/sennit-go/sennit/internal/proto/match"
	"github.com/sennit-go/sennit/internal/wire"
)

// tickTime is the unit of the coarse clock that operations are stamped with, to spare each of them
// a reading of the real one. Its 32 bits last for 13 years.
const tickTime = 100 * time.Millisecond

// Beat sets the coarse clock. An age is too high by up to the time between two calls, plus tickTime.
// It also frees what a burst has left behind.
func (c *Core) Beat() {
	c.tick = uint32(c.now() / tickTime)
	c.trim()
	c.freeIdle(func(g *segment) bool { return c.tick-g.idleSince >= idleTicks })
	c.reviewGrants()
}

// Pending describes an operation that is under way.
type Pending struct {
	Kind, State string
	Session     *Session // nil for a receive from any peer, or a region's close
	Space       string
	Tag, Ignore uint64
	Len         int
	Age         time.Duration
	Awaited     bool
}

var (
	kindNames = [...]string{
		Send: "send", SyncSend: "send", give: "send", Recv: "receive", View: "receive", deviceRecv: "receive", Peek: "peek", Claim: "claim", Take: "receive", flush: "flush", ping: "ping",
		openRegion: "open", put: "put", get: "get", atomicOp: "atomic", flushRemote: "flush", closeRegion: "close",
	}
	stateNames = [...]string{
		queued: "queued", unsent: "moving", announced: "announced", posted: "posted", pulling: "moving", waiting: "waiting",
		accessQueued: "queued", accessAsked: "waiting", accessMoving: "moving", accessWaiting: "waiting",
	}
)

// PendingCount counts the operations under way.
func (c *Core) PendingCount() int { return c.pending }

// ListPending gives at most limit operations, and holds no more than twice that on the way. Those that
// are awaited come first, and then the oldest. open has the sessions that may have no flow.
func (c *Core) ListPending(open []*Session, limit int) []Pending {
	var list []Pending
	trimmed := false
	trim := func() {
		slices.SortFunc(list, comparePending)
		list, trimmed = list[:min(limit, len(list))], true
	}
	now := uint32(c.now() / tickTime)
	c.eachPending(open, func(op *Op, sp *Space, ignore uint64) {
		p := op.describe(sp, ignore, time.Duration(now-op.began)*tickTime)
		if trimmed && comparePending(p, list[limit-1]) >= 0 {
			return
		}
		if list = append(list, p); len(list) == 2*limit {
			trim()
		}
	})
	trim()
	return list
}

func comparePending(a, b Pending) int {
	switch {
	case a.Awaited && !b.Awaited:
		return -1
	case b.Awaited && !a.Awaited:
		return 1
	}
	return cmp.Or(cmp.Compare(b.Age, a.Age), cmp.Compare(a.Space, b.Space), cmp.Compare(a.Tag, b.Tag), cmp.Compare(a.peer(), b.peer()))
}

func (p *Pending) peer() uint64 {
	if p.Session == nil {
		return match.AnyPeer
	}
	return p.Session.number
}

// eachPending gives no space for a ping, a flush of all spaces, or an operation on a region.
func (c *Core) eachPending(open []*Session, visit func(op *Op, sp *Space, ignore uint64)) {
	sessions := map[*Session]struct{}{}
	for _, s := range open {
		sessions[s] = struct{}{}
	}
	for _, sp := range c.spaces {
		sp.posted.Each(func(op *Op, want match.Pattern) { visit(op, sp, want.Ignore) })
		for fl := sp.flows.Front(); fl != nil; fl = fl.inSpace.Next() {
			sessions[fl.session] = struct{}{}
			for op := fl.queue.Front(); op != nil; op = op.inFlow.Next() {
				if !op.early {
					visit(op, sp, 0)
				}
			}
		}
	}
	for op := c.accesses.Front(); op != nil; op = op.inFlow.Next() {
		visit(op, nil, 0)
	}
	for s := range sessions {
		for _, op := range s.pushes.announced {
			if op.state == announced {
				visit(op, op.flow.space, 0)
			}
		}
		if s.sharing != nil {
			for op := s.sharing.copier.ops.Front(); op != nil; op = op.queue.Next() {
				if op.message.id == 0 {
					visit(op, op.message.flow.space, 0)
				}
			}
		}
		for op := s.sends.unsent.Front(); op != nil; op = op.queue.Next() {
			visit(op, op.space, 0)
		}
		for _, m := range s.pulls.offers {
			if m.op != nil {
				visit(m.op, m.flow.space, 0)
			}
		}
		for op := s.flushes.Front(); op != nil; op = op.queue.Next() {
			if op.flow == nil {
				visit(op, nil, 0)
			} else {
				visit(op, op.flow.space, 0)
			}
		}
	}
}

func (op *Op) describe(sp *Space, ignore uint64, age time.Duration) Pending {
	p := Pending{
		Kind: kindNames[op.kind], State: stateNames[op.state], Session: op.Session,
		Tag: op.Tag, Ignore: ignore, Len: op.Len, Age: age, Awaited: op.Notify != nil,
	}
	if sp != nil {
		p.Space = sp.name
	}
	switch {
	case op.state == announced && op.pull != 0 && op.pull != wire.AheadPull:
		p.State = stateNames[pulling]
	case op.state == posted && (op.receives() || op.kind == deviceRecv):
		p.Len = op.limit
	case op.state == posted || op.state == waiting:
		p.Len = 0
	}
	return p
}
