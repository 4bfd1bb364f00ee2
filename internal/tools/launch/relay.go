package launch

import (
	"bytes"
	"encoding/gob"
	"io"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sennit-go/sennit/internal/base/sys"
)

const (
	promptAfter = 100 * time.Millisecond
	// mostPipeBytes is what an ordinary user's pipe can be made to hold. It bounds a drain, which
	// a descendant that keeps writing would otherwise make endless.
	mostPipeBytes = 1 << 20
)

// An outputPipe is the reading end of a rank's standard output or standard error.
type outputPipe struct {
	fd              int // non-blocking; -1 once it has ended
	rank            int
	stderr, prompts bool
	unfinished      []byte
	lastRead        time.Time
	redrawn         bool      // the line has a carriage return or a backspace, as a progress bar does
	since           time.Time // when the first byte of unfinished came
}

// due reports whether the unfinished line, a prompt or a progress bar, should be shown now.
func (p *outputPipe) due() bool {
	return p.prompts && time.Since(p.lastRead) >= promptAfter || p.redrawn && time.Since(p.since) >= promptAfter
}

// A relay sends the launcher a supervisor's reports and its ranks' lines. One goroutine and one
// buffer serve all ranks. While the launcher is not reading, that goroutine waits, and so do ranks
// that write; callers of send never do.
type relay struct {
	wake     *sys.Flag
	finished chan struct{}

	mu      sync.Mutex
	reports []report
	added   []*outputPipe
	woken   bool // wake is raised

	// These belong to the goroutine.
	encoder *gob.Encoder
	pipes   []*outputPipe
	buffer  []byte
}

func startRelay(launcher io.Writer) (r *relay, err error) {
	r = &relay{finished: make(chan struct{}), encoder: gob.NewEncoder(launcher), buffer: make([]byte, 64<<10)}
	if r.wake, err = sys.NewFlag(); err != nil {
		return nil, err
	}
	go r.run()
	return r, nil
}

// send queues a report. An Exit goes after all that its rank wrote.
func (r *relay) send(m report) { r.change(func() { r.reports = append(r.reports, m) }) }

// Ended reports that the process which joined as a rank has ended.
func (r *relay) Ended(rank int) { r.send(report{Ended: []int{rank}}) }

// Admitted reports that a replacement has joined.
func (r *relay) Admitted(rank int) { r.send(report{Admitted: []int{rank}}) }

// Dropped reports that the job has gone on without a rank.
func (r *relay) Dropped(rank int) { r.send(report{Dropped: []int{rank}}) }

func (r *relay) watch(p *outputPipe) { r.change(func() { r.added = append(r.added, p) }) }

// finish waits until everything has been sent.
func (r *relay) finish() {
	r.send(report{Done: true})
	<-r.finished
}

// change runs f under the lock, and wakes the goroutine.
func (r *relay) change(f func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	f()
	if !r.woken {
		r.woken = true
		r.wake.Raise()
	}
}

func (r *relay) take() (reports []report) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.wake.Lower()
	r.pipes = append(r.pipes, r.added...)
	reports, r.reports, r.added, r.woken = r.reports, nil, nil, false
	return reports
}

func (r *relay) run() {
	defer close(r.finished)
	var polled []unix.PollFd
	for {
		r.pipes = slices.DeleteFunc(r.pipes, func(p *outputPipe) bool { return p.fd < 0 })
		polled = append(polled[:0], unix.PollFd{Fd: int32(r.wake.FD()), Events: unix.POLLIN})
		timeoutMS := -1
		for _, p := range r.pipes {
			polled = append(polled, unix.PollFd{Fd: int32(p.fd), Events: unix.POLLIN})
			if (p.prompts || p.redrawn) && len(p.unfinished) > 0 {
				timeoutMS = int(promptAfter.Milliseconds())
			}
		}
		if _, err := unix.Poll(polled, timeoutMS); err != nil {
			continue // a signal, or a passing lack of memory
		}
		for i, p := range r.pipes {
			if polled[i+1].Revents != 0 {
				r.read(p)
			}
			if p.due() {
				r.flush(p, nil)
			}
		}
		if polled[0].Revents == 0 {
			continue
		}
		for _, m := range r.take() {
			for _, p := range r.pipes {
				if m.Done || m.Exit != nil && m.Exit.Rank == p.rank {
					r.drain(p)
					r.flush(p, nil)
				}
			}
			r.write(m)
			if m.Done {
				return
			}
		}
	}
}

func (r *relay) drain(p *outputPipe) {
	for total, n := 0, 1; n > 0 && total <= mostPipeBytes && p.fd >= 0; total += n {
		n = r.read(p)
	}
}

// read reads once, sends the lines that are complete, and gives how much it read.
func (r *relay) read(p *outputPipe) int {
	n, err := syscall.Read(p.fd, r.buffer)
	if err == syscall.EAGAIN {
		return 0
	}
	if n <= 0 {
		r.flush(p, nil)
		_ = syscall.Close(p.fd) // it was only read
		p.fd = -1
		return 0
	}
	p.lastRead = time.Now()
	whole := bytes.LastIndexByte(r.buffer[:n], '\n') + 1
	if whole > 0 {
		r.flush(p, r.buffer[:whole])
		p.redrawn = false
	}
	if len(p.unfinished) == 0 {
		p.since = p.lastRead
	}
	p.redrawn = p.redrawn || bytes.ContainsAny(r.buffer[whole:n], "\r\b")
	p.unfinished = append(p.unfinished, r.buffer[whole:n]...)
	if len(p.unfinished) > mostLineBytes {
		r.flush(p, nil)
	}
	return n
}

// flush sends the unfinished line, followed by more.
func (r *relay) flush(p *outputPipe, more []byte) {
	if p.unfinished != nil {
		more, p.unfinished = append(p.unfinished, more...), nil
	}
	if len(more) > 0 {
		r.write(report{Output: &output{p.rank, p.stderr, more}})
	}
}

func (r *relay) write(m report) {
	_ = r.encoder.Encode(m) // if the launcher has gone, the end of its orders says so
}
