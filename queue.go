package sennit

import (
	"context"

	"github.com/sennit-go/sennit/internal/node"
)

// Completion is the result of a request that was added to a [Queue].
type Completion struct {
	// Token is what the request was added with.
	Token uint64
	// Info is what [Request.Wait] would have given.
	Info Info
	// Err is the request's error, or nil if it succeeded.
	Err error
}

// Queue collects the results of many requests, so that an event loop needs no goroutine for each.
type Queue node.Queue

// NewQueue makes a queue for this node's requests. It holds descriptors until [Queue.Close], which
// closing the node does not call: the queue then gives the failures of what was pending.
func (n *Node) NewQueue() (*Queue, error) {
	q, err := (*node.Node)(n).NewQueue()
	return (*Queue)(q), err
}

// FD gives a descriptor that is readable while [Queue.Poll] has something to give. Wait for it with
// poll, epoll or the like, but neither read nor close it.
func (q *Queue) FD() int { return (*node.Queue)(q).FD() }

// Add hands a request to the queue, which will give its result with token. The request can still be
// cancelled or abandoned. Add fails, and leaves the request as it was, if the queue is closed, or if
// the request is spent or of another node.
func (q *Queue) Add(r Request, token uint64) error {
	return (*node.Queue)(q).Add(node.Request(r), token)
}

// Poll fills out with results, in the order of completion, and gives how many. It never waits.
func (q *Queue) Poll(out []Completion) int {
	return (*node.Queue)(q).Poll(len(out), completions(out).set)
}

// Wait is [Queue.Poll] that waits for at least one result, unless out is empty. It fails only if
// ctx ends or the queue is closed.
func (q *Queue) Wait(ctx context.Context, out []Completion) (int, error) {
	return (*node.Queue)(q).Wait(ctx, len(out), completions(out).set)
}

// Close abandons the requests that are pending, drops the results that are left, and closes the
// descriptor.
func (q *Queue) Close() { (*node.Queue)(q).Close() }

type completions []Completion

func (c completions) set(i int, token uint64, info node.Info, err error) {
	c[i] = Completion{Token: token, Info: publicInfo(info), Err: err}
}
