// Package process tells whether another process on this host has exited. It needs Linux's /proc;
// without it, no process is ever known to have.
package process

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"
)

// Identity names a process for as long as its host is up.
type Identity struct {
	Host  string `json:"host"` // the boot, and the process, time and network namespaces
	PID   int    `json:"pid"`
	Start string `json:"start"` // in clock ticks, which tells it from a later one with the same PID
}

// Boot names the running kernel. It is empty where /proc cannot tell.
var Boot = sync.OnceValue(func() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return string(bytes.TrimSpace(id))
})

// Self gives this process's identity, which is zero where /proc cannot tell.
var Self = sync.OnceValue(func() Identity {
	pids, pidsErr := os.Readlink("/proc/self/ns/pid")
	network, networkErr := os.Readlink("/proc/self/ns/net")
	clocks, _ := os.Readlink("/proc/self/ns/time") // older kernels have none
	self, selfErr := os.Readlink("/proc/self")
	start, _, statErr := stat(os.Getpid())
	if Boot() == "" || errors.Join(pidsErr, networkErr, selfErr, statErr) != nil || self != strconv.Itoa(os.Getpid()) {
		return Identity{}
	}
	return Identity{Host: Boot() + pids + network + clocks, PID: os.Getpid(), Start: start}
})

// Visible reports whether this process can see that one running. Only then does Exited mean anything.
func (id Identity) Visible() bool {
	if id.Host == "" || id.Host != Self().Host {
		return false
	}
	start, _, err := stat(id.PID)
	return err == nil && start == id.Start
}

// Exited reports whether a process that was visible has certainly ended.
func (id Identity) Exited() bool {
	start, dead, err := stat(id.PID)
	if err != nil {
		// /proc may hide a process that changed its user, but a signal of 0 still finds it.
		return (errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ESRCH)) && syscall.Kill(id.PID, 0) == syscall.ESRCH
	}
	return dead || start != id.Start
}

func stat(pid int) (start string, dead bool, err error) {
	text, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	if err != nil {
		return "", false, err
	}
	// The command's name, in brackets, may hold anything. The state is the first field after it.
	const state, threads, startTime = 0, 17, 19
	fields := strings.Fields(string(text[bytes.LastIndexByte(text, ')')+1:]))
	if len(fields) <= startTime {
		return "", false, errors.New("short process status")
	}
	dead = (fields[state] == "Z" || fields[state] == "X") && (fields[threads] == "1" || fields[threads] == "0")
	return fields[startTime], dead, nil
}
