// Package testkit holds what the tests of several packages share.
package testkit

import (
	"os"
	"os/exec"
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
