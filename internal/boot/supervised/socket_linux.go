package supervised

import (
	"crypto/rand"
	"net"
	"os"

	"github.com/sennit-go/sennit/internal/base/sys"
)

// newAddress gives an abstract name, which leaves no file behind. Any user can connect to it.
func newAddress() (address string, cleanUp func(), err error) {
	return "@sennit-supervisor-" + rand.Text(), func() {}, nil
}

// peer gives the process that connected, and whether it is this user's or root's.
func peer(conn *net.UnixConn) (pid int, trusted bool) {
	who, err := sys.PeerCredentials(conn)
	if err != nil {
		return 0, false
	}
	return int(who.Pid), who.Uid == 0 || int(who.Uid) == os.Geteuid()
}
