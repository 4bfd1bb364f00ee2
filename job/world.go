package job

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/rendezvous"
	"github.com/sennit-go/sennit/internal/status"
)

// A world is what all of one process's groups share: the node, the ranks, and the control traffic.
type world struct {
	node    *sennit.Node
	rank    int
	members []member
	byID    map[sennit.ID]int
	control *sennit.Space

	ctx      context.Context // ends when the node has closed
	stop     context.CancelFunc
	running  sync.WaitGroup
	draining chan struct{}  // held while control messages are read, so that they keep their order
	inboxes  map[int]*inbox // by rank, unless empty
	warned   atomic.Bool    // a group has been revoked

	mu         sync.Mutex
	groups     map[uint64]*Group
	departed   map[uint64]bool  // the groups that this rank has left
	watchers   map[uint64][]int // the ranks to tell when it leaves a group
	agreements map[agreementKey]*agreement
	relays     []*relay // oldest first
	undecided  []*agreement
	unsent     int           // control messages
	allSent    chan struct{} // closed when unsent reaches 0, if Leave waits for that
	leaving    bool
	left       chan struct{}
	leaveErr   error
}

// newWorld gives the group of all ranks.
func newWorld(node *sennit.Node, rank int, roster []rendezvous.Member) *Group {
	w := &world{
		node:       node,
		rank:       rank,
		members:    make([]member, len(roster)),
		byID:       make(map[sennit.ID]int, len(roster)),
		control:    node.Space("sennit/job/control"),
		draining:   make(chan struct{}, 1),
		inboxes:    map[int]*inbox{},
		groups:     map[uint64]*Group{},
		departed:   map[uint64]bool{},
		watchers:   map[uint64][]int{},
		agreements: map[agreementKey]*agreement{},
		left:       make(chan struct{}),
	}
	w.ctx, w.stop = context.WithCancel(context.Background())
	ranks := make([]int, len(roster))
	for i, each := range roster {
		w.members[i].Member, w.byID[each.ID], ranks[i] = each, i, i
	}
	g := w.newGroup(0, ranks, true)
	status.DescribeJob(node.ID(), w.describe)
	w.running.Go(w.listen)
	w.running.Go(w.turnAway)
	return g
}

// beginLeaving hands on every notice, also those that come meanwhile, and then takes on no more. It
// reports whether this call was the first to.
func (w *world) beginLeaving(ctx context.Context) (first bool) {
	for {
		locked := w.lockInboxes(ctx)
		w.mu.Lock()
		relays := slices.DeleteFunc(slices.Clone(w.relays), func(r *relay) bool { return r.stopped || r.handed })
		ready := w.leaving || len(relays) == 0 || ctx.Err() != nil
		first, w.leaving = !w.leaving, ready
		if w.mu.Unlock(); locked {
			w.unlockInboxes()
		}
		if ready {
			return first
		}
		for _, r := range relays {
			r.handOn(ctx)
		}
	}
}

func (w *world) isLeaving() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.leaving
}

// leave closes the node, once the control messages that others may depend on have gone out.
func (w *world) leave(ctx context.Context) error {
	w.drain(ctx)
	first := w.beginLeaving(ctx)
	w.mu.Lock()
	var groups []*Group
	for _, g := range w.groups {
		groups = append(groups, g)
	}
	if first && w.unsent > 0 {
		w.allSent = make(chan struct{})
	}
	allSent := w.allSent
	w.mu.Unlock()
	if !first {
		select {
		case <-w.left:
			return w.leaveErr
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	if allSent != nil {
		select {
		case <-allSent:
		case <-ctx.Done():
		}
	}
	w.leaveErr = w.unexpected(w.node.Close(ctx))
	for _, g := range groups {
		g.end(errLeft)
	}
	w.stop()
	w.running.Wait()
	close(w.left)
	return w.leaveErr
}

// unexpected takes from a Close's error the losses to ranks whose departure the caller knows of.
func (w *world) unexpected(err error) error {
	joined, ok := err.(interface{ Unwrap() []error })
	if !ok {
		return err
	}
	return errors.Join(slices.DeleteFunc(slices.Clone(joined.Unwrap()), func(each error) bool {
		var loss *sennit.UndeliveredError
		if !errors.As(each, &loss) || !departure(loss.Cause) {
			return false
		}
		rank, isRank := w.byID[loss.Peer]
		return isRank && (w.warned.Load() || w.members[rank].reported.Load())
	})...)
}
