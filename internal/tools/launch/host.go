package launch

import (
	"encoding/gob"
	"io"
	"os/exec"
	"slices"
	"sync"

	"github.com/sennit-go/sennit/internal/base/ranklist"
	"github.com/sennit-go/sennit/internal/tools/hostfile"
)

// A host is the launcher's end of one supervisor.
type host struct {
	login hostfile.Login
	local bool
	paths remotePaths

	cmd    *exec.Cmd // the supervisor, or ssh
	input  io.WriteCloser
	stderr tail // cmd's standard error, shown only if it fails
	gone   chan struct{}

	mu     sync.Mutex
	queue  []queuedOrder
	queued chan struct{}

	// These belong to the launcher's loop.
	state  hostState
	units  int // how many it has of what [Job.counted] gives
	specs  []rankSpec
	exited int
}

type hostState int

const (
	hostContacted hostState = iota // its supervisor, or ssh, has been started
	hostAnswered
	hostStopped // it has been told to end its ranks, so their exits are no failures
)

// A queuedOrder is an order on its way. written, if not nil, is closed once the order has left.
type queuedOrder struct {
	order
	written chan struct{}
}

// An event is a host's report, or its last event, which has ended set.
type event struct {
	host *host
	report
	ended bool
	err   error
}

// writeOrders leaves its errors to readReports, which sees the same failure with its cause.
func (h *host) writeOrders() {
	if !h.local {
		_, _ = io.WriteString(h.input, h.paths.lines())
	}
	encoder := gob.NewEncoder(h.input)
	for {
		select {
		case <-h.gone:
			return
		case <-h.queued:
		}
		h.mu.Lock()
		orders := h.queue
		h.queue = nil
		h.mu.Unlock()
		for _, p := range orders {
			_ = encoder.Encode(p.order)
			if p.written != nil {
				close(p.written)
			}
		}
	}
}

// send queues an order, and never waits for a host that is out of reach.
func (h *host) send(o order) { h.post(queuedOrder{order: o}) }

// post merges consecutive news of exits, so that the queue of a host that is out of reach stays small.
func (h *host) post(p queuedOrder) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if last := len(h.queue) - 1; last >= 0 && p.Ended != nil && h.queue[last].Ended != nil {
		h.queue[last].Ended = append(h.queue[last].Ended, p.Ended...)
		return
	}
	p.Ended = slices.Clone(p.Ended)
	h.queue = append(h.queue, p)
	select {
	case h.queued <- struct{}{}:
	default:
	}
}

// stop has the supervisor end its ranks. Their last output still arrives.
func (h *host) stop() {
	switch h.state {
	case hostAnswered:
		h.send(order{Stop: true})
	case hostContacted:
		_ = h.input.Close()      // it may be closed already
		_ = h.cmd.Process.Kill() // it has no task yet, and may be waiting for a host that is down
	}
	h.state = hostStopped
}

// ranks gives "rank 2", "ranks 2-5" or "ranks 0,2-3".
func (h *host) ranks() string {
	return ranklist.Style{Separator: ",", ShortestRange: 2}.Text(ranksOf(h.specs))
}
