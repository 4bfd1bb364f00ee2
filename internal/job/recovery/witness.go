package recovery

import (
	"context"
	"sync"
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
	w         *World
	appointed memberSet
	replacing bool // a new search is due
}

// visit connects to the members that follow one in the order, several at a time, and calls meet for each.
// It stops once meet has succeeded for one member, and for remote members that are on other
// hosts. It passes over a member that takes longer than timeout.
func (ws *witnesses) visit(ctx context.Context, after *roster.Member, remote int, timeout time.Duration, meet func(context.Context, *roster.Member) bool) {
	walk := func(c *circuit, skippedHost int) {
		for met := false; !met && ctx.Err() == nil; {
			rank := c.next(skippedHost)
			if rank < 0 {
				return
			} else if ws.eligible(rank) {
				m := ws.w.Member(rank)
				brief, cancel := context.WithTimeout(ctx, timeout)
				met = (m.Peer() != nil || !m.CheckProcess()) && m.Probe(brief) && meet(brief, m) // the process table costs less than a dial
				cancel()
			}
		}
	}
	var walking sync.WaitGroup
	table := ws.w.Table()
	for shared := circuitAfter(table, after.Rank); remote > 0 && len(table.Hosts()) > 1; remote-- {
		walking.Go(func() { walk(shared, after.Host) })
	}
	walk(circuitAfter(table, after.Rank), -1)
	walking.Wait()
}

// eligible reports whether a rank is another that is thought to be there. It takes the lock.
func (ws *witnesses) eligible(rank int) bool {
	w := ws.w
	w.Lock()
	defer w.Unlock()
	if rank == w.Self.Rank || w.exits.dropped.Has(rank) || w.exits.heard.evidence(rank) != agree.None {
		return false
	}
	m := w.Member(rank)
	e := w.exits.of(m)
	return !e.judged && e.evidence == agree.None && m.UnreachableSince().IsZero()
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
