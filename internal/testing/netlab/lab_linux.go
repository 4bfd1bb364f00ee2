package netlab

import (
	"testing"

	"github.com/sennit-go/sennit/internal/testing/testkit"
)

// Programs are those that a lab runs.
var Programs = []string{"sh", "cat", "mount", "ip", "tc", "ss", "nft"}

// A Reporter is told when the lab cannot do what it was asked. A [testing.TB] is one.
type Reporter interface {
	Helper()
	// Fatalf must not return.
	Fatalf(format string, args ...any)
	Cleanup(func())
}

// A Lab is a set of hosts, which last until its reporter cleans up. Methods that give no error
// report to the reporter, so they belong on the goroutine of the test.
type Lab struct {
	r        Reporter
	switches int
}

// New makes an empty lab.
func New(r Reporter) *Lab { return &Lab{r: r} }

// Test is [New] for a test, which it skips if no lab can be made here.
func Test(t testing.TB) *Lab {
	t.Helper()
	testkit.NeedRoot(t)
	testkit.NeedPrograms(t, Programs...)
	return New(t)
}

func (l *Lab) check(err error) {
	l.r.Helper()
	if err != nil {
		l.r.Fatalf("netlab: %v", err)
	}
}
