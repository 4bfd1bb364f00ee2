//go:build system

package cgroup

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/sennit-go/sennit/internal/testing/testkit"
)

// A group is a control group that a test has made below its own.
type group struct {
	t   *testing.T
	dir string
	// The names of its files:
	limit, usage, events string
}

// ownGroup gives the directory of this process's group in the hierarchy that has the memory controller.
func ownGroup(t *testing.T) (dir string, version2 bool) {
	membership, err := os.ReadFile("/proc/self/cgroup")
	must(t, err)
	mount, own := "/sys/fs/cgroup", ""
	version2 = true
	for line := range strings.Lines(string(membership)) {
		if fields := strings.SplitN(strings.TrimSpace(line), ":", 3); slices.Contains(strings.Split(fields[1], ","), "memory") {
			mount, own, version2 = "/sys/fs/cgroup/memory", fields[2], false
			break
		} else if fields[1] == "" {
			own = fields[2]
		}
	}
	for names := strings.Split(own, "/"); len(names) > 0; names = names[1:] { // a container's mount may start part of the way down
		dir = filepath.Join(mount, filepath.Join(names...))
		if _, err := os.Stat(dir); err == nil {
			return dir, version2
		}
	}
	return mount, version2
}

// newGroup changes no other group. It is removed after the children that are started later have ended.
func newGroup(t *testing.T, limitBytes int) *group {
	testkit.NeedRoot(t)
	parent, version2 := ownGroup(t)
	dir, err := os.MkdirTemp(parent, "sennit-test-")
	if err != nil {
		testkit.Lacking(t, "cannot make a control group: %v", err)
	}
	t.Cleanup(func() { must(t, os.Remove(dir)) })
	g := &group{t, dir, "memory.limit_in_bytes", "memory.usage_in_bytes", "memory.oom_control"}
	if version2 {
		g.limit, g.usage, g.events = "memory.max", "memory.current", "memory.events"
	}
	if _, err := os.Stat(filepath.Join(dir, g.limit)); err != nil {
		testkit.Lacking(t, "%s does not pass the memory controller on to the groups below it: %v", parent, err)
	}
	g.write(g.limit, limitBytes)
	return g
}

func (g *group) write(file string, value int) {
	must(g.t, os.WriteFile(filepath.Join(g.dir, file), fmt.Append(nil, value), 0))
}

func (g *group) read(file string) string {
	text, err := os.ReadFile(filepath.Join(g.dir, file))
	must(g.t, err)
	return string(text)
}

func (g *group) usedBytes() int {
	used, err := strconv.Atoi(strings.TrimSpace(g.read(g.usage)))
	must(g.t, err)
	return used
}

func (g *group) wantNoKill() {
	if events := g.read(g.events); !strings.Contains(events, "\noom_kill 0\n") {
		g.t.Errorf("the kernel has killed a process:\n%s", events)
	}
}
