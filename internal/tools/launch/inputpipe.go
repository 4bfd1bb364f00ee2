package launch

import (
	"os"
	"syscall"
	"time"

	"github.com/sennit-go/sennit/internal/base/serial"
)

// An inputPipe is the supervisor's end of rank 0's input, when that comes in orders. It keeps the pipe's
// reading end too, to see how much the rank has read.
type inputPipe struct {
	relay    *relay
	r        int
	w        *os.File
	stopping chan struct{}

	writes  serial.Queue
	written int64 // used only by the functions in writes
}

func newInputPipe(launcher *relay) (*inputPipe, error) {
	r, w, err := newPipe()
	if err == nil {
		err = syscall.SetNonblock(w, true) // so that closing it ends a write
	}
	if err != nil {
		return nil, err
	}
	return &inputPipe{relay: launcher, r: r, w: os.NewFile(uintptr(w), "rank 0's input"), stopping: make(chan struct{})}, nil
}

func (p *inputPipe) write(c *chunk) {
	p.writes.Go(func() {
		n, err := p.w.Write(c.Data)
		p.written += int64(n)
		if err == nil && (!c.Exact || p.awaitEmpty()) {
			p.report(true)
		}
	})
}

// end gives the rank the end of its input, after all that was written.
func (p *inputPipe) end() { p.writes.Go(func() { _ = p.w.Close() }) }

func (p *inputPipe) report(chunkTaken bool) {
	p.relay.send(report{InputTaken: chunkTaken, InputRead: p.written - unread(uintptr(p.r))})
}

// awaitEmpty polls at growing intervals, since the kernel has no event for a pipe that becomes empty.
func (p *inputPipe) awaitEmpty() bool {
	for pause := 100 * time.Microsecond; unread(uintptr(p.r)) > 0; pause = min(2*pause, 250*time.Millisecond) {
		select {
		case <-time.After(pause):
		case <-p.stopping:
			return false
		}
	}
	return true
}

// finish drops what has not been written, and reports how much the rank has read in all.
func (p *inputPipe) finish() {
	close(p.stopping)
	_ = p.w.Close() // it may be closed already
	<-p.writes.Go(func() { p.report(false) })
}
