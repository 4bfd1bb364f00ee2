// Package errs holds the errors that package sennit exports, so that the layers below it can
// make them. They are documented there.
package errs

import (
	"errors"
	"fmt"

	"github.com/sennit-go/sennit/internal/base/memory"
	"github.com/sennit-go/sennit/internal/wire"
)

// The sentinels.
var (
	ErrPeerClosed = errors.New("peer closed")
	ErrPeerLost   = errors.New("peer lost")
	ErrTruncated  = errors.New("message larger than the buffer")
	ErrClosed     = errors.New("closed")
	ErrCanceled   = errors.New("request canceled")
	ErrWithdrawn  = errors.New("the sender canceled the message")
	ErrSpent      = errors.New("request, message or buffer already used")
	ErrRejected   = errors.New("handshake rejected")
	ErrNoRoom     = memory.ErrNoRoom
	ErrNoRegion   = errors.New("the region is closed, or the key is not this peer's")
	ErrOutOfRange = errors.New("out of range")
	ErrDevice     = errors.New("the GPU has failed")
	ErrReadOnly   = errors.New("the memory is read-only")
)

// LostError reports that a peer went away without a goodbye.
type LostError struct {
	Peer   wire.ID
	Cause  error
	Proven bool
}

func (e *LostError) Error() string   { return fmt.Sprintf("peer %v lost: %v", e.Peer, e.Cause) }
func (e *LostError) Unwrap() []error { return []error{ErrPeerLost, e.Cause} }

// ClosedError reports that a peer, or a space at the peer's end, was closed.
type ClosedError struct {
	Peer      wire.ID
	Local     bool
	Space     string
	Withdrawn int
}

func (e *ClosedError) Error() string {
	switch {
	case e.Local:
		return fmt.Sprintf("peer %v was closed by this node", e.Peer)
	case e.Space != "":
		return fmt.Sprintf("peer %v closed space %q", e.Peer, e.Space)
	case e.Withdrawn > 0:
		return fmt.Sprintf("peer %v closed, and gave up on %s", e.Peer, messages(e.Withdrawn))
	}
	return fmt.Sprintf("peer %v closed", e.Peer)
}

// Is matches ErrPeerClosed, and ErrClosed too if this node did the closing.
func (e *ClosedError) Is(target error) bool {
	return target == ErrPeerClosed || e.Local && target == ErrClosed
}

// TruncatedError reports a buffer that is too small for its message.
type TruncatedError struct {
	MessageBytes int
	BufferBytes  int
}

func (e *TruncatedError) Error() string {
	return fmt.Sprintf("a message of %d bytes does not fit a buffer of %d", e.MessageBytes, e.BufferBytes)
}
func (e *TruncatedError) Unwrap() error { return ErrTruncated }

// UndeliveredError reports messages that the other process is not known to hold.
type UndeliveredError struct {
	Peer     wire.ID
	Messages int
	Cause    error
}

func (e *UndeliveredError) Error() string {
	if e.Messages == 0 {
		return fmt.Sprintf("peer %v has every message, but did not acknowledge the goodbye: %v", e.Peer, e.Cause)
	}
	return fmt.Sprintf("%s to peer %v not known to be delivered: %v", messages(e.Messages), e.Peer, e.Cause)
}
func (e *UndeliveredError) Unwrap() error { return e.Cause }

// Attempt is what came of trying one address.
type Attempt struct {
	Addr string
	Err  error
}

// DialError reports a failed dial.
type DialError struct {
	Addr    string
	Tried   []Attempt
	Cause   error
	Refused bool
}

func (e *DialError) Error() string {
	var places, others string // where the cause was met, and what happened elsewhere
	for _, attempt := range e.Tried {
		if errors.Is(e.Cause, attempt.Err) {
			places += fmt.Sprintf(" (at %s)", attempt.Addr)
		} else {
			others += fmt.Sprintf("; %s: %v", attempt.Addr, attempt.Err)
		}
	}
	return fmt.Sprintf("dial %q: %v%s%s", e.Addr, e.Cause, places, others)
}

// Unwrap gives the cause, then each attempt's error.
func (e *DialError) Unwrap() []error {
	all := []error{e.Cause}
	for _, attempt := range e.Tried {
		if attempt.Err != nil {
			all = append(all, attempt.Err)
		}
	}
	return all
}

func messages(n int) string {
	if n == 1 {
		return "1 message"
	}
	return fmt.Sprintf("%d messages", n)
}
