package bootstrap

import (
	"fmt"
	"iter"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/base/process"
	"github.com/sennit-go/sennit/internal/boot/directory"
	"github.com/sennit-go/sennit/internal/boot/pmi"
)

// An environment is a process's view of how it was started. An empty variable is an unset one.
type environment struct {
	get        func(name string) string
	set        func(name, value string)
	hostname   func() (string, error)
	pid        int
	self       func() process.Identity
	newNode    func(sennit.Config) (*sennit.Node, error)
	mostDirect int // 0, unless a simulation replaces the constant

	ancestors       iter.Seq[ancestor]
	inheritedSocket func(fd int) bool
}

func (e environment) text(name string) string { return strings.TrimSpace(e.get(name)) }

func (e environment) has(names ...string) bool {
	return !slices.ContainsFunc(names, func(name string) bool { return e.text(name) == "" })
}

func (e environment) number(name string, least, most int) (int, error) {
	if !e.has(name) {
		return 0, fmt.Errorf("%s is not set", name)
	}
	n, err := strconv.Atoi(e.text(name))
	if err != nil || n < least || n > most {
		return 0, fmt.Errorf("%s is %.40q, but accepts a number from %d to %d", name, e.text(name), least, most)
	}
	return n, nil
}

func (e environment) rankAndSize(rankName, sizeName string) (rank, size int, err error) {
	if !e.has(sizeName) {
		return 0, 0, fmt.Errorf("%s is set, but %s is not set: set it to the number of ranks, or unset %[1]s if this is no rank", rankName, sizeName)
	}
	if size, err = e.number(sizeName, 1, directory.MostRanks); err != nil {
		return 0, 0, fmt.Errorf("%s is set, but the job's size is not known: %w", rankName, err)
	}
	if rank, err = e.number(rankName, 0, size-1); err != nil {
		return 0, 0, fmt.Errorf("%w, as %s is %d", err, sizeName, size)
	}
	return rank, size, nil
}

func (e environment) equals(name string, n int) bool { return e.text(name) == strconv.Itoa(n) }

// values gives the variables' values as one text, which differs if any of them does.
func (e environment) values(names ...string) string {
	var text []byte
	for _, name := range names {
		text = strconv.AppendQuote(text, e.text(name))
	}
	return string(text)
}

func (e environment) timeout(given time.Duration) (time.Duration, error) {
	const name = "SENNIT_JOIN_TIMEOUT"
	switch {
	case given < 0:
		return 0, fmt.Errorf("the time-out for joining is %v, but must be positive", given)
	case given > 0:
		return given, nil
	case !e.has(name):
		return DefaultTimeout, nil
	}
	d, err := time.ParseDuration(e.text(name))
	if err != nil || d <= 0 {
		return 0, fmt.Errorf("%s is %.40q, but accepts a positive duration, such as 30s or 10m", name, e.text(name))
	}
	return d, nil
}

// without hides some variables.
func (e environment) without(names ...string) environment {
	get := e.get
	e.get = func(name string) string {
		if slices.Contains(names, name) {
			return ""
		}
		return get(name)
	}
	return e
}

// system returns the environment of this process.
func system() environment {
	return environment{
		get:             os.Getenv,
		hostname:        os.Hostname,
		pid:             os.Getpid(),
		self:            process.Self,
		newNode:         sennit.New,
		ancestors:       ancestors,
		inheritedSocket: func(fd int) bool { return pmi.Inherited(fd) == nil },
		set:             process.SetVariable,
	}
}

// An ancestor is a process above this one. Its variables are those that it was started with, and it
// has none if they may not be read.
type ancestor struct {
	environment
	command string // its first 15 bytes
}

// ancestors goes up from the parent. It needs Linux's /proc, and yields none without.
func ancestors(yield func(ancestor) bool) {
	if !process.Listed() {
		return
	}
	for pid, status := range process.Lineage(os.Getppid()) {
		entries, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
		variables := map[string]string{}
		for entry := range strings.SplitSeq(string(entries), "\x00") {
			name, value, _ := strings.Cut(entry, "=")
			variables[name] = value
		}
		if !yield(ancestor{environmentOf(variables), status.Command}) {
			return
		}
	}
}

// environmentOf returns an environment that can only be read.
func environmentOf(variables map[string]string) environment {
	return environment{get: func(name string) string { return variables[name] }}
}
