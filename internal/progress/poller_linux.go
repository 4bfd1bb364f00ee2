package progress

import (
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sennit-go/sennit/internal/base/sys"
)

// poller is the node's own epoll set, which Go's poller watches as one descriptor. Sockets that
// were in Go's poller directly would wake one of its threads for every message, even while a
// caller is spinning on them.
type poller struct {
	fd     int
	file   *os.File
	slots  map[int32]*Slot
	events [64]unix.EpollEvent
	closed bool
}

func newPoller() (*poller, error) {
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("making an epoll set: %w", sys.Explain(err))
	}
	if err := unix.SetNonblock(fd, true); err != nil {
		_ = unix.Close(fd)
		return nil, fmt.Errorf("making an epoll set: %w", err)
	}
	p := &poller{fd: fd, file: os.NewFile(uintptr(fd), "sennit-epoll"), slots: map[int32]*Slot{}}
	if err := p.file.SetDeadline(time.Time{}); err != nil { // fails if Go's poller did not take it
		_ = p.file.Close()
		return nil, fmt.Errorf("watching an epoll set: %w", err)
	}
	return p, nil
}

func (p *poller) run(e *Engine) {
	raw, err := p.file.SyscallConn()
	if err != nil {
		return // closed already
	}
	// Go's poller reports edges, so this sleeps only after it has seen the set empty. Read ends
	// with an error when the file is closed.
	_ = raw.Read(func(uintptr) bool {
		e.acquire()
		defer e.release()
		for p.pollReady(e) {
			e.serveBriefly()
			e.letOthersIn()
		}
		return false
	})
}

func (p *poller) close(e *Engine) {
	e.acquire()
	p.closed = true
	e.release()
	_ = p.file.Close() // nothing is written to it
}

// pollReady heats the links whose descriptors are ready, and reports whether there were any.
func (p *poller) pollReady(e *Engine) bool {
	if p.closed {
		return false
	}
	n := sys.EpollNow(p.fd, p.events[:])
	for _, event := range p.events[:n] {
		if s := p.slots[event.Fd]; s != nil && s.removed {
			// It is closed only when the spinner is next on a core, and a hang-up would be reported until then.
			// From now on it is reported once at most.
			delete(p.slots, event.Fd)
			_ = unix.EpollCtl(p.fd, unix.EPOLL_CTL_MOD, int(event.Fd), &unix.EpollEvent{Events: unix.EPOLLONESHOT, Fd: event.Fd}) // it is registered
		} else if s != nil {
			s.woken()
		}
	}
	return n > 0
}

// Register makes fd wake s: whenever it can be read if always is set, else once for each Rearm.
func (s *Slot) Register(fd int, always bool) error {
	e := s.engine
	event := unix.EpollEvent{Events: unix.EPOLLONESHOT, Fd: int32(fd)}
	if always {
		event.Events = unix.EPOLLIN
	}
	if err := unix.EpollCtl(e.poller.fd, unix.EPOLL_CTL_ADD, fd, &event); err != nil {
		return fmt.Errorf("watching a socket (see fs.epoll.max_user_watches): %w", err)
	}
	e.poller.slots[event.Fd] = s
	return nil
}

// Rearm asks for one wake-up when fd can be read, or written if write is set.
func (s *Slot) Rearm(fd int, write bool) {
	e := s.engine
	event := unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLONESHOT, Fd: int32(fd)}
	if write {
		event.Events |= unix.EPOLLOUT
	}
	if err := unix.EpollCtl(e.poller.fd, unix.EPOLL_CTL_MOD, fd, &event); err != nil {
		panic(fmt.Sprintf("sennit: rearming a registered socket: %v", err))
	}
}

// Unregister forgets fd. Closing it is not enough: a child between fork and exec shares it.
func (s *Slot) Unregister(fd int) {
	e := s.engine
	delete(e.poller.slots, int32(fd))
	_ = unix.EpollCtl(e.poller.fd, unix.EPOLL_CTL_DEL, fd, nil) // fails only if it is not there
}

type socketSet []unix.PollFd

func (s *socketSet) add(fd int, write bool) {
	events := int16(unix.POLLIN)
	if write {
		events |= unix.POLLOUT
	}
	*s = append(*s, unix.PollFd{Fd: int32(fd), Events: events})
}

func (s socketSet) loneReader() bool { return len(s) == 1 && s[0].Events == unix.POLLIN }

func (s *socketSet) addPoller(p *poller) {
	if p != nil {
		s.add(p.fd, false)
	}
}

// look asks the kernel about every socket in one call. If p is not nil, it was added last.
func (s socketSet) look(p *poller) spinResult {
	switch {
	case len(s) == 0 || sys.PollNow(s) == 0:
		return sawNothing
	case p != nil && s[len(s)-1].Revents != 0:
		return sawDescriptor
	}
	return sawWork
}

func yieldThread() { sys.Yield() }
