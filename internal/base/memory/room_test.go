package memory

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

const mib, gib = 1 << 20, 1 << 30

type files = map[string]string

// system gives a host with 16 GiB, of which 10 are available, and the process's lines of /proc/self/cgroup.
func system(membership string, groups ...files) fstest.MapFS {
	all := files{
		"proc/meminfo":     "MemTotal:       16777216 kB\nMemFree:          524288 kB\nMemAvailable:   10485760 kB\n",
		"proc/self/cgroup": membership,
	}
	for _, group := range groups {
		maps.Copy(all, group)
	}
	root := fstest.MapFS{}
	for name, text := range all {
		root[name] = &fstest.MapFile{Data: []byte(text)}
	}
	return root
}

func groupV1(path string, limit any, usage int, stat string) files {
	dir := strings.TrimSuffix("sys/fs/cgroup/memory"+path, "/")
	return files{dir + "/memory.limit_in_bytes": fmt.Sprintln(limit), dir + "/memory.usage_in_bytes": fmt.Sprintln(usage), dir + "/memory.stat": stat}
}

func groupV2(path string, limit any, usage int, stat string) files {
	dir := strings.TrimSuffix("sys/fs/cgroup"+path, "/")
	return files{dir + "/memory.max": fmt.Sprintln(limit), dir + "/memory.current": fmt.Sprintln(usage), dir + "/memory.stat": stat}
}

func TestBounds(t *testing.T) {
	const noLimitV1 = "9223372036854771712"
	group := func(path string, total, room int) bound {
		return bound{fmt.Sprintf("the control group %q", path), total, room}
	}
	for name, test := range map[string]struct {
		root fstest.MapFS
		want []bound // after the host's
	}{
		"no control groups": {system(""), nil},
		"v1": {
			system("5:cpu,cpuacct:/other\n4:memory:/job\n0::/\n", groupV1("/job", gib, 100*mib, ""), groupV1("/other", mib, 0, ""), groupV1("/", noLimitV1, 5*gib, "")),
			[]bound{group("/job", gib, 924*mib)},
		},
		"v1, mounted with another controller": {system("4:cpu,memory:/job\n", groupV1("/job", gib, 0, "")), []bound{group("/job", gib, gib)}},
		"v1, with no limit":                   {system("4:memory:/job\n", groupV1("/job", noLimitV1, gib, "")), nil},
		"v2":                                  {system("0::/job\n", groupV2("/job", gib, 100*mib, "")), []bound{group("/job", gib, 924*mib)}},
		"v2, with max":                        {system("0::/job\n", groupV2("/job", "max", gib, "")), nil},
		"a limit above the host's memory":     {system("0::/job\n", groupV2("/job", 32*gib, gib, "")), nil},
		"a colon and a tab in the name":       {system("0::/a:b\tc\n", groupV2("/a:b\tc", gib, 0, "")), []bound{group("/a:b\tc", gib, gib)}},
		"v1, nested": {
			system("4:memory:/a/b/c\n", groupV1("/a", 4*gib, 3*gib, ""), groupV1("/a/b", noLimitV1, 0, ""), groupV1("/a/b/c", 2*gib, 0, "")),
			[]bound{group("/a/b/c", 2*gib, 2*gib), group("/a", 4*gib, gib)},
		},
		"v2, nested": {
			system("0::/a/b/c\n", groupV2("/a", 4*gib, 3*gib, ""), groupV2("/a/b", 2*gib, 0, ""), groupV2("/a/b/c", "max", 0, ""), groupV2("/a/d", mib, 0, "")),
			[]bound{group("/a/b", 2*gib, 2*gib), group("/a", 4*gib, gib)},
		},
		"a container with its own namespace": {system("0::/\n", groupV2("/", gib, 0, "")), []bound{group("/", gib, gib)}},
		"a container whose path is absent":   {system("4:memory:/docker/1f2e\n", groupV1("/", gib, 0, "")), []bound{group("/", gib, gib)}},
		"a group within such a container": {
			system("4:memory:/docker/1f2e/jobs/7\n", groupV1("/", 2*gib, 0, ""), groupV1("/jobs/7", gib, 0, "")),
			[]bound{group("/jobs/7", gib, gib), group("/", 2*gib, 2*gib)},
		},
		"a namesake elsewhere": {system("0::/a/job\n", groupV2("/a/job", "max", 0, ""), groupV2("/job", gib, 0, "")), nil},
		"v1's page cache is room, with that of the groups below": {
			system("4:memory:/job\n", groupV1("/job", gib, gib, "shmem 700\ninactive_file 1\nactive_file 2\ntotal_cache 1000\ntotal_inactive_file 100\ntotal_active_file 200\n")),
			[]bound{group("/job", gib, 300)},
		},
		"v2's page cache is room, but not its shared memory": {
			system("0::/job\n", groupV2("/job", gib, gib, "file 1000\nshmem 700\ninactive_anon 700\ninactive_file 100\nactive_file 200\n")),
			[]bound{group("/job", gib, 300)},
		},
	} {
		if got, want := bounds(test.root), append([]bound{{"the host", 16 * gib, 10 * gib}}, test.want...); !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
}

func TestTotalIsTheLeastLimit(t *testing.T) {
	for want, root := range map[int]fstest.MapFS{
		16 * gib: system("0::/a\n", groupV2("/a", "max", 0, "")),
		gib:      system("0::/a/b\n", groupV2("/a", gib, 0, ""), groupV2("/a/b", 2*gib, 0, "")),
		8 * gib:  {},
	} {
		if got := total(root); got != want {
			t.Errorf("got %d, want %d", got, want)
		}
	}
}

func TestFitsLeavesAMarginAndNamesWhatIsFull(t *testing.T) {
	for _, test := range []struct {
		root fstest.MapFS
		room int
		full string
	}{
		{system(""), 10*gib - 128*mib, "the host"},
		{system("0::/a\n", groupV2("/a", 256*mib, 40*mib, "")), 200 * mib, `the control group "/a"`},
		{system("0::/a\n", groupV2("/a", 15*gib, 0, "")), 10*gib - 128*mib, "the host"},
		{system("0::/a/b\n", groupV2("/a", 4*gib, 3*gib, ""), groupV2("/a/b", 2*gib, 0, "")), gib - 128*mib, `the control group "/a"`},
		{system("4:memory:/a\n", groupV1("/a", gib, 2*gib, "")), 0, `the control group "/a"`}, // its limit has just been lowered
	} {
		if room, err := fits(test.root, test.room-test.room/256); room != test.room || err != nil {
			t.Errorf("%s has room for %d and not %d: %v", test.full, room, test.room, err)
		}
		// Page tables need room too.
		if _, err := fits(test.root, max(test.room, 1)); !errors.Is(err, ErrNoRoom) || !strings.Contains(err.Error(), fmt.Sprint(test.full, " has ", test.room, " bytes")) {
			t.Errorf("with %s full, got %v", test.full, err)
		}
	}
}

func TestTheLargestSizeDoesNotFit(t *testing.T) {
	if _, err := fits(system(""), math.MaxInt); !errors.Is(err, ErrNoRoom) {
		t.Error(err)
	}
}

func TestAnythingFitsWhereTheSystemDoesNotSay(t *testing.T) {
	if room, err := fits(fstest.MapFS{}, 1<<40); room != math.MaxInt || err != nil {
		t.Error(room, err)
	}
}
