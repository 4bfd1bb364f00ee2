package job

import (
	"errors"
	"fmt"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/job/joberr"
)

// Errors to branch on, beside those of package sennit.
var (
	// ErrRevoked means that the group can no longer be used, except to agree, shrink or leave.
	ErrRevoked = joberr.ErrRevoked
	// ErrMismatch means that ranks disagreed on a collective's kind, length, type, operation or root,
	// or on how many there were.
	ErrMismatch = joberr.ErrMismatch
	// ErrNoMajority means that this rank cannot reach a majority of those not proven to have gone,
	// or that the majority has gone on without it.
	ErrNoMajority = joberr.ErrNoMajority
)

var errLeft = fmt.Errorf("this rank has left the group, which is %w", sennit.ErrClosed)

// A RevokedError matches [ErrRevoked] and its cause. So it matches [sennit.ErrPeerLost] on every
// member if a death was the cause, and [ErrMismatch] if a disagreement was.
type RevokedError struct {
	// Rank is the member that revoked the group.
	Rank int
	// Cause is why it did. From another process it is only that one's text, which still matches
	// [sennit.ErrPeerLost], [ErrMismatch] or [sennit.ErrPeerClosed] if the original did.
	Cause error
}

// Error names the rank and the cause.
func (e *RevokedError) Error() string {
	return fmt.Sprintf("rank %d revoked the group: %v", e.Rank, e.Cause)
}

// Unwrap gives ErrRevoked and the cause.
func (e *RevokedError) Unwrap() []error { return []error{ErrRevoked, e.Cause} }

// A RankError is a failure to talk to one rank. It matches its cause.
type RankError struct {
	// Rank is that member's number in the group whose call failed.
	Rank int
	// Cause is the error of package sennit, such as a [*sennit.LostError].
	Cause error
}

// Error names the rank and the cause.
func (e *RankError) Error() string { return fmt.Sprintf("rank %d: %v", e.Rank, e.Cause) }

// Unwrap gives the cause.
func (e *RankError) Unwrap() error { return e.Cause }

// departure reports whether err is a peer's closing or loss.
func departure(err error) bool {
	return errors.Is(err, sennit.ErrPeerLost) || errors.Is(err, sennit.ErrPeerClosed)
}
