package tcp

import (
	"io"
	"net"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sennit-go/sennit/internal/base/sys"
	"github.com/sennit-go/sennit/internal/progress"
)

// The most that Linux allows. Giving up is for the liveness rules, not for the kernel.
const keepAliveCount = 127

type conn struct{ *net.TCPConn }

func newConn(c *net.TCPConn) Conn { return conn{c} }

func (c conn) Sense() Reading {
	reading := Reading{Silence: Never}
	if raw, err := c.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { reading = sense(int(fd)) }) // fails once closed
	}
	return reading
}

func sense(fd int) Reading {
	const established = 1
	var info unix.TCPInfo
	sys.TCPInfo(fd, &info)
	if info.State != established {
		return Reading{Silence: Never}
	}
	return Reading{
		Silence: time.Duration(min(info.Last_ack_recv, info.Last_data_recv)) * time.Millisecond,
		Failing: info.Retransmits >= 3 || info.Probes >= 3,
		Acked:   info.Bytes_acked,
		Waiting: info.Unacked > 0 || info.Notsent_bytes > 0 && info.Snd_wnd > 0,
	}
}

func (c conn) Detach() (Socket, error) {
	local, remote := AddrPort(c.LocalAddr()).Addr(), AddrPort(c.RemoteAddr()).Addr()
	fd, err := sys.TakeDescriptor(c.TCPConn)
	if err != nil {
		return nil, err
	}
	s := &socket{fd: fd}
	if local == remote || remote.IsLoopback() {
		// Nothing can be congested within one host, so take the rule that costs the least to run.
		s.unpaced = unix.SetsockoptString(fd, unix.IPPROTO_TCP, unix.TCP_CONGESTION, "reno") == nil // or else the default stays
	}
	return s, nil
}

type socket struct {
	fd       int
	vector   sys.Vector
	slot     *progress.Slot
	armed    bool
	forWrite bool
	unread   []byte // that a guest has read from the kernel, and left
	sendQueue
}

func (s *socket) Read(bufs [][]byte) (int, error) {
	if len(s.unread) > 0 {
		return s.readUnread(bufs), nil
	}
	n, errno := s.vector.Recv(s.fd, bufs)
	if errno == 0 && n == 0 {
		return 0, io.EOF
	}
	return outcome(n, errno)
}

func (s *socket) readUnread(bufs [][]byte) (n int) {
	for _, b := range bufs {
		n += copy(b, s.unread[n:])
	}
	s.unread = s.unread[:copy(s.unread, s.unread[n:])]
	return n
}

func (s *socket) Write(bufs [][]byte) (int, error) {
	n, errno := s.send(bufs)
	return outcome(n, s.failed(errno))
}

// failed gives errno, which may be 0.
func (s *socket) failed(errno unix.Errno) unix.Errno {
	if errno == unix.ENOMEM || errno == unix.ENOBUFS {
		// These leave the connection up. A link is replaced when reading ends, so end it.
		_ = unix.Shutdown(s.fd, unix.SHUT_RD)
	}
	return errno
}

func outcome(n int, errno unix.Errno) (int, error) {
	switch errno {
	case 0:
		return n, nil
	case unix.EAGAIN, unix.EINTR: // wake-ups follow the level, so either is tried again
		return 0, nil
	}
	return 0, errno
}

func (s *socket) Sense() Reading { return sense(s.fd) }

func (s *socket) Start(slot *progress.Slot) error {
	if err := slot.Register(s.fd, false); err != nil {
		return err
	}
	s.slot = slot
	return nil
}

// Arm need not look once more: the kernel reports a socket that is ready already.
func (s *socket) Arm(write bool) bool {
	if !s.armed || write && !s.forWrite {
		s.armed, s.forWrite = true, write
		s.slot.Rearm(s.fd, write)
	}
	return len(s.unread) == 0
}

func (s *socket) Woken() { s.armed = false }

func (s *socket) Watch(w *progress.Watch, write bool) {
	if w.Socket(s.fd, write); len(s.unread) > 0 {
		w.Ready()
	}
}

func (s *socket) Close(reset bool) {
	if s.slot != nil {
		s.slot.Unregister(s.fd)
	}
	if reset {
		_ = unix.SetsockoptLinger(s.fd, unix.SOL_SOCKET, unix.SO_LINGER, &unix.Linger{Onoff: 1}) // or else a plain close
	}
	_ = unix.Close(s.fd) // the descriptor is gone whatever this says
}

func (*socket) Wait() {}
