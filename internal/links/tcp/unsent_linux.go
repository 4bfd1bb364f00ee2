package tcp

import (
	"golang.org/x/sys/unix"

	"github.com/sennit-go/sennit/internal/base/sys"
)

const (
	// An idle connection's congestion window falls back to this many packets, and no further.
	initialWindow = 10
	// A write of up to this much is one packet within a host, unless the socket says otherwise.
	smallWriteBytes = 8 << 10
)

// sendQueue is what a socket knows of the bytes that its kernel has yet to transmit.
//
// Asking after each write would add a tenth to an exchange of small messages within one host. There,
// nothing paces a socket, so a write that fits both of TCP's windows is transmitted before it returns.
// One look at the windows therefore answers for the next few small writes.
type sendQueue struct {
	unpaced        bool
	packets, bytes int  // of room in the windows, at the least; negative if not known
	packetBytes    int  // the most in one packet
	small          bool // the last write was
	full           bool // the last write was short
	draining       bool // the kernel reports room only once it has transmitted everything
}

func (s *socket) send(bufs [][]byte) (int, unix.Errno) {
	if s.draining {
		s.setDraining(false)
	}
	offered, flags := 0, uintptr(0)
	for _, b := range bufs {
		offered += len(b)
	}
	if s.small = s.unpaced && offered <= smallWriteBytes; s.small && offered <= s.packetBytes && s.packets > 0 {
		s.packets, s.bytes, flags = s.packets-1, s.bytes-offered, unix.MSG_EOR // not to be held back for more
	} else {
		s.packets = -1
	}
	n, errno := s.vector.Send(s.fd, bufs, flags)
	s.full = n != offered
	return n, errno
}

func (s *socket) Unsent() (n int) {
	switch {
	case !s.small:
		n = sys.Unsent(s.fd)
	case s.packets < 0 || s.bytes < 0:
		var info unix.TCPInfo
		sys.TCPInfo(s.fd, &info)
		if n = int(info.Notsent_bytes); n == 0 {
			s.packets, s.packetBytes = int(min(info.Snd_cwnd, initialWindow))-int(info.Unacked), int(info.Snd_mss)
			// One more, as the SYN may count as acknowledged. Bytes that were sent twice only make this safer.
			s.bytes = int(info.Snd_wnd) - int(info.Bytes_sent+1-info.Bytes_acked)
		}
	}
	if n > 0 && !s.full && !s.draining {
		// Setting this again pushes out what the kernel holds back to join it with later writes.
		_ = unix.SetsockoptInt(s.fd, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1) // or else it goes a little later
		s.setDraining(true)
	}
	s.full = false
	return n
}

func (s *socket) setDraining(on bool) {
	limit := 0 // the system's default
	if s.draining = on; on {
		limit = 1
	}
	_ = unix.SetsockoptInt(s.fd, unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, limit) // or else wake-ups come early
}
