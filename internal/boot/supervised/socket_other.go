//go:build !linux

package supervised

import (
	"net"
	"os"
	"path/filepath"
)

// newAddress gives a path in a directory that only this user can enter.
func newAddress() (address string, cleanUp func(), err error) {
	dir, err := os.MkdirTemp("", "sennit")
	return filepath.Join(dir, "s"), func() { _ = os.RemoveAll(dir) }, err
}

func peer(*net.UnixConn) (pid int, trusted bool) { return 0, true }
