package run

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// statusField gives a line of a process's status in /proc.
func statusField(t *testing.T, pid int, name string) string {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	must(t, err)
	_, rest, _ := strings.Cut("\n"+string(text), "\n"+name+":")
	return strings.Fields(rest)[0]
}

func descriptors(t *testing.T, pid int) int {
	open, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
	must(t, err)
	return len(open)
}

func TestManyReplacementsLeaveNoDescriptors(t *testing.T) {
	const size, kills = 3, 30
	h := healing(command(t, "-n", fmt.Sprint(size), "--respawn", fmt.Sprint(kills)), size)
	h.growTo(size)
	rank, _ := h.process(0)
	before := map[int]int{}
	for _, pid := range []int{h.Process.Pid, atoi(t, statusField(t, rank, "PPid"))} {
		before[pid] = descriptors(t, pid)
	}
	var took []time.Duration
	for i := range kills {
		began := time.Now()
		h.signal(i, syscall.SIGKILL)
		h.awaitStep(size, 2+i)
		took = append(took, time.Since(began))
	}
	slices.Sort(took)
	t.Logf("from a kill to a step at full size: %v in the median, and at most %v", took[kills/2], took[kills-1])
	for pid, count := range before {
		eventually(t, func() bool { return descriptors(t, pid) <= count }, "process %d to be back at %d descriptors", pid, count)
		t.Logf("%s has %s KiB of its own", statusField(t, pid, "Name"), statusField(t, pid, "RssAnon"))
	}
	h.finish().want(0, "(30 of 30)")
}

func TestReplacementKeepsItsBinding(t *testing.T) {
	h := healing(command(t, "-n", "2", "--respawn", "1", "--bind-to", "hwthread"), 2)
	cpus := func(number int) string {
		pid, _ := h.process(number)
		return statusField(t, pid, "Cpus_allowed_list")
	}
	other, before := cpus(0), cpus(1)
	h.signal(1, syscall.SIGKILL)
	if after := cpus(2); after != before || runtime.NumCPU() > 1 && after == other {
		t.Errorf("the ranks had the CPUs %s and %s, and the second's replacement has %s", other, before, after)
	}
	h.finish().want(0, "replaces it")
}
