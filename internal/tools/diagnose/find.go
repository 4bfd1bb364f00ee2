package diagnose

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/sennit-go/sennit/internal/base/process"
	"github.com/sennit-go/sennit/internal/inspect"
	"github.com/sennit-go/sennit/internal/wire"
)

// A socket claims, by its name, to be a node's.
type socket struct {
	name, inode string
	pid         int
	id          wire.ID
}

// findSockets reads the kernel's table of Unix sockets twice, because the table comes a page at a
// time and can skip a socket if another closes between two pages.
func findSockets() ([]socket, error) {
	first, err := os.ReadFile("/proc/net/unix")
	if err != nil {
		return nil, err
	}
	second, err := os.ReadFile("/proc/net/unix")
	return listening(string(first) + string(second)), err
}

// listening picks the listening status sockets out of the text of /proc/net/unix.
func listening(table string) []socket {
	const flags, inode, path, acceptsConnections = 3, 6, 7, "00010000"
	var found []socket
	prefix, seen := inspect.SocketPrefix(), map[string]bool{}
	for line := range strings.Lines(table) {
		fields := strings.Fields(line)
		if len(fields) != path+1 || fields[flags] != acceptsConnections || seen[fields[path]] {
			continue
		}
		s := socket{name: fields[path], inode: fields[inode]}
		rest, named := strings.CutPrefix(s.name, prefix)
		pid, id, _ := strings.Cut(rest, "/")
		var err error
		if s.pid, err = strconv.Atoi(pid); named && err == nil && s.id.UnmarshalText([]byte(id)) == nil {
			found, seen[s.name] = append(found, s), true
		}
	}
	return found
}

// held reports whether the process in the socket's name is this user's, and has the socket.
func (s socket) held() bool { return heldSockets(s.pid)[s.inode] }

// heldSockets gives the inodes of a process's sockets, or none if it is not this user's.
func heldSockets(pid int) map[string]bool {
	if !inspect.OwnsProcess(pid) {
		return nil
	}
	dir, held := fmt.Sprintf("/proc/%d/fd/", pid), map[string]bool{}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		target, _ := os.Readlink(dir + entry.Name())
		if inode, isSocket := strings.CutPrefix(target, "socket:["); isSocket {
			held[strings.TrimSuffix(inode, "]")] = true
		}
	}
	return held
}

// descends reports whether pid is one of ancestors, or below one.
func descends(pid int, ancestors []int) bool {
	for each := range process.Lineage(pid) {
		if slices.Contains(ancestors, each) {
			return true
		}
	}
	return false
}
