package recovery

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/base/ranks"
	"github.com/sennit-go/sennit/internal/job/joberr"
	"github.com/sennit-go/sennit/internal/job/roster"
	"github.com/sennit-go/sennit/internal/node"
)

// departures tells a group's program who has gone. A rank sees only the departures of those that it is connected
// to. So to report them all it watches every member, and to know that somebody is left it watches one.
type departures struct {
	log      []Change
	gone     ranks.Set
	reported ranks.Set // by a receive
	watching bool      // every member
	over     bool      // the group has been shrunk or left
	changed  chan struct{}

	// Until a receive from any rank waits, nobody need be watched.
	receivers atomic.Int32
	guarded   atomic.Bool // a sentinel is there, or the group is deserted
	sentinels ranks.Set
	alone     error

	alert     atomic.Pointer[Alert]
	endAlert  context.CancelCauseFunc
	deserted  atomic.Pointer[node.WaitOptions] // ends a wait when no other member is left, or the group ends
	desertion context.CancelCauseFunc
}

// A Change is a member's departure, or with no error its arrival.
type Change struct {
	Rank int
	Err  error
}

// An Alert ends a wait when a member goes.
type Alert struct {
	node.WaitOptions
	// Unreported is a member that has gone, and that no receive has reported, or -1.
	Unreported int
	Member     *roster.Member
	Cause      error
}

// ErrAlerted is the error of a wait that an [Alert] has ended.
var ErrAlerted = errors.New("a member has gone")

func (d *departures) expectOthers(usable context.Context) {
	var o node.WaitOptions
	o.Abort, d.desertion = context.WithCancelCause(usable)
	d.deserted.Store(&o)
}

func (d *departures) signal() {
	if d.changed != nil {
		close(d.changed)
		d.changed = nil
	}
}

func (d *departures) end() {
	d.over = true
	d.signal()
}

// goneBy gives how a member has gone from the group, once its last messages are here, or else nil.
func (g *Group) goneBy(m *roster.Member) error {
	if g.leavers[m] {
		return &sennit.ClosedError{Peer: m.ID}
	} else if g.World.exits.of(m).gone != nil {
		return m.Departure()
	}
	return nil
}

// onGone follows a departure from the job or the group. g must not have grown.
func (d *departures) onGone(g *Group, m *roster.Member) {
	if d.note(g, m) {
		d.renewAlert(g)
		d.guard(g)
	}
}

// note reports whether a member's departure is news.
func (d *departures) note(g *Group, m *roster.Member) bool {
	rank := g.rankOf(m)
	if rank < 0 || m == g.World.Self || d.gone.Has(rank) || g.goneBy(m) == nil {
		return false
	}
	d.log = append(d.log, Change{rank, g.goneBy(m)})
	d.gone.Add(rank)
	d.sentinels.Remove(rank)
	d.signal()
	return true
}

func (d *departures) onGrown(g *Group, before int) {
	for rank := before; rank < g.Size(); rank++ {
		d.log = append(d.log, Change{Rank: rank})
	}
	if d.signal(); d.alone != nil {
		d.alone = nil
		d.expectOthers(g.Usable)
	}
	if d.watching {
		d.watchFrom(g, before)
	}
	d.guard(g)
}

func (d *departures) watchFrom(g *Group, first int) {
	for rank := first; rank < g.Size(); rank++ {
		if rank != g.Rank {
			g.watch(g.Member(rank))
			d.note(g, g.Member(rank))
		}
	}
	d.watching = true
	d.renewAlert(g)
	d.guard(g)
}

// guard watches a member for as long as a receive from any rank waits, and ends that wait if there is none.
func (d *departures) guard(g *Group) {
	d.guarded.Store(false)
	for d.alone == nil && d.sentinels.Len() == 0 && d.gone.Len() < g.Size()-1 {
		if d.receivers.Load() == 0 {
			return
		}
		for _, m := range d.candidates(g) {
			d.sentinels.Add(g.rankOf(m))
			g.watch(m)
			d.note(g, m)
		}
	}
	d.guarded.Store(true)
	// A group that began with one rank has lost nobody, and that rank may mean to send to itself.
	if d.alone == nil && d.gone.Len() == g.Size()-1 && (g.Size() > 1 || g.shrunk) {
		d.alone = d.explain(g)
		d.desertion(d.alone)
		d.renewAlert(g)
	}
}

// candidates gives a member that is connected, or else one more of the others than have gone, so that
// a job that has gone is not dialled one rank at a time.
func (d *departures) candidates(g *Group) (chosen []*roster.Member) {
	for _, m := range g.World.Met() {
		if rank := g.rankOf(m); rank >= 0 && rank != g.Rank && !d.gone.Has(rank) && m.Known() != nil {
			return []*roster.Member{m}
		}
	}
	for ahead, most := 1, d.gone.Len()+1; ahead < g.Size() && len(chosen) < most; ahead++ {
		if rank := (g.Rank + ahead) % g.Size(); !d.gone.Has(rank) {
			chosen = append(chosen, g.Member(rank))
		}
	}
	return chosen
}

// explain gives the error of a receive that no rank is left to answer.
func (d *departures) explain(g *Group) error {
	for _, c := range d.log {
		if errors.Is(c.Err, sennit.ErrPeerLost) {
			return fmt.Errorf("%w; the first to be lost was rank %d: %w", joberr.ErrAlone, c.Rank, c.Err)
		}
	}
	if g.Size() == 1 {
		return fmt.Errorf("%w: it has been shrunk to one", joberr.ErrAlone)
	}
	return fmt.Errorf("%w: all have left (%w)", joberr.ErrAlone, sennit.ErrPeerClosed)
}

func (d *departures) renewAlert(g *Group) {
	if !d.watching {
		return
	}
	next, end := &Alert{Unreported: -1}, d.endAlert
	next.Abort, d.endAlert = context.WithCancelCause(d.deserted.Load().Abort)
	for _, c := range d.log {
		if c.Err != nil && !d.reported.Has(c.Rank) {
			next.Unreported, next.Member, next.Cause = c.Rank, g.latest().Member(c.Rank), c.Err
			break
		}
	}
	if d.alert.Store(next); end != nil {
		end(ErrAlerted)
	}
}

// BeginAny comes before a wait for any rank, and EndAny after it. It gives the options that end the wait
// with the group, or with [joberr.ErrAlone].
func (g *Group) BeginAny() *node.WaitOptions {
	if g.departures.receivers.Add(1); !g.departures.guarded.Load() {
		g.World.Lock()
		defer g.World.Unlock()
		g.departures.guard(g.latest())
	}
	return g.departures.deserted.Load()
}

// EndAny follows [Group.BeginAny].
func (g *Group) EndAny() { g.departures.receivers.Add(-1) }

// Alert watches every member, and gives the options for a wait that the next departure is to end.
func (g *Group) Alert() *Alert {
	if a := g.departures.alert.Load(); a != nil {
		return a
	}
	g.World.Lock()
	defer g.World.Unlock()
	if !g.departures.watching {
		g.departures.watchFrom(g.latest(), 0)
	}
	return g.departures.alert.Load()
}

// Report reports whether a receive is the first to tell the program that a member has gone.
func (g *Group) Report(rank int) bool {
	g.World.Lock()
	defer g.World.Unlock()
	first := !g.departures.reported.Has(rank)
	g.departures.reported.Add(rank)
	g.departures.renewAlert(g)
	return first
}

// Changes watches every member. It gives the changes after the first so many, and how many newcomers
// wait. It also gives a channel that is closed when there may be more, or nil if the group is over.
func (g *Group) Changes(after int) (changes []Change, newcomers int, more <-chan struct{}) {
	g.Alert()
	w, d := g.World, g.departures
	w.Lock()
	defer w.Unlock()
	if d.changed == nil && !d.over {
		d.changed = make(chan struct{})
	}
	if g.whole {
		newcomers = w.door.count()
	}
	return d.log[after:], newcomers, d.changed
}

// BlameAll is for an error that is on its way to the program, and that tells it of every departure.
func (g *Group) BlameAll() {
	g.World.Lock()
	log := g.departures.log
	g.World.Unlock()
	for _, c := range log {
		if c.Err != nil {
			_ = g.Blame(c.Rank, c.Err)
		}
	}
}
