//go:build !linux

package inspect

import "net"

// Supported says whether nodes answer on this system.
const Supported = false

// OtherEnd needs Linux.
func OtherEnd(*net.UnixConn) (pid int, ours bool) { return 0, false }

// OwnsProcess needs Linux.
func OwnsProcess(int) bool { return false }
