package hostfile

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAllocations(t *testing.T) {
	const lines, gridEngine = "a\na\r\nb\nb\nb\nc\n", "a 2 all.q@a UNDEFINED\nb 1 all.q@b <NULL>\n\nb 2 long.q@b 0,0:0,1\nc 1 q@c UNDEFINED\n"
	for _, c := range []struct{ env, file, want string }{
		{"", "", "none"},
		{"SLURM_JOB_NODELIST=n[08-10],x;SLURM_TASKS_PER_NODE=2(x3),1;SLURM_JOB_CPUS_PER_NODE=8(x4)", "", "n08:2 n09:2 n10:2 x:1"},
		{"SLURM_NODELIST=a,b;SLURM_JOB_CPUS_PER_NODE=8,4", "", "a:8 b:4"},
		{"SLURM_JOB_NODELIST=a,b;SLURM_TASKS_PER_NODE=1,2;SLURMD_NODENAME=b;SLURM_STEP_ID=4294967290", "", "a:1 b:2 here=b"},
		{"SLURM_JOB_NODELIST=a;SLURM_HET_SIZE=2;SLURM_JOB_NODELIST_HET_GROUP_0=a;SLURM_TASKS_PER_NODE_HET_GROUP_0=1;" +
			"SLURM_JOB_NODELIST_HET_GROUP_1=b,c;SLURM_TASKS_PER_NODE_HET_GROUP_1=4(x2)", "", "a:1 b:4 c:4"},
		{"SLURM_JOB_NODELIST=a,b;SLURM_TASKS_PER_NODE=1(x2);SLURM_STEP_ID=0", "", "none"},
		{"PBS_NODEFILE=FILE;SENNIT_RANK=0", lines, "none"},
		{"PBS_NODEFILE=FILE", lines, "a:2 b:3 c:1"},
		{"PBS_NODEFILE=FILE", "far.site\nme.site\n", "far.site:1 me.site:1 here=me.site"},
		{"PBS_NODEFILE=FILE", "me.east\nme.west\n", "me.east:1 me.west:1"},
		{"OAR_NODEFILE=FILE", lines, "a:2 b:3 c:1"},
		{"COBALT_NODEFILE=FILE", lines, "a:2 b:3 c:1"},
		{"LOADL_HOSTFILE=FILE", lines, "a:2 b:3 c:1"},
		{"LSB_DJOB_HOSTFILE=FILE", lines, "a:2 b:3 c:1"},
		{"LSB_MCPU_HOSTS=a 2 b 3 c 1 ", "", "a:2 b:3 c:1"},
		{"LSB_HOSTS=a a b b b c", "", "a:2 b:3 c:1"},
		{"PE_HOSTFILE=FILE", gridEngine, "a:2 b:3 c:1"},

		{"SLURM_JOB_NODELIST=a,b;SLURM_TASKS_PER_NODE=2(x3)", "", `error: it has 2 hosts, and SLURM_TASKS_PER_NODE is "2(x3)"`},
		{"SLURM_JOB_NODELIST=a;SLURM_TASKS_PER_NODE=two", "", `error: SLURM_TASKS_PER_NODE is "two"`},
		{"SLURM_JOB_NODELIST=a", "", "error: neither SLURM_TASKS_PER_NODE"},
		{"LSB_MCPU_HOSTS=a 2 b", "", `error: LSB_MCPU_HOSTS: "b" has no count`},
		{"LSB_MCPU_HOSTS=-oProxyCommand=x 2", "", "error: is not a host name"},
		{"PE_HOSTFILE=FILE", "a 1\nb many\n", `error: line 2: the count of slots for "b" is "many"`},
		{"PBS_NODEFILE=FILE", "\n", "error: names no host"},
		{"PBS_NODEFILE=FILE.absent", "", "error: no such file"},
	} {
		file, env := filepath.Join(t.TempDir(), "nodes"), map[string]string{}
		if err := os.WriteFile(file, []byte(c.file), 0o600); err != nil {
			t.Fatal(err)
		}
		for entry := range strings.SplitSeq(c.env, ";") {
			name, value, _ := strings.Cut(entry, "=")
			env[name] = strings.Replace(value, "FILE", file, 1)
		}
		a, err := FindAllocation(func(name string) string { return env[name] }, "me")
		got := "none"
		if a != nil {
			got = ""
			for _, h := range a.Hosts {
				got += fmt.Sprintf("%s:%d ", h.Name, h.Slots)
			}
			got = strings.TrimSuffix(got+"here="+a.Here, " here=")
		}
		phrase, fails := strings.CutPrefix(c.want, "error: ")
		if fails != (err != nil) || fails && !strings.Contains(err.Error(), phrase) || !fails && got != c.want {
			t.Errorf("%s: got %s, %v; want %s", c.env, got, err, c.want)
		}
	}
}

func TestMappings(t *testing.T) {
	for _, c := range []struct {
		hosts string
		m     Mapping
		size  int
		want  string // each rank's host, or part of the error
	}{
		{"a:2\nb:1", Mapping{}, 5, "aaabb"},
		{"a:2\nb:1", Mapping{Wrap: true}, 8, "aabaabaa"},
		{"a:3\nz:0\nb:1", Mapping{Cyclic: true}, 0, "abaa"},
		{"a:3\nb:1", Mapping{Cyclic: true}, 7, "abaaaba"},
		{"a\nb", Mapping{Cyclic: true}, 3, "aba"},
		{"a max_slots=1\nb:1", Mapping{Cyclic: true}, 4, "abbb"},
		{"a:9\nz:0\nb:1", Mapping{Per: 1}, 0, "aabb"},
		{"a:9\nb:1", Mapping{Per: 1}, 5, "aabba"},
		{"a max_slots=3", Mapping{Per: 2}, 0, "max_slots=3"},
		{"a:2", Mapping{Strict: true}, 3, "3 ranks do not fit in 2 slots"},
	} {
		hosts, err := parse("hosts", []byte(c.hosts))
		if err != nil {
			t.Fatal(err)
		}
		order, err := c.m.Order(hosts, c.size, func(int) int { return 2 })
		got := ""
		for _, i := range order {
			got += hosts[i].Name
		}
		if got != c.want && (err == nil || !strings.Contains(c.want, "slots") || !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%q, %+v: got %s, %v; want %s", c.hosts, c.m, got, err, c.want)
		}
	}
}
