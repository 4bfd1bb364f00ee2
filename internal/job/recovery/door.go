package recovery

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/base/ranks"
	"github.com/sennit-go/sennit/internal/boot/directory"
	"github.com/sennit-go/sennit/internal/boot/door"
	"github.com/sennit-go/sennit/internal/job/recovery/agree"
	"github.com/sennit-go/sennit/internal/job/roster"
)

const (
	// mostWaiting is how many newcomers can wait at the door. Any more keep knocking.
	mostWaiting = 4096
	// newsGap is the least time between two announcements of how many wait, as each goes to every member.
	newsGap = 50 * time.Millisecond
)

// A doorway answers newcomers. They all wait at one member, the keeper, which is the lowest that has not gone.
type doorway struct {
	w        *World
	group    *Group // the job's own, as it is now
	waiting  []*visitor
	callers  map[*sennit.Peer]bool // all that have knocked, and are neither members nor gone
	sponsors sponsors
	admitted memberSet // those that have knocked here, and may have yet to get their welcome

	news    doorNews
	pausing bool
}

type visitor struct {
	door.Knock
	peer *sennit.Peer
	told bool // to wait
}

// sponsors are the members that took part in the latest growth. They share the work of sending the welcomes.
type sponsors struct {
	members ranks.List
	outcome *agree.Outcome
}

// receive takes a knock. It takes the lock.
func (d *doorway) receive(m sennit.Message) {
	w := d.w
	w.Lock()
	defer w.Unlock()
	if m.Peer.Err() == nil && w.Find(m.Peer.ID()) == nil {
		d.callers[m.Peer] = true
	}
	w.Background.Go(func() {
		k, ok := door.Receive(w.Running, w.Node, w.Table().Job, m) // a receive that ended sooner would put the knock back
		w.Lock()
		defer w.Unlock()
		if ok && m.Peer.Err() == nil {
			d.remove(m.Peer)
			if v := (&visitor{Knock: k, peer: m.Peer}); d.serve(v) {
				d.waiting = append(d.waiting, v)
			}
			d.changed()
		}
	})
}

func (d *doorway) remove(p *sennit.Peer) {
	d.waiting = slices.DeleteFunc(d.waiting, func(v *visitor) bool { return v.peer == p })
}

func (d *doorway) onHealth(p *sennit.Peer) {
	if !d.callers[p] {
		return
	} else if p.Err() != nil {
		delete(d.callers, p)
		d.remove(p)
	}
	d.changed()
}

// ready lists those that wait here and could be admitted. One that is stopped or out of reach would hold up
// the members, and count against their majority.
func (d *doorway) ready() (entries []directory.Entry) {
	for _, v := range d.waiting {
		if v.peer.Err() == nil && v.peer.Health() == sennit.Alive {
			entries = append(entries, v.Entry)
		}
	}
	return entries
}

// review answers those that wait anew, after a round of growth.
func (d *doorway) review() {
	d.waiting = slices.DeleteFunc(d.waiting, func(v *visitor) bool { return v.peer.Err() != nil || !d.serve(v) })
	maps.DeleteFunc(d.callers, func(p *sennit.Peer, _ bool) bool { return d.w.Find(p.ID()) != nil })
	d.changed()
}

// serve answers a visitor, and reports whether it is to wait here.
func (d *doorway) serve(v *visitor) (waits bool) {
	w, g := d.w, d.group
	if m := w.Find(v.peer.ID()); m != nil {
		delete(d.callers, v.peer)
		d.serveMember(v, m)
		return false
	}
	switch keeper := d.keeper(); {
	case keeper != w.Self && g.growth.voting == nil: // a round may be about to admit it
		w.exits.watch(keeper)
		d.answer(v, door.Answer{Status: door.Elsewhere, Contacts: []string{keeper.Addr}})
	case !v.told && len(d.waiting) >= mostWaiting:
		d.answer(v, door.Answer{Status: door.Elsewhere})
	case !v.told:
		d.answer(v, door.Answer{Status: door.Wait, Contacts: d.contacts()})
		v.told = true
		return true
	default:
		return true
	}
	return false
}

func (d *doorway) serveMember(v *visitor, m *roster.Member) {
	w, g := d.w, d.group
	rank := g.rankOf(m)
	if rank < 0 || w.exits.dropped.Has(m.Rank) {
		d.answer(v, door.Answer{Status: door.Refused, Reason: "it was admitted, but the other ranks have gone on without it"})
		return
	}
	sponsor := w.Self
	d.admitted[m] = true
	if old := d.sponsors.members.Len(); !v.Admitted && old > 0 {
		if at := rank * (old/max(1, g.Size()-old) | 1) % old; d.sponsors.outcome.Has(at) { // spread over the hosts
			sponsor = w.Member(d.sponsors.members.At(at))
		}
	}
	if sponsor != w.Self {
		d.answer(v, door.Answer{Status: door.Admitted, Contacts: []string{sponsor.Addr, w.Self.Addr}})
	} else {
		d.answer(v, door.Answer{Status: door.Welcome, Group: g.welcome(), Table: w.Table()})
	}
}

func (d *doorway) answer(v *visitor, a door.Answer) {
	if w := d.w; w.leave.open.Err() == nil {
		request := a.Start(w.Node, v.peer)
		w.Background.Go(func() {
			if _, err := request.Wait(w.leave.open); err != nil {
				_, _ = request.Abandon() // it knocks elsewhere
			}
		})
	}
}

// living yields the group's members that are not known to have gone.
func (d *doorway) living(yield func(rank int) bool) {
	for _, rank := range d.group.Ranks.All() {
		if !d.w.exits.knownGone(rank) && !yield(rank) {
			return
		}
	}
}

func (d *doorway) keeper() *roster.Member {
	for rank := range d.living {
		return d.w.Member(rank)
	}
	return d.w.Self
}

// contacts gives the addresses of a few living members: the first ones of different hosts, and then any.
func (d *doorway) contacts() (addrs []string) {
	table, hosts := d.w.Table(), map[int]bool{}
	var firsts, rest []int
	for rank := range d.living {
		if host := table.Host(rank); !hosts[host] {
			hosts[host], firsts = true, append(firsts, rank)
		} else if len(rest) < door.MostContacts {
			rest = append(rest, rank)
		}
		if len(firsts) == door.MostContacts {
			break
		}
	}
	for _, rank := range slices.Concat(firsts, rest)[:min(len(firsts)+len(rest), door.MostContacts)] {
		addrs = append(addrs, table.At(rank).Addr)
	}
	return addrs
}

// offer gives so many of the newcomers that wait here, or nil if there are too few. The launcher's come first, in its order.
func (d *doorway) offer(count int) []byte {
	entries := d.ready()
	if len(entries) < count {
		return nil
	}
	slices.SortStableFunc(entries, func(a, b directory.Entry) int { return cmp.Compare(uint(a.Launched), uint(b.Launched)) })
	return packOffer(entries[:count])
}

// awaitWelcomes keeps a rank from leaving while a newcomer may still need it for its welcome. A newcomer reads
// control messages only once it has that. It takes the lock.
func (d *doorway) awaitWelcomes(ctx context.Context) {
	d.w.Lock()
	admitted := slices.Collect(maps.Keys(d.admitted))
	d.w.Unlock()
	var waiting sync.WaitGroup
	for _, m := range admitted {
		if p := m.Known(); p != nil {
			waiting.Go(func() {
				ctx, stop := untilStalled(ctx, p)
				defer stop()
				d.w.outbox.tell(ctx, m, control{})
			})
		}
	}
	waiting.Wait()
}

// close says goodbye to the newcomers, and does not wait long for one that is stopped. It takes the lock.
func (d *doorway) close(ctx context.Context) {
	d.w.Lock()
	callers := slices.Collect(maps.Keys(d.callers))
	d.w.Unlock()
	ctx, cancel := context.WithTimeout(ctx, witnessTime)
	defer cancel()
	var closing sync.WaitGroup
	for _, p := range callers {
		closing.Go(func() { _ = p.Close(ctx) }) // it is no rank, so nothing is owed to it
	}
	closing.Wait()
}

// Door gives an address at which newcomers can knock.
func (w *World) Door() string {
	w.Lock()
	defer w.Unlock()
	return door.Address(w.door.contacts()...)
}
