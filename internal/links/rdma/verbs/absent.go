//go:build !linux || !cgo

package verbs

import (
	"errors"
	"runtime"

	"github.com/sennit-go/sennit/internal/links/rdma/nic"
)

func absent() error {
	if runtime.GOOS != "linux" {
		return errors.New("RDMA needs Linux")
	}
	return errors.New("this program was built without cgo (CGO_ENABLED=0), so it cannot load libibverbs")
}

func (Driver) Devices() ([]string, error)                { return nil, absent() }
func (Driver) Open(string, nic.Size) (nic.Device, error) { return nil, absent() }
func (Driver) LockLimit() int                            { return 0 }
