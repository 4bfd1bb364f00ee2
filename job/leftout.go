package job

import (
	"sync"
	"time"

	"github.com/sennit-go/sennit/job/internal/agree"
)

// A rank that is cut off only from ranks that it has never met has no sign of that, and would later
// take their exits for a majority of its own. So word that an agreement has gone on without it goes
// over every connection of the job, before the agreement returns, and again with every list of exits.
// A rank that has the word also gives it to one that was left out, when the two first connect.

// unprovenIn lists the ranks of the world that an outcome leaves out, and that this rank has lost
// with no evidence of an exit. The outcome may be nil. It needs world.mu.
func (g *Group) unprovenIn(outcome *agree.Outcome) (ranks []byte) {
	for rank, inWorld := range g.members {
		if m := &g.world.members[inWorld]; outcome != nil && outcome.Failed(rank) && m.gone != nil && m.evidence == agree.None {
			ranks = withBit(ranks, inWorld)
		}
	}
	return ranks
}

// noteLeftOut takes word that agreements have gone on without these ranks, and passes on what is new.
// It closes told once the connected ranks have that, or have taken too long. It needs w.mu.
func (w *world) noteLeftOut(ranks []byte, told chan struct{}) {
	var news []byte
	for rank := range min(len(w.members), 8*len(ranks)) {
		if m := &w.members[rank]; hasBit(ranks, rank) && !m.leftOut {
			m.leftOut, news = true, withBit(news, rank)
		}
	}
	if hasBit(news, w.rank) {
		for _, a := range w.undecided {
			a.member.LeftOut()
		}
	}
	if news == nil || w.talking.Err() != nil {
		close(told)
		return
	}
	finish := sync.OnceFunc(func() { close(told) })
	limit := time.AfterFunc(witnessTime, finish)
	var telling sync.WaitGroup
	for rank := range w.members {
		if m := &w.members[rank]; rank != w.rank && w.adopt(m) && m.peer.Load().Err() == nil {
			telling.Go(func() { w.deliver(w.talking, m, control{Exits: &exits{LeftOut: news}}) })
		}
	}
	w.running.Go(func() {
		telling.Wait()
		limit.Stop()
		finish()
	})
}
