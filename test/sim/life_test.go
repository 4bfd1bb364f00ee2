package sim

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sennit-go/sennit"
)

// An end is one member's side of a connection.
type end struct {
	m       *member
	far     *end
	name    string
	dials   bool
	peer    *sennit.Peer
	shared  bool // the peer is on shared memory
	settled bool // it has its peer, or has given up
	out, in []*flow
	visits  []*visit // to the other end's region

	dialling     context.Context
	stopDialling context.CancelFunc
	open         context.Context // ends with the peer

	accepted bool
	closing  bool // it has begun to close the peer
	reported bool // with Peer.Close or Abort
	finished bool // the node may close
	doomed   bool // something has happened for which either end may find the other Lost
	drops    bool // it has thrown away what had arrived

	putsReported bool // a Remote.Flush has failed, so Close need not tell of lost puts
}

func (w *world) connect(a, b *member) {
	ab, ba := &end{m: a, name: a.name + ">" + b.name}, &end{m: b, name: b.name + ">" + a.name}
	ab.far, ba.far = ba, ab
	ab.dials = b.listens && (!a.listens || !w.oneIn(3))
	ba.dials = a.listens && (!ab.dials || !w.oneIn(3))
	for _, e := range []*end{ab, ba} {
		e.dialling, e.stopDialling = context.WithCancel(e.m.process.Context())
		for _, space := range []string{"", "red", "blue"} {
			if w.oneIn(2) {
				f := w.newFlow(e, space)
				e.out, e.far.in = append(e.out, f), append(e.far.in, f)
			}
		}
		e.m.ends, w.ends = append(e.m.ends, e), append(w.ends, e)
	}
}

func (e *end) mayLose() bool { return e.doomed || e.far.doomed }

// judge fails on an error that nothing in the scenario accounts for.
func (e *end) judge(a *actor, what string, err error) {
	switch {
	case err == nil:
	case errors.Is(err, context.Canceled) && e.closing && e.doomed: // that of a hurried Close
	case errors.Is(err, sennit.ErrPeerLost):
		if !e.mayLose() && !e.stranded() {
			a.failf("false death: %s: %v", what, err)
		}
		if lost := new(sennit.LostError); errors.As(err, &lost) && lost.Proven {
			if a.w.tally["exit proven"]++; !e.far.m.dead() && !e.far.m.leaving {
				a.failf("false proof: %s: %v", what, err)
			}
		}
	case errors.Is(err, sennit.ErrPeerClosed) || errors.Is(err, sennit.ErrClosed):
		if !e.closing && !e.far.closing && !e.m.shuts && !e.far.m.shuts && !e.doomed {
			a.failf("nobody has closed, but %s: %v", what, err)
		}
	case errors.Is(err, sennit.ErrNoRegion) && errors.As(err, new(*sennit.UndeliveredError)) && len(e.visits) > 0 && e.far.m.region.closing:
		// A put was refused.
	default:
		a.failf("%s: %v", what, err)
	}
}

// stranded reports whether the other end has finished its close exchange and left while its last
// words could not get through. No protocol can tell that from a death. Over shared memory, they always get through.
func (e *end) stranded() bool {
	return !e.shared && e.closing && e.far.peer != nil && e.far.peer.Health() == sennit.Closed && e.m.world.weather&^cleared >= outages
}

// live is a member's main goroutine.
func (m *member) live(a *actor) {
	w := a.w
	if w.memory {
		m.region.expose(a)
		w.broadcast()
		w.spawn(m, m.name+" region", a.fork(), m.region.close)
	}
	w.spawn(m, m.name+" accept", a.fork(), m.accept)
	w.spawn(m, m.name+" watch", a.fork(), m.watch)
	for _, e := range m.ends {
		w.spawn(m, e.name, a.fork(), e.live)
	}
	a.until("its connections", func() bool { return all(m.ends, (*end).connected) })
	if w.hasty && a.oneIn(4) {
		a.sleep(a.span(10*time.Microsecond, 200*time.Millisecond))
		m.closeSpace(a)
	}
	if w.hasty && a.oneIn(3) {
		a.sleep(a.span(10*time.Microsecond, 200*time.Millisecond))
	} else {
		a.until("its traffic", func() bool { return all(m.ends, func(e *end) bool { return e.finished }) })
	}
	a.churn()
	ctx := a.ctx
	if w.hasty && a.oneIn(5) {
		ctx = a.shortly(ctx)
	}
	var sent []*message
	for _, e := range m.ends {
		e.drops = e.drops || !all(e.in, func(f *flow) bool { return f.drained })
		sent = append(sent, e.startClose(ctx != a.ctx)...)
	}
	a.ambush(6)
	m.leaving = true
	err := a.callThen("Node.Close", func() error { return m.Close(ctx) }, func(err error) {
		for _, e := range m.ends {
			if err == nil && !e.reported {
				e.confirmVisits(a)
			}
		}
	})
	if m.left = true; err == nil {
		// What Peer.Close or Space.Close has reported is not reported again.
		promise(a, slices.DeleteFunc(sent, func(s *message) bool { return s.flow.from.reported || s.flow.reported }))
		return
	}
	for _, each := range err.(interface{ Unwrap() []error }).Unwrap() {
		var undelivered *sennit.UndeliveredError
		if !errors.As(each, &undelivered) {
			a.failf("Node.Close: %v", each)
		} else if e := m.endTo(undelivered.Peer); e != nil {
			e.judgeClose(a, each)
		}
	}
}

func all[T any](list []T, holds func(T) bool) bool {
	return !slices.ContainsFunc(list, func(each T) bool { return !holds(each) })
}

// Nobody closes before this, because a Dial that came after would rightly make a new connection.
func (e *end) connected() bool { return e.settled && e.far.settled || e.far.m.dead() && e.settled }

func (m *member) endTo(id sennit.ID) *end {
	for _, e := range m.ends {
		if e.far.m.ID() == id {
			return e
		}
	}
	return nil
}

func (m *member) accept(a *actor) {
	for {
		var peer *sennit.Peer
		if err := a.call("Accept", func() (err error) { peer, err = m.Accept(a.ctx); return err }); err != nil {
			return
		}
		e := m.endTo(peer.ID())
		if e == nil || !e.far.dials || e.accepted {
			a.failf("Accept gave %v, which has not dialled, or was given before", peer.ID())
			continue
		}
		e.accepted = true
		e.meet(a, peer)
	}
}

func (e *end) meet(a *actor, peer *sennit.Peer) {
	if e.peer != nil && e.peer != peer && !e.mayLose() {
		a.failf("two peers for one node; the first: %v", e.peer.Err())
	} else if e.peer == nil {
		e.peer, e.shared = peer, peer.Stats().Transport == "shm"
		e.countTransport(a.w)
	}
	a.w.broadcast()
}

func (e *end) countTransport(w *world) {
	switch {
	case e.shared:
		w.tally["shared memory"]++
	case e.m.process.Host() == e.far.m.process.Host():
		w.tally["fell back to TCP"]++
	case w.shm:
		w.tally["TCP beside shared memory"]++
	}
}

func (m *member) watch(a *actor) {
	w := a.w
	a.unlocked("Watch", func() {
		for event := range m.Watch(a.ctx) {
			w.mu.Lock()
			w.net.Note("%s sees %v %v", m.name, event.Peer.ID(), event.Health)
			w.tally[event.Health.String()]++
			e := m.endTo(event.Peer.ID())
			quiet := !e.mayLose() && !e.far.closing && !e.closing
			if e.shared {
				w.tally[event.Health.String()+" on shared memory"]++
			}
			switch event.Health {
			case sennit.Lost:
				e.judge(a, "Watch", event.Peer.Err())
			case sennit.Unreachable:
				if e.shared || quiet && (w.weather == calm || w.weather == pauses) {
					a.failf("%s is unreachable on a link with no fault", e.far.m.name)
				}
			case sennit.Stalled:
				if quiet && (w.weather == calm || w.weather == resets && e.shared) {
					a.failf("%s is stalled, and has not been paused", e.far.m.name)
				}
			}
			w.mu.Unlock()
		}
	})
}

func (e *end) dial(a *actor) {
	addr := e.far.m.Addr()
	if a.w.weather != deaths && a.oneIn(3) {
		addr = pick(a.dice, e.far.m.HostPort(), e.far.m.process.Host().String()+e.far.m.port)
	}
	for a.oneIn(3) {
		a.sleep(a.span(time.Microsecond, 10*time.Millisecond))
	}
	for e.dialling.Err() == nil {
		ctx := e.dialling
		if a.oneIn(5) {
			ctx = a.shortly(ctx)
		}
		a.ambush(16)
		var peer *sennit.Peer
		switch err := a.call("Dial", func() (err error) { peer, err = e.m.Dial(ctx, addr); return err }); {
		case err == nil && peer.ID() == e.far.m.ID():
			e.meet(a, peer)
			return
		case errors.Is(err, context.Canceled) && ctx.Err() != nil:
			a.w.tally["dial canceled"]++
		case !e.far.m.dead():
			a.failf("Dial: %v", err)
			fallthrough
		default:
			return
		}
	}
}

func (e *end) live(a *actor) {
	w := a.w
	defer func() { e.finished = true }()
	if e.dials {
		e.dial(a)
	} else {
		a.until("Accept", func() bool { return e.peer != nil || e.far.m.dead() })
	}
	e.settled = true
	if w.broadcast(); e.peer == nil {
		e.drops = true
		return
	}
	var ended context.CancelFunc
	e.open, ended = context.WithCancel(a.ctx)
	w.spawn(e.m, e.name+" done", a.fork(), func(a *actor) {
		defer ended()
		a.unlocked("Done", func() {
			select {
			case <-e.peer.Done():
			case <-a.ctx.Done():
			}
		})
		a.step()
	})
	for _, f := range e.out {
		w.spawn(e.m, f.name+" send", a.fork(), f.send)
	}
	for _, f := range e.in {
		w.spawn(e.m, f.name+" recv", a.fork(), f.receive)
	}
	for _, v := range e.visits {
		w.spawn(e.m, v.name, a.fork(), v.run)
	}
	for _, v := range e.far.visits {
		w.spawn(e.m, v.name+" listener", a.fork(), v.listen)
	}
	a.until("the other end", e.connected)
	issued := func() bool {
		return all(e.out, func(f *flow) bool { return f.issued }) && all(e.visits, func(v *visit) bool { return v.over })
	}
	drained := func() bool {
		return all(e.in, func(f *flow) bool { return f.drained }) && all(e.far.visits, (*visit).served)
	}
	if w.hasty && a.oneIn(4) {
		a.sleep(a.span(10*time.Microsecond, 200*time.Millisecond))
	} else {
		hasty := w.hasty && a.oneIn(2)
		a.until("its traffic", func() bool { return issued() && (hasty || drained()) })
		if a.oneIn(2) && drained() {
			e.count(w)
			return // it is left to Node.Close
		}
	}
	e.count(w)
	e.close(a)
	a.until("its receivers", drained)
}

func (e *end) count(w *world) {
	stats := e.peer.Stats()
	w.tally["resumed"] += int(stats.Resumes)
	w.tally["resent"] += int(min(stats.ResentBytes, 1))
	w.tally["several paths"] += min(max(len(stats.Links)-1, 0), 1)
}

func (e *end) close(a *actor) {
	if a.w.hasty && a.oneIn(8) {
		e.doomed, e.drops, e.reported = true, true, true
		_ = a.call("Abort", func() error { e.peer.Abort(); return nil })
		return
	}
	ctx := a.ctx
	if a.w.hasty && a.oneIn(5) {
		ctx = a.shortly(ctx)
	}
	sent := e.startClose(ctx != a.ctx)
	a.ambush(6)
	e.reported = true
	err := a.callThen("Peer.Close", func() error { return e.peer.Close(ctx) }, func(err error) {
		if err == nil {
			e.confirmVisits(a)
		}
	})
	if err != nil {
		e.judgeClose(a, err)
	} else {
		a.w.tally["close succeeded"]++
		promise(a, sent)
	}
}

// startClose gives the messages that a nil error will vouch for. A Close that runs out of time may
// not get its goodbye out.
func (e *end) startClose(hurried bool) []*message {
	e.closing, e.doomed = true, e.doomed || hurried
	return outstanding(e.out...)
}

func (e *end) judgeClose(a *actor, err error) {
	a.w.tally["close failed"]++
	var undelivered *sennit.UndeliveredError
	flushed := all(e.visits, func(v *visit) bool { return v.confirmed }) // or else a put may cross the owner's goodbye
	switch {
	case !errors.As(err, &undelivered):
		a.failf("Close: %v", err)
	case !a.w.hasty && !e.mayLose() && !e.stranded() && flushed:
		a.failf("both ends had finished, but Close: %v", err)
	default:
		e.judge(a, "Close", err)
	}
}

func (m *member) closeSpace(a *actor) {
	m.shuts = true
	var flows []*flow
	for _, e := range m.ends {
		for _, f := range e.in {
			f.dropped = f.dropped || f.space == "red"
		}
		flows = append(flows, slices.DeleteFunc(slices.Clone(e.out), func(f *flow) bool { return f.space != "red" })...)
	}
	sent := outstanding(flows...)
	if a.call("Space.Close", func() error { return m.Space("red").Close(a.ctx) }) == nil {
		promise(a, sent)
		return
	}
	for _, f := range flows {
		f.reported = true
	}
}
