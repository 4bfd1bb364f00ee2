//go:build cgo && linux && !gpu

package gpu

import (
	"os"

	"github.com/sennit-go/sennit/internal/testing/fakecuda"
)

// findDriver gives the library that the tests load, and what removes it.
func findDriver() (library string, cleanUp func() error, err error) {
	dir, err := os.MkdirTemp("", "sennit-gpu")
	if err == nil {
		library, err = fakecuda.Build(dir)
	}
	return library, func() error { return os.RemoveAll(dir) }, err
}
