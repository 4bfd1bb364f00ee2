package wireup

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/boot/directory"
	"github.com/sennit-go/sennit/internal/node"
)

const identityHint = "if two jobs are starting, give each its own SENNIT_JOB"

// A registration is a rank that has registered, and the client that did so for it.
type registration struct {
	peer   *sennit.Peer
	member directory.Entry
}

// A server is the state of the root.
type server struct {
	space *sennit.Space
	job   directory.Job
	size  int
	over  chan struct{} // once it is closed, nothing below changes

	mu         sync.Mutex
	registered map[int]registration
	waiting    map[*sennit.Peer]bool // the clients that have registered, and one whose request ended the wire-up
	ended      bool
	cause      error // nil if every rank came
	otherJob   bool  // a rank of another job has come
}

// Serve is the root of one job, on a node that does nothing else. It returns the table once every rank
// has come and been sent it.
//
// It fails when ctx ends, when a rank gives up or goes away, and when ranks contradict each other.
// The ranks that are waiting then get the same error, which matches [context.Cause] if that ended
// it, and is a [*MissingError] if some never came.
//
// Until the node is closed, later clients are told how the wire-up ended. So a node serves once.
func Serve(ctx context.Context, root *sennit.Node, job directory.Job, size int) (*directory.Table, error) {
	if size < 1 || size > directory.MostRanks {
		return nil, fmt.Errorf("a job has from 1 to %d ranks, not %d", directory.MostRanks, size)
	}
	s := &server{
		space: root.Space(spaceName), job: job, size: size, over: make(chan struct{}),
		registered: map[int]registration{}, waiting: map[*sennit.Peer]bool{},
	}
	go func() { s.fail(fmt.Errorf("the root stopped: %w", answerRequests(s.space, s.handle))) }()
	select {
	case <-s.over:
	case <-ctx.Done():
		s.fail(context.Cause(ctx))
	}

	last, table, err := s.outcome(root)
	// The sends outlast ctx, because the first rank to get the table may exit, which can end ctx.
	sending, cancel := outlast(ctx, grace)
	defer cancel()
	data := encode(last)
	var sends sync.WaitGroup
	for peer := range s.waiting {
		sends.Go(func() {
			// A rank that cannot be told fails by itself, and the others find it gone.
			if s.space.Send(sending, peer, tagAnswer, data) == nil {
				_ = s.space.Flush(sending, peer)
			}
		})
	}
	sends.Wait()
	return table, err
}

// handle returns the answer to a request, or nil if the client is to wait for the outcome.
func (s *server) handle(from *sennit.Peer, kind sennit.Tag, r request) *answer {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case kind == tagPublish || s.ended && s.waiting[from]:
		return nil
	case s.ended && (s.cause == nil || r.Job != s.job.Digest):
		return &answer{Status: statusOver, Reason: "the job had already started; a process cannot join it twice, nor can one that a rank started"}
	case s.ended:
		return &answer{Status: statusOver, Reason: s.cause.Error(), TimedOut: errors.Is(s.cause, context.DeadlineExceeded)}
	case r.Job != s.job.Digest:
		s.otherJob = true
		return &answer{Status: statusOtherJob}
	case kind == tagAsk:
		return &answer{Status: statusOpen}
	}

	// A tagGiveUp holds all that its tagRegister did, since either may be handled first.
	s.waiting[from] = true
	earlier, taken := s.registered[r.Rank]
	switch {
	case r.Version != directory.Version:
		s.end(fmt.Errorf("rank %d speaks version %d of the job protocol, and the root version %d: build all ranks with one release of Sennit", r.Rank, r.Version, directory.Version))
	case kind == tagDuplicate || taken && earlier.peer != from:
		s.end(fmt.Errorf("two processes claim to be rank %d (%s)", r.Rank, identityHint))
	case r.Size != s.size || r.Rank < 0 || r.Rank >= s.size:
		s.end(fmt.Errorf("rank %d says that the job's size is %d, but the root says %d", r.Rank, r.Size, s.size))
	case kind == tagGiveUp:
		s.registered[r.Rank] = registration{from, r.Member}
		s.end(&remoteError{fmt.Sprintf("rank %d stopped waiting: %s", r.Rank, r.Reason), r.TimedOut})
	case !taken:
		s.registered[r.Rank] = registration{from, r.Member}
		if len(s.registered) == s.size {
			s.end(nil)
		} else {
			go s.watch(r.Rank, from)
		}
	}
	return nil
}

func (s *server) watch(rank int, peer *sennit.Peer) {
	select {
	case <-peer.Done():
		s.fail(fmt.Errorf("rank %d went away while it waited: %w", rank, peer.Err()))
	case <-s.over:
	}
}

// end decides the outcome. The caller holds the lock.
func (s *server) end(cause error) {
	s.ended, s.cause = true, cause
	close(s.over)
}

// fail ends the wire-up, unless it is over.
func (s *server) fail(cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.ended {
		s.end(cause)
	}
}

// outcome gives the answer for those who wait, and Serve's result.
func (s *server) outcome(root *sennit.Node) (answer, *directory.Table, error) {
	if s.cause == nil {
		members := make([]directory.Entry, s.size)
		for rank, r := range s.registered {
			members[rank] = r.member
		}
		table := directory.New(s.job, members)
		return answer{Status: statusComplete, Table: table.Bytes()}, table, nil
	}
	a := answer{Status: statusFailed, Reason: s.cause.Error(), TimedOut: errors.Is(s.cause, context.DeadlineExceeded)}
	for rank := range s.size {
		if _, came := s.registered[rank]; !came {
			a.Missing = append(a.Missing, rank)
		}
	}
	if a.Missing == nil {
		return a, nil, s.cause
	}
	// A process that is turned away cannot prove that it is a rank, so it does not end the wire-up.
	if from, why := (*node.Node)(root).LastRejection(); why != nil {
		a.TurnedAway = fmt.Sprintf("a process on %s: %v", from, why)
	} else if s.otherJob {
		a.TurnedAway = "a rank of a job with another identity (see SENNIT_JOB)"
	}
	return a, nil, &MissingError{Ranks: a.Missing, Size: s.size, Cause: s.cause, TurnedAway: a.TurnedAway}
}
