// Package agree has the members of a group decide on one outcome while any of them may fail. It is
// a state machine: it holds no connection and reads no clock.
//
// It is Paxos with the ranks as ballots. The leader is the lowest rank, once it knows that the lower ones
// have failed. It hears every member's state or failure; proposes the outcome accepted under the highest
// ballot so far, or else a new one; and decides once every member has accepted or failed. Both steps need
// a majority of the members that are not proven gone, so a partition cannot have two leaders decide.
// Each step is a wave down a [Tree] and back, in which a member sums up the answers of a block.
//
// A member that has yet to finish always watches one lower rank, which will tell it the outcome. If that
// fails it turns to another, and if there is none it leads.
//
// Messages between two members arrive in order, and a failure is reported after the last of them.
// A failure is for good. A member that has decided goes on answering, for those that have not.
package agree

import (
	"iter"
	"maps"
	"slices"

	"github.com/sennit-go/sennit/internal/base/ranks"
)

// Host does a member's work. Its methods must not call back.
type Host interface {
	Send(to int, m Message)
	// Watch asks to be told, by Failed, if a member fails.
	Watch(rank int)
	// BreakTie reports whether the job has an arbiter. If so, it asks that to make this member the group's
	// anchor unless there is one, and the answer is to be given to Anchor.
	BreakTie() bool
}

// other is what is known of another member.
type other struct {
	watched, suspected bool
	failed, left       bool
	evidence           Evidence
	waits              bool // it may be waiting for this member to finish
	tells              bool // it will say when it has finished
}

// Member is one member's part in one agreement.
type Member struct {
	host   Host
	tree   Tree
	rank   int
	others map[int]*other

	started, leftOut bool
	own              Report // its state
	wave             wave   // of the highest ballot that it has followed
	held             []ask  // of higher ballots, until it is sure that the lower ones are over
	quits            int
	anchor           int

	verdict *Message // once it has finished
}

// New makes a member, which takes messages and failures at once, but acts only from Start.
func New(rank int, tree Tree, host Host) *Member {
	m := &Member{host: host, tree: tree, rank: rank, others: map[int]*other{}, anchor: unasked}
	// Every member acts as if it had been sent the first query, which saves a trip down the tree.
	for child := range tree.Blocks(rank, tree.End(rank)) {
		m.other(child).waits = true
	}
	if m.wave = newWave(0, rank); rank > 0 {
		m.wave.asker = tree.Parent(rank)
		m.wave.asks = []ask{{m.wave.asker, Message{Kind: Query, End: tree.End(rank)}}}
		m.other(m.wave.asker).waits = true
	}
	return m
}

func (m *Member) other(rank int) *other {
	if m.others[rank] == nil {
		m.others[rank] = new(other)
	}
	return m.others[rank]
}

// Start has the member take part. Of two members that each name the other as lost, the outcome has only
// one. doubt says that it has signs of a partition, perhaps outside the group.
func (m *Member) Start(vote Vote, doubt bool, lost ...int) {
	m.started, m.own.Vote, m.own.Doubt = true, vote, doubt
	for _, rank := range lost {
		m.own.Lost = append(m.own.Lost, [2]int{m.rank, rank})
	}
	m.step()
}

// Result reports whether the member has finished. Then a nil outcome means that it had no majority.
func (m *Member) Result() (outcome *Outcome, finished bool) {
	if m.verdict == nil {
		return nil, false
	}
	return m.verdict.Outcome, true
}

// Failed says that a member has failed. It may be said again, with better evidence.
func (m *Member) Failed(rank int, evidence Evidence) {
	m.note(rank, func(o *other) { o.failed, o.evidence = true, max(o.evidence, evidence) })
}

// Left says that a member has left the group. That is a proven failure, which the outcome tells apart.
func (m *Member) Left(rank int) {
	m.note(rank, func(o *other) { o.failed, o.left, o.evidence = true, true, Direct })
}

// Suspect says that a member may turn out to have failed. That only makes this one watch further ahead.
func (m *Member) Suspect(rank int) { m.note(rank, func(o *other) { o.suspected = true }) }

func (m *Member) note(rank int, change func(*other)) {
	if m.verdict == nil && rank != m.rank {
		change(m.other(rank))
		m.step()
	}
}

// LeftOut says that others have decided something without this member. Any that has gone may be one
// of them, so from now on no evidence of its own lowers the majority, and none at all if it leads.
func (m *Member) LeftOut() { m.leftOut = true }

// Receive takes a message.
func (m *Member) Receive(from int, msg Message) {
	if m.verdict != nil {
		if msg.Kind.Asks() {
			m.host.Send(from, *m.verdict)
		}
		return
	}
	switch o := m.other(from); {
	case msg.Kind == Decide && msg.Outcome.fits(m.tree.Size):
		o.waits = false
		m.finish(Message{Kind: Decide, Outcome: msg.Outcome})
	case msg.Kind == Quit:
		m.onQuit(from, msg)
	case o.failed:
		m.host.Send(from, Message{Kind: Quit}) // as far as that member is concerned
	case msg.Kind == Query || msg.Kind == Propose && msg.Outcome.fits(m.tree.Size):
		if o.waits = true; 0 <= msg.Ballot && msg.Ballot <= from && from < m.rank && m.rank < msg.End && msg.End <= m.tree.Size {
			m.held = append(slices.DeleteFunc(m.held, func(a ask) bool { return a.from == from && a.End == msg.End }), ask{from, msg})
		}
	default:
		o.waits = true
		m.onAnswer(from, msg)
	}
	m.step()
}

// step does all that the member can do now.
func (m *Member) step() {
	if !m.started || m.verdict != nil {
		return
	}
	m.follow()
	if m.climb() {
		m.lead()
	}
	if m.verdict == nil {
		m.serve()
	}
}

// follow takes up the requests that it may. Leaders that cannot see each other would otherwise take each
// other's members away. So it follows a higher ballot only on the word of the member that gave it the
// present one, or when it has seen for itself that the next few lower leaders have failed.
func (m *Member) follow() {
	for i := 0; i < len(m.held); {
		a, w := m.held[i], &m.wave
		if a.Ballot > w.ballot && a.from != w.asker && m.await(between(w.ballot, min(a.Ballot, w.ballot+m.tree.Fan))) {
			i++
			continue
		}
		m.held = slices.Delete(m.held, i, i+1)
		if a.Ballot > w.ballot {
			m.changeBallot(a.Ballot)
			i = 0
		}
		m.take(a)
	}
}

// climb keeps a watch on a lower rank, and reports whether there is none.
func (m *Member) climb() (leads bool) {
	if asker := m.wave.asker; asker != m.rank && !m.other(asker).failed {
		m.watch(asker)
		return false
	}
	return !m.await(m.tree.above(m.rank))
}

// await has the first candidate that has not failed say when it has finished. It reports whether there is one.
func (m *Member) await(candidates iter.Seq[int]) bool {
	rank, found := m.first(candidates, nil)
	if found && !m.other(rank).tells {
		m.other(rank).tells = true
		m.host.Send(rank, Message{Kind: Poll})
	}
	return found
}

// first watches and gives the first candidate that has not failed, nor refused. Finding a failure can take
// long, so after a run of failures and suspects it watches a longer run of the next candidates.
func (m *Member) first(candidates iter.Seq[int], refused ranks.Set) (first int, found bool) {
	run, ahead := 0, -1
	for rank := range candidates {
		o := m.other(rank)
		out := o.failed || refused.Has(rank)
		if m.watch(rank); !out && !found {
			first, found = rank, true
		}
		switch {
		case ahead < 0 && (out || o.suspected):
			run++
		case ahead < 0:
			ahead = 3 * max(0, run-1)
		default:
			ahead--
		}
		if ahead == 0 {
			break
		}
	}
	return first, found
}

func (m *Member) watch(rank int) {
	if o := m.other(rank); !o.watched && !o.failed {
		o.watched = true
		m.host.Watch(rank)
	}
}

// finish tells those who may be waiting for this member.
func (m *Member) finish(verdict Message) {
	for _, rank := range slices.Sorted(maps.Keys(m.others)) {
		if o := m.others[rank]; o.waits && !o.failed {
			m.host.Send(rank, verdict)
		}
	}
	*m = Member{host: m.host, verdict: &verdict}
}
