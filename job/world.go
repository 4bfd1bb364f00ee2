package job

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/boot/supervised"
	"github.com/sennit-go/sennit/internal/boot/wireup"
	"github.com/sennit-go/sennit/internal/inspect"
	"github.com/sennit-go/sennit/internal/private"
)

// A world is what all of one process's groups share: the node, the ranks, and the control traffic.
type world struct {
	node     *sennit.Node
	private  privateNode
	launcher *supervised.Link // nil without "sennit run"
	finish   func()           // tells the launcher that this rank has left
	rank     int
	members  []member
	byID     map[sennit.ID]int
	ring     ring
	control  *sennit.Space

	ctx         context.Context // ends when the node has closed
	stop        context.CancelFunc
	talking     context.Context // ends, under mu, just before the node closes
	stopTalking context.CancelFunc
	running     sync.WaitGroup
	draining    chan struct{}  // held while control messages are read, so that they keep their order
	inboxes     map[int]*inbox // by rank, unless empty
	warned      atomic.Bool    // a group has been revoked

	mu         sync.Mutex
	groups     map[uint64]*Group
	departed   departed
	watchers   map[uint64][]int   // the ranks to tell when it leaves a group
	tallies    map[uint64][]tally // of members that have left a group
	agreements map[agreementKey]*agreement
	relays     []*relay // oldest first
	undecided  []*agreement
	pauses     pauses
	replacing  bool          // a search for witnesses is due
	unsent     int           // control messages
	allSent    chan struct{} // closed when unsent reaches 0, if Leave waits for that

	// The stages of Leave:
	parting     bool // it has been called
	leaving     bool // no more control messages are posted, and no more dials started
	exitsHanded bool // no exits have been taken over since handOver last began to pass them on
	handedOver  bool // and none will be
	left        chan struct{}
	leaveErr    error
}

// privateNode is what [private.Node] gives.
type privateNode interface {
	PeerOrStandIn(id sennit.ID, gone error) *sennit.Peer
	EndStandIn(id sennit.ID, cause error)
	Sending(*sennit.Peer) int
	HasSession(sennit.ID) bool
	Seal(*sennit.Space) []*sennit.Peer
	OnFailure(func(sennit.ID, error))
	StallLimit() time.Duration
	ReportExit(p *sennit.Peer, evidence error)
}

func init() {
	private.Route = func(group any, rank int) (any, bool) {
		g := group.(*Group)
		return g.world.route(g.members[rank])
	}
	private.Finish = func(group any) { group.(*Group).world.finish() }
}

// newWorld gives the group of all ranks.
func newWorld(node *sennit.Node, rank int, roster []wireup.Member, launcher *supervised.Link) *Group {
	w := &world{
		node:       node,
		private:    private.Node(node).(privateNode),
		launcher:   launcher,
		finish:     func() {},
		rank:       rank,
		members:    make([]member, len(roster)),
		byID:       make(map[sennit.ID]int, len(roster)),
		ring:       newRing(roster),
		control:    node.Space("sennit/job/control"),
		draining:   make(chan struct{}, 1),
		inboxes:    map[int]*inbox{},
		groups:     map[uint64]*Group{},
		watchers:   map[uint64][]int{},
		tallies:    map[uint64][]tally{},
		agreements: map[agreementKey]*agreement{},
		left:       make(chan struct{}),
	}
	w.control.IgnoreGaps()
	w.ctx, w.stop = context.WithCancel(context.Background())
	w.talking, w.stopTalking = context.WithCancel(w.ctx)
	ranks := make([]int, len(roster))
	for i, each := range roster {
		w.members[i].Member, w.members[i].rank, w.byID[each.ID], ranks[i] = each, i, i, i
	}
	if launcher != nil { // the program may learn of a departure from a Peer or a Space, and never ask its group
		w.private.OnFailure(func(id sennit.ID, err error) {
			if gone, isRank := w.byID[id]; isRank && gone != rank && departure(err) {
				launcher.Blame(gone)
			}
		})
	}
	g := w.newGroup(0, ranks, true)
	inspect.DescribeJob(node.ID(), w.describe)
	events := node.Watch(w.ctx)
	w.running.Go(w.listen)
	w.running.Go(func() {
		for event := range events {
			w.followPeers(event)
		}
		w.finish() // the node has closed, by Leave or not
	})
	return g
}
