package inspect

import (
	"net"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Supported says whether nodes answer on this system.
const Supported = true

// otherEnd asks the kernel who is there. The pid is 0 for a process in a namespace that is hidden
// from this one.
func otherEnd(conn *net.UnixConn) (pid int, ours bool) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return 0, false
	}
	var who *unix.Ucred
	if raw.Control(func(fd uintptr) { who, err = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED) }) != nil || err != nil {
		return 0, false
	}
	return int(who.Pid), isOurs(who.Uid)
}

// isOurs trusts no id that stands for everyone whom this user namespace has no number for.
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

func ownsProcess(pid int) bool {
	var info unix.Stat_t
	return unix.Stat("/proc/"+strconv.Itoa(pid), &info) == nil && isOurs(info.Uid)
}
