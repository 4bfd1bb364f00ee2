package wireup

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/boot/directory"
)

// A registration is a rank that has registered, and the client that did so for it.
type registration struct {
	peer   *sennit.Peer
	member directory.Entry
}

// A waiter is a client that is owed the outcome.
type waiter struct {
	rank    int
	inbox   string
	present chan []int // a relay's reply to the roll call; nil for other clients
}

// A server is the state of the root.
type server struct {
	node  *sennit.Node
	space *sennit.Space
	job   directory.Job
	size  int
	over  chan struct{} // once it is closed, nothing below changes

	mu         sync.Mutex
	registered map[int]registration
	waiting    map[*sennit.Peer]waiter // the clients that have registered, and one whose request ended the wire-up
	ended      bool
	cause      error // nil if every rank came
	otherJob   bool  // a rank of another job has come
}

// Serve is the root of one job, on a node that does nothing else. It returns the table once every rank
// has come, and each client has it or has been sent it.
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
		node: root, space: root.Space(spaceName), job: job, size: size, over: make(chan struct{}),
		registered: map[int]registration{}, waiting: map[*sennit.Peer]waiter{},
	}
	go func() { s.fail(fmt.Errorf("the root stopped: %w", answerRequests(s.space, s.handle))) }()
	select {
	case <-s.over:
	case <-ctx.Done():
		s.fail(context.Cause(ctx))
	}

	// The sends outlast ctx, because the first rank to get the table may exit, which can end ctx.
	sending, cancel := outlast(ctx, grace)
	defer cancel()
	if s.cause != nil {
		return nil, s.announceFailure(sending)
	}
	return s.announceTable(sending), nil
}

// handle returns the answer to a request, or nil if the client is to wait for the outcome.
func (s *server) handle(from *sennit.Peer, kind sennit.Tag, r request) *answer {
	s.mu.Lock()
	defer s.mu.Unlock()
	w, waits := s.waiting[from]
	switch {
	case kind == tagPresent:
		select {
		case w.present <- r.Ranks:
		default: // it was not asked, or has replied already
		}
		return nil
	case kind == tagPublish || s.ended && waits:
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

	// Every other request holds all that its sender's tagRegister did, since any may be handled first.
	if !waits {
		w = waiter{rank: r.Rank, inbox: r.Inbox}
		if r.Relay {
			w.present = make(chan []int, 1)
		}
		s.waiting[from] = w
		go s.watch(r.Rank, from)
	}
	if err := s.register(from, kind, r); err != nil || len(s.registered) == s.size {
		s.end(err)
	}
	return nil
}

// register notes the ranks of a request. It gives an error if that is to end the wire-up.
func (s *server) register(from *sennit.Peer, kind sennit.Tag, r request) error {
	switch {
	case r.Version != directory.Version:
		return fmt.Errorf("rank %d speaks version %d of the job protocol, and the root version %d: build all ranks with one release of Sennit", r.Rank, r.Version, directory.Version)
	case kind == tagDuplicate:
		return claimedTwice(r.Rank)
	case r.Size != s.size || r.Rank < 0 || r.Rank >= s.size:
		return fmt.Errorf("rank %d says that the job's size is %d, but the root says %d", r.Rank, r.Size, s.size)
	}
	switch err := s.add(r.Rank, registration{from, r.Member}); {
	case err != nil:
		return err
	case kind == tagGiveUp:
		return gaveUp(r)
	case kind == tagFail:
		return &remoteError{r.Reason, r.TimedOut}
	case kind == tagBatch:
		return s.addBatch(from, r)
	}
	return nil
}

func (s *server) addBatch(from *sennit.Peer, r request) error {
	batch, err := directory.Parse(r.table)
	if err != nil || batch.Len() != len(r.Ranks) || slices.Min(r.Ranks) < 0 || slices.Max(r.Ranks) >= s.size {
		return fmt.Errorf("rank %d sent a malformed batch of ranks", r.Rank)
	}
	for i, rank := range r.Ranks {
		if err := s.add(rank, registration{from, batch.At(i)}); err != nil {
			return err
		}
	}
	return nil
}

func (s *server) add(rank int, r registration) error {
	if earlier, taken := s.registered[rank]; taken && earlier.peer != r.peer {
		return claimedTwice(rank)
	}
	s.registered[rank] = r
	return nil
}

func (s *server) watch(rank int, peer *sennit.Peer) {
	select {
	case <-peer.Done():
		s.fail(wentAway(rank, peer.Err()))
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
