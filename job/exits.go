package job

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/base/process"
	"github.com/sennit-go/sennit/job/internal/agree"
)

// A failed dial proves nothing, so the proof of an exit has to travel. Each rank has witnesses, whose
// connections show its exit or its goodbye. A rank that cannot reach another asks that one's
// witnesses, and a rank that leaves hands what it knows to the next, where those who ask will look.
//
// Evidence is direct if it comes from a connection that lasted until the exit. That shows that the
// rank had not gone on without its witness. The launcher and the process table cannot show that.

const longestAskGap = time.Second

// exitState is what this rank knows of a member's exit. It is under world.mu.
type exitState struct {
	evidence   agree.Evidence
	source     string    // of the evidence, if that is another's word
	ended      bool      // it has more than said goodbye, so it has nothing left to deliver
	outOfReach time.Time // since when, or zero
	judged     bool      // its end, as this rank saw it, has been weighed
	leftOut    bool      // an agreement, anywhere in the job, has gone on without it and had no proof
	sought     bool
	answering  bool // a question of its
}

// exits lists the ranks that are known to have exited or left, with a bit for each.
type exits struct {
	Direct   []byte `json:"direct,omitempty"`
	Indirect []byte `json:"indirect,omitempty"`
	Ended    []byte `json:"ended,omitempty"`
	LeftOut  []byte `json:"left_out,omitempty"` // these may be running: see leftout.go
}

func hasBit(bits []byte, at int) bool { return at/8 < len(bits) && bits[at/8]&(1<<(at%8)) != 0 }

func withBit(bits []byte, at int) []byte {
	bits = append(bits, make([]byte, max(0, at/8+1-len(bits)))...)
	bits[at/8] |= 1 << (at % 8)
	return bits
}

// knownExits needs w.mu.
func (w *world) knownExits() *exits {
	known := new(exits)
	for rank := range w.members {
		if evidence := w.members[rank].evidence; evidence == agree.Direct {
			known.Direct = withBit(known.Direct, rank)
		} else if evidence == agree.Indirect {
			known.Indirect = withBit(known.Indirect, rank)
		}
		if w.members[rank].ended {
			known.Ended = withBit(known.Ended, rank)
		}
		if w.members[rank].leftOut {
			known.LeftOut = withBit(known.LeftOut, rank)
		}
	}
	return known
}

// onExits needs w.mu.
func (w *world) onExits(from int, heard *exits) {
	w.noteLeftOut(heard.LeftOut, make(chan struct{})) // first, as it decides what the exits count for
	source := fmt.Sprintf("rank %d of the job has the proof", from)
	for rank := range w.members {
		if hasBit(heard.Direct, rank) {
			w.learn(&w.members[rank], agree.Direct, hasBit(heard.Ended, rank), source)
		} else if hasBit(heard.Indirect, rank) {
			w.learn(&w.members[rank], agree.Indirect, hasBit(heard.Ended, rank), source)
		}
	}
}

// onHealth takes a change in the health of the member's own peer. It needs w.mu.
func (w *world) onHealth(m *member, health sennit.Health) {
	switch health {
	case sennit.Alive, sennit.Stalled:
		m.outOfReach = time.Time{}
	case sennit.Unreachable:
		m.outOfReach = time.Now()
		w.seek(m)
	case sennit.Lost, sennit.Closed:
		w.judge(m, m.peer.Load().Err(), agree.Direct)
		w.replaceWitness(m)
	}
}

// judge weighs the end of a member's peer or dial, which is evidence of this kind if it shows an
// exit at all. It needs w.mu.
func (w *world) judge(m *member, end error, evidence agree.Evidence) {
	if m.judged {
		return
	}
	shown := proven(end)
	switch m.judged = true; {
	case !m.outOfReach.IsZero() && time.Since(m.outOfReach) >= w.node.LostAfter()/2:
		m.evidence = agree.None // it may have given up on this rank, and finished, before it exited
	case errors.Is(end, sennit.ErrPeerLost) && w.pauses.endedWithin(w.node.LostAfter()):
		m.evidence = agree.None // or while this rank was stopped
	case !shown && m.peer.Load() != nil:
		m.evidence = agree.None // it may have aborted for the same reason
	case shown && !errors.Is(end, errOnWord):
		m.evidence, m.ended = max(m.evidence, evidence), m.ended || errors.Is(end, sennit.ErrPeerLost)
	}
}

// errOnWord marks a loss whose evidence is already in the member's exitState.
var errOnWord = errors.New("it exited or left")

// learn takes word that a member has exited or left. A loss that has been found to prove nothing
// stays so. It needs w.mu.
func (w *world) learn(m *member, evidence agree.Evidence, ended bool, source string) {
	if m.rank == w.rank || evidence <= m.evidence && (m.ended || !ended) || m.judged && m.evidence == agree.None {
		return
	}
	m.evidence, m.ended, m.source = max(m.evidence, evidence), m.ended || ended, source
	if w.actOnWord(m); m.gone != nil {
		w.onGone(m.rank)
	}
}

// actOnWord ends the calls that wait for a member whose exit is known. A connection that works is
// left to end by itself, since the last messages may still be on it. So is one to a member that may
// still be in Leave, waiting to deliver them. It needs w.mu.
func (w *world) actOnWord(m *member) {
	if m.evidence == agree.None || m.neverMet != nil {
		return
	}
	connecting := w.private.HasSession(m.ID) // before adopt, or one that arrives and ends between is missed
	if w.adopt(m) {
		if p := m.peer.Load(); m.ended && p.Health() == sennit.Unreachable {
			w.private.ReportExit(p, fmt.Errorf("%w while it was out of reach: %s", errOnWord, m.source))
		}
	} else if !connecting {
		w.giveUp(m, &sennit.LostError{Peer: m.ID, Proven: true, Cause: fmt.Errorf("%w before the first contact: %s", errOnWord, m.source)})
	}
}

// exitedHere looks for the process of a member on this host, and reports whether that has settled
// that it will have no peer.
func (w *world) exitedHere(m *member) bool {
	if m.Process.Host == "" || m.Process.Host != process.Self().Host || !m.Process.Exited() {
		return false
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.learn(m, agree.Indirect, true, "its process on this host has ended")
	return m.neverMet != nil
}

// inDoubt reports whether this rank may have been cut off and left behind: it has lost a rank, or
// cannot reach one, with no evidence of an exit and no agreement since. It needs w.mu.
func (w *world) inDoubt() bool {
	for rank := range w.members {
		m := &w.members[rank]
		if p := m.peer.Load(); p != nil && !m.judged && p.Err() != nil {
			w.judge(m, p.Err(), agree.Direct)
		}
		if !m.dropped && m.evidence != agree.Direct && (m.judged && m.evidence == agree.None || m.peer.Load() != nil && !m.outOfReach.IsZero()) {
			return true
		}
	}
	return false
}

// seek looks for proof of a member's exit for as long as it is being dialled or is out of reach,
// once a dial has failed or is slow. It needs w.mu.
func (w *world) seek(m *member) {
	if m.sought || w.talking.Err() != nil {
		return
	}
	m.sought = true
	d := m.dial
	w.running.Go(func() {
		if d != nil {
			select {
			case <-time.After(redialAfter):
			case <-d.failed:
			case <-d.done:
			}
		}
		var exited <-chan struct{}
		for gap, first := redialAfter, true; ; gap, first = min(2*gap, longestAskGap), false {
			wanted, ask := w.keepSeeking(m, first)
			if !wanted {
				return
			} else if first {
				exited = w.launcher.Exited(m.rank)
			}
			if ask {
				w.running.Go(func() { w.askWitnesses(m, gap) })
			}
			select {
			case <-time.After(gap):
			case <-w.talking.Done():
			case <-exited:
				exited = nil
				w.mu.Lock()
				w.learn(m, agree.Indirect, true, "the launcher says that its process has ended")
				w.mu.Unlock()
			}
		}
	})
}

// keepSeeking also reports whether to ask the witnesses. A dial that is only slow is no reason to
// make more. A member whose evidence is indirect is asked after once, for better.
func (w *world) keepSeeking(m *member, first bool) (wanted, ask bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.actOnWord(m)
	p := m.peer.Load()
	ask = p != nil && p.Health() == sennit.Unreachable || m.dial != nil && !m.outOfReach.IsZero() || first && m.evidence == agree.Indirect && !w.parting
	m.sought = (ask || m.dial != nil) && w.talking.Err() == nil
	return m.sought, ask
}

// askWitnesses lasts until a little after it is next called.
func (w *world) askWitnesses(m *member, gap time.Duration) {
	ctx, cancel := context.WithTimeout(w.talking, gap+witnessTime)
	defer cancel()
	w.visit(ctx, m.rank, witnesses, witnessTime, func(ctx context.Context, to *member) bool {
		return w.tell(ctx, to, control{Ask: &m.rank})
	})
}

// onAsk answers a member that cannot reach a rank, if that is known to have gone. It needs w.mu.
func (w *world) onAsk(from *member, rank int) {
	if rank < 0 || rank >= len(w.members) || from.answering || w.talking.Err() != nil {
		return
	}
	from.answering = true
	w.running.Go(func() {
		m := &w.members[rank]
		w.exitedHere(m)
		w.mu.Lock()
		if w.adopt(m) && m.peer.Load().Err() != nil {
			w.judge(m, m.peer.Load().Err(), agree.Direct)
		}
		var known *exits
		if from.answering = m.evidence != agree.None; from.answering {
			known = w.knownExits()
		}
		if w.mu.Unlock(); known != nil {
			w.tell(w.talking, from, control{Exits: known})
			w.mu.Lock()
			defer w.mu.Unlock()
			from.answering = false
		}
	})
}
