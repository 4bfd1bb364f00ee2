package job

import (
	"context"
	"slices"
)

// mostStrayRelays bounds the relays of groups that this rank has left, or has yet to make.
const mostStrayRelays = 1024

// A relay is this rank's part in spreading a notice. Each member passes it on once: to those it is
// connected to, to those 1, 2, 4... places after it, and to the next living one, whom it watches. So
// it gets round however many die. A member that has left the group, and not the job, does so too.
//
// Its methods need world.mu, apart from handOn and handTo.
type relay struct {
	world   *world
	group   uint64
	members []int
	place   int // of this rank among them
	notice  notice
	next    int // how far round the ring the notice has been passed
	stopped bool
	handed  bool // another member has taken over, or none is left
}

func (w *world) relayOf(group uint64) *relay {
	if at := slices.IndexFunc(w.relays, func(r *relay) bool { return r.group == group }); at >= 0 {
		return w.relays[at]
	}
	return nil
}

func (w *world) startRelay(group uint64, members []int, n notice) {
	if w.relayOf(group) != nil {
		return
	}
	if len(w.relays) >= mostStrayRelays+len(w.groups) {
		oldest := slices.IndexFunc(w.relays, func(r *relay) bool { return w.groups[r.group] == nil })
		w.relays = slices.Delete(w.relays, oldest, oldest+1)
	}
	r := &relay{world: w, group: group, members: members, place: slices.Index(members, w.rank), notice: n}
	w.relays = append(w.relays, r)
	for distance := 2; distance < len(members); distance++ {
		if distance&(distance-1) == 0 || w.known(r.member(distance)) != nil {
			r.tell(distance)
		}
	}
	r.passOn()
}

func (w *world) stopRelay(group uint64) {
	if r := w.relayOf(group); r != nil {
		r.stopped = true
	}
}

func (w *world) dropRelay(group uint64) {
	w.relays = slices.DeleteFunc(w.relays, func(r *relay) bool { return r.group == group })
}

// member gives the world's rank for the one so many places after this one.
func (r *relay) member(distance int) int { return r.members[(r.place+distance)%len(r.members)] }

func (r *relay) tell(distance int) {
	r.world.post(r.member(distance), control{Group: r.group, Revoke: &r.notice})
}

// passOn gives the notice to the next member round the ring that is not known to have gone.
func (r *relay) passOn() {
	w := r.world
	for !r.stopped && (r.next == 0 || r.next < len(r.members) && w.members[r.member(r.next)].gone != nil) {
		if r.next++; r.next < len(r.members) {
			r.tell(r.next)
			w.watch(r.member(r.next))
		}
	}
}

// handOn finds a living member to take the notice further, since a rank that has left the job can
// no longer watch its successor.
func (r *relay) handOn(ctx context.Context) {
	for distance := 1; distance < len(r.members) && ctx.Err() == nil && !r.handTo(ctx, distance); {
		distance++
	}
	r.world.mu.Lock()
	defer r.world.mu.Unlock()
	r.handed = true
}

// handTo reports whether the member so many places on has taken the notice over. It says so by
// receiving the empty message that follows, which it does not once it is past its own handOn.
func (r *relay) handTo(ctx context.Context, distance int) bool {
	w := r.world
	w.mu.Lock()
	r.tell(distance)
	if distance&(distance-1) == 0 { // a long run of ranks that have gone is not dialled one by one
		for ahead := distance; ahead < min(2*distance, len(r.members)); ahead++ {
			w.startDial(&w.members[r.member(ahead)])
		}
	}
	emptied := w.members[r.member(distance)].emptied
	w.mu.Unlock()
	select {
	case <-emptied:
	case <-ctx.Done():
	}
	p, err := w.peer(ctx, r.member(distance))
	w.members[r.member(distance)].controls.Add(1)
	return err == nil && w.control.SendSync(ctx, p, tagControl, nil) == nil
}
