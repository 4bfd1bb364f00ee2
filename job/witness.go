package job

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/boot/wireup"
	"github.com/sennit-go/sennit/job/internal/agree"
)

// The ranks stand in a ring, which takes one from each host in turn. A rank's witnesses are the
// next that answers, and the next few on other hosts. See exits.go.

const (
	witnesses = 4 // on other hosts

	// A rank that is stopped or out of reach must not hold up the others. So one that is asked or
	// told is passed over after witnessTime, and no search for one lasts longer than searchTime.
	witnessTime = 500 * time.Millisecond
	searchTime  = 2 * time.Second
)

// A ring orders the ranks of the world.
type ring struct {
	order, place []int // the ranks by place, and the other way round
	host         []int // by rank
}

func newRing(roster []wireup.Member) ring {
	r := ring{order: make([]int, len(roster)), place: make([]int, len(roster)), host: make([]int, len(roster))}
	first, count, turn := map[string]int{}, make([]int, len(roster)), make([]int, len(roster))
	for rank, m := range roster {
		host, seen := first[m.Process.Host]
		if !seen || m.Process.Host == "" { // one that is unknown counts as a host of its own
			host, first[m.Process.Host] = rank, rank
		}
		r.order[rank], r.host[rank], turn[rank] = rank, host, count[host]
		count[host]++
	}
	slices.SortFunc(r.order, func(a, b int) int { return cmp.Or(turn[a]-turn[b], r.host[a]-r.host[b]) })
	for place, rank := range r.order {
		r.place[rank] = place
	}
	return r
}

// visit calls meet for the ranks after one in the ring, several at a time, until it has succeeded
// for the first that it can, and for the first so many that are on other hosts. It passes over
// one that takes longer than patience.
func (w *world) visit(ctx context.Context, after, remote int, patience time.Duration, meet func(context.Context, *member) bool) {
	var mu sync.Mutex
	walk := func(distance *int, skippedHost int) {
		for met := false; !met && ctx.Err() == nil; {
			mu.Lock()
			*distance++
			place := w.ring.place[after] + *distance
			mu.Unlock()
			if place >= w.ring.place[after]+len(w.members) {
				return
			}
			if m := &w.members[w.ring.order[place%len(w.members)]]; w.ring.host[m.rank] != skippedHost && w.worthVisiting(m) {
				brief, cancel := context.WithTimeout(ctx, patience)
				met = w.visitOne(brief, m, meet)
				cancel()
			}
		}
	}
	var walking sync.WaitGroup
	shared := new(int)
	for range remote {
		walking.Go(func() { walk(shared, w.ring.host[after]) })
	}
	walk(new(int), -1)
	walking.Wait()
}

func (w *world) worthVisiting(m *member) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return m.rank != w.rank && !m.judged && !m.dropped && m.evidence == agree.None && m.outOfReach.IsZero()
}

// visitOne makes one attempt to connect, whose failure says nothing of the member. The attempt goes
// on after its time is up, since a dial that is cut short can cost the other side its connection.
func (w *world) visitOne(ctx context.Context, m *member, meet func(context.Context, *member) bool) bool {
	w.mu.Lock()
	if !w.adopt(m) && m.attempt == nil {
		attempt := make(chan struct{})
		m.attempt = attempt
		w.running.Go(func() {
			_, _ = w.node.TryDial(w.ctx, m.Addr) // adopt finds the peer
			w.mu.Lock()
			defer w.mu.Unlock()
			w.adopt(m)
			m.attempt = nil
			close(attempt)
		})
	}
	attempt := m.attempt
	w.mu.Unlock()
	if m.peer.Load() == nil {
		select {
		case <-attempt:
		case <-ctx.Done():
		}
	}
	p := m.peer.Load()
	return p != nil && p.Err() == nil && meet(ctx, m)
}

// findWitnesses connects this rank to its witnesses. The search goes on if it takes too long.
func (w *world) findWitnesses(ctx context.Context) {
	found := make(chan struct{})
	w.running.Go(func() {
		defer close(found)
		w.visit(w.talking, w.rank, witnesses, searchTime, w.appoint)
	})
	select {
	case <-found:
	case <-time.After(searchTime):
	case <-ctx.Done():
	}
}

func (w *world) appoint(_ context.Context, m *member) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	m.witness = true
	return !m.judged
}

// replaceWitness follows a member's departure. It first waits a little, as at the end of a job this
// rank is about to leave too. It needs w.mu.
func (w *world) replaceWitness(m *member) {
	if !m.witness || w.replacing || w.parting {
		return
	}
	w.replacing = true
	w.running.Go(func() {
		select {
		case <-time.After(redialAfter):
		case <-w.talking.Done():
		}
		w.mu.Lock()
		w.replacing = false
		w.mu.Unlock()
		w.visit(w.talking, w.rank, witnesses, searchTime, w.appoint)
	})
}

// The tags of control messages.
const (
	tagControl  sennit.Tag = iota
	tagTakeOver            // empty: receiving it promises to keep the exits that came before it
)

// handOver gives the exits that this rank knows of, and its own, to the next rank that takes them.
func (w *world) handOver(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, searchTime)
	defer cancel()
	for w.takeExitsOwed(ctx) {
		w.visit(ctx, w.rank, 0, witnessTime, func(ctx context.Context, to *member) bool {
			w.mu.Lock()
			known := w.knownExits()
			w.mu.Unlock()
			known.Direct = withBit(known.Direct, w.rank)
			if !w.tell(ctx, to, control{Exits: known}) {
				return false
			}
			to.controls.Add(1)
			return w.control.SendSync(ctx, to.peer.Load(), tagTakeOver, nil) == nil
		})
	}
}

// takeExitsOwed reports whether there are exits to hand over. Once there are none, it takes no more.
func (w *world) takeExitsOwed(ctx context.Context) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.handedOver = w.exitsHanded || ctx.Err() != nil
	w.exitsHanded = true
	return !w.handedOver
}

// takesOver reports whether this rank will keep, or hand on, a member's exits. One that is leaving
// takes them only from earlier in the ring, so that they cannot go round it for ever.
func (w *world) takesOver(from int) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.handedOver || w.parting && w.ring.place[from] > w.ring.place[w.rank] {
		return false
	}
	w.exitsHanded = false
	return true
}
