package proto

import (
	"errors"
	"math"

	"github.com/sennit-go/sennit/internal/wire"
)

// Credit comes in two currencies. Every message takes a slot; an eager one takes bytes as well.
// Each currency has a node-wide pool, of which a flow has an account.
//
// A flow is given credit ahead of need, up to a window that grows with use. At most half of a pool
// is out that way, and idle flows are asked to return it, so the other half is always there for a
// sender that asks. No flow may have more than seven times what it leaves free, so a flood on one
// leaves room for the others.

type pool struct {
	size, promised, held    int
	leastWindow, mostWindow int
	freed, retryStep        int // freed since starved flows were last served, and how much is worth it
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

// recallState is how far a request for an idle flow's credit has got.
type recallState uint8

const (
	noRecall recallState = iota
	recallDue
	recallSent
)

var errNoCredit = errors.New("it sent a message without credit")

// offer gives how much more to promise an account whose sender has asked for need in all. That is the
// larger of what it lacks and what would fill its window, which doubles each time half has been used.
func (p *pool) offer(a *account, need int) int {
	free := p.size - p.promised - p.held
	most := min(free, (7*free-a.promised-a.held)/8)
	ahead := 0
	if a.promised <= a.window/2 {
		a.window = min(max(2*a.window, p.leastWindow), p.mostWindow, a.promised+(p.size/2-p.promised)/4)
		if ahead = a.window - a.promised; ahead > most || ahead < p.leastWindow/16 {
			ahead, a.window = 0, 0 // too little to be worth a frame, so the peer will have to ask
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

// book tells the pools what fl's peer has used.
func (c *Core) book(fl *flow) {
	fl.active = fl.active || fl.slotsIn.booked != fl.slotsIn.promised
	c.slots.promise(&fl.slotsIn, 0)
	c.bytes.promise(&fl.bytesIn, 0)
}

func (p *pool) hold(a *account, n int) {
	a.held += n
	p.held += n
}

// spend takes the credit for a message that has arrived.
func (fl *flow) spend(cost int) error {
	if fl.slotsIn.promised == 0 || fl.bytesIn.promised < cost {
		return errNoCredit
	}
	c := fl.session.core
	fl.slotsIn.promised--
	fl.bytesIn.promised -= cost
	c.book(fl)
	if fl.slotsIn.promised <= fl.slotsIn.window/2 || fl.bytesIn.promised <= fl.bytesIn.window/2 {
		fl.schedule()
	}
	return nil
}

// ample reports whether fl's peer would need no more credit after another message of this cost.
func (fl *flow) ample(cost int) bool {
	return fl.slotsIn.promised-1 > fl.slotsIn.window>>1 && fl.bytesIn.promised-cost > fl.bytesIn.window>>1
}

// unhold gives back what a waiting message took.
func (c *Core) unhold(fl *flow, cost int) {
	c.slots.hold(&fl.slotsIn, -1)
	c.bytes.hold(&fl.bytesIn, -cost)
	c.slots.freed++
	c.bytes.freed += cost
	if fl.stopped {
		fl.dropIfSpent()
	} else if fl.starved.Linked() {
		fl.schedule()
	}
	c.retryStarved()
}

// retryStarved has the starved flows try again, if enough has been freed.
func (c *Core) retryStarved() {
	if c.starved.Empty() || c.bytes.freed < c.bytes.retryStep && c.slots.freed < c.slots.retryStep {
		return
	}
	c.bytes.freed, c.slots.freed = 0, 0
	for fl := c.starved.Front(); fl != nil; fl = fl.starved.Next() {
		fl.schedule()
	}
}

// grant sends the peer whatever credit is due to it on fl.
func (fl *flow) grant() {
	if fl.deferred.Linked() {
		return
	}
	fl.giveCredit()
	if blocked := fl.wanted.unanswered; blocked || fl.search != nil {
		fl.advanceSearch(blocked)
	}
}

func (fl *flow) giveCredit() {
	s := fl.session
	c, w := s.core, &fl.wanted
	c.book(fl)
	if fl.recall == recallDue {
		fl.recall = recallSent
		s.control(wire.Header{Kind: wire.Credit, Flags: wire.Recall, Space: fl.id}, 0, 0)
	}
	if fl.greeted && !fl.active && !fl.starved.Linked() && !w.unanswered {
		return
	}
	slots, bytes := c.slots.offer(&fl.slotsIn, w.slots), c.bytes.offer(&fl.bytesIn, w.bytes)
	if w.unanswered && fl.slotsIn.promised+fl.slotsIn.held == 0 {
		slots = max(slots, 1) // even from an empty pool, so that no flow can stop another
	}
	if w.unanswered && fl.slotsIn.promised+slots == 0 && (s.close.requested || fl.space.closing) {
		// As with an offer that no receive waits for. Else two full nodes that close would wait for each other.
		*w = want{}
		c.starved.Remove(&fl.starved)
		s.control(wire.Header{Kind: wire.Credit, Flags: wire.Answer | wire.Full | fl.closingFlags(), Space: fl.id}, 0, 0)
		return
	}
	dry := fl.bytesIn.promised+bytes < w.first
	if dry {
		bytes = 0
	}
	answer := w.unanswered && fl.slotsIn.promised+slots > 0
	if answer || slots > 0 || bytes > 0 || fl.peerDry && !dry || !fl.greeted {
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
		fl.peerDry, fl.greeted = dry, true
		c.slots.promise(&fl.slotsIn, slots)
		c.bytes.promise(&fl.bytesIn, bytes)
		s.control(wire.Header{Kind: wire.Credit, Flags: flags, Space: fl.id}, uint64(bytes), uint64(slots))
	}
	if dry || w.unanswered {
		c.starved.Push(&fl.starved, fl)
	} else {
		c.starved.Remove(&fl.starved)
	}
}

// recallIfIdle asks for an idle flow's credit back when much is out. Tick calls it.
func (fl *flow) recallIfIdle() {
	c := fl.session.core
	c.book(fl)
	scarce := c.bytes.promised > c.bytes.size/4 || c.slots.promised > c.slots.size/4
	if scarce && !fl.active && !fl.stopped && fl.slotsIn.promised+fl.bytesIn.promised > 0 && fl.recall == noRecall {
		fl.recall = recallDue
		fl.schedule()
	}
	fl.active = false
}

// ask tells the peer how much credit the queued sends need.
func (fl *flow) ask(first int) {
	if !fl.asked && !fl.deferred.Linked() {
		fl.asked = true
		fl.session.control(wire.Header{Kind: wire.Want, Space: fl.id, Tag: uint64(first)}, uint64(fl.queuedBytes), uint64(fl.queuedSlots))
	}
}

func (s *Session) onCreditFrame(h *wire.Header, payload []byte) error {
	bytes, slots := wire.Word(payload, 0), wire.Word(payload, 1)
	fl, err := s.flowFor(h)
	switch {
	case err == errNoRoom:
		s.deferFlow(h, bytes, slots)
		return nil
	case fl == nil:
		return err
	case fl.deferred.Linked() && h.Kind != wire.Return:
		fl.undefer()
	}
	c := s.core
	switch h.Kind {
	case wire.Want:
		c.stalls++
		first := int(min(h.Tag, wire.MaxEagerBytes))
		fl.active = true
		fl.wanted = want{
			first:      first,
			bytes:      max(first, int(min(bytes, uint64(c.bytes.mostWindow)))),
			slots:      max(1, int(min(slots, uint64(c.slots.mostWindow)))),
			unanswered: true,
		}
	case wire.Return:
		if bytes > uint64(fl.bytesIn.promised) || slots > uint64(fl.slotsIn.promised) {
			return errors.New("it returned credit that it never had")
		}
		c.bytes.revoke(&fl.bytesIn, int(bytes))
		c.slots.revoke(&fl.slotsIn, int(slots))
		fl.bytesIn.window, fl.slotsIn.window, fl.recall = 0, 0, noRecall
		c.retryStarved()
		if h.Flags&wire.Deferred != 0 {
			fl.onDeferred()
		}
	default:
		if bytes > uint64(math.MaxInt32-fl.bytes) || slots > uint64(math.MaxInt32-fl.slots) {
			return errors.New("it gave an impossible amount of credit")
		}
		if h.Flags&wire.Recall != 0 {
			s.control(wire.Header{Kind: wire.Return, Space: fl.id}, uint64(fl.bytes), uint64(fl.slots))
			fl.bytes, fl.slots = 0, 0
		} else {
			fl.bytes += int(bytes)
			fl.slots += int(slots)
			fl.dry = h.Flags&wire.Dry != 0
			fl.asked = fl.asked && h.Flags&wire.Answer == 0
		}
		if h.Flags&wire.Full != 0 {
			fl.failQueued(fl.refusalError(h.Flags))
		}
		if fl.queue.Empty() {
			return nil
		}
	}
	fl.schedule()
	return nil
}
