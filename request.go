package sennit

import (
	"context"
	"unsafe"

	"github.com/sennit-go/sennit/internal/node"
)

// Request is an operation that has been started. It is a small value, and starting one allocates
// nothing.
//
// Its result is collected once, by Wait, Test, Abandon, [WaitAny], [WaitAll] or a [Queue]. After
// that, as for the zero Request, each of these gives [ErrSpent].
type Request node.Request

// Wait waits for the request to complete, and collects its result.
//
// If ctx ends first, only the wait ends: the request goes on, and its buffer stays Sennit's.
func (r Request) Wait(ctx context.Context) (Info, error) {
	return withInfo(func() (node.Info, error) { return node.Request(r).Wait(ctx, nil) })
}

// Test collects the result if the request has completed. Otherwise it reports false.
func (r Request) Test() (info Info, done bool, err error) {
	result, done, err := node.Request(r).Test()
	return publicInfo(result), done, err
}

// Cancel cancels the request if it has not been matched, in which case its result is
// [ErrCanceled]. Otherwise it goes on. Either way, the result is still to be collected. For a send
// that waits for its receive, only the peer knows which it is, so the result takes a round trip.
func (r Request) Cancel() { node.Request(r).Cancel() }

// Abandon ends the request now, as the end of its context does a blocking call, and collects its
// result: [ErrCanceled], unless it had completed. Sennit does not touch its buffer again.
//
// If the request is in a [Queue], the queue gives that result too.
func (r Request) Abandon() (Info, error) { return withInfo(node.Request(r).Abandon) }

// WaitAll waits for all the requests, and collects their results. It gives their errors, joined.
// It sets each one that it has collected to the zero Request, and skips those, so it can be called
// again after ctx has ended.
func WaitAll(ctx context.Context, requests []Request) error {
	return node.WaitAll(ctx, internalRequests(requests))
}

// WaitAny waits for one of the requests, which must be of one node. It collects its result, sets
// it to the zero Request, and gives its index. It skips zero requests.
//
// The index is -1 if ctx ended first, or, with [ErrSpent], if there is no request to wait for.
//
// Each call looks through the requests up to the first that has completed. For thousands of them, a
// [Queue] is faster.
func WaitAny(ctx context.Context, requests []Request) (int, Info, error) {
	i, info, err := node.WaitAny(ctx, internalRequests(requests))
	return i, publicInfo(info), err
}

// internalRanges is internalRequests for ranges.
func internalRanges(ranges []Range) []node.Range {
	return unsafe.Slice((*node.Range)(unsafe.SliceData(ranges)), len(ranges))
}

// internalRequests converts a slice in place, which the language allows only for each element. A
// generic WaitAll would need no conversion, but once inlined it makes its caller's slice escape.
func internalRequests(requests []Request) []node.Request {
	return unsafe.Slice((*node.Request)(unsafe.SliceData(requests)), len(requests))
}
