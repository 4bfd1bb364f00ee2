// Package evented is how a binding uses a stream from an event loop, with no goroutine to wait for it.
package evented

import (
	"context"

	"github.com/sennit-go/sennit/internal/node"
)

// Adopt is set by package stream. It takes a *stream.Stream of a node that has a reactor, which calls readable whenever
// TryRead may have more to say. From then on, the stream's own Read must not be used.
var Adopt func(stream any, readable func()) Stream

// A Message has parts, of which some may be the whole of a buffer.
type Message struct {
	Parts   [][]byte
	Buffers []*node.Buffer // nil, or with a place for each part
}

// Found is what TryRead has come upon.
type Found uint8

// The findings.
const (
	Nothing Found = iota // so far, or else an error
	Whole
	Slow // the next message has parts from a device
)

// Stream adds to the methods of a *stream.Stream.
type Stream interface {
	// TryRead is Read that does not wait. The message's buffers are the caller's to release.
	TryRead() (Message, Found, error)
	// AwaitRead is Read, for when TryRead has found Slow. TryRead must not be called meanwhile.
	AwaitRead(ctx context.Context) (Message, error)
	// TakesBuffers reports whether the other side can be handed buffers.
	TakesBuffers() bool
	// StartWrite is Write, unless that would have to wait before it could start: it then does nothing, and reports false.
	// It calls done once, perhaps before it returns. The caller then releases the buffers, and does not touch them before.
	StartWrite(ctx context.Context, m Message, done func(error)) bool
	// MayRebase reports whether Rebase serves this stream.
	MayRebase() bool
	// Rebase has the write that StartWrite has started go on from a copy of one of its large parts. It has copied the
	// others itself, so once each is rebased, all are the caller's again. It does nothing if the write has ended.
	Rebase(part, twin []byte)
	// AwaitRoom waits for the credit that StartWrite needs to hand over a message's buffers, or until it would fail.
	AwaitRoom(ctx context.Context, m Message)
}
