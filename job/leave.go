package job

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/sennit-go/sennit"
)

// leave closes the node, once the control messages that others may depend on have gone out.
func (w *world) leave(ctx context.Context) error {
	w.drain(ctx)
	w.blameDepartures()
	w.mu.Lock()
	first := !w.parting
	w.parting = true
	groups := slices.Collect(maps.Values(w.groups))
	w.mu.Unlock()
	if !first {
		select {
		case <-w.left:
			return w.leaveErr
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	told := map[tallied]*bool{}
	failures := []error{w.compare(ctx, groups, told)}
	w.handOnNotices(ctx)
	failures = append(failures, w.awaitPosts(ctx)...)
	w.handOver(ctx)
	failures = append(failures, w.compare(ctx, groups, told)) // for what has come meanwhile
	w.mu.Lock()
	w.stopTalking()
	for rank := range w.members {
		if w.members[rank].dropped { // a goodbye would count towards a majority of its own
			w.exclude(rank)
		}
	}
	w.mu.Unlock()
	w.closeUnused(ctx)
	w.leaveErr = errors.Join(append(failures, w.unexpected(w.node.Close(ctx)))...)
	w.mu.Lock()
	for _, g := range w.groups {
		g.end(errLeft)
	}
	w.mu.Unlock()
	w.stop()
	w.running.Wait()
	close(w.left)
	return w.leaveErr
}

// blameDepartures tells the launcher which ranks went before this one.
func (w *world) blameDepartures() {
	for rank := 0; w.launcher != nil && rank < len(w.members); rank++ {
		if w.departureOf(rank) != nil {
			w.launcher.Blame(rank)
		}
	}
	w.launcher.Blame(w.rank)
}

// handOnNotices hands on every notice, also those that come meanwhile, and then takes on no more.
func (w *world) handOnNotices(ctx context.Context) {
	for {
		locked := w.lockInboxes(ctx)
		w.mu.Lock()
		relays := slices.DeleteFunc(slices.Clone(w.relays), func(r *relay) bool { return r.stopped || r.handed })
		ready := len(relays) == 0 || ctx.Err() != nil
		w.leaving = ready
		if w.mu.Unlock(); locked {
			w.unlockInboxes()
		}
		if ready {
			return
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

// awaitPosts waits for the control messages, and for the dials that the caller's sends wait for. It
// gives the failures of those sends, which the node knows nothing of.
func (w *world) awaitPosts(ctx context.Context) (failures []error) {
	var waits []chan struct{}
	w.mu.Lock()
	if w.unsent > 0 {
		w.allSent = make(chan struct{})
		waits = append(waits, w.allSent)
	}
	for rank := range w.members {
		if m := &w.members[rank]; m.dial != nil && w.awaitsDial(m) {
			waits = append(waits, m.dial.done)
		}
	}
	w.mu.Unlock()
	awaitAll(ctx, waits)
	w.mu.Lock()
	defer w.mu.Unlock()
	for rank := range w.members {
		if m := &w.members[rank]; m.standIn != nil && len(m.outbox) == 0 && (!w.adopt(m) || m.standIn != nil) {
			failures = append(failures, w.unexpected(errors.Join(flushNow(m.standIn, ctx.Err()))))
		}
	}
	return failures
}

func awaitAll(ctx context.Context, all []chan struct{}) {
	for _, each := range all {
		select {
		case <-each:
		case <-ctx.Done():
		}
	}
}

// flushNow is Flush with no waiting. why is the cause that it gives for what is still under way.
func flushNow(p *sennit.Peer, why error) error {
	ctx, cancel := context.WithCancel(context.Background())
	if errors.Is(why, context.DeadlineExceeded) {
		cancel()
		ctx, cancel = context.WithTimeout(context.Background(), 0)
	}
	cancel()
	return p.Flush(ctx)
}

// closeUnused closes the connections that have carried none of the caller's messages from here, such
// as those to witnesses. It does not wait long, so a rank that is stopped holds up only those that
// have something for it. It does wait out an outage for one that may need to hear that its own
// messages have arrived.
func (w *world) closeUnused(ctx context.Context) {
	brief, cancel := context.WithTimeout(ctx, searchTime)
	defer cancel()
	var closing sync.WaitGroup
	for _, p := range w.node.Peers() {
		rank, isRank := w.byID[p.ID()]
		if isRank && p.Stats().MessagesSent <= w.members[rank].controls.Load() && flushNow(p, nil) == nil {
			closing.Go(func() {
				limit, stop := untilStalled(ctx, p)
				defer stop()
				if p.Stats().MessagesReceived <= w.members[rank].heard.Load() {
					limit = brief
				}
				_ = p.Close(limit) // only its goodbye can be missing
			})
		}
	}
	closing.Wait()
}

// untilStalled gives a context that ends if p is found stalled, from searchTime on.
func untilStalled(parent context.Context, p *sennit.Peer) (ctx context.Context, stop func()) {
	ctx, cancel := context.WithCancel(parent)
	var watching sync.WaitGroup
	watching.Go(func() {
		for wait := searchTime; ctx.Err() == nil; wait = witnessTime {
			select {
			case <-ctx.Done():
			case <-time.After(wait):
				if p.Health() == sennit.Stalled {
					cancel()
				}
			}
		}
	})
	return ctx, func() {
		cancel()
		watching.Wait()
	}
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
