package agree

import "github.com/sennit-go/sennit/internal/base/ranks"

// What Member.anchor is until the arbiter has answered. An answer below 0 names nobody.
const unasked, asking = -3, -2

// lead takes the leader's next steps, if it has heard from all that it waits for.
func (m *Member) lead() {
	if m.wave.ballot != m.rank {
		m.changeBallot(m.rank)
	}
	for {
		kind := Query
		if m.wave.proposal != nil {
			kind = Propose
		}
		all := m.gather(kind, m.tree.Size)
		if all == nil {
			return
		}
		m.addFailures(all, between(0, m.rank))
		switch enough, known := m.majority(all); {
		case !known:
			return
		case !enough:
			m.quit()
			return
		case kind == Propose:
			m.finish(Message{Kind: Decide, Outcome: m.wave.proposal})
			return
		}
		m.accept(choose(all))
	}
}

// majority reports whether those that have answered are enough, unless that is for the arbiter to say. Exactly
// half is enough if it holds the anchor, which without an arbiter is the lowest rank that may be running.
func (m *Member) majority(all *Report) (enough, known bool) {
	var gone ranks.Set
	if !m.leftOut {
		if gone.Merge(all.Direct); !all.Doubt && all.Unproven.Len() == 0 {
			gone.Merge(all.Indirect)
		}
	}
	failed := all.failed()
	if lead := 2*(m.tree.Size-failed.Len()) - (m.tree.Size - gone.Len()); lead != 0 {
		return lead > 0, true
	}
	if m.anchor == unasked && m.host.BreakTie() {
		m.anchor = asking
	}
	anchor := m.anchor
	if anchor == unasked {
		for anchor = 0; gone.Has(anchor); anchor++ {
		}
	}
	return anchor >= 0 && anchor < m.tree.Size && !failed.Has(anchor), anchor != asking
}

// Anchor gives the arbiter's answer: the rank that a half must hold to go on, or -1 if it did not answer.
func (m *Member) Anchor(rank int) {
	m.anchor = max(rank, -1)
	m.step()
}

func choose(all *Report) *Outcome {
	if all.Accepted != nil {
		return all.Accepted
	}
	fresh := &Outcome{Vote: all.Vote, Failed: all.failed(), Left: all.Left}
	for rank := range all.Left.All() {
		fresh.Failed.Remove(rank)
	}
	dropMutualLosses(fresh, all.Lost)
	return fresh
}

// quit is for a leader that has no majority. The next rank may reach more, so it gets its turn. In a large
// group that would take a wave for each rank of a minority, so each leader takes twice as many with it as the last.
func (m *Member) quit() {
	end := m.rank + 1
	if m.tree.Size > m.tree.Fan {
		end = min(m.tree.Size, m.rank+1<<min(m.quits, 30))
	}
	m.finish(Message{Kind: Quit, Ballot: m.rank, End: end, Quits: m.quits + 1})
}

func (m *Member) onQuit(from int, msg Message) {
	m.other(from).failed, m.quits = true, max(m.quits, msg.Quits)
	quit := Message{Kind: Quit, Ballot: msg.Ballot, End: msg.End, Quits: msg.Quits}
	if msg.Ballot <= m.rank && m.rank < msg.End {
		m.finish(quit)
		return
	}
	for rank := range between(max(0, msg.Ballot), min(msg.End, m.tree.Size)) {
		if o := m.other(rank); o.waits && !o.failed {
			m.host.Send(rank, quit) // it may not hear from the leader, and will get no other answer
		}
		m.other(rank).failed = true
	}
}
