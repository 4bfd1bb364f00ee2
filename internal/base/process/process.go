// Package process reads what Linux's /proc says of this host's processes: their state, their tree,
// and whether one has exited. Without /proc, no process is found, and none is known to have exited.
package process

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"sync"
	"syscall"
)

// Identity names a process for as long as its host is up.
type Identity struct {
	Host  string `json:"host"` // a digest of the boot, and of the process, time and network namespaces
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
	status, statErr := Stat(os.Getpid())
	if Boot() == "" || errors.Join(pidsErr, networkErr, statErr) != nil || !Listed() {
		return Identity{}
	}
	host := sha256.Sum256([]byte(Boot() + pids + network + clocks)) // short, as a job's table may have one for each rank
	return Identity{Host: hex.EncodeToString(host[:12]), PID: os.Getpid(), Start: status.start}
})

// Visible reports whether this process can see that one running. Only then does Exited mean anything.
func (id Identity) Visible() bool {
	if id.Host == "" || id.Host != Self().Host {
		return false
	}
	status, err := Stat(id.PID)
	return err == nil && status.start == id.Start
}

// Exited reports whether a process that was visible has certainly ended.
func (id Identity) Exited() bool {
	status, err := Stat(id.PID)
	if err != nil {
		// /proc may hide a process that changed its user, but a signal of 0 still finds it.
		return (errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ESRCH)) && syscall.Kill(id.PID, 0) == syscall.ESRCH
	}
	return status.dead || status.start != id.Start
}

// SetVariable sets a variable of this process's environment, or unsets it if value is empty. The name
// must hold no "=", and neither may hold a zero byte.
func SetVariable(name, value string) {
	if value == "" {
		_ = os.Unsetenv(name)
	} else {
		_ = os.Setenv(name, value)
	}
}
