package topology

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"
)

// machine has two packages of two cores of two threads, numbered as Linux does: CPU n+4 shares n's core.
func machine(cpus ...int) Machine {
	sysfs := fstest.MapFS{}
	for cpu := range 8 {
		core := cpu % 4
		for name, text := range map[string]any{
			"topology/thread_siblings_list": fmt.Sprint(core, ",", core+4),
			"topology/physical_package_id":  core / 2,
			fmt.Sprint("node", core/2):      "",
			"cache/index3/level":            3,
			"cache/index3/shared_cpu_list":  []string{"0-1,4-5", "2-3,6-7"}[core/2],
		} {
			sysfs[fmt.Sprint("cpu", cpu, "/", name)] = &fstest.MapFile{Data: fmt.Appendln(nil, text)}
		}
	}
	return Machine{cpus, sysfs}
}

func TestBind(t *testing.T) {
	whole := machine(0, 1, 2, 3, 4, 5, 6, 7)
	for _, c := range []struct {
		m     Machine
		b     Binding
		ranks int
		want  string
	}{
		{whole, Binding{To: Core}, 5, "[[0 4] [1 5] [2 6] [3 7] [0 4]]"},
		{whole, Binding{To: Thread}, 2, "[[0] [1]]"},
		{whole, Binding{To: Package}, 3, "[[0 1 4 5] [2 3 6 7] [0 1 4 5]]"},
		{whole, Binding{To: NUMA}, 2, "[[0 1 4 5] [2 3 6 7]]"},
		{whole, Binding{To: "l3cache"}, 2, "[[0 1 4 5] [2 3 6 7]]"},
		{whole, Binding{To: Core, Over: Package}, 4, "[[0 4] [2 6] [1 5] [3 7]]"},
		{whole, Binding{To: Core, Over: Package, Per: 2}, 4, "[[0 4] [1 5] [2 6] [3 7]]"},
		{whole, Binding{To: Package, Over: Core}, 3, "[[0 1 4 5] [0 1 4 5] [2 3 6 7]]"},
		{whole, Binding{To: Core, Over: Core, Width: 2}, 2, "[[0 1 4 5] [2 3 6 7]]"},
		{machine(1, 2, 6), Binding{To: Core}, 2, "[[1] [2 6]]"},
		{whole, Binding{To: Core, Over: Package, Width: 3}, 1, "3 cores, and its package has 2"},
		{whole, Binding{To: "l2cache"}, 1, "l2cache of CPU 0"},
	} {
		sets, err := c.m.Bind(c.b, c.ranks)
		if fmt.Sprint(sets) != c.want && (err == nil || !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%+v: got %v, %v; want %s", c.b, sets, err, c.want)
		}
	}
}
