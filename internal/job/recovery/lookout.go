package recovery

import (
	"context"
	"encoding/binary"

	"github.com/sennit-go/sennit/internal/base/ranks"
	"github.com/sennit-go/sennit/internal/job/roster"
)

// A job reports its own losses to its guests, unless all of it dies at once. So when two groups meet, each pair of
// their jobs gets a connection. A process that sees a guest die dials others of that job, until it finds one alive.

// lookouts is the part of the news that finds the death of a whole job.
type lookouts struct {
	jobOf   map[int]uint64   // by a guest's number
	untried map[uint64][]int // the guests of each job, of those that have yet to be dialled after a death
	dialled ranks.Set        // the guests that cannot have left in good order, so that a failed dial is a loss
}

// A Run is so many processes of a list, one after another, that are of one job.
type Run struct {
	Job uint64
	Len int
}

// jobOf names a world rank's job, by the node of that job's rank 0.
func (w *World) jobOf(rank int) uint64 {
	if w.IsGuest(rank) {
		return w.news.lookouts.jobOf[rank]
	}
	first := w.Table().ID(0)
	return binary.LittleEndian.Uint64(first[:])
}

// Runs gives the jobs of some world ranks, for [World.LookOut] in another process.
func (w *World) Runs(members *ranks.List) (runs []Run) {
	w.Lock()
	defer w.Unlock()
	for _, rank := range members.All() {
		if job := w.jobOf(rank); len(runs) == 0 || runs[len(runs)-1].Job != job {
			runs = append(runs, Run{Job: job})
		}
		runs[len(runs)-1].Len++
	}
	return runs
}

// LookOut is called by every member of two groups that meet, with the other's runs. The first member of each job on one
// side connects to the first of each other job on the other side. Both wait for that, so neither can leave before it.
func (w *World) LookOut(ctx context.Context, local, remote *ranks.List, runs []Run) error {
	w.Lock()
	firsts, err := w.news.lookouts.add(w, remote, runs)
	for _, rank := range local.All() {
		if !w.IsGuest(rank) {
			if rank != w.Self.Rank {
				firsts = nil
			}
			break
		}
	}
	for _, m := range firsts {
		w.news.dial(m)
	}
	w.Unlock()
	for _, m := range firsts {
		_, _ = m.Connect(ctx) // the watch sees a failure
	}
	return err
}

// add records the jobs of the guests in a list, and gives the first guest of each.
func (l *lookouts) add(w *World, members *ranks.List, runs []Run) (map[uint64]*roster.Member, error) {
	firsts, at := map[uint64]*roster.Member{}, 0
	for _, run := range runs {
		if run.Len < 1 || run.Len > members.Len()-at {
			return nil, errDescription
		}
		for end := at + run.Len; at < end; at++ {
			rank := members.At(at)
			if !w.IsGuest(rank) {
				continue
			} else if _, known := l.jobOf[rank]; !known {
				l.jobOf[rank], l.untried[run.Job] = run.Job, append(l.untried[run.Job], rank)
			}
			if firsts[run.Job] == nil {
				firsts[run.Job] = w.Member(rank)
			}
		}
	}
	if at < members.Len() {
		return nil, errDescription
	}
	return firsts, nil
}

func (n *news) dial(m *roster.Member) {
	n.lookouts.dialled.Add(m.Rank)
	n.watch(m)
}

// lookPast follows a guest's death. It dials two more each time, since a dial to a host that is down takes LostAfter.
func (n *news) lookPast(dead *roster.Member) {
	l := &n.lookouts
	job := l.jobOf[dead.Rank]
	for more := 2; more > 0 && len(l.untried[job]) > 0 && n.w.leave.stage < leaving; {
		rank := l.untried[job][0]
		if l.untried[job] = l.untried[job][1:]; n.lost[rank] == nil {
			n.dial(n.w.Member(rank))
			more--
		}
	}
}
