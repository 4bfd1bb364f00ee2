package enlist

import (
	"os"
	"strconv"
	"strings"
)

// An ancestor is a process above this one. Its variables are those that it was started with, and it
// has none if they may not be read.
type ancestor struct {
	environment
	command string // its first 15 bytes
}

// ancestors goes up from the parent. It needs Linux's /proc, and gives none without.
func ancestors(yield func(ancestor) bool) {
	if self, _ := os.Readlink("/proc/self"); self != strconv.Itoa(os.Getpid()) {
		return // /proc may be that of another namespace
	}
	for pid := strconv.Itoa(os.Getppid()); pid != "0"; {
		stat, _ := os.ReadFile("/proc/" + pid + "/stat")
		// It reads "pid (command) state parent ...", and the command may hold anything.
		begin, end := strings.IndexByte(string(stat), '('), strings.LastIndexByte(string(stat), ')')
		rest := strings.Fields(string(stat[end+1:]))
		if begin < 0 || end < begin || len(rest) < 2 {
			return
		}
		entries, _ := os.ReadFile("/proc/" + pid + "/environ")
		variables := map[string]string{}
		for entry := range strings.SplitSeq(string(entries), "\x00") {
			name, value, _ := strings.Cut(entry, "=")
			variables[name] = value
		}
		get := func(name string) string { return variables[name] }
		if !yield(ancestor{environment{get: get}, string(stat[begin+1 : end])}) {
			return
		}
		pid = rest[1]
	}
}
