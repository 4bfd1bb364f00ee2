//go:build cgo

package python

import (
	"context"
	"errors"
	"sync"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/base/await"
	"github.com/sennit-go/sennit/job"
)

// A request is a group's send, receive or collective that has been started. Any thread may ask for its result, any number of times.
type request struct {
	collective *job.Collective // or nil for a message
	message    job.Request
	receives   bool
	turn       chan struct{} // has a token while nobody waits for the message
	unwrap     func()

	mu     sync.Mutex
	result *reply // once it has ended
}

func (g *group) startSend(c *command) reply {
	if err := g.check("to", c.int(0)); err != nil {
		return failed(err)
	}
	message, err := g.StartSend(context.Background(), c.int(0), sennit.Tag(c.args[1]), c.buffers[0])
	return c.started(&request{message: message}, err)
}

func (g *group) startRecv(c *command) reply {
	if err := g.checkSource(c.int(0)); err != nil {
		return failed(err)
	}
	message, err := g.StartRecv(context.Background(), c.int(0), sennit.Tag(c.args[1]), c.buffers[0])
	if c.int(0) == job.AnyOrGone {
		err = invalid{errors.New("a started receive cannot be from ANY_OR_GONE: use recv, or ANY_SOURCE and watch")}
	}
	return c.started(&request{message: message, receives: true}, err)
}

func (c *command) started(r *request, err error) reply {
	if err != nil {
		return failed(err)
	}
	if r.unwrap = c.keepWrapped(); r.collective == nil {
		r.turn = make(chan struct{}, 1)
		r.turn <- struct{}{}
	}
	return c.gives(nil, handle(r))
}

func (r *request) ended() *reply {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.result
}

// end gives the first result. It needs r.mu.
func (r *request) end(info job.Info, err error) *reply {
	if r.result == nil {
		r.result = &reply{err: err}
		if r.unwrap(); r.receives {
			*r.result = new(command).received(info, err)
		}
	}
	return r.result
}

// await gives nil if ctx ends first.
func (r *request) await(ctx context.Context) *reply {
	var info job.Info
	var err error
	if r.collective != nil {
		_ = r.collective.Wait(ctx) // which does not tell its own error from the context's
		done := false
		if done, err = r.collective.Test(); !done {
			return nil
		}
	} else {
		select {
		case <-r.turn:
		default:
			if _, ours := await.Receive(ctx, r.turn, nil); !ours {
				return r.ended()
			}
		}
		defer func() { r.turn <- struct{}{} }()
		if result := r.ended(); result != nil {
			return result
		}
		if info, err = r.message.Wait(ctx); err != nil && errors.Is(err, ctx.Err()) && !errors.Is(err, job.ErrRevoked) {
			return nil
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.end(info, err)
}

func (r *request) wait(c *command) reply {
	ctx := c.here()
	if result := r.await(ctx); result != nil {
		return *result
	}
	return failed(ctx.Err())
}

// test gives whether the request has ended, but not how.
func (r *request) test(c *command) reply { return c.gives(nil, truth(r.await(expired) != nil)) }

func (r *request) hasEnded(c *command) reply { return c.gives(nil, truth(r.ended() != nil)) }

// abandon ends the request, but does not say how.
func (r *request) abandon(*command) reply {
	if r.collective != nil {
		err := r.collective.Abandon()
		r.mu.Lock()
		defer r.mu.Unlock()
		r.end(job.Info{}, err)
		return reply{}
	}
	r.mu.Lock()
	if info, err := r.message.Abandon(); !errors.Is(err, sennit.ErrSpent) {
		r.end(info, err)
	}
	r.mu.Unlock()
	r.await(context.Background()) // if it was spent, another thread is about to leave the result
	return reply{}
}
