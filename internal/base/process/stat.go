package process

import (
	"bytes"
	"errors"
	"iter"
	"os"
	"strconv"
	"strings"
)

// Status is what /proc/PID/stat says of a process.
type Status struct {
	Command string // the first 15 bytes of its name
	Parent  int
	Stopped bool // by a signal or a debugger

	dead  bool // all its threads have exited
	start string
}

// Stat reads a process's status. With an error it returns the zero Status.
func Stat(pid int) (Status, error) {
	data, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	if err != nil {
		return Status{}, err
	}
	// The text is "pid (command) state parent ...", and the command may hold spaces and brackets.
	const state, parent, threads, startTime = 0, 1, 17, 19
	open, end := bytes.IndexByte(data, '('), bytes.LastIndexByte(data, ')')
	fields := strings.Fields(string(data[end+1:]))
	if open < 0 || end < open || len(fields) <= startTime {
		return Status{}, errors.New("short process status")
	}
	s := Status{Command: string(data[open+1 : end]), Stopped: strings.EqualFold(fields[state], "T"), start: fields[startTime]}
	s.Parent, _ = strconv.Atoi(fields[parent]) // the kernel writes a number
	s.dead = (fields[state] == "Z" || fields[state] == "X") && (fields[threads] == "1" || fields[threads] == "0")
	return s, nil
}

// Listed reports whether /proc lists this process under its own PID. It does not if it was mounted
// for another PID namespace.
func Listed() bool {
	self, _ := os.Readlink("/proc/self")
	return self == strconv.Itoa(os.Getpid())
}

// Lineage yields a process, then its parent, and so on, until one cannot be read.
func Lineage(pid int) iter.Seq2[int, Status] {
	const deepest = 1024 // PIDs that are reused during the walk could form a loop
	return func(yield func(int, Status) bool) {
		for range deepest {
			status, err := Stat(pid)
			if err != nil || !yield(pid, status) {
				return
			}
			pid = status.Parent
		}
	}
}

// Descendants lists the processes below ancestor, with parents before their children.
func Descendants(ancestor int) []int {
	children := map[int][]int{}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			status, _ := Stat(pid) // one that has exited goes under PID 0, which is nobody's descendant
			children[status.Parent] = append(children[status.Parent], pid)
		}
	}
	found := []int{ancestor}
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i]]...)
		delete(children, found[i])
	}
	return found[1:]
}
