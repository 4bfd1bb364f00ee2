package inspect

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/sennit-go/sennit/internal/wire"
)

// A socket claims, by its name, to be a node's.
type socket struct {
	name, inode string
	pid         int
	id          wire.ID
}

// findSockets reads the kernel's table twice. That comes a page at a time, and can skip a socket if
// another closes between two pages.
func findSockets() ([]socket, error) {
	first, err := os.ReadFile("/proc/net/unix")
	if err != nil {
		return nil, err
	}
	second, err := os.ReadFile("/proc/net/unix")
	return listening(string(first) + string(second)), err
}

// listening reads the table in /proc/net/unix.
func listening(table string) []socket {
	const flags, inode, path, acceptsConnections = 3, 6, 7, "00010000"
	var found []socket
	prefix, seen := namePrefix(), map[string]bool{}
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
func (s socket) held() bool {
	dir := fmt.Sprintf("/proc/%d/fd/", s.pid)
	entries, _ := os.ReadDir(dir)
	return ownsProcess(s.pid) && slices.ContainsFunc(entries, func(entry os.DirEntry) bool {
		target, _ := os.Readlink(dir + entry.Name())
		return target == "socket:["+s.inode+"]"
	})
}

type process struct {
	program string
	stopped bool
	parent  int
}

// lookUp gives the zero process for one that cannot be seen.
func lookUp(pid int) process {
	// "pid (name) state parent ...", where the name can hold anything.
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	open, end := bytes.IndexByte(stat, '('), bytes.LastIndexByte(stat, ')')
	fields := strings.Fields(string(stat[end+1:]))
	if open < 0 || end < open || len(fields) < 2 {
		return process{}
	}
	parent, _ := strconv.Atoi(fields[1])
	return process{string(stat[open+1 : end]), fields[0] == "T" || fields[0] == "t", parent}
}

// descends reports whether pid is one of ancestors, or below one.
func descends(pid int, ancestors []int) bool {
	const deepest = 1024 // ids that are used again meanwhile could form a loop
	for depth := 0; pid > 0 && depth < deepest; depth++ {
		if slices.Contains(ancestors, pid) {
			return true
		}
		pid = lookUp(pid).parent
	}
	return false
}
