package recovery

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sennit-go/sennit/internal/job/recovery/agree"
	"github.com/sennit-go/sennit/internal/job/roster"
)

const (
	remoteWitnesses = 4

	// A rank that is stopped or out of reach must not hold up the others. So one that is asked or
	// told is passed over after witnessTime, and no search for one lasts longer than searchTime.
	witnessTime = 500 * time.Millisecond
	searchTime  = 2 * time.Second
)

// witnesses keeps this rank connected to the ranks that will see it exit. All ranks stand in one
// circular order, which takes a rank from each host in turn. A rank's witnesses are the next in that
// order that answers, and the next remoteWitnesses that answer on other hosts.
type witnesses struct {
	w            *World
	order, place []int // the ranks by place, and the places by rank
	appointed    memberSet
	replacing    bool // a new search is due
}

func newWitnesses(w *World) witnesses {
	ws := witnesses{w: w, place: make([]int, len(w.Members())), appointed: memberSet{}}
	var turns [][]int // the first rank of each host, then the second of each, and so on
	for _, ranks := range w.Hosts() {
		for turn, rank := range ranks {
			if turn == len(turns) {
				turns = append(turns, nil)
			}
			turns[turn] = append(turns[turn], rank)
		}
	}
	ws.order = slices.Concat(turns...)
	for place, rank := range ws.order {
		ws.place[rank] = place
	}
	return ws
}

// visit connects to the members that follow one in the order, several at a time, and calls meet for each.
// It stops once meet has succeeded for one member, and for remote members that are on other
// hosts. It passes over a member that takes longer than timeout.
func (ws *witnesses) visit(ctx context.Context, after *roster.Member, remote int, timeout time.Duration, meet func(context.Context, *roster.Member) bool) {
	walk := func(distance *atomic.Int64, skippedHost int) {
		for met := false; !met && ctx.Err() == nil; {
			ahead := int(distance.Add(1))
			if ahead >= len(ws.order) {
				return
			}
			m := ws.w.Members()[ws.order[(ws.place[after.Rank]+ahead)%len(ws.order)]]
			if m.Host != skippedHost && ws.eligible(m) {
				brief, cancel := context.WithTimeout(ctx, timeout)
				met = m.Probe(brief) && meet(brief, m)
				cancel()
			}
		}
	}
	var walking sync.WaitGroup
	var shared, own atomic.Int64
	for range remote {
		walking.Go(func() { walk(&shared, after.Host) })
	}
	walk(&own, -1)
	walking.Wait()
}

// eligible reports whether a member is another rank that is thought to be there. It takes the lock.
func (ws *witnesses) eligible(m *roster.Member) bool {
	ws.w.Lock()
	defer ws.w.Unlock()
	e := ws.w.exits.of(m)
	return m != ws.w.Self && !e.judged && !e.dropped && e.evidence == agree.None && m.UnreachableSince().IsZero()
}

// FindWitnesses connects this rank to its witnesses. If that takes too long, it goes on in the background.
func (w *World) FindWitnesses(ctx context.Context) {
	ctx, found := context.WithTimeout(ctx, searchTime)
	w.Background.Go(func() {
		defer found()
		w.witnesses.appoint(w.leave.open)
	})
	<-ctx.Done()
}

func (ws *witnesses) appoint(ctx context.Context) {
	ws.visit(ctx, ws.w.Self, remoteWitnesses, searchTime, func(_ context.Context, m *roster.Member) bool {
		ws.w.Lock()
		defer ws.w.Unlock()
		ws.appointed[m] = true
		return !ws.w.exits.of(m).judged
	})
}

// replace looks for another witness if one has gone. It first waits a little, as at the end of a job
// this rank is about to leave too.
func (ws *witnesses) replace(gone *roster.Member) {
	w := ws.w
	if !ws.appointed[gone] || ws.replacing || w.leave.stage >= leaving {
		return
	}
	ws.replacing = true
	w.Background.Go(func() {
		sleep(w.leave.open, roster.RedialAfter)
		w.Lock()
		ws.replacing = false
		w.Unlock()
		ws.appoint(w.leave.open)
	})
}

// sleep reports whether the whole time has passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
