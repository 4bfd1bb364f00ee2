//go:build cgo

package python

import (
	"context"
	"errors"
	"io"
	"syscall"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/job"
	"github.com/sennit-go/sennit/stream"
)

// invalid marks an error as the caller's mistake.
type invalid struct{ error }

func (e invalid) Unwrap() error { return e.error }

// mistyped marks it as an argument of the wrong type.
type mistyped struct{ error }

// An exception is an error as Python is to raise it. Its class is in _errors.py, or is built into Python.
type exception struct {
	Class      string         `json:"class"`
	Message    string         `json:"message"`
	Attributes map[string]any `json:"attributes"`
	Cause      *exception     `json:"cause,omitempty"`
}

// An error that matches both of a pair gets a class that derives from the classes of both.
var pairedClasses = []struct {
	err, cause error
	class      string
}{
	{job.ErrNotGrown, context.DeadlineExceeded, "GrowTimeoutError"},
	{job.ErrAlone, sennit.ErrPeerLost, "AloneAfterLossError"},
	{job.ErrAlone, sennit.ErrPeerClosed, "AloneAfterCloseError"},
}

// Otherwise the first of these that an error matches gives its class.
var classes = []struct {
	err   error
	class string
}{
	{sennit.ErrRejected, "RejectedError"},
	{job.ErrNoMajority, "NoMajorityError"},
	{job.ErrMismatch, "MismatchError"},
	{job.ErrNotGrown, "NotGrownError"},
	{job.ErrAlone, "AloneError"},
	{sennit.ErrPeerLost, "PeerLostError"},
	{sennit.ErrClosed, "ClosedError"},
	{sennit.ErrPeerClosed, "PeerClosedError"},
	{sennit.ErrWithdrawn, "WithdrawnError"},
	{context.DeadlineExceeded, "TimeoutError"},
	{context.Canceled, "AbandonedError"},
	{sennit.ErrCanceled, "AbandonedError"},
	{stream.ErrRefused, "RefusedError"},
	{stream.ErrRemoteClosed, "StreamClosedError"},
	{stream.ErrAborted, "StreamClosedError"},
	{stream.ErrTooLarge, "ValueError"},
	{stream.ErrInUse, "ValueError"},
	{sennit.ErrDevice, "DeviceError"},
	{errNoMemory, "MemoryError"},
	{sennit.ErrNoRoom, "MemoryError"},
	{sennit.ErrNoRegion, "NoRegionError"},
	{sennit.ErrOutOfRange, "ValueError"},
	{sennit.ErrReadOnly, "ValueError"},
}

func exceptionOf(err error) *exception {
	x := &exception{Message: err.Error(), Attributes: map[string]any{}}
	x.classify(err)
	if e, ok := errors.AsType[*sennit.LostError](err); ok {
		x.Attributes["proven"] = e.Proven
	}
	if e, ok := errors.AsType[*job.RankError](err); ok {
		x.Attributes["rank"] = e.Rank
	}
	if e, ok := errors.AsType[*job.RevokedError](err); ok {
		if x.Class != "TimeoutError" && x.Class != "MismatchError" {
			x.Class, x.Cause = "RevokedError", exceptionOf(e.Cause)
		}
		x.Attributes = map[string]any{"rank": e.Rank}
	} else if e, ok := errors.AsType[*sennit.UndeliveredError](err); ok {
		x.Class, x.Cause, x.Attributes = "UndeliveredError", exceptionOf(e.Cause), map[string]any{"messages": undelivered(err)}
	} else if e, ok := errors.AsType[*sennit.TruncatedError](err); ok {
		x.Class, x.Attributes["message_bytes"], x.Attributes["buffer_bytes"] = "TruncatedError", e.MessageBytes, e.BufferBytes
	} else if err == io.EOF {
		x.Class, x.Message = "EndOfStreamError", "the other side has ended the stream"
	}
	return x
}

// classify sets the class that suits the error's innermost cause.
func (x *exception) classify(err error) {
	for _, each := range pairedClasses {
		if errors.Is(err, each.err) && errors.Is(err, each.cause) {
			x.Class = each.class
			return
		}
	}
	for _, each := range classes {
		if errors.Is(err, each.err) {
			x.Class = each.class
			return
		}
	}
	x.Class = "Error"
	if e, ok := errors.AsType[*sennit.DialError](err); ok {
		if e.Refused {
			x.Class = "RefusedError"
		}
	} else if errno, ok := errors.AsType[syscall.Errno](err); ok {
		x.Class, x.Attributes["errno"] = "OSError", int(errno)
	} else if _, ok := errors.AsType[invalid](err); ok {
		x.Class = "ValueError"
	} else if _, ok := errors.AsType[mistyped](err); ok {
		x.Class = "TypeError"
	}
}

// undelivered adds up the counts that the close of a node has joined.
func undelivered(err error) (messages int) {
	switch e := err.(type) {
	case *sennit.UndeliveredError:
		return e.Messages
	case interface{ Unwrap() []error }:
		for _, each := range e.Unwrap() {
			messages += undelivered(each)
		}
	case interface{ Unwrap() error }:
		return undelivered(e.Unwrap())
	}
	return messages
}
