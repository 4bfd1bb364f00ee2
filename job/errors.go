package job

import "github.com/sennit-go/sennit/internal/job/joberr"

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
	// ErrNotGrown means that [Group.Grow] has been called off on every member. The group is as it was.
	ErrNotGrown = joberr.ErrNotGrown
	// ErrAlone means that a receive from any rank has no other member left to wait for. The error also
	// matches [sennit.ErrPeerLost] if one of them was lost.
	ErrAlone = joberr.ErrAlone
)

// A RevokedError matches [ErrRevoked] and its cause. So it matches [sennit.ErrPeerLost] on every
// member if a death was the cause, and [ErrMismatch] if a disagreement was. Its fields are:
//
//	Rank  int   // the member that revoked the group
//	Cause error // why it did
//
// From another process the cause is only that one's text, which still matches [sennit.ErrPeerLost],
// [ErrMismatch] or [sennit.ErrPeerClosed] if the original did.
type RevokedError = joberr.RevokedError

// A RankError is a failure to talk to one rank. It matches its cause. Its fields are:
//
//	Rank  int   // that member's number in the group whose call failed
//	Cause error // the error of package sennit, such as a *sennit.LostError
type RankError = joberr.RankError
