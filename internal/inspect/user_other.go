//go:build !linux

package inspect

import "net"

// Supported says whether nodes answer on this system.
const Supported = false

func otherEnd(*net.UnixConn) (pid int, ours bool) { return 0, false }

func ownsProcess(int) bool { return false }
