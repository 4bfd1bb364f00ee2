package recovery

import (
	"context"
	"slices"

	"github.com/sennit-go/sennit/internal/job/roster"
)

// mostStrayRelays bounds the relays beyond those that revoke the groups that this rank is in.
const mostStrayRelays = 1024

// relays has this rank's relays, oldest first.
type relays struct {
	w   *World
	all []*relay
}

// A relay is this rank's part in spreading a revocation, a loss or an abort to a list of members. Each
// of them passes the message on once: to those that it is connected to, to those 2, 4, 8... places
// after it, and to the next living one, which it watches. So the message gets round however many die.
type relay struct {
	w       *World
	message control
	others  []*roster.Member // the members after this rank, and then those before it
	told    int              // how many of them have been tried as the next living one
	state   relayState
}

type relayState uint8

const (
	spreading relayState = iota
	handedOn             // another member has taken over, or none is left, so Leave need not wait
	stopped              // nobody needs the message any more
)

// start begins a relay among members, of which this rank must be one.
func (rs *relays) start(members []*roster.Member, message control) {
	groups := rs.w.groups.byID
	if len(rs.all) >= mostStrayRelays+len(groups) {
		oldest := slices.IndexFunc(rs.all, func(r *relay) bool { return r.message.Revoke == nil || groups[r.message.Group] == nil })
		rs.all = slices.Delete(rs.all, oldest, oldest+1)
	}
	place := slices.Index(members, rs.w.Self)
	r := &relay{w: rs.w, message: message, others: slices.Concat(members[place+1:], members[:place])}
	rs.all = append(rs.all, r)
	for i, m := range r.others {
		if i > 0 && (isPowerOfTwo(i+1) || m.Known() != nil) {
			r.w.outbox.post(m, message)
		}
	}
	r.advance()
}

func isPowerOfTwo(n int) bool { return n&(n-1) == 0 }

// revoking gives the relay of a group's revocation, or nil.
func (rs *relays) revoking(group uint64) *relay {
	for _, r := range rs.all {
		if r.message.Revoke != nil && r.message.Group == group {
			return r
		}
	}
	return nil
}

func (rs *relays) remove(unwanted *relay) {
	rs.all = slices.DeleteFunc(rs.all, func(r *relay) bool { return r == unwanted })
}

// advance gives the message to the next member that is not known to have gone.
func (r *relay) advance() {
	for r.state != stopped && r.told < len(r.others) && (r.told == 0 || r.w.exits.of(r.others[r.told-1]).gone != nil) {
		next := r.others[r.told]
		r.told++
		r.w.outbox.post(next, r.message)
		r.w.exits.watch(next)
	}
}

// handOn finds a living member to take the message further, since a rank that has left the job can
// no longer watch its successor.
func (r *relay) handOn(ctx context.Context) {
	for i := range r.others {
		if ctx.Err() != nil || r.handTo(ctx, i) {
			break
		}
	}
	r.w.Lock()
	defer r.w.Unlock()
	r.state = max(r.state, handedOn)
}

// handTo reports whether others[i] has taken the relay over.
func (r *relay) handTo(ctx context.Context, i int) bool {
	w, to := r.w, r.others[i]
	w.Lock()
	w.outbox.post(to, r.message)
	if isPowerOfTwo(i + 1) { // a long run of ranks that have gone is not dialled one by one
		for _, ahead := range r.others[i:min(2*i+1, len(r.others))] {
			ahead.StartDial()
		}
	}
	emptied := w.outbox.queues[to].emptied
	w.Unlock()
	awaitAll(ctx, emptied)
	_, err := to.Connect(ctx)
	return err == nil && w.outbox.sendSync(ctx, to, tagControl, nil)
}
