package call

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/sennit-go/sennit"
)

// run runs a task without the lock, and answers it. It reports whether this goroutine is the reader.
func (e *endpoint) run(t *task) (reader bool) {
	began := time.Now()
	result, data, returned := statusPanic, []byte(nil), false
	defer func() {
		var value any
		if !returned {
			value = recover()
			data = t.queue.handler.panicked(t, value)
		}
		reader = e.finish(t, result, data, time.Since(began))
		if reader && !returned && value == nil { // runtime.Goexit is about to end this goroutine
			go e.read()
		}
	}()
	result, data = t.queue.handler.invoke(t)
	returned = true
	return false // the deferred call sets the result
}

func (h *handler) invoke(t *task) (status, []byte) {
	r, ok := parseRequest(t.request)
	switch {
	case !ok:
		return statusMalformed, []byte("the request has a bad header")
	case string(r.name) != h.name: // it only has the same hash
		return statusUnknown, nil
	}
	ctx := t.ctx
	if r.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, t.arrived.Add(r.timeout))
		defer cancel()
		if ctx.Err() == context.DeadlineExceeded {
			return statusExpired, nil
		}
	}
	reply, err := h.serve(ctx, r.data)
	if err == nil {
		if t.oneWay {
			reply = nil
		}
		return statusOK, reply
	}
	result := statusFailed
	if _, bad := err.(undecodable); bad {
		result = statusMalformed
	} else if ctx.Err() == context.DeadlineExceeded && errors.Is(err, context.DeadlineExceeded) {
		return statusExpired, nil
	} else if cause := context.Cause(ctx); errors.Is(err, context.Canceled) && cause != nil && !errors.Is(err, cause) {
		err = fmt.Errorf("%w: %w", err, cause)
	}
	return result, clip(err.Error())
}

// panicked logs a panic, and gives the text for the caller, which is not shown the stack.
func (h *handler) panicked(t *task, value any) []byte {
	text := clip(fmt.Sprint(value))
	if value == nil {
		text = clip("it called runtime.Goexit")
	}
	if logger := h.server.config.Logger; logger != nil {
		logger.Error("a handler panicked", "handler", h.name, "peer", t.queue.caller.peer.ID(),
			"value", printable(text), "stack", string(debug.Stack()))
	}
	return text
}

// finish takes the lock, answers a task that has run, and starts the next. Its result is that of run.
func (e *endpoint) finish(t *task, result status, data []byte, took time.Duration) (reader bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	q := t.queue
	t.state, t.request = answering, nil
	if t.abandoned || q.caller.gone {
		e.retire(t)
	} else {
		e.answer(t, result, data)
	}
	t.cancel(nil)
	q.handler.running--
	q.handler.scoreRun(took)
	e.schedule(q)
	if e.handoff.inline != t {
		return false // another goroutine has the reader's role
	}
	e.handoff.inline = nil
	return true
}

func (e *endpoint) answer(t *task, result status, data []byte) {
	q := t.queue
	var send sennit.Request
	if t.oneWay { // its sender is free to leave
		send = e.space.StartNotice(q.caller.peer, kindReply|t.id, append([]byte{byte(result)}, data...))
	} else {
		send = e.space.StartSendParts(q.caller.peer, kindReply|t.id, result.bytes(), data)
	}
	if _, done, _ := send.Test(); done { // it fails only if the peer has gone
		e.retire(t)
		return
	}
	q.unsentBytes += len(data)
	go func() {
		_, _ = send.Wait(context.Background())
		e.mu.Lock()
		defer e.mu.Unlock()
		q.unsentBytes -= len(data)
		e.retire(t)
		e.schedule(q)
	}()
}
