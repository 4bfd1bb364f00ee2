package faultlab

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"sync"

	"github.com/sennit-go/sennit/internal/testing/netlab"
)

// What a command needs in place of package testing.

// Possible says why no lab can be made here, or gives nil.
func Possible() error {
	if os.Geteuid() != 0 {
		return errors.New("making network namespaces needs root")
	}
	for _, program := range netlab.Programs {
		if _, err := exec.LookPath(program); err != nil {
			return fmt.Errorf("%w: install iproute2 and nftables", err)
		}
	}
	return nil
}

// Failures calls run, cleans up after it, and gives what it has reported.
func Failures(run func(Reporter)) []string {
	r := new(recorder)
	var running sync.WaitGroup // for Fatalf to end
	running.Go(func() { run(r) })
	running.Wait()
	for _, cleanup := range slices.Backward(r.cleanups) {
		cleanup()
	}
	return r.failures
}

type recorder struct {
	cleanups []func()

	mu       sync.Mutex
	failures []string
}

func (*recorder) Helper()            {}
func (r *recorder) Cleanup(f func()) { r.cleanups = append(r.cleanups, f) }

func (r *recorder) Errorf(format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.failures = append(r.failures, fmt.Sprintf(format, args...))
}

func (r *recorder) Fatalf(format string, args ...any) {
	r.Errorf(format, args...)
	runtime.Goexit()
}
