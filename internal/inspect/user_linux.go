package inspect

import (
	"net"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/sennit-go/sennit/internal/base/sys"
)

// Supported says whether nodes answer on this system.
const Supported = true

// OtherEnd returns the process at the other end of conn, and whether it is this user's.
func OtherEnd(conn *net.UnixConn) (pid int, ours bool) {
	peer, err := sys.PeerCredentials(conn)
	if err != nil {
		return 0, false
	}
	return int(peer.Pid), isOurs(peer.Uid)
}

// isOurs reports whether uid is this user's. Inside a user namespace, all users who have no number
// there appear as the overflow UID, so that one is trusted only where every user has a number.
func isOurs(uid uint32) bool {
	if uid != uint32(os.Geteuid()) {
		return false
	}
	unmapped := "65534"
	if text, err := os.ReadFile("/proc/sys/kernel/overflowuid"); err == nil {
		unmapped = strings.TrimSpace(string(text))
	}
	if strconv.FormatUint(uint64(uid), 10) != unmapped {
		return true
	}
	mapping, _ := os.ReadFile("/proc/self/uid_map")
	return strings.Join(strings.Fields(string(mapping)), " ") == "0 0 4294967295"
}

// OwnsProcess reports whether a process is this user's.
func OwnsProcess(pid int) bool {
	var info unix.Stat_t
	return unix.Stat("/proc/"+strconv.Itoa(pid), &info) == nil && isOurs(info.Uid)
}
