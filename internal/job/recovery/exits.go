package recovery

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/job/joberr"
	"github.com/sennit-go/sennit/internal/job/recovery/agree"
	"github.com/sennit-go/sennit/internal/job/roster"
	"github.com/sennit-go/sennit/internal/node"
)

// exits weighs the evidence that members have exited, which is what lowers the majority that an
// agreement needs. A failed dial proves nothing, so the proof has to travel. Each rank has witnesses,
// whose connections show its exit or its goodbye. A rank that cannot reach another asks that one's
// witnesses. A rank that leaves hands what it knows to the next, where those who ask will look.
//
// Evidence is direct if it comes from a connection that lasted until the exit. That shows that the
// rank had not gone on without its witness. The launcher and the process table cannot show that.
type exits struct {
	w      *World
	byRank []exit
}

// An exit is what this rank knows of one member's end. The facts are independent of each other.
type exit struct {
	evidence agree.Evidence
	source   string // of the evidence, if this rank did not see it
	ended    bool   // it has done more than say goodbye, so it has nothing left to deliver
	judged   bool   // the end of its peer or its dial has been weighed
	watched  bool
	gone     error // how it went, once the watch has seen that and handled its last messages
	dropped  bool  // an agreement that this rank was in has gone on without it
	leftOut  bool  // an agreement anywhere in the job has gone on without it, and had no proof
}

func (x *exits) of(m *roster.Member) *exit { return &x.byRank[m.Rank] }

// unproven reports whether the member has been lost with no evidence of an exit.
func (e *exit) unproven() bool { return e.gone != nil && e.evidence == agree.None }

// An exitList is the control message that lists the ranks that are known to have exited or left.
type exitList struct {
	Direct   agree.Ranks `json:"direct,omitempty"`
	Indirect agree.Ranks `json:"indirect,omitempty"`
	Ended    agree.Ranks `json:"ended,omitempty"`
	LeftOut  agree.Ranks `json:"left_out,omitempty"` // these may be running: see noteLeftOut
}

func (x *exits) list() *exitList {
	known := new(exitList)
	for rank, e := range x.byRank {
		switch e.evidence {
		case agree.Direct:
			known.Direct.Add(rank)
		case agree.Indirect:
			known.Indirect.Add(rank)
		}
		if e.ended {
			known.Ended.Add(rank)
		}
		if e.leftOut {
			known.LeftOut.Add(rank)
		}
	}
	return known
}

func (x *exits) onList(from *roster.Member, list *exitList) {
	x.noteLeftOut(list.LeftOut, make(chan struct{})) // first, as it decides what the exits count for
	source := fmt.Sprintf("rank %d of the job has the proof", from.Rank)
	for rank, m := range x.w.Members() {
		if list.Direct.Has(rank) {
			x.learn(m, agree.Direct, list.Ended.Has(rank), source)
		} else if list.Indirect.Has(rank) {
			x.learn(m, agree.Indirect, list.Ended.Has(rank), source)
		}
	}
}

// watch connects to a member, and has onGone called when that has gone.
func (x *exits) watch(m *roster.Member) {
	w := x.w
	if x.of(m).watched || w.leave.stage >= quiet {
		return
	}
	x.of(m).watched = true
	w.Background.Go(func() {
		p, err := m.Connect(w.Running)
		if p != nil {
			<-p.Done() // closing the node ends every peer
			err = p.Err()
		}
		w.inbox.drain(w.Running)
		w.Lock()
		defer w.Unlock()
		if p != nil {
			x.judge(m)
		}
		x.of(m).gone = err
		if w.leave.stage < quiet {
			x.onGone(m)
		}
	})
}

func (x *exits) onGone(m *roster.Member) {
	x.w.news.onGone(m)
	for _, r := range x.w.relays.all {
		r.advance()
	}
	x.w.agreements.onGone(m)
}

// judge weighs the end of a member's peer, or of its dial. If that shows an exit at all, the peer's
// end is direct evidence, and the dial's is indirect.
func (x *exits) judge(m *roster.Member) {
	e := x.of(m)
	if e.judged {
		return
	}
	e.judged = true
	end, unreachable, lostAfter := m.Departure(), m.UnreachableSince(), x.w.Node.LostAfter()
	lost, proven, evidence := errors.Is(end, sennit.ErrPeerLost), joberr.ProvesExit(end), agree.Indirect
	if m.Peer() != nil {
		evidence = agree.Direct
	}
	switch {
	case !unreachable.IsZero() && time.Since(unreachable) >= lostAfter/2:
		e.evidence = agree.None // it may have given up on this rank, and finished, before it exited
	case lost && x.w.pauses.endedWithin(lostAfter):
		e.evidence = agree.None // it may have done so while this rank was stopped
	case !proven && m.Peer() != nil:
		e.evidence = agree.None // it may have aborted the connection because it had given up
	case proven && !errors.Is(end, errReported):
		e.evidence, e.ended = max(e.evidence, evidence), e.ended || lost
	}
}

// errReported marks a loss that follows from a report, whose evidence is recorded already.
var errReported = errors.New("it exited or left")

// learn takes a report that a member has exited or left. A loss that has been found to prove nothing stays so.
func (x *exits) learn(m *roster.Member, evidence agree.Evidence, ended bool, source string) {
	e := x.of(m)
	if m == x.w.Self || evidence <= e.evidence && (e.ended || !ended) || e.judged && e.evidence == agree.None {
		return
	}
	e.evidence, e.ended, e.source = max(e.evidence, evidence), e.ended || ended, source
	x.failWaiters(m)
	if e.gone != nil {
		x.onGone(m)
	}
}

// failWaiters ends the calls that wait for a member whose exit is known. A connection that works is
// left to end by itself, since the last messages may still be on it. So is one to a member that may
// still be in Leave, waiting to deliver them.
func (x *exits) failWaiters(m *roster.Member) {
	e := x.of(m)
	if e.evidence == agree.None || m.GivenUp() {
		return
	}
	connecting := x.w.Inner().HasSession(m.ID) // before Adopt, or a peer that arrives and ends in between is missed
	if m.Adopt() {
		if e.ended && m.Peer().Health() == sennit.Unreachable {
			(*node.Peer)(m.Peer()).ReportExit(fmt.Errorf("%w while it was out of reach: %s", errReported, e.source))
		}
	} else if !connecting {
		m.GiveUp(&sennit.LostError{Peer: m.ID, Proven: true, Cause: fmt.Errorf("%w before the first contact: %s", errReported, e.source)})
	}
}

// inDoubt reports whether this rank may have been cut off and left behind: it has lost a rank, or
// cannot reach one, with no evidence of an exit and no agreement since.
func (x *exits) inDoubt() bool {
	for _, m := range x.w.Members() {
		e, p := x.of(m), m.Peer()
		if p != nil && p.Err() != nil {
			x.judge(m)
		}
		if !e.dropped && e.evidence != agree.Direct && (e.judged && e.evidence == agree.None || p != nil && !m.UnreachableSince().IsZero()) {
			return true
		}
	}
	return false
}

// noteLeftOut records that agreements have gone on without these ranks, and passes on what is new. It
// closes told once the connected ranks have that, or have taken too long.
//
// A rank that is cut off only from ranks that it has never met has no sign of that, and would later
// take their exits for a majority of its own. So this news goes over every connection of the job before
// the agreement returns, again with every list of exits, and to such a rank when it first connects.
func (x *exits) noteLeftOut(ranks agree.Ranks, told chan struct{}) {
	w := x.w
	var added agree.Ranks
	for rank := range x.byRank {
		if ranks.Has(rank) && !x.byRank[rank].leftOut {
			x.byRank[rank].leftOut = true
			added.Add(rank)
		}
	}
	if added.Has(w.Self.Rank) {
		for _, a := range w.agreements.undecided {
			a.machine.LeftOut()
		}
	}
	if added == nil || w.leave.open.Err() != nil {
		close(told)
		return
	}
	finish := sync.OnceFunc(func() { close(told) })
	limit := time.AfterFunc(witnessTime, finish)
	message := control{Exits: &exitList{LeftOut: added}}.encode()
	var telling sync.WaitGroup
	for _, m := range w.Members() {
		if m != w.Self && m.Adopt() && m.Departure() == nil {
			telling.Go(func() { w.outbox.sendSync(w.leave.open, m, tagControl, message) })
		}
	}
	w.Background.Go(func() {
		telling.Wait()
		limit.Stop()
		finish()
	})
}
