package sim

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sennit-go/sennit"
)

// A visit is one goroutine's use of a peer's region.
type visit struct {
	from   *end
	region *region
	name   string
	remote *sennit.Remote
	lane   lane
	notes  notes

	confirmed bool // each put that has given nil is known to be in the owner's memory
	failed    bool // it has had an error that it did not ask for
	over      bool
}

func (w *world) newVisit(e *end, r *region) *visit {
	size := pick(w.dice, 1<<10, 1<<10, 40<<10, 40<<10, 100<<10, 100<<10, 150<<10)
	if w.oneIn(24) {
		size = 1200 << 10 // too much to go unasked
	}
	v := &visit{from: e, region: r, name: fmt.Sprintf("%s visit %d", e.name, len(e.visits)), confirmed: true}
	v.lane = lane{start: r.place(size), versions: [][]byte{append([]byte{}, w.noise(size)...)}}
	v.notes = w.newNotes(r)
	return v
}

func (v *visit) run(a *actor) {
	defer func() { v.over = true }()
	a.until("the key", func() bool { return v.region.Region != nil })
	for v.remote == nil && !v.failed && !a.m.dead() {
		v.do(a, access{what: "Open", end: func(error) {}, call: func(ctx context.Context) (err error) {
			v.remote, err = a.m.Space(notesSpace).Open(ctx, v.from.peer, v.region.Key())
			return err
		}})
	}
	if v.remote == nil {
		return
	}
	slow := a.oneIn(4)
	for steps := 2 + a.IntN(14); steps > 0 && !v.failed && !a.m.dead(); steps-- {
		if a.oneIn(4) {
			a.ambush(8)
		}
		v.step(a)
		if a.oneIn(3) {
			a.sleep(a.span(time.Microsecond, 5*time.Millisecond))
		} else if slow {
			a.sleep(a.span(10*time.Millisecond, 300*time.Millisecond))
		}
	}
	if v.failed || a.oneIn(2) { // or else it is left to Close
		v.flush(a, a.ctx, nil)
	}
}

func (v *visit) step(a *actor) {
	if v.region.accesses++; v.region.accesses == v.region.lastsFor {
		a.w.broadcast()
	}
	switch kind := a.IntN(16); {
	case kind < 9:
		v.do(a, v.newAccess(a, v.lane.start, v.lane.len(), true))
	case kind < 11:
		v.notify(a)
	case kind < 13:
		v.batch(a)
	case kind < 14:
		v.region.addAsOwner(a)
	default:
		v.flush(a, a.perhapsShortly(), nil)
		v.overwriteAsOwner(a)
	}
}

func (a *actor) perhapsShortly() context.Context {
	if a.oneIn(5) {
		return a.shortly(a.ctx)
	}
	return a.ctx
}

// do makes an access with a blocking call.
func (v *visit) do(a *actor, x access) {
	if !a.m.dead() { // or else it could still reach shared memory
		ctx := a.perhapsShortly()
		v.judge(a, ctx, x.what, a.callThen(x.what, func() error { return x.call(ctx) }, x.end))
	}
}

// judge fails on an error that nothing in the scenario accounts for.
func (v *visit) judge(a *actor, ctx context.Context, what string, err error) {
	e := v.from
	switch {
	case err == nil:
		return
	case ctx.Err() != nil && (errors.Is(err, context.Canceled) || errors.Is(err, sennit.ErrCanceled)):
		a.w.tally["access canceled"]++
		return
	case errors.Is(err, sennit.ErrNoRegion) && v.region.closing:
		a.w.tally["access refused"]++
	case errors.Is(err, sennit.ErrNoRegion) && v.remote != nil && v.remote.Direct() && (e.closing || e.far.closing || e.mayLose()):
		// An owner closes its gates before its peer can read why.
	default:
		e.judge(a, what, err)
	}
	v.failed = true
}

// batch starts accesses to separate parts of the lane, and then waits for them, for a Flush, or for neither.
func (v *visit) batch(a *actor) {
	count := pick(a.dice, 2, 3, 5, 8)
	if v.lane.len() <= 40<<10 && a.oneIn(8) {
		count = 100 // more transfers than may be under way
	}
	each := v.lane.len() / count &^ 7
	var started []access
	for i := 0; i < count && !a.m.dead(); i++ {
		x := v.newAccess(a, v.lane.start+i*each, each, false)
		_ = a.call("start "+x.what, func() error { x.request = x.start(); return nil })
		started = append(started, x)
	}
	if a.oneIn(2) {
		v.flush(a, a.perhapsShortly(), func() {
			for _, x := range started {
				if _, done, err := x.request.Test(); !done {
					a.locked(func() { a.failf("Flush gave nil before the end of %s", x.what) })
				} else {
					a.locked(func() { x.end(err); v.judge(a, a.ctx, x.what, err) })
				}
			}
			started = nil
		})
	}
	ctx := a.perhapsShortly()
	for _, x := range started {
		v.judge(a, ctx, x.what, a.callThen("wait for "+x.what, func() error {
			_, err := x.request.Wait(ctx)
			if ctx.Err() != nil && err == ctx.Err() {
				_, err = x.request.Abandon()
			}
			return err
		}, x.end))
	}
	if !v.confirmed { // nothing else puts a started access before the next
		v.flush(a, a.ctx, nil)
	}
}

// flush looks at the owner's memory at the instant of a nil error, after it has called collect, if there is one.
func (v *visit) flush(a *actor, ctx context.Context, collect func()) {
	v.judge(a, ctx, "Remote.Flush", a.callThen("Remote.Flush", func() error {
		err := v.remote.Flush(ctx)
		if err == nil && collect != nil {
			collect()
		}
		return err
	}, func(err error) {
		if err == nil {
			v.confirm(a, "Remote.Flush")
		} else if !errors.Is(err, context.Canceled) {
			v.from.putsReported = true
		}
	}))
}

// confirm is for a result which says that the visit's puts are in the owner's memory.
func (v *visit) confirm(a *actor, what string) {
	if a.m.dead() {
		return
	}
	if at := v.lane.firstWrong(v.lane.in(v.region.contents()), false); at >= 0 {
		a.failf("%s gave nil, but %v has a wrong byte at %d, in the lane of %s", what, v.region, at, v.name)
	}
	v.confirmed = true
	v.notes.confirm(a, v.region, what)
}

// confirmVisits is for a Close that has given nil.
func (e *end) confirmVisits(a *actor) {
	for _, v := range e.visits {
		if v.remote != nil && !e.putsReported {
			v.confirm(a, "Close")
		}
	}
}

// overwriteAsOwner has the owner's program write over puts that are confirmed, none of which may then come again.
func (v *visit) overwriteAsOwner(a *actor) {
	if r := v.region; v.confirmed && v.lane.certain() && r.final == nil && !r.owner.dead() {
		copy(v.lane.in(r.mem).Bytes, a.noise(v.lane.len()))
		v.lane.settle(r.mem)
	}
}

func (v *visit) audit(w *world) {
	if at := v.lane.firstWrong(v.lane.in(v.region.contents()), false); at >= 0 && v.confirmed {
		w.failf("%s: byte %d of %v has changed since its puts were confirmed", v.name, at, v.region)
	}
	for i, n := range v.notes.list {
		if n.told && !n.heard && !w.hasty && !v.from.mayLose() {
			w.failf("%s: notification %d never arrived", v.name, i)
		}
	}
}
