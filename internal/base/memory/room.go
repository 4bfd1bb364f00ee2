package memory

import (
	"fmt"
	"io/fs"
	"math"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// A bound is the host's memory, or a control group's.
type bound struct {
	name        string
	total, room int
}

// Total gives the memory of the host, or the least limit of the process's control groups if that is less.
// It is 8 GiB where the system does not say.
var Total = sync.OnceValue(func() int { return total(os.DirFS("/")) })

// Fits gives an error unless size more bytes leave the host and the control groups a margin. It gives the room up to that margin.
func Fits(size int) (room int, err error) { return fits(os.DirFS("/"), size) }

func total(root fs.FS) int {
	all := bounds(root)
	if len(all) == 0 {
		return min(8<<30, math.MaxInt)
	}
	return slices.MinFunc(all, func(a, b bound) int { return a.total - b.total }).total
}

func fits(root fs.FS, size int) (room int, err error) {
	const mostMargin = 128 << 20
	room = math.MaxInt
	for _, b := range bounds(root) {
		left := max(0, b.room-min(b.total/16, mostMargin))
		if size > left-size/256 { // with the page tables of two processes
			return 0, fmt.Errorf("%w: %s has %d bytes to spare, of %d", ErrNoRoom, b.name, left, b.total)
		}
		room = min(room, left)
	}
	return room, nil
}

// A hierarchy names the files of one version of control groups.
type hierarchy struct{ mount, limit, usage, statPrefix string }

var (
	version1 = hierarchy{"sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_"}
	version2 = hierarchy{"sys/fs/cgroup", "memory.max", "memory.current", ""}
)

func bounds(root fs.FS) (all []bound) {
	host := read(root, "proc/meminfo")
	hostBytes := field(host, "MemTotal:") << 10
	if hostBytes == 0 {
		return nil
	}
	all = append(all, bound{"the host", hostBytes, field(host, "MemAvailable:") << 10})
	for line := range strings.Lines(read(root, "proc/self/cgroup")) {
		_, rest, _ := strings.Cut(strings.TrimSpace(line), ":")
		switch controllers, group, _ := strings.Cut(rest, ":"); {
		case controllers == "":
			all = version2.appendBounds(all, root, group, hostBytes)
		case slices.Contains(strings.Split(controllers, ","), "memory"):
			all = version1.appendBounds(all, root, group, hostBytes)
		}
	}
	return all
}

// locate gives a group's path within the mount. In a container, the mount's root may be the container's own
// group, and the first directories that the path names are then absent.
func (h hierarchy) locate(root fs.FS, group string) string {
	for rest := path.Clean("/" + group)[1:]; rest != ""; _, rest, _ = strings.Cut(rest, "/") {
		if _, err := fs.Stat(root, path.Join(h.mount, rest)); err == nil {
			return "/" + rest
		}
	}
	return "/"
}

// appendBounds adds group and those above it, if they have a limit.
func (h hierarchy) appendBounds(all []bound, root fs.FS, group string, hostBytes int) []bound {
	for group = h.locate(root, group); ; group = path.Dir(group) {
		dir := path.Join(h.mount, group)
		if limit := number(read(root, path.Join(dir, h.limit))); limit > 0 && limit < hostBytes {
			stat := read(root, path.Join(dir, "memory.stat"))
			cached := field(stat, h.statPrefix+"inactive_file") + field(stat, h.statPrefix+"active_file") // the kernel drops these first
			all = append(all, bound{"the control group " + strconv.Quote(group), limit, limit - number(read(root, path.Join(dir, h.usage))) + cached})
		}
		if group == "/" {
			return all
		}
	}
}

// read gives nothing for a file that cannot be read, which means no known limit.
func read(root fs.FS, name string) string {
	text, _ := fs.ReadFile(root, name)
	return string(text)
}

// number gives zero for any other text, such as "max".
func number(text string) int {
	n, _ := strconv.Atoi(strings.TrimSpace(text))
	return n
}

// field gives the number that follows name on its line, or zero.
func field(text, name string) int {
	for line := range strings.Lines(text) {
		if rest, found := strings.CutPrefix(line, name+" "); found {
			return number(strings.TrimSuffix(strings.TrimSpace(rest), "kB"))
		}
	}
	return 0
}
