//go:build cgo && linux && gpu

package gpu

import (
	"errors"
	"flag"
	"fmt"

	"github.com/sennit-go/sennit/cuda"
)

func findDriver() (library string, cleanUp func() error, err error) {
	names, err := cuda.Devices()
	if err == nil {
		fmt.Println("GPU 0 is", names[0])
		err = errors.Join(flag.Set("test.bench", "Bandwidth"), flag.Set("test.benchtime", "1x"))
	}
	return "libcuda.so.1", func() error { return nil }, err
}
