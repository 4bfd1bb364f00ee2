// Package recovery lets a job outlive its ranks, and take in new ones. It revokes groups, gathers the proof that ranks have
// exited, has the survivors agree, and lets a rank leave without taking news with it.
//
// The work is done in the background, by control messages. All state is guarded by the roster's
// lock. An unexported method needs that lock unless it takes a context, or its comment says that it
// takes the lock. An exported method takes the lock itself.
package recovery

import (
	"slices"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/base/ranks"
	"github.com/sennit-go/sennit/internal/boot/bootstrap"
	"github.com/sennit-go/sennit/internal/boot/supervised"
	"github.com/sennit-go/sennit/internal/job/joberr"
	"github.com/sennit-go/sennit/internal/job/recovery/agree"
	"github.com/sennit-go/sennit/internal/job/roster"
	"github.com/sennit-go/sennit/internal/node"
)

// A World is what all of one process's groups share. Each of its parts has one job, and one file.
type World struct {
	*roster.Roster
	Launcher  *supervised.Client // nil without "sennit run"
	Finish    func()             // tells a PMI launcher that this rank's exit is orderly
	HaltCause error              // what the error of a group that has been halted is to match; set before any can be

	control    *sennit.Space
	outbox     outbox
	inbox      inbox
	groups     registry
	relays     relays
	agreements agreements
	tallies    tallies
	exits      exits
	search     search
	witnesses  witnesses
	pauses     pauses
	reports    reports
	news       news
	door       doorway
	leave      leave

	haltQuestions map[*roster.Member][]chan struct{} // of [Group.AskWhyClosed], oldest first; an answer closes one
}

// Start takes over the node of a process that has joined a job, and gives the job's group.
func Start(joined *bootstrap.Result) (*Group, error) {
	n, table := joined.Node, joined.Table
	is, err := readWelcome(joined.Welcome, table, joined.Rank)
	if err != nil {
		return nil, err
	}
	w := &World{Finish: joined.Finish, control: n.Space(ControlSpace)}
	w.Roster = roster.New(n, joined.Rank, table, observer{w})
	if joined.Launcher == "sennit" {
		w.Launcher = supervised.Attach(w.Self.Launched)
	}
	w.control.IgnoreGaps()
	(*node.Space)(w.control).ListenSeldom()
	w.outbox = outbox{w: w, queues: map[*roster.Member]*queue{}, sent: map[*roster.Member]uint64{}}
	w.inbox = inbox{w: w, turn: make(chan struct{}, 1), backlogs: map[*roster.Member]*backlog{}, received: map[*roster.Member]uint64{}}
	w.groups = registry{w: w, byID: map[uint64]*Group{}, watchers: map[uint64][]*roster.Member{}}
	w.relays = relays{w: w}
	w.agreements = agreements{w: w, byKey: map[agreementKey]*agreement{}}
	w.tallies = tallies{w: w, byGroup: map[uint64][]tally{}}
	w.exits = exits{w: w, byMember: map[*roster.Member]*exit{}, heard: *is.Exits, dropped: is.Dropped, excluded: slices.Clone(is.Dropped)}
	w.search = search{w: w, seeking: memberSet{}, answering: memberSet{}}
	w.witnesses = witnesses{w: w, appointed: memberSet{}}
	w.news = news{w: w, lost: map[int]error{}, lostElsewhere: map[sennit.ID]bool{}}
	w.news.lookouts = lookouts{jobOf: map[int]uint64{}, untried: map[uint64][]int{}}
	w.door = doorway{w: w, callers: map[*sennit.Peer]bool{}, admitted: memberSet{}, news: is.Door}
	w.leave = newLeave(w)
	if w.Launcher != nil {
		w.Inner().ObserveFailures(observer{w})
	}
	node.Attached(w.Inner(), func() *World { return w })
	w.Lock()
	defer w.Unlock()
	w.Inner().DescribeJob(w.describe)
	// The group is made before any message is read, as no notice is kept for the first.
	all := w.newGroup(is.Group, ranks.Collect(is.Members.All()), true, w.newLine(is.Messages))
	w.Start(func() {
		for _, g := range w.openGroups() {
			g.Team.Release()
		}
		joined.Finish()
	})
	w.Background.Go(w.inbox.listen)
	w.pauses.track(w, w.Inner().StallLimit())
	return all, nil
}

// Of gives the world that has taken over a node, or nil.
func Of(n *sennit.Node) *World {
	return node.Attached((*node.Node)(n), func() *World { return nil })
}

type memberSet map[*roster.Member]bool

// An observer passes the events of the roster and of the node to the parts that act on them.
type observer struct{ w *World }

// OperationFailed blames a departure that the program learns of from a Peer or a Space, and not from its group.
func (o observer) OperationFailed(peer sennit.ID, err error) {
	if m := o.w.Find(peer); m != nil && m != o.w.Self && joberr.IsDeparture(err) {
		o.w.Launcher.Blame(m.Launched)
	}
}

func (o observer) MayDial() bool { return o.w.leave.stage < quiet }

// MayRedial keeps a rank that is leaving from waiting out a refusal just for its control messages,
// as all who could tell it of that member's exit may have left too.
func (o observer) MayRedial(m *roster.Member) bool {
	return o.w.leave.stage < leaving || o.w.outbox.hasUserSends(m)
}

func (o observer) FirstUse(m *roster.Member) { o.w.exits.apply(m) }

func (o observer) Stalled(*roster.Member) { o.w.relays.advanceAll() }

func (o observer) StrangerChanged(p *sennit.Peer) { o.w.door.onHealth(p) }

func (o observer) Unconfirmed(m *roster.Member) { o.w.search.start(m) }

// Connected tells a member that was left out of an agreement so, before anything else.
func (o observer) Connected(m *roster.Member) {
	if o.w.exits.heard.LeftOut.Has(m.Rank) {
		list := new(exitList)
		list.LeftOut.Add(m.Rank)
		o.w.outbox.post(m, control{Exits: list})
	}
}

func (o observer) Ended(m *roster.Member) {
	o.w.exits.judge(m)
	o.w.witnesses.replace(m)
	o.w.news.onEnded(m)
	for _, g := range o.w.groups.byID {
		if rank := g.rankOf(m); rank >= 0 && m.Host == o.w.Self.Host {
			g.Team.Departed(rank, m.Departure())
		}
	}
}

func (o observer) ProcessEnded(m *roster.Member) {
	o.w.exits.learn(m, agree.Indirect, true, "its process on this host has ended")
}
