package wireup

import (
	"context"
	"errors"
	"fmt"

	"github.com/sennit-go/sennit/internal/base/ranklist"
	"github.com/sennit-go/sennit/internal/base/safe"
)

const identityHint = "if two jobs are starting, give each its own SENNIT_JOB"

var errOtherJob = errors.New("it is the root of another job")

func claimedTwice(rank int) error {
	return fmt.Errorf("two processes claim to be rank %d (%s)", rank, identityHint)
}

func gaveUp(r request) error {
	return &remoteError{fmt.Sprintf("rank %d stopped waiting: %s", r.Rank, r.Reason), r.TimedOut}
}

func wentAway(rank int, cause error) error {
	return fmt.Errorf("rank %d went away while it waited: %w", rank, cause)
}

// A MissingError says that the wire-up ended before every rank had come. It matches its cause.
type MissingError struct {
	Ranks []int // that did not register, in order
	Size  int
	Cause error
	// TurnedAway, unless it is empty, says which process the root rejected, and why.
	TurnedAway string
}

func (e *MissingError) Error() string {
	style := ranklist.Style{Separator: ", ", ShortestRange: 2, MostItems: 64}
	what := "never came"
	if e.TurnedAway != "" {
		what = "did not join, and the root turned away " + safe.Clip(e.TurnedAway, mostTextBytes)
	}
	return fmt.Sprintf("%v; %s of %d %s", e.Cause, style.Text(e.Ranks), e.Size, what)
}

func (e *MissingError) Unwrap() error { return e.Cause }

// A remoteError is a cause that another process gave.
type remoteError struct {
	text     string
	timedOut bool
}

func (e *remoteError) Error() string        { return safe.Clip(e.text, mostTextBytes) }
func (e *remoteError) Is(target error) bool { return e.timedOut && target == context.DeadlineExceeded }
