// Package testkit holds what the tests of several packages share.
package testkit

import (
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
)

// Lacking skips a test that cannot run here, and says why. In CI that is a failure.
func Lacking(t testing.TB, format string, args ...any) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf("cannot run, and CI allows no skip: "+format, args...)
	}
	t.Skipf(format, args...)
}

// NeedRoot is for tests that make namespaces or change users.
func NeedRoot(t testing.TB) {
	t.Helper()
	if os.Geteuid() != 0 {
		Lacking(t, "needs root: run make test-system as root")
	}
}

// NeedPrograms is for tests that run other programs.
func NeedPrograms(t testing.TB, names ...string) {
	t.Helper()
	for _, name := range names {
		if _, err := exec.LookPath(name); err != nil {
			Lacking(t, "needs %s: make test-system installs it", name)
		}
	}
}

// UnsetVariables keeps the user's SENNIT_ variables from the tests. Call it in TestMain.
func UnsetVariables() {
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "SENNIT_") {
			_ = os.Unsetenv(name) // the name came from the environment, so it is valid
		}
	}
}

// Seeds gives the seeds that the flags -seed and -seeds ask for: with neither, the usual number from
// 1, and with -seed alone, just that one.
func Seeds(seed, seeds, usual uint64) (first, count uint64) {
	if seed == 0 && seeds == 0 {
		return 1, usual
	}
	return max(seed, 1), max(seeds, 1)
}

// Freeze returns once a child has stopped. Its threads run on for a while after the signal is sent.
func Freeze(child *os.Process) error {
	if err := child.Signal(syscall.SIGSTOP); err != nil {
		return err
	}
	for {
		if _, err := syscall.Wait4(child.Pid, nil, syscall.WUNTRACED, nil); err != syscall.EINTR {
			return err
		}
	}
}
