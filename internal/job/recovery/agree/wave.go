package agree

import (
	"iter"
	"slices"

	"github.com/sennit-go/sennit/internal/base/ranks"
)

// A wave is a member's part in one ballot. Members do not all see the same failures, so several may ask it, each
// for a block of another size.
type wave struct {
	ballot   int
	asker    int // the latest, or the member itself if it leads
	proposal *Outcome
	asks     []ask // that it has yet to answer
	asked    map[question]bool
	answers  map[question]*Report
	refused  ranks.Set
}

// An ask is a Query or a Propose that has been received.
type ask struct {
	from int
	Message
}

// A question is one that this member has for another, about the ranks from that one up to end.
type question struct {
	kind      Kind
	rank, end int
}

func newWave(ballot, asker int) wave {
	return wave{ballot: ballot, asker: asker, asked: map[question]bool{}, answers: map[question]*Report{}}
}

func (m *Member) changeBallot(ballot int) {
	for _, a := range m.wave.asks {
		m.answer(a, Message{Kind: Refuse})
	}
	m.wave = newWave(ballot, m.rank)
}

func (m *Member) answer(a ask, answer Message) {
	if answer.Ballot, answer.End = a.Ballot, a.End; !m.other(a.from).failed {
		m.host.Send(a.from, answer)
	}
}

// take acts on a request that is not of a higher ballot.
func (m *Member) take(a ask) {
	w := &m.wave
	if a.Ballot < w.ballot {
		m.answer(a, Message{Kind: Refuse})
		return
	}
	if a.Kind == Propose {
		m.accept(a.Outcome)
	}
	w.asker = a.from
	w.asks = append(slices.DeleteFunc(w.asks, func(b ask) bool { return b.from == a.from && b.End == a.End }), a)
}

func (m *Member) accept(o *Outcome) {
	m.wave.proposal, m.own.Accepted, m.own.Ballot = o, o, m.wave.ballot
}

func (m *Member) onAnswer(from int, msg Message) {
	w, q := &m.wave, question{Query, from, msg.End}
	if msg.Kind == Accept {
		q.kind = Propose
	}
	switch r := msg.Report; {
	case msg.Ballot != w.ballot || msg.Kind == Poll:
	case msg.Kind == Refuse || r == nil || !r.fits(from, msg.End, m.tree.Size):
		w.refused.Add(from)
	case w.asked[q] || m.answersUnasked(q):
		w.answers[q] = r
	}
}

// answersUnasked reports whether a question is the one that [New] has its receiver act on.
func (m *Member) answersUnasked(q question) bool {
	return m.wave.ballot == 0 && q.kind == Query && q.rank > 0 && m.tree.Parent(q.rank) == m.rank && m.tree.End(q.rank) == q.end
}

// serve answers the requests whose blocks have answered.
func (m *Member) serve() {
	m.wave.asks = slices.DeleteFunc(m.wave.asks, func(a ask) bool {
		if m.other(a.from).failed {
			return true
		}
		report := m.gather(a.Kind, a.End)
		if report != nil {
			m.answer(a, Message{Kind: map[Kind]Kind{Query: State, Propose: Accept}[a.Kind], Report: report})
		}
		return report != nil
	})
}

// gather asks the heads of the blocks after this member, and sums up the ranks from it up to end once all have answered.
func (m *Member) gather(kind Kind, end int) *Report {
	w, complete := &m.wave, true
	var questions []question
	for first := range m.tree.Blocks(m.rank, end) {
		q := question{kind: kind, end: m.tree.End(first)}
		head, found := m.first(between(first, q.end), w.refused)
		if q.rank = head; !found {
			q.rank = q.end
		} else if m.ask(q); w.answers[q] == nil {
			complete = false
		}
		questions = append(questions, q)
	}
	if !complete {
		return nil
	}
	sum, first := &Report{Doubt: m.own.Doubt}, m.rank+1
	if kind == Query {
		sum.merge(&m.own)
	}
	for _, q := range questions {
		if m.addFailures(sum, between(first, q.rank)); q.rank < q.end {
			sum.merge(w.answers[q])
		}
		first = q.end
	}
	return sum
}

func (m *Member) ask(q question) {
	w := &m.wave
	if w.asked[q] || m.answersUnasked(q) {
		return
	}
	w.asked[q] = true
	message := Message{Kind: q.kind, Ballot: w.ballot, End: q.end}
	if q.kind == Propose {
		message.Outcome = w.proposal
	}
	m.other(q.rank).waits = true
	m.host.Send(q.rank, message)
}

func (m *Member) addFailures(r *Report, failed iter.Seq[int]) {
	for rank := range failed {
		o := m.other(rank)
		switch {
		case m.leftOut || o.evidence == None:
			r.Unproven.Add(rank)
		case o.evidence == Indirect:
			r.Indirect.Add(rank)
		default:
			r.Direct.Add(rank)
		}
		if o.left {
			r.Left.Add(rank)
		}
	}
}
