package node_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sennit-go/sennit/internal/errs"
	"github.com/sennit-go/sennit/internal/node"
	"github.com/sennit-go/sennit/internal/testing/testkit"
	"github.com/sennit-go/sennit/internal/wire"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A pair is two nodes with their default spaces, and each one's peer for the other.
type pair struct {
	ctx      context.Context
	near     *node.Node
	a, b     *node.Space
	toA, toB *node.Peer
}

func newPair(t *testing.T, config node.Config) *pair {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	config.Listen, config.Secret = "127.0.0.1:0", testkit.Secret
	start := func() *node.Node {
		n, err := node.New(config, node.Options{})
		must(t, err)
		t.Cleanup(func() { cancel(); _ = n.Close(ctx) })
		return n
	}
	near, far := start(), start()
	toB, err := near.Dial(ctx, far.Addr(), false)
	must(t, err)
	toA, err := far.Accept(ctx)
	must(t, err)
	return &pair{ctx: ctx, near: near, a: near.DefaultSpace(), b: far.DefaultSpace(), toA: toA, toB: toB}
}

func TestAttachedMakesOneValueForEachNodeAndType(t *testing.T) {
	type first struct{ made int32 }
	type second struct{ *first }
	var made atomic.Int32
	firstOf := func(n *node.Node) *first { return node.Attached(n, func() *first { return &first{made.Add(1)} }) }
	one, other := newPair(t, node.Config{}), newPair(t, node.Config{})
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() {
			nested := node.Attached(one.near, func() second { return second{firstOf(one.near)} })
			if nested.first != firstOf(one.near) {
				t.Error("one node has two values of a type")
			}
		})
	}
	callers.Wait()
	must(t, one.near.Close(one.ctx))
	if a, b := firstOf(one.near).made, firstOf(other.near).made; a != 1 || b != 2 {
		t.Errorf("the nodes have values %d and %d, want 1 and 2", a, b)
	}
}

func TestAbortEndsEachKindOfWaitWithItsCause(t *testing.T) {
	cause := errors.New("revoked")
	for _, progress := range []string{"adaptive", "block", "poll"} {
		t.Run(progress, func(t *testing.T) {
			p := newPair(t, node.Config{Progress: progress})
			aborting := func() *node.WaitOptions {
				abort, cancel := context.WithCancelCause(context.Background())
				if progress == "poll" { // it never sleeps
					time.AfterFunc(time.Millisecond, func() { cancel(cause) })
				}
				return &node.WaitOptions{Abort: abort, BeforeSleep: func() {
					p.near.Stats() // this would hang if the lock were held
					cancel(cause)
				}}
			}
			from := node.Match{Peer: p.toB, Tag: 1}
			_, recvErr := p.a.Recv(p.ctx, from, nil, aborting())
			sendErr := p.a.Send(p.ctx, p.toB, 2, make([]byte, 1<<20), aborting())
			request := p.a.StartRecv(from, nil)
			_, waitErr := request.Wait(p.ctx, aborting())
			if recvErr != cause || sendErr != cause || waitErr != cause {
				t.Errorf("Recv gave %v, Send %v and Wait %v", recvErr, sendErr, waitErr)
			}
			// The aborted Recv has gone and the request has not, so the message is the request's.
			must(t, p.b.Send(p.ctx, p.toA, 1, nil, nil))
			_, err := request.Wait(p.ctx, nil)
			must(t, err)
		})
	}
}

func TestAnEarlierAbortComesBeforeTheCallersContextAndAnyMessage(t *testing.T) {
	p, cause := newPair(t, node.Config{}), errors.New("revoked")
	must(t, p.b.Send(p.ctx, p.toA, 1, nil, nil))
	must(t, p.toA.Flush(p.ctx))
	ended, cancel := context.WithCancelCause(context.Background())
	cancel(cause)
	for _, ctx := range []context.Context{p.ctx, ended} {
		o := &node.WaitOptions{Abort: ended}
		_, recvErr := p.a.Recv(ctx, node.Match{Peer: p.toB, Tag: 1}, nil, o)
		if sendErr := p.a.Send(ctx, p.toB, 1, nil, o); recvErr != cause || sendErr != cause {
			t.Errorf("Recv gave %v, and Send %v", recvErr, sendErr)
		}
	}
}

func TestSendOrStartMakesARequestOnlyIfThereIsAWait(t *testing.T) {
	p := newPair(t, node.Config{})
	must(t, p.a.Send(p.ctx, p.toB, 0, nil, nil)) // the flow has its credit after this
	for _, size := range []int{8, 1 << 20} {
		request, done := p.a.SendOrStart(p.toB, 1, make([]byte, size))
		if inRing := size == 8 && p.toB.Stats().Transport == "shm"; done != inRing || done != (request == node.Request{}) {
			t.Errorf("%d bytes: done is %v, with request %v", size, done, request)
		}
		if info, err := p.b.Recv(p.ctx, node.Match{Tag: 1}, make([]byte, size), nil); err != nil || info.Len != size {
			t.Errorf("%d bytes arrived as %d: %v", size, info.Len, err)
		}
		if !done {
			_, err := request.Wait(p.ctx, nil)
			must(t, err)
		}
	}
	request, done := p.a.SendOrStart(p.toA, 1, nil)
	if _, err := request.Wait(p.ctx, nil); done || err == nil {
		t.Errorf("a send to another node's peer: done is %v, and the error %v", done, err)
	}
}

// A poll may release the lock for a bulk copy, and the request may be collected meanwhile.
func TestTestAndAbandonNeverBothCollectARequest(t *testing.T) {
	p, payload, buf := newPair(t, node.Config{}), make([]byte, 4<<20), make([]byte, 4<<20)
	for tag := range uint64(50) {
		send, recv := p.b.StartSend(p.toA, tag, payload), p.a.StartRecv(node.Match{Peer: p.toB, Tag: tag}, buf)
		polling, tested := make(chan struct{}), make(chan error)
		go func() {
			_, done, err := recv.Test()
			for close(polling); !done; {
				_, done, err = recv.Test()
			}
			tested <- err
		}()
		<-polling
		_, abandonErr := recv.Abandon()
		if testErr := <-tested; errors.Is(testErr, errs.ErrSpent) == errors.Is(abandonErr, errs.ErrSpent) {
			t.Fatalf("Test gave %v, and Abandon %v", testErr, abandonErr)
		}
		_, _ = send.Abandon()
	}
}

type failures map[wire.ID]error

func (f failures) OperationFailed(peer wire.ID, err error) { f[peer] = err }

func TestTheObserverSeesAFailureBeforeItsCaller(t *testing.T) {
	p, seen := newPair(t, node.Config{}), failures{}
	p.near.ObserveFailures(seen)
	p.toA.Abort()
	_, err := p.a.Recv(p.ctx, node.Match{Peer: p.toB}, nil, nil)
	if !errors.Is(err, errs.ErrPeerLost) || seen[p.toB.ID()] != err {
		t.Errorf("the caller got %v, and the observer %v", err, seen)
	}
}

func TestAQueuesDescriptorShowsResultsFromBeforeItWasAskedFor(t *testing.T) {
	p := newPair(t, node.Config{})
	q, err := p.near.NewQueue()
	must(t, err)
	defer q.Close()
	for token := range uint64(2) {
		request := p.a.StartRecv(node.Match{}, nil)
		request.Cancel()
		must(t, q.Add(request, token))
	}
	for left := 2; left >= 0; left-- {
		ready, err := unix.Poll([]unix.PollFd{{Fd: int32(q.FD()), Events: unix.POLLIN}}, 0)
		if err != nil || ready != min(left, 1) {
			t.Errorf("with %d results, poll gave %d: %v", left, ready, err)
		}
		q.Poll(1, func(int, uint64, node.Info, error) {})
	}
}

func TestAQueueWithNoDescriptorGivesResults(t *testing.T) {
	p := newPair(t, node.Config{})
	q, got := p.near.NewWaitQueue(), uint64(0)
	must(t, q.Add(p.a.StartRecv(node.Match{Peer: p.toB}, nil), 7))
	must(t, p.b.Send(p.ctx, p.toA, 0, nil, nil))
	_, err := q.Wait(p.ctx, 1, func(_ int, token uint64, _ node.Info, _ error) { got = token })
	if err != nil || got != 7 {
		t.Errorf("Wait gave token %d: %v", got, err)
	}
}
