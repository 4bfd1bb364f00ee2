package wireup

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/inject"
)

const identityHint = "if two jobs are starting, give each its own SENNIT_JOB"

type seat struct {
	peer   *sennit.Peer
	member Member
}

type meeting struct {
	space *sennit.Space
	job   string
	size  int
	over  chan struct{} // once it is closed, nothing below changes

	mu       sync.Mutex
	seats    map[int]seat
	waiting  map[*sennit.Peer]bool // those with a seat, and one that was refused its seat
	cause    error                 // nil if every rank came
	otherJob bool                  // a rank of another job has come
}

// Serve is the root of one job, on a node that does nothing else. It returns nil once every rank
// has come and been sent the table.
//
// It fails when ctx ends, when a rank gives up or goes away, and when ranks contradict each other.
// The ranks that are waiting then get the same error, which matches [context.Cause] if that ended
// it, and is a [*MissingError] if some never came.
//
// Until the node is closed, later visitors are told how the meeting ended. So a node serves once.
func Serve(ctx context.Context, node *sennit.Node, jobID string, size int) error {
	if size < 1 || size > MostRanks {
		return fmt.Errorf("a job has from 1 to %d ranks, not %d", MostRanks, size)
	}
	m := &meeting{
		space: node.Space(spaceName), job: digest(jobID), size: size, over: make(chan struct{}),
		seats: map[int]seat{}, waiting: map[*sennit.Peer]bool{},
	}
	go func() { m.fail(fmt.Errorf("the root stopped: %w", answerRequests(m.space, m.handle))) }()
	select {
	case <-m.over:
	case <-ctx.Done():
		m.fail(context.Cause(ctx))
	}

	last, err := m.outcome(node)
	// The first rank to get the table may exit, and so end ctx, before the last one has it.
	telling, cancel := outlast(ctx, grace)
	defer cancel()
	data := encode(last)
	var sends sync.WaitGroup
	for peer := range m.waiting {
		sends.Go(func() {
			// A rank that cannot be told fails by itself, and the others find it gone.
			if m.space.Send(telling, peer, tagAnswer, data) == nil {
				_ = m.space.Flush(telling, peer)
			}
		})
	}
	sends.Wait()
	return err
}

// handle gives the answer, or nil if the meeting's outcome is to be the answer.
func (m *meeting) handle(from *sennit.Peer, kind sennit.Tag, r request) *answer {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case kind == tagAnnounce || m.ended() && m.waiting[from]:
		return nil
	case m.ended() && (m.cause == nil || r.Job != m.job):
		return &answer{Status: statusOver, Reason: "the job had already started; a process cannot join it twice, nor can one that a rank started"}
	case m.ended():
		return &answer{Status: statusOver, Reason: m.cause.Error(), TimedOut: errors.Is(m.cause, context.DeadlineExceeded)}
	case r.Job != m.job:
		m.otherJob = true
		return &answer{Status: statusOtherJob}
	case kind == tagAsk:
		return &answer{Status: statusOpen}
	}

	// A tagGiveUp repeats its tagEnrol, as either may be handled first.
	m.waiting[from] = true
	earlier, taken := m.seats[r.Rank]
	switch {
	case r.Version != version:
		m.end(fmt.Errorf("rank %d speaks version %d of the job protocol, and the root version %d: build all ranks with one release of Sennit", r.Rank, r.Version, version))
	case kind == tagRival || taken && earlier.peer != from:
		m.end(fmt.Errorf("two processes claim to be rank %d (%s)", r.Rank, identityHint))
	case r.Size != m.size || r.Rank < 0 || r.Rank >= m.size:
		m.end(fmt.Errorf("rank %d says that the job's size is %d, but the root says %d", r.Rank, r.Size, m.size))
	case kind == tagGiveUp:
		m.seats[r.Rank] = seat{from, r.Member}
		m.end(&toldError{fmt.Sprintf("rank %d stopped waiting: %s", r.Rank, r.Reason), r.TimedOut})
	case !taken:
		if m.seats[r.Rank] = (seat{from, r.Member}); len(m.seats) == m.size {
			m.end(nil)
		} else {
			go m.watch(r.Rank, from)
		}
	}
	return nil
}

func (m *meeting) watch(rank int, peer *sennit.Peer) {
	select {
	case <-peer.Done():
		m.fail(fmt.Errorf("rank %d went away while it waited: %w", rank, peer.Err()))
	case <-m.over:
	}
}

func (m *meeting) ended() bool {
	select {
	case <-m.over:
		return true
	default:
		return false
	}
}

// end needs the lock.
func (m *meeting) end(cause error) {
	m.cause = cause
	close(m.over)
}

// fail ends the meeting, unless it is over.
func (m *meeting) fail(cause error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.ended() {
		m.end(cause)
	}
}

// outcome gives the answer for those who wait, and Serve's result.
func (m *meeting) outcome(node *sennit.Node) (answer, error) {
	if m.cause == nil {
		members := make([]Member, m.size)
		for rank, s := range m.seats {
			members[rank] = s.member
		}
		return answer{Status: statusComplete, Members: members}, nil
	}
	a := answer{Status: statusFailed, Reason: m.cause.Error(), TimedOut: errors.Is(m.cause, context.DeadlineExceeded)}
	for rank := range m.size {
		if _, came := m.seats[rank]; !came {
			a.Missing = append(a.Missing, rank)
		}
	}
	if a.Missing == nil {
		return a, m.cause
	}
	// A process that is turned away cannot prove that it is a rank, so it does not end the meeting.
	if from, why := inject.LastRejection(node); why != nil {
		a.TurnedAway = fmt.Sprintf("a process on %s: %v", from, why)
	} else if m.otherJob {
		a.TurnedAway = "a rank of a job with another identity (see SENNIT_JOB)"
	}
	return a, &MissingError{Ranks: a.Missing, Size: m.size, Cause: m.cause, TurnedAway: a.TurnedAway}
}
