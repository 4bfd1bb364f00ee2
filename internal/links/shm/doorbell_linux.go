package shm

import (
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/sennit-go/sennit/internal/base/memory"
	"github.com/sennit-go/sennit/internal/base/sys"
	"github.com/sennit-go/sennit/internal/links/shm/ring"
	"github.com/sennit-go/sennit/internal/progress"
)

// A segment is mapped memory, and the descriptor of its doorbell.
type segment struct {
	fd      int
	side    int
	memory  []byte
	boards  *ring.Boards
	passed  []int // descriptors, or -1 for one that this process had no room for
	slot    *progress.Slot
	vector  sys.Vector
	bytes   [64]byte
	control [32]byte
	bufs    [1][]byte
}

// What the doorbell carries: a wake-up, and the byte that goes with a descriptor.
var notification, passing = []byte{0}, []byte{1}

func (s *segment) Rings() (*ring.Reader, *ring.Writer) { return ring.Open(s.memory, s.side) }

func (s *segment) Boards() *ring.Boards { return s.boards }

func (s *segment) Start(slot *progress.Slot) error {
	s.slot = slot
	return slot.Register(s.fd, true)
}

// Notify cannot fail: a socket too full to take the byte wakes the peer anyway, and a broken one wakes us.
func (s *segment) Notify() {
	s.bufs[0] = notification
	_, _ = s.vector.Send(s.fd, s.bufs[:], 0)
}

func (s *segment) ReadDoorbell() bool {
	_, open := s.read()
	return open
}

// read takes bytes up to the first that comes with a descriptor, where the kernel stops.
func (s *segment) read() (got, open bool) {
	n, controlBytes, errno := sys.RecvControl(s.fd, s.bytes[:], s.control[:])
	if errno != 0 || n == 0 {
		return false, errno == unix.EAGAIN || errno == unix.EINTR
	}
	if s.bytes[n-1] == passing[0] || controlBytes > 0 {
		s.passed = append(s.passed, descriptorIn(s.control[:controlBytes]))
	}
	return true, len(s.passed) <= MostPassed
}

// descriptorIn gives the one descriptor in a socket's control data, or -1. It closes got others.
func descriptorIn(control []byte) int {
	found := -1
	messages, _ := unix.ParseSocketControlMessage(control)
	for _, message := range messages {
		fds, _ := unix.ParseUnixRights(&message)
		for _, fd := range fds {
			closeDescriptor(found)
			found = fd
		}
	}
	return found
}

func (s *segment) Pass(m *memory.Mapping) bool {
	return m.File() >= 0 && unix.Sendmsg(s.fd, passing, unix.UnixRights(m.File()), nil, unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL) == nil
}

func (s *segment) Passed(wanted bool) (m *memory.Mapping) {
	// The socket holds far fewer bytes than this reads, unless a faulty peer keeps writing.
	for reads := 0; len(s.passed) == 0; reads++ {
		if got, _ := s.read(); !got || reads > 1<<10 {
			return nil
		}
	}
	fd := s.passed[0]
	if s.passed = s.passed[1:]; wanted && fd >= 0 {
		m, _ = memory.Open(fd) // without it, the data comes through the ring
	} else {
		closeDescriptor(fd)
	}
	return m
}

func (s *segment) Close() {
	if s.slot != nil {
		s.slot.Unregister(s.fd)
	}
	for _, fd := range s.passed {
		closeDescriptor(fd)
	}
	switch {
	case s.boards.Watched: // the peer has the session's last frame, and needs no hang-up
		memory.UnmapWith(s.boards, s.memory)
		runtime.AddCleanup(s.boards, closeDescriptor, s.fd)
		return
	case s.boards.Reached:
		memory.Blank(s.memory)
		memory.UnmapWith(s.boards, s.memory)
	default:
		unmap(s.memory)
	}
	closeDescriptor(s.fd)
}

func closeDescriptor(fd int) { _ = unix.Close(fd) } // it is gone whatever this says, or was -1
