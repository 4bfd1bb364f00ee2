package shm

import (
	"golang.org/x/sys/unix"

	"github.com/sennit-go/sennit/internal/base/sys"
	"github.com/sennit-go/sennit/internal/links/shm/ring"
	"github.com/sennit-go/sennit/internal/progress"
)

type line struct {
	fd      int
	side    int
	segment []byte
	slot    *progress.Slot
	vector  sys.Vector
	bytes   [64]byte
	bufs    [1][]byte
}

func (l *line) Rings() (*ring.Reader, *ring.Writer) { return ring.Open(l.segment, l.side) }

func (l *line) Start(slot *progress.Slot) error {
	l.slot = slot
	return slot.Register(l.fd, true)
}

// Bell cannot fail: a socket too full to take the byte wakes the peer anyway, and a broken one wakes us.
func (l *line) Bell() {
	l.bufs[0] = l.bytes[:1]
	_, _ = l.vector.Send(l.fd, l.bufs[:], 0)
}

func (l *line) Answer() bool {
	l.bufs[0] = l.bytes[:]
	n, errno := l.vector.Recv(l.fd, l.bufs[:])
	return errno == 0 && n > 0 || errno == unix.EAGAIN || errno == unix.EINTR
}

func (l *line) Close() {
	if l.slot != nil {
		l.slot.Unregister(l.fd)
	}
	_ = unix.Close(l.fd) // the descriptor is gone whatever this says
	unmap(l.segment)
}
