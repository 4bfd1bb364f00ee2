package proto

import (
	"errors"
	"math"

	"github.com/sennit-go/sennit/internal/wire"
)

// Credit comes in two currencies. Every message takes a slot; an eager one takes bytes as well.
// Each currency has a node-wide pool, of which a lane has an account.
//
// A lane is given credit ahead of need, up to a window that grows with use. At most half of a pool
// is out that way, and idle lanes are asked to return it, so the other half is always there for a
// sender that asks. No lane may have more than seven times what it leaves free, so a flood on one
// leaves room for the others.

type pool struct {
	size, promised, held    int
	leastWindow, mostWindow int
	freed, reliefStep       int // freed since starved lanes were last served, and how much is worth it
}

type account struct {
	promised int // the peer may use it
	booked   int // promised, as the pool last heard: it does not hear of every message
	held     int // used by messages that wait here
	window   int
}

// want is what a peer has asked for.
type want struct {
	first, bytes, slots int
	unanswered          bool
}

var errNoCredit = errors.New("it sent a message without credit")

// offer gives how much more to promise an account that needs need in all.
func (p *pool) offer(a *account, need int) int {
	free := p.size - p.promised - p.held
	most := min(free, (7*free-a.promised-a.held)/8)
	ahead := 0
	if a.promised <= a.window/2 {
		a.window = min(max(2*a.window, p.leastWindow), p.mostWindow, a.promised+(p.size/2-p.promised)/4)
		if ahead = a.window - a.promised; ahead > most || ahead < p.leastWindow/16 {
			ahead, a.window = 0, 0 // no dribbles: from here the peer asks
		}
	}
	return max(0, ahead, min(need-a.promised, most))
}

func (p *pool) promise(a *account, n int) {
	a.promised += n
	p.promised += a.promised - a.booked
	p.freed += max(0, a.booked-a.promised)
	a.booked = a.promised
}

func (p *pool) revoke(a *account, n int) { p.promise(a, -n) }

// book tells the pools what ln's peer has used.
func (c *Core) book(ln *lane) {
	ln.active = ln.active || ln.slotsIn.booked != ln.slotsIn.promised
	c.slots.promise(&ln.slotsIn, 0)
	c.bytes.promise(&ln.bytesIn, 0)
}

func (p *pool) hold(a *account, n int) {
	a.held += n
	p.held += n
}

// spend takes the credit for a message that has arrived.
func (s *Session) spend(ln *lane, cost int) error {
	if ln.slotsIn.promised == 0 || ln.bytesIn.promised < cost {
		return errNoCredit
	}
	c := s.core
	ln.slotsIn.promised--
	ln.bytesIn.promised -= cost
	if c.book(ln); ln.slotsIn.promised <= ln.slotsIn.window/2 || ln.bytesIn.promised <= ln.bytesIn.window/2 {
		s.schedule(ln)
	}
	return nil
}

// ample reports whether ln's peer would need no more credit after another message of this cost.
func (ln *lane) ample(cost int) bool {
	return ln.slotsIn.promised-1 > ln.slotsIn.window>>1 && ln.bytesIn.promised-cost > ln.bytesIn.window>>1
}

// unhold gives back what a waiting message took.
func (c *Core) unhold(ln *lane, cost int) {
	c.slots.hold(&ln.slotsIn, -1)
	c.bytes.hold(&ln.bytesIn, -cost)
	c.slots.freed++
	c.bytes.freed += cost
	if ln.stopped {
		ln.session.dropIfSpent(ln)
	} else if ln.starved.Linked() {
		ln.session.schedule(ln)
	}
	c.relieve()
}

// relieve has the starved lanes try again, if enough has been freed.
func (c *Core) relieve() {
	if c.starved.Empty() || c.bytes.freed < c.bytes.reliefStep && c.slots.freed < c.slots.reliefStep {
		return
	}
	c.bytes.freed, c.slots.freed = 0, 0
	for ln := c.starved.Front(); ln != nil; ln = ln.starved.Next() {
		ln.session.schedule(ln)
	}
}

// grant sends the peer whatever credit is due to it on ln.
func (s *Session) grant(ln *lane) {
	if ln.deferred.Linked() {
		return
	}
	s.giveCredit(ln)
	if blocked := ln.wanted.unanswered; blocked || ln.search != nil {
		s.search(ln, blocked)
	}
}

func (s *Session) giveCredit(ln *lane) {
	c, w := s.core, &ln.wanted
	c.book(ln)
	if ln.recall {
		ln.recall = false
		s.control(wire.Header{Kind: wire.Credit, Flags: wire.Recall, Space: ln.id}, 0, 0)
	}
	if ln.greeted && !ln.active && !ln.starved.Linked() && !w.unanswered {
		return
	}
	slots, bytes := c.slots.offer(&ln.slotsIn, w.slots), c.bytes.offer(&ln.bytesIn, w.bytes)
	if w.unanswered && ln.slotsIn.promised+ln.slotsIn.held == 0 {
		slots = max(slots, 1) // even from an empty pool, so that no lane can stop another
	}
	if w.unanswered && ln.slotsIn.promised+slots == 0 && (s.closing || ln.space.closing) {
		// As with an offer that no receive waits for. Else two full nodes that close would wait for each other.
		*w = want{}
		c.starved.Remove(&ln.starved)
		s.control(wire.Header{Kind: wire.Credit, Flags: wire.Answer | wire.Full | ln.closingFlags(), Space: ln.id}, 0, 0)
		return
	}
	dry := ln.bytesIn.promised+bytes < w.first
	if dry {
		bytes = 0
	}
	answer := w.unanswered && ln.slotsIn.promised+slots > 0
	if answer || slots > 0 || bytes > 0 || ln.peerDry && !dry || !ln.greeted {
		var flags wire.Flags
		if dry {
			flags |= wire.Dry
		} else {
			w.first, w.bytes = 0, 0
		}
		if answer {
			flags |= wire.Answer
			w.unanswered, w.slots = false, 0
		}
		ln.peerDry, ln.greeted = dry, true
		c.slots.promise(&ln.slotsIn, slots)
		c.bytes.promise(&ln.bytesIn, bytes)
		s.control(wire.Header{Kind: wire.Credit, Flags: flags, Space: ln.id}, uint64(bytes), uint64(slots))
	}
	if dry || w.unanswered {
		c.starved.Push(&ln.starved, ln)
	} else {
		c.starved.Remove(&ln.starved)
	}
}

// recallIfIdle asks for an idle lane's credit back when much is out. Tick calls it.
func (s *Session) recallIfIdle(ln *lane) {
	c := s.core
	c.book(ln)
	scarce := c.bytes.promised > c.bytes.size/4 || c.slots.promised > c.slots.size/4
	if scarce && !ln.active && !ln.stopped && ln.slotsIn.promised+ln.bytesIn.promised > 0 && !ln.recalled {
		ln.recall, ln.recalled = true, true
		s.schedule(ln)
	}
	ln.active = false
}

// ask tells the peer how much credit the queued sends need.
func (s *Session) ask(ln *lane, first int) {
	if !ln.asked && !ln.deferred.Linked() {
		ln.asked = true
		s.control(wire.Header{Kind: wire.Want, Space: ln.id, Tag: uint64(first)}, uint64(ln.queuedBytes), uint64(ln.queuedSlots))
	}
}

func (s *Session) onCreditFrame(h *wire.Header, payload []byte) error {
	bytes, slots := wire.Word(payload, 0), wire.Word(payload, 1)
	ln, err := s.laneFor(h)
	switch {
	case err == errNoRoom:
		s.deferLane(h, bytes, slots)
		return nil
	case ln == nil:
		return err
	case ln.deferred.Linked() && h.Kind != wire.Return:
		s.undefer(ln)
	}
	c := s.core
	switch h.Kind {
	case wire.Want:
		first := int(min(h.Tag, wire.MaxEagerBytes))
		ln.active = true
		ln.wanted = want{
			first:      first,
			bytes:      max(first, int(min(bytes, uint64(c.bytes.mostWindow)))),
			slots:      max(1, int(min(slots, uint64(c.slots.mostWindow)))),
			unanswered: true,
		}
	case wire.Return:
		if bytes > uint64(ln.bytesIn.promised) || slots > uint64(ln.slotsIn.promised) {
			return errors.New("it returned credit that it never had")
		}
		c.bytes.revoke(&ln.bytesIn, int(bytes))
		c.slots.revoke(&ln.slotsIn, int(slots))
		ln.bytesIn.window, ln.slotsIn.window, ln.recalled = 0, 0, false
		if c.relieve(); h.Flags&wire.Deferred != 0 {
			s.onDeferred(ln)
		}
	default:
		if bytes > uint64(math.MaxInt32-ln.bytes) || slots > uint64(math.MaxInt32-ln.slots) {
			return errors.New("it gave an impossible amount of credit")
		}
		if h.Flags&wire.Recall != 0 {
			s.control(wire.Header{Kind: wire.Return, Space: ln.id}, uint64(ln.bytes), uint64(ln.slots))
			ln.bytes, ln.slots = 0, 0
		} else {
			ln.bytes += int(bytes)
			ln.slots += int(slots)
			ln.dry = h.Flags&wire.Dry != 0
			ln.asked = ln.asked && h.Flags&wire.Answer == 0
		}
		if h.Flags&wire.Full != 0 {
			s.failQueued(ln, ln.refusalError(h.Flags))
		}
		if ln.queue.Empty() {
			return nil
		}
	}
	s.schedule(ln)
	return nil
}
