package cprocess

// #cgo LDFLAGS: -Wl,--wrap=_cgo_wait_runtime_init_done
import "C"

import (
	"runtime"
	"sync"
)

const mostProcessors = 256

var adding sync.Mutex

// It leaves a processor for the background while so many of the program's threads each keep one.
//
//export sennit_add_processors
func sennit_add_processors(callers C.int) C.int {
	adding.Lock()
	defer adding.Unlock()
	if wanted := min(int(callers)+1, mostProcessors); wanted > runtime.GOMAXPROCS(0) {
		runtime.GOMAXPROCS(wanted)
	}
	return callers
}
