// Package roster knows the ranks of a job: who they are, which host each is on, and how to connect
// to them. It does not decide what a failure means. It tells its [Observer], which does.
package roster

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/boot/directory"
	"github.com/sennit-go/sennit/internal/node"
)

// An Observer hears what becomes of the connections to members. Its methods are called with the lock held.
type Observer interface {
	// MayDial reports whether new dials are allowed.
	MayDial() bool
	// MayRedial reports whether a dial that the member has refused is worth another attempt.
	MayRedial(*Member) bool
	// Unconfirmed says that the member is being dialled, or that its peer has become unreachable.
	Unconfirmed(*Member)
	// Connected says that the member has been given its peer.
	Connected(*Member)
	// Ended says that the member's peer has ended, or that it is never to have one.
	Ended(*Member)
	// ProcessEnded says that the member's process, which was on this host, has exited.
	ProcessEnded(*Member)
}

// A Roster is one process's list of the ranks of its job.
type Roster struct {
	// This is the job's one lock. It guards the members, and the observer's state too, so that both
	// see events in the same order. It is taken before the node's lock and the launcher client's.
	sync.Mutex

	Node *sennit.Node
	Self *Member
	// Background counts the job's goroutines. They end soon after Running does, which is in Stop.
	Background sync.WaitGroup
	Running    context.Context

	stop     context.CancelFunc
	observer Observer
	table    atomic.Pointer[table]
}

// A table is never changed once it is published, so it is read without the lock. A job can grow by
// publishing a longer one, in which the members keep their ranks and their hosts' numbers.
type table struct {
	members []*Member
	byID    map[sennit.ID]*Member
	hosts   [][]int
}

// New makes the roster of a job in which this process has the given rank.
func New(n *sennit.Node, rank int, ranks []directory.Entry, observer Observer) *Roster {
	r := &Roster{Node: n, observer: observer}
	r.Running, r.stop = context.WithCancel(context.Background())
	t := &table{byID: make(map[sennit.ID]*Member, len(ranks))}
	hostNumbers := map[string]int{}
	for _, each := range ranks {
		host, seen := hostNumbers[each.Process.Host]
		if !seen || each.Process.Host == "" { // a rank whose host is unknown counts as a host of its own
			host = len(t.hosts)
			hostNumbers[each.Process.Host] = host
			t.hosts = append(t.hosts, nil)
		}
		m := &Member{Entry: each, Rank: len(t.members), Host: host, roster: r}
		t.members, t.byID[m.ID], t.hosts[host] = append(t.members, m), m, append(t.hosts[host], m.Rank)
	}
	r.table.Store(t)
	r.Self = t.members[rank]
	return r
}

// Members lists the members by rank. The caller must not change the list.
func (r *Roster) Members() []*Member { return r.table.Load().members }

// Find gives the member whose node has this identity, or nil.
func (r *Roster) Find(id sennit.ID) *Member { return r.table.Load().byID[id] }

// Hosts lists the ranks of each host, in order. A host is a set of processes that can see each other
// and share a loopback network. Hosts are numbered in the order of their first ranks.
func (r *Roster) Hosts() [][]int { return r.table.Load().hosts }

// Inner gives the node's methods that are not public.
func (r *Roster) Inner() *node.Node { return (*node.Node)(r.Node) }

// Start begins to follow the node's peers, whichever side has dialled. It calls closed once the node has closed.
func (r *Roster) Start(closed func()) {
	events := r.Node.Watch(r.Running)
	r.Background.Go(func() {
		for event := range events {
			if m := r.Find(event.Peer.ID()); m != nil {
				m.onEvent(event)
			}
		}
		closed()
	})
}

// Stop ends the job's goroutines, and waits for them. The node must have closed.
func (r *Roster) Stop() {
	r.stop()
	r.Background.Wait()
}
