// Package joberr has the errors that the parts of a job share. Package job documents the public ones.
package joberr

import (
	"errors"
	"fmt"

	"github.com/sennit-go/sennit"
)

// The errors to branch on. ErrLeft is the result of a call after Leave.
var (
	ErrRevoked    = errors.New("group revoked")
	ErrMismatch   = errors.New("ranks disagree on a collective")
	ErrNoMajority = errors.New("not part of a majority")
	ErrNotGrown   = errors.New("the group has not grown")
	ErrAlone      = errors.New("no other rank is left in the group")
	ErrLeft       = fmt.Errorf("this rank has left the group, which is %w", sennit.ErrClosed)
)

// A RevokedError says which member revoked a group, and why.
type RevokedError struct {
	Rank  int
	Cause error
}

// Error names the rank and the cause.
func (e *RevokedError) Error() string {
	return fmt.Sprintf("rank %d revoked the group: %v", e.Rank, e.Cause)
}

// Unwrap gives ErrRevoked and the cause.
func (e *RevokedError) Unwrap() []error { return []error{ErrRevoked, e.Cause} }

// A RankError is a failure to talk to one member of a group.
type RankError struct {
	Rank  int
	Cause error
}

// Error names the rank and the cause.
func (e *RankError) Error() string { return fmt.Sprintf("rank %d: %v", e.Rank, e.Cause) }

// Unwrap gives the cause.
func (e *RankError) Unwrap() error { return e.Cause }

// IsDeparture reports whether err is a peer's closing or loss.
func IsDeparture(err error) bool {
	return errors.Is(err, sennit.ErrPeerLost) || errors.Is(err, sennit.ErrPeerClosed)
}

// ProvesExit reports whether err, the end of a peer, shows that its rank has exited or left.
func ProvesExit(err error) bool {
	var lost *sennit.LostError
	var closed *sennit.ClosedError
	return errors.As(err, &lost) && lost.Proven || errors.As(err, &closed) && !closed.Local
}
