package shm

import (
	"golang.org/x/sys/unix"

	"github.com/sennit-go/sennit/internal/base/sys"
	"github.com/sennit-go/sennit/internal/links/shm/ring"
	"github.com/sennit-go/sennit/internal/progress"
)

// A segment is mapped memory, and the descriptor of its doorbell.
type segment struct {
	fd     int
	side   int
	memory []byte
	slot   *progress.Slot
	vector sys.Vector
	bytes  [64]byte
	bufs   [1][]byte
}

func (s *segment) Rings() (*ring.Reader, *ring.Writer) { return ring.Open(s.memory, s.side) }

func (s *segment) Start(slot *progress.Slot) error {
	s.slot = slot
	return slot.Register(s.fd, true)
}

// Notify cannot fail: a socket too full to take the byte wakes the peer anyway, and a broken one wakes us.
func (s *segment) Notify() {
	s.bufs[0] = s.bytes[:1]
	_, _ = s.vector.Send(s.fd, s.bufs[:], 0)
}

func (s *segment) ReadDoorbell() bool {
	s.bufs[0] = s.bytes[:]
	n, errno := s.vector.Recv(s.fd, s.bufs[:])
	return errno == 0 && n > 0 || errno == unix.EAGAIN || errno == unix.EINTR
}

func (s *segment) Close() {
	if s.slot != nil {
		s.slot.Unregister(s.fd)
	}
	_ = unix.Close(s.fd) // the descriptor is gone whatever this says
	unmap(s.memory)
}
