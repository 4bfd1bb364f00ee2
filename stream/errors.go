package stream

import (
	"errors"
	"fmt"
	"net"

	"github.com/sennit-go/sennit"
)

// Errors to branch on, with errors.Is. When a peer ends, its streams give its error, which matches
// [sennit.ErrPeerClosed] or [sennit.ErrPeerLost].
var (
	// ErrClosed means that this side has closed the stream, its writing half, or the listener. It
	// matches [net.ErrClosed] and [sennit.ErrClosed] too.
	ErrClosed error = closedError{}
	// ErrRemoteClosed means that the other side has closed the stream, and reads no more.
	ErrRemoteClosed = errors.New("the other side has closed the stream")
	// ErrAborted means that the other side has aborted the stream.
	ErrAborted = errors.New("the other side has aborted the stream")
	// ErrRefused means that the peer has no listener with that name, or is at one of its limits.
	ErrRefused = errors.New("stream refused")
	// ErrInUse means that the node has a listener with that name already.
	ErrInUse = errors.New("the name is in use")
	// ErrTooLarge means that a message has too many bytes or parts. Nothing was sent.
	ErrTooLarge = errors.New("message too large")
	// ErrProtocol means that one side broke the protocol, which ends all streams with that peer.
	ErrProtocol = errors.New("stream protocol broken")
)

type closedError struct{}

func (closedError) Error() string   { return "use of a closed stream or listener" }
func (closedError) Unwrap() []error { return []error{net.ErrClosed, sennit.ErrClosed} }

func violation(what string) error { return fmt.Errorf("%w: the peer %s", ErrProtocol, what) }

// Why an open is refused.
const (
	noListener = iota
	backlogFull
	tooManyStreams
)

func refusal(reason uint64, name string) error {
	switch reason {
	case noListener:
		return fmt.Errorf("%w: nothing listens for %q", ErrRefused, name)
	case backlogFull:
		return fmt.Errorf("%w: the Backlog of %q is full", ErrRefused, name)
	case tooManyStreams:
		return fmt.Errorf("%w: %q allows no more than its MaxStreams", ErrRefused, name)
	}
	return ErrRefused
}
