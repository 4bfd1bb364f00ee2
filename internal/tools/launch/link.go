package launch

import (
	"encoding/gob"
	"io"
	"os/exec"
	"sync"
	"sync/atomic"

	"github.com/sennit-go/sennit/internal/base/serial"
)

// A link carries orders to one supervisor, or to a branch and all the hosts below it.
type link struct {
	hosts []contact // the first is the one at the other end
	local bool

	cmd      *exec.Cmd // the supervisor, or ssh
	input    io.WriteCloser
	stderr   tail        // cmd's standard error, shown only if it fails
	answered atomic.Bool // a report has come

	orders  serial.Queue
	encoder *gob.Encoder // used only by the functions in orders

	mu    sync.Mutex
	ended []int // ranks whose ends it has yet to be told of
}

// send queues an order, and never waits for a host that is out of reach. The channel is closed once the
// order has left. A failed write is left to readReports, which sees the same failure with its cause.
func (k *link) send(o order) <-chan struct{} {
	if o.Stop {
		k.abandonLogin()
	}
	return k.orders.Go(func() { _ = k.encoder.Encode(o) })
}

// sendEnded queues at most one order at a time, so that the queue of a slow host stays short.
func (k *link) sendEnded(ranks []int) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.ended == nil {
		k.orders.Go(func() {
			k.mu.Lock()
			o := order{Ended: k.ended}
			k.ended = nil
			k.mu.Unlock()
			_ = k.encoder.Encode(o)
		})
	}
	k.ended = append(k.ended, ranks...)
}

// abandonLogin ends a link that has not answered. It has no task yet, and may be waiting for a host that is down.
func (k *link) abandonLogin() {
	if !k.answered.Load() {
		_ = k.input.Close()      // it may be closed already
		_ = k.cmd.Process.Kill() // it may have ended
	}
}

// links are those that one process has opened.
type links []*link

// broadcast sends an order to every host, with one copy on each link.
func (all links) broadcast(o order) {
	for _, k := range all {
		if o.Ended != nil {
			k.sendEnded(o.Ended)
		} else {
			k.send(o)
		}
	}
}
