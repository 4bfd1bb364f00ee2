package launch

import (
	"encoding/gob"
	"io"
	"os/exec"
	"sync"

	"github.com/sennit-go/sennit/internal/base/ranklist"
	"github.com/sennit-go/sennit/internal/base/serial"
	"github.com/sennit-go/sennit/internal/tools/hostfile"
)

// A host is the launcher's end of one supervisor.
type host struct {
	login hostfile.Login
	local bool

	cmd    *exec.Cmd // the supervisor, or ssh
	input  io.WriteCloser
	stderr tail // cmd's standard error, shown only if it fails
	gone   chan struct{}

	orders  serial.Queue
	encoder *gob.Encoder // used only by the functions in orders

	mu    sync.Mutex
	ended []int // ranks whose ends it has yet to be told of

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

// An event is a host's report, or its last event, which has ended set.
type event struct {
	host *host
	report
	ended bool
	err   error
}

// send queues an order, and never waits for a host that is out of reach. The channel is closed once the
// order has left. A failed write is left to readReports, which sees the same failure with its cause.
func (h *host) send(o order) <-chan struct{} {
	return h.orders.Go(func() { _ = h.encoder.Encode(o) })
}

// sendEnded queues at most one order at a time, so that the queue of a slow host stays short.
func (h *host) sendEnded(ranks []int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.ended == nil {
		h.orders.Go(func() {
			h.mu.Lock()
			o := order{Ended: h.ended}
			h.ended = nil
			h.mu.Unlock()
			_ = h.encoder.Encode(o)
		})
	}
	h.ended = append(h.ended, ranks...)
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
