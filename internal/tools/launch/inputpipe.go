package launch

import (
	"os"
	"syscall"
	"time"
)

// An inputPipe is the supervisor's end of rank 0's input, when that comes in orders. It keeps the pipe's
// reading end, to see how much the rank has read.
type inputPipe struct {
	chunks            chan *chunk
	r                 int
	w                 *os.File // nil until it is opened
	stopping, stopped chan struct{}
}

func newInputPipe() *inputPipe {
	return &inputPipe{chunks: make(chan *chunk, inputWindow), stopping: make(chan struct{}), stopped: make(chan struct{})}
}

// open gives a descriptor for the rank, which the caller closes.
func (f *inputPipe) open(launcher *relay) (int, error) {
	r, w, err := newPipe()
	if err != nil {
		return 0, err
	}
	if err := syscall.SetNonblock(w, true); err != nil { // so that closing it ends a write
		return 0, err
	}
	f.r, f.w = r, os.NewFile(uintptr(w), "rank 0's input")
	go f.run(launcher)
	own, err := syscall.Dup(r)
	syscall.CloseOnExec(own)
	return own, err
}

func (f *inputPipe) run(launcher *relay) {
	defer close(f.stopped)
	var written int64
	read := func() int64 { return written - unread(uintptr(f.r)) }
	defer func() { launcher.send(report{InputRead: read()}) }()
	for chunks := f.chunks; ; {
		select {
		case <-f.stopping:
			return
		case c, more := <-chunks:
			if !more {
				chunks = nil
				_ = f.w.Close() // a pipe has nothing to flush
				continue
			}
			n, err := f.w.Write(c.Data)
			written += int64(n)
			if err != nil || c.Exact && !f.awaitEmpty() {
				return
			}
			launcher.send(report{InputTaken: true, InputRead: read()})
		}
	}
}

// awaitEmpty polls at growing intervals, since the kernel has no event for a pipe that becomes empty.
func (f *inputPipe) awaitEmpty() bool {
	for pause := 100 * time.Microsecond; unread(uintptr(f.r)) > 0; pause = min(2*pause, 250*time.Millisecond) {
		select {
		case <-time.After(pause):
		case <-f.stopping:
			return false
		}
	}
	return true
}

// finish reports how much was read in all.
func (f *inputPipe) finish() {
	if f.w != nil {
		close(f.stopping)
		_ = f.w.Close() // it may be closed already
		<-f.stopped
	}
}
