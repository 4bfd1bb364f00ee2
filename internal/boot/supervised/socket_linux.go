package supervised

import (
	"crypto/rand"
	"net"
	"os"

	"golang.org/x/sys/unix"
)

// newAddress gives an abstract name, which leaves no file behind. Any user can connect to it.
func newAddress() (address string, cleanUp func(), err error) {
	return "@sennit-supervisor-" + rand.Text(), func() {}, nil
}

// peer gives the process that connected, and whether it is this user's or root's.
func peer(conn *net.UnixConn) (pid int, trusted bool) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return 0, false
	}
	_ = raw.Control(func(fd uintptr) { // if it fails, nothing is trusted
		if who, err := unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED); err == nil {
			pid, trusted = int(who.Pid), who.Uid == 0 || int(who.Uid) == os.Geteuid()
		}
	})
	return pid, trusted
}
