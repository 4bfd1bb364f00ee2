package call

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/sennit-go/sennit"
)

// run runs a job and answers it, without the lock. It reports whether this goroutine is the reader.
func (e *endpoint) run(j *job) (reader bool) {
	began := time.Now()
	result, data, returned := statusPanic, []byte(nil), false
	defer func() {
		exiting := false
		if !returned {
			value := recover()
			if exiting = value == nil; exiting {
				value = "it called runtime.Goexit"
			}
			data = j.line.handler.panicked(j, value)
		}
		if reader = e.finish(j, result, data, time.Since(began)); reader && exiting {
			go e.read()
		}
	}()
	result, data = j.line.handler.invoke(j)
	returned = true
	return false // the deferred call sets the result
}

func (h *handler) invoke(j *job) (status, []byte) {
	r, ok := parseRequest(j.request)
	switch {
	case !ok:
		return statusMalformed, []byte("the request has a bad header")
	case string(r.name) != h.name: // it only has the same hash
		return statusUnknown, nil
	}
	ctx := j.ctx
	if r.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, j.arrived.Add(r.timeout))
		defer cancel()
		if ctx.Err() == context.DeadlineExceeded {
			return statusExpired, nil
		}
	}
	reply, err := h.serve(ctx, r.data)
	if err == nil {
		if j.oneWay {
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
func (h *handler) panicked(j *job, value any) []byte {
	text := clip(fmt.Sprint(value))
	if logger := h.server.config.Logger; logger != nil {
		logger.Error("a handler panicked", "handler", h.name, "peer", j.line.caller.peer.ID(),
			"value", printable(text), "stack", string(debug.Stack()))
	}
	return text
}

// finish answers a job that has run, and starts the next. It takes the lock, and reports whether
// this goroutine is the reader.
func (e *endpoint) finish(j *job, result status, data []byte, took time.Duration) (reader bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	l := j.line
	j.state, j.request = answering, nil
	if j.abandoned || l.caller.gone {
		e.retire(j)
	} else {
		e.answer(j, result, data)
	}
	j.cancel(nil)
	l.handler.running--
	l.handler.learn(took)
	e.pump(l)
	return e.reclaim(j)
}

func (e *endpoint) answer(j *job, result status, data []byte) {
	l := j.line
	var send sennit.Request
	if j.oneWay { // its sender is free to leave
		send = e.space.StartNotice(l.caller.peer, kindReply|j.id, append([]byte{byte(result)}, data...))
	} else {
		send = e.space.StartSendParts(l.caller.peer, kindReply|j.id, result.bytes(), data)
	}
	if _, done, _ := send.Test(); done { // it fails only if the peer has gone
		e.retire(j)
		return
	}
	l.unsentBytes += len(data)
	go func() {
		_, _ = send.Wait(context.Background())
		e.mu.Lock()
		defer e.mu.Unlock()
		l.unsentBytes -= len(data)
		e.retire(j)
		e.pump(l)
	}()
}
