package tcp

import (
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sennit-go/sennit/internal/progress"
)

const (
	leastPumpBytes = 4 << 10
	mostPumpBytes  = 512 << 10
	pumpFlushTime  = 200 * time.Millisecond // for what is still buffered at Close
)

// Pump makes a Socket of a connection that can only block, with a goroutine and a buffer each
// way. under is the connection beneath it.
func Pump(over net.Conn, under Conn) Socket {
	p := &pump{over: over, under: under}
	p.canRead.L, p.canWrite.L = &p.mu, &p.mu
	p.running.Go(p.readLoop)
	p.running.Go(p.writeLoop)
	return p
}

type pump struct {
	over    net.Conn
	under   Conn
	changes atomic.Uint64 // counts what the goroutines have done
	running sync.WaitGroup

	mu                sync.Mutex // taken inside the engine's lock, never around it
	canRead, canWrite sync.Cond
	in, out           pipe
	armed, forWrite   bool
	draining          bool // room counts only once all is written
	closed            bool
	slot              *progress.Slot
}

// A pipe is a circular buffer. Its goroutine uses one part of it without the lock.
type pipe struct {
	buf         []byte
	start, held int
	filled      bool // it has been full, so a larger one would help
	err         error
}

func (b *pipe) data() []byte { return b.buf[b.start:min(len(b.buf), b.start+b.held)] }

func (b *pipe) room() []byte {
	if b.held == 0 && (b.buf == nil || b.filled && len(b.buf) < mostPumpBytes) {
		b.buf, b.start, b.filled = make([]byte, min(max(leastPumpBytes, 4*len(b.buf)), mostPumpBytes)), 0, false
	}
	if end := b.start + b.held; end < len(b.buf) {
		return b.buf[end:]
	}
	return b.buf[b.start+b.held-len(b.buf) : b.start]
}

func (b *pipe) added(n int) {
	b.held += n
	b.filled = b.filled || b.full()
}

func (b *pipe) removed(n int) { b.start, b.held = (b.start+n)%len(b.buf), b.held-n }

func (b *pipe) full() bool { return b.held > 0 && b.held == len(b.buf) }

func (p *pump) readLoop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.in.err == nil && !p.closed {
		if p.in.full() {
			p.canRead.Wait()
			continue
		}
		room := p.in.room()
		p.mu.Unlock()
		n, err := p.over.Read(room)
		p.mu.Lock()
		p.in.added(n)
		p.in.err = err
		p.changed(true)
	}
}

func (p *pump) writeLoop() {
	p.mu.Lock()
	for !p.closed || p.out.held > 0 && p.out.err == nil {
		if p.out.held == 0 || p.out.err != nil {
			p.canWrite.Wait()
			continue
		}
		data := p.out.data()
		data = data[:min(len(data), mostPumpBytes/4)] // hand room back before all of it has gone
		p.mu.Unlock()
		n, err := p.over.Write(data)
		p.mu.Lock()
		p.out.removed(n)
		p.out.err = err
		p.changed(p.forWrite)
	}
	p.mu.Unlock()
	_ = p.under.Close() // which ends the read too
}

// changed tells the spinner, and wakes the engine if it asked for this kind of change.
func (p *pump) changed(wanted bool) {
	p.changes.Add(1)
	if p.armed && wanted {
		p.armed = false
		p.mu.Unlock()
		p.slot.Wake()
		p.mu.Lock()
	}
}

func (p *pump) Read(bufs [][]byte) (total int, _ error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.in.held == 0 {
		return 0, p.in.err
	}
	for _, b := range bufs {
		for len(b) > 0 && p.in.held > 0 {
			n := copy(b, p.in.data())
			p.in.removed(n)
			b, total = b[n:], total+n
		}
	}
	p.canRead.Signal()
	return total, nil
}

func (p *pump) Write(bufs [][]byte) (total int, _ error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.draining = false; p.out.err != nil {
		return 0, p.out.err
	}
	for _, b := range bufs {
		for len(b) > 0 && !p.out.full() {
			n := copy(p.out.room(), b)
			p.out.added(n)
			b, total = b[n:], total+n
		}
	}
	p.canWrite.Signal()
	return total, nil
}

// Unsent leaves out what is in the kernel, which does not say.
func (p *pump) Unsent() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.draining = p.out.held > 0
	return p.out.held
}

func (p *pump) Sense() Reading { return p.under.Sense() }

func (p *pump) Start(slot *progress.Slot) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.slot = slot
	return nil
}

func (p *pump) ready(write bool) bool {
	room := p.out.held == 0 || !p.draining && !p.out.full()
	return p.in.held > 0 || p.in.err != nil || write && (room || p.out.err != nil)
}

func (p *pump) Arm(write bool) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.armed, p.forWrite = !p.ready(write), write
	return p.armed
}

func (*pump) Woken() {}

func (p *pump) Watch(w *progress.Watch, write bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.armed = false
	w.Goroutines(&p.changes)
	if p.ready(write) {
		w.Ready()
	}
}

func (p *pump) Close(reset bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed, p.armed = true, false
	deadline := time.Now()
	if !reset {
		deadline = deadline.Add(pumpFlushTime)
	} else {
		_ = p.under.SetLinger(0) // or else a plain close
	}
	_ = p.under.SetWriteDeadline(deadline) // fails only once closed
	p.canRead.Signal()
	p.canWrite.Signal()
}

func (p *pump) Wait() { p.running.Wait() }
