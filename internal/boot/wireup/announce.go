package wireup

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/base/ranks"
	"github.com/sennit-go/sennit/internal/boot/directory"
	"github.com/sennit-go/sennit/internal/node"
)

// mostOrphans is how many ranks the root dials to tell them of a failure, because their relays have gone.
const mostOrphans = 512

// tell sends a waiting client its last answer. One that cannot be told fails by itself, and the others find it gone.
func tell(ctx context.Context, space *sennit.Space, peer *sennit.Peer, data []byte) {
	if space.Send(ctx, peer, tagAnswer, data) == nil {
		_ = space.Flush(ctx, peer)
	}
}

// tellIfLeftOut sends a client the table, unless it shows in time, by hanging up, that the tree has brought it.
func tellIfLeftOut(ctx context.Context, space *sennit.Space, peer *sennit.Peer, data []byte) {
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	select {
	case <-peer.Done():
	case <-limited.Done():
		tell(ctx, space, peer, data)
	}
}

func (s *server) announceTable(ctx context.Context) *directory.Table {
	members := make([]directory.Entry, s.size)
	for rank, r := range s.registered {
		members[rank] = r.member
	}
	table := directory.New(s.job, members)
	data := encodeWith(answer{Status: statusComplete}, table.Bytes())
	var sends sync.WaitGroup
	for peer, w := range s.waiting {
		if w.inbox == "" || w.rank == 0 { // rank 0 is the top of the tree
			sends.Go(func() { tell(ctx, s.space, peer, data) })
		} else {
			sends.Go(func() { tellIfLeftOut(ctx, s.space, peer, data) })
		}
	}
	sends.Wait()
	return table
}

// announceFailure gives Serve's error.
func (s *server) announceFailure(ctx context.Context) error {
	a, present := failed(s.cause), s.callRoll(ctx)
	for rank := range s.size {
		if _, came := s.registered[rank]; !came && !present.Has(rank) {
			a.Absent.Add(rank)
		}
	}
	err := s.cause
	if a.Absent != nil {
		a.TurnedAway = s.turnedAway()
		err = &MissingError{Ranks: slices.Collect(a.Absent.All()), Size: s.size, Cause: s.cause, TurnedAway: a.TurnedAway}
	}
	data := encode(a)
	var sends sync.WaitGroup
	sends.Go(func() { s.tellOrphans(ctx, data) })
	for peer := range s.waiting {
		sends.Go(func() { tell(ctx, s.space, peer, data) })
	}
	sends.Wait()
	return err
}

// turnedAway describes a process that could not prove that it is a rank, and so did not end the wire-up.
func (s *server) turnedAway() string {
	if from, why := (*node.Node)(s.node).LastRejection(); why != nil {
		return fmt.Sprintf("a process on %s: %v", from, why)
	} else if s.otherJob {
		return "a rank of a job with another identity (see SENNIT_JOB)"
	}
	return ""
}

// callRoll asks the relays who has come, since they may hold ranks for their next batches.
func (s *server) callRoll(ctx context.Context) (present ranks.Set) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	question := encode(answer{Status: statusRollCall})
	var mu sync.Mutex
	var calls sync.WaitGroup
	for peer, w := range s.waiting {
		if w.present == nil {
			continue
		}
		calls.Go(func() {
			_ = s.space.Send(ctx, peer, tagAnswer, question) // if it fails, the wait below ends too
			select {
			case came := <-w.present:
				mu.Lock()
				defer mu.Unlock()
				for _, rank := range came {
					if rank >= 0 && rank < s.size {
						present.Add(rank)
					}
				}
			case <-peer.Done():
			case <-ctx.Done():
			}
		})
	}
	calls.Wait()
	return present
}

func (s *server) tellOrphans(ctx context.Context, data []byte) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var sends sync.WaitGroup
	told := 0
	for rank, r := range s.registered {
		if relay := s.waiting[r.peer]; rank != relay.rank && r.peer.Err() != nil && told < mostOrphans {
			told++
			sends.Go(func() { handDown(ctx, s.node, r.member.Addr, relay.inbox, data, func() {}) })
		}
	}
	sends.Wait()
}
