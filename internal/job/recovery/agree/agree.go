// Package agree has the members of a group decide on one outcome while any of them may fail. It is
// a state machine: it holds no connection and reads no clock.
//
// It is Paxos with the ranks as ballots. The leader is the lowest rank not known to have failed.
// It hears every member's state or failure; proposes the outcome accepted under the highest leader
// so far, or else a new one; and decides once every member has accepted or failed. Both steps need
// a majority of the members that are not proven gone, so a partition cannot have two leaders decide.
//
// Messages between two members arrive in order, and a failure is reported after the last of them.
// A failure is for good. A member that has decided goes on answering, for those that have not.
package agree

// Kind says what a message is.
type Kind string

// The kinds.
const (
	State   Kind = "state"   // to the leader: the sender's flag, and what it has accepted
	Query   Kind = "query"   // from a leader that has taken over, to bring out those who have decided
	Propose Kind = "propose" // from the leader
	Accept  Kind = "accept"  // to the leader
	Decide  Kind = "decide"
	Quit    Kind = "quit" // the sender has no majority, and takes no further part
)

// Evidence says how sure it is that a member that has failed cannot be running elsewhere.
type Evidence uint8

// The kinds of evidence, weakest first.
const (
	None Evidence = iota
	// Indirect shows an exit, but not that the member had not first decided without this one. It counts
	// only while no member has failed with None, and none is in doubt.
	Indirect
	Direct
)

// Outcome is what is decided.
type Outcome struct {
	// Flag is true if that of every member in Present was.
	Flag bool `json:"flag"`
	// Present has the members that took part.
	Present Ranks `json:"present"`
	// Left has those that took no part because they had left the group, and live on.
	Left Ranks `json:"left,omitempty"`
}

// Has reports whether a member took part.
func (o *Outcome) Has(rank int) bool { return o.Present.Has(rank) }

// Failed reports whether a member took no part, and not because it had left the group.
func (o *Outcome) Failed(rank int) bool { return !o.Has(rank) && !o.Left.Has(rank) }

// Ranks is a set with a bit for each rank, lowest first.
type Ranks []byte

// Has reports whether the set holds a rank.
func (r Ranks) Has(rank int) bool { return rank/8 < len(r) && r[rank/8]&(1<<(rank%8)) != 0 }

// Add puts a rank in the set.
func (r *Ranks) Add(rank int) {
	*r = append(*r, make(Ranks, max(0, rank/8+1-len(*r)))...)
	(*r)[rank/8] |= 1 << (rank % 8)
}

// Message goes from one member to another.
type Message struct {
	Kind    Kind     `json:"kind"`
	Flag    bool     `json:"flag,omitempty"`
	Ballot  int      `json:"ballot,omitempty"` // in State: the leader that proposed Outcome
	Outcome *Outcome `json:"outcome,omitempty"`
	Lost    []int    `json:"lost,omitempty"`  // in State: as given to Start
	Doubt   bool     `json:"doubt,omitempty"` // likewise
}

// Host does a member's work. Its methods must not call back.
type Host interface {
	Send(to int, m Message)
	// Watch asks to be told, by Failed, if a member fails.
	Watch(rank int)
}

type other struct {
	state             *Message
	accepted, queried bool
	failed, left      bool
	evidence          Evidence
}

// Member is one member's part in one agreement.
type Member struct {
	host        Host
	rank        int
	others      []other // by rank, this one included
	flag, doubt bool
	leftOut     bool
	lost        []int
	leader      int // -1 before Start
	accepted    *Outcome
	ballot      int
	proposed    bool
	finished    bool
	outcome     *Outcome
}

// New makes a member, which takes messages and failures at once, but acts only from Start.
func New(rank, size int, host Host) *Member {
	return &Member{host: host, rank: rank, others: make([]other, size), leader: -1}
}

// Start has the member take part, with a flag. Of two members that each name the other as lost, the
// outcome has only one. doubt says that it has signs of a partition, perhaps outside the group.
func (m *Member) Start(flag, doubt bool, lost ...int) {
	m.flag, m.doubt, m.lost = flag, doubt, lost
	m.follow()
}

// Result reports whether the member has finished. Then a nil outcome means that it had no majority.
func (m *Member) Result() (outcome *Outcome, finished bool) { return m.outcome, m.finished }

// Failed says that a member has failed. It may be said again, with better evidence.
func (m *Member) Failed(rank int, evidence Evidence) {
	if m.finished || rank == m.rank {
		return
	}
	o := &m.others[rank]
	o.failed, o.evidence = true, max(o.evidence, evidence)
	if m.leader >= 0 {
		m.follow()
	}
}

// Left says that a member has left the group. That is a proven failure, which the outcome tells apart.
func (m *Member) Left(rank int) {
	if !m.finished && rank != m.rank {
		m.others[rank].left = true
		m.Failed(rank, Direct)
	}
}

// LeftOut says that others have decided something without this member. Any that has gone may be one
// of them, so from now on no evidence lowers the majority that it needs to lead.
func (m *Member) LeftOut() { m.leftOut = true }

// Receive takes a message.
func (m *Member) Receive(from int, msg Message) {
	switch {
	case m.finished:
		if msg.Kind == State || msg.Kind == Query || msg.Kind == Propose {
			m.host.Send(from, m.verdict())
		}
	case msg.Kind == Decide && msg.Outcome != nil:
		m.finish(msg.Outcome)
	case msg.Kind == Quit:
		m.Failed(from, None)
	case m.others[from].failed:
		if msg.Kind != Accept {
			m.host.Send(from, Message{Kind: Quit}) // as far as that member is concerned
		}
	case msg.Kind == Query:
		m.others[from].queried = true
	case msg.Kind == State:
		m.others[from].state = &msg
		m.lead()
	case msg.Kind == Propose && from == m.leader && msg.Outcome != nil:
		m.accepted, m.ballot = msg.Outcome, from
		m.host.Send(from, Message{Kind: Accept})
	case msg.Kind == Accept:
		m.others[from].accepted = true
		m.lead()
	}
}

func (m *Member) verdict() Message {
	if m.outcome == nil {
		return Message{Kind: Quit}
	}
	return Message{Kind: Decide, Outcome: m.outcome}
}

// follow moves on to the lowest member that has not failed.
func (m *Member) follow() {
	if m.finished {
		return
	}
	leader := max(m.leader, 0)
	for m.others[leader].failed {
		leader++
	}
	if leader != m.leader {
		m.leader = leader
		state := Message{Kind: State, Flag: m.flag, Ballot: m.ballot, Outcome: m.accepted, Lost: m.lost, Doubt: m.doubt}
		if leader != m.rank {
			m.host.Watch(leader)
			m.host.Send(leader, state)
			return
		}
		m.others[m.rank].state, m.others[m.rank].accepted = &state, true
		m.eachLiving(func(rank int) {
			m.host.Watch(rank)
			if m.rank > 0 && m.others[rank].state == nil {
				m.host.Send(rank, Message{Kind: Query})
			}
		})
	}
	m.lead()
}

func (m *Member) eachLiving(visit func(rank int)) {
	for rank := range m.others {
		if rank != m.rank && !m.others[rank].failed {
			visit(rank)
		}
	}
}

// lead takes the leader's next step, if it has heard from all that it waits for.
func (m *Member) lead() {
	if m.leader != m.rank {
		return
	}
	living, doubt := 0, false
	var failed [Direct + 1]int
	for i := range m.others {
		switch o := &m.others[i]; {
		case o.failed:
			failed[o.evidence]++
		case o.state == nil || m.proposed && !o.accepted:
			return
		default:
			living, doubt = living+1, doubt || o.state.Doubt
		}
	}
	possible := living + failed[None]
	if m.leftOut {
		possible = len(m.others)
	} else if doubt || failed[None] > 0 {
		possible += failed[Indirect]
	}
	switch {
	case 2*living <= possible:
		m.finish(nil)
	case m.proposed:
		m.finish(m.accepted)
	default:
		m.proposed, m.accepted, m.ballot = true, m.choose(), m.rank
		m.eachLiving(func(rank int) { m.host.Send(rank, Message{Kind: Propose, Outcome: m.accepted}) })
		m.lead()
	}
}

func (m *Member) choose() *Outcome {
	fresh := &Outcome{Flag: true, Present: make([]byte, (len(m.others)+7)/8)}
	var latest *Message
	for rank, o := range m.others {
		if o.state != nil && o.state.Outcome != nil && (latest == nil || o.state.Ballot > latest.Ballot) {
			latest = o.state
		}
		if !o.failed {
			fresh.Flag = fresh.Flag && o.state.Flag
			fresh.Present.Add(rank)
		} else if o.left {
			fresh.Left.Add(rank)
		}
	}
	if latest != nil {
		return latest.Outcome
	}
	m.dropMutualLosses(fresh)
	return fresh
}

// finish tells those who wait for this member: all, if it leads, or else any that have turned to it.
func (m *Member) finish(outcome *Outcome) {
	m.finished, m.outcome = true, outcome
	m.eachLiving(func(rank int) {
		if o := &m.others[rank]; m.leader == m.rank || o.state != nil || o.queried {
			m.host.Send(rank, m.verdict())
		}
	})
	m.others = nil
}
