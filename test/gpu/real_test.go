//go:build cgo && linux && gpu

package gpu

import (
	"flag"
	"fmt"

	"github.com/sennit-go/sennit/cuda"
)

func findDriver() (library string, cleanUp func() error, err error) {
	names, err := cuda.Devices()
	if err == nil {
		fmt.Println("GPU 0 is", names[0])
		err = flag.Set("test.bench", "Bandwidth")
	}
	return "libcuda.so.1", func() error { return nil }, err
}
