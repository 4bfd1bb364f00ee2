//go:build cgo

package python

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"syscall"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/job"
	"github.com/sennit-go/sennit/stream"
)

// A reply is the outcome of a call.
type reply struct {
	later   bool // it will come through the port
	idle    bool // nobody waits for it, so it need not wake the port's reader at once
	err     error
	objects []any // for Python to hold
	words   []uint64
	data    []byte
}

var later = reply{later: true}

func failed(err error) reply { return reply{err: err} }

func number(n uint64) reply { return reply{words: []uint64{n}} }

func truth(b bool) reply {
	if b {
		return number(1)
	}
	return number(0)
}

func described(facts any, objects ...any) reply {
	data, err := json.Marshal(facts)
	return reply{err: err, objects: objects, data: data}
}

func (r reply) empty() bool {
	return r.err == nil && len(r.objects)+len(r.words)+len(r.data) == 0
}

// encode appends the token, whether the call failed, the counts of the handles, words and bytes, and
// then those, with the bytes aligned. A failure's bytes are its description.
func (r reply) encode(b []byte, token uint64) []byte {
	var failure uint64
	if r.err != nil {
		r, failure = described(describe(r.err)), 1
	}
	for _, word := range [...]uint64{token, failure, uint64(len(r.objects)), uint64(len(r.words)), uint64(len(r.data))} {
		b = binary.NativeEndian.AppendUint64(b, word)
	}
	for _, object := range r.objects {
		b = binary.NativeEndian.AppendUint64(b, handles.add(object))
	}
	for _, word := range r.words {
		b = binary.NativeEndian.AppendUint64(b, word)
	}
	return align(append(align(b), r.data...))
}

// align pads to a multiple of 16 bytes, which suits an array of any type.
func align(b []byte) []byte { return append(b, make([]byte, -len(b)&15)...) }

// invalid marks an error as the caller's mistake.
type invalid struct{ error }

func (e invalid) Unwrap() error { return e.error }

// A description is an error, as _errors.py makes an exception of it.
type description struct {
	Kind    string         `json:"kind"`
	Message string         `json:"message"`
	Facts   map[string]any `json:"facts"`
	Cause   *description   `json:"cause,omitempty"`
}

// The first that matches gives the kind.
var kinds = []struct {
	err  error
	name string
}{
	{sennit.ErrRejected, "rejected"},
	{job.ErrNoMajority, "no majority"},
	{job.ErrMismatch, "mismatch"},
	{sennit.ErrPeerLost, "peer lost"},
	{sennit.ErrClosed, "closed"},
	{sennit.ErrPeerClosed, "peer closed"},
	{sennit.ErrWithdrawn, "withdrawn"},
	{context.DeadlineExceeded, "timeout"},
	{context.Canceled, "cancelled"},
	{sennit.ErrCanceled, "cancelled"},
	{stream.ErrRefused, "refused"},
	{stream.ErrRemoteClosed, "stream closed"},
	{stream.ErrAborted, "stream closed"},
	{stream.ErrTooLarge, "invalid"},
	{stream.ErrInUse, "invalid"},
	{errNoMemory, "memory"},
}

func describe(err error) *description {
	d := &description{Kind: "other", Message: err.Error(), Facts: map[string]any{}}
	for _, kind := range kinds {
		if errors.Is(err, kind.err) {
			d.Kind = kind.name
			break
		}
	}
	if e, ok := errors.AsType[*sennit.LostError](err); ok {
		d.Facts["proven"] = e.Proven
	}
	if e, ok := errors.AsType[*job.RankError](err); ok {
		d.Facts["rank"] = e.Rank
	}
	if e, ok := errors.AsType[*job.RevokedError](err); ok {
		if d.Kind != "timeout" && d.Kind != "mismatch" {
			d.Kind, d.Cause = "revoked", describe(e.Cause)
		}
		d.Facts = map[string]any{"rank": e.Rank}
	} else if e, ok := errors.AsType[*sennit.UndeliveredError](err); ok {
		d.Kind, d.Cause, d.Facts = "undelivered", describe(e.Cause), map[string]any{"messages": undelivered(err)}
	} else if e, ok := errors.AsType[*sennit.TruncatedError](err); ok {
		d.Kind, d.Facts["message_bytes"], d.Facts["buffer_bytes"] = "truncated", e.MessageBytes, e.BufferBytes
	} else if err == io.EOF {
		d.Kind, d.Message = "end", "the other side has ended the stream"
	} else if d.Kind == "other" {
		d.refine(err)
	}
	return d
}

func (d *description) refine(err error) {
	if e, ok := errors.AsType[*sennit.DialError](err); ok {
		if e.Refused {
			d.Kind = "refused"
		}
	} else if errno, ok := errors.AsType[syscall.Errno](err); ok {
		d.Kind, d.Facts["errno"] = "system", int(errno)
	} else if _, ok := errors.AsType[invalid](err); ok {
		d.Kind = "invalid"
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
