// Package fakenic is RDMA devices in memory. They are as strict as real ones: a request with a stale key,
// from another protection domain or out of bounds fails its queue pair. What a real device would answer with
// a crash or silent damage, such as an overflowing queue, is a panic here.
package fakenic

import (
	"errors"
	"fmt"
	"math"
	"net/netip"
	"slices"
	"sync"

	"github.com/sennit-go/sennit/internal/links/rdma/nic"
)

// A Fabric joins hosts. Ports reach each other if they have the same place in their hosts.
type Fabric struct {
	mu      sync.Mutex
	hosts   byte
	numbers uint32
	queues  map[uint32]*queue
	busy    []*queue // that have requests
	paused  bool
	fault   func() bool
}

// New gives a fabric that carries out each request as it is posted.
func New() *Fabric { return &Fabric{queues: map[uint32]*queue{}} }

// Pause holds requests back, except for Step, or lets them go again.
func (f *Fabric) Pause(paused bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.paused = paused
	f.run()
}

// Step carries out one request, of the queue pair that choose picks among n. It reports false if none can be.
func (f *Fabric) Step(choose func(n int) int) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	busy, first := slices.Clone(f.busy), 0
	if len(busy) > 0 {
		first = choose(len(busy))
	}
	return slices.ContainsFunc(append(busy[first:], busy[:first]...), (*queue).step)
}

// SetFault has fault asked, before each request and after it, whether its queue pair is to fail.
func (f *Fabric) SetFault(fault func() bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.fault = fault
}

func (f *Fabric) run() {
	for !f.paused && slices.ContainsFunc(slices.Clone(f.busy), (*queue).step) {
	}
}

// A Host implements [nic.Driver].
type Host struct {
	// BeforeArm, if set, is called at the worst moment for a completion: after the last Poll, and before Arm.
	BeforeArm func()
	// OldKernel makes its pairs not fork-safe.
	OldKernel bool
	// RefusesReads makes every read of its memory fail, as if that were not exposed.
	RefusesReads bool

	fabric        *Fabric
	ports         []*port
	limit, locked int
	hidesLimit    bool
}

// A port is a device's only one.
type port struct {
	name      string
	place     int
	address   nic.Address
	down, cut bool
	open      []*device
}

// NewHost gives a host with so many devices.
func (f *Fabric) NewHost(devices int) *Host {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.hosts++
	h := &Host{fabric: f, limit: math.MaxInt}
	for i := range devices {
		gid := netip.AddrFrom4([4]byte{10, 77, byte(i), f.hosts}).As16()
		h.ports = append(h.ports, &port{name: fmt.Sprint("fake", i), place: i, address: nic.Address{Port: 1, Fabric: nic.RoCEv2, MTU: 3, Global: true, GID: gid}})
	}
	return h
}

func (h *Host) with(change func()) {
	h.fabric.mu.Lock()
	defer h.fabric.mu.Unlock()
	change()
	h.fabric.run()
}

// SetLockLimit bounds the memory that may be registered. If hidden is set, only failures show it.
func (h *Host) SetLockLimit(bytes int, hidden bool) {
	h.with(func() { h.limit, h.hidesLimit = bytes, hidden })
}

// Locked gives the bytes that are registered.
func (h *Host) Locked() (bytes int) {
	h.with(func() { bytes = h.locked })
	return bytes
}

// SetDown takes a device's port down, or brings it up, with an event.
func (h *Host) SetDown(device int, down bool) {
	h.with(func() {
		h.ports[device].down = down
		h.ports[device].tell(nic.Event{Kind: nic.PortsChanged})
	})
}

// SetCut has a port lose every packet, with no event.
func (h *Host) SetCut(device int, cut bool) { h.with(func() { h.ports[device].cut = cut }) }

// Crash has a device report a fatal error. It can be opened again.
func (h *Host) Crash(device int) {
	h.with(func() { h.ports[device].tell(nic.Event{Kind: nic.DeviceFailed}) })
}

func (p *port) tell(e nic.Event) {
	for _, d := range p.open {
		d.tell(e)
	}
}

func (h *Host) Devices() (names []string, err error) {
	for _, p := range h.ports {
		names = append(names, p.name)
	}
	if names == nil {
		err = errors.New("the host has no device")
	}
	return names, err
}

func (h *Host) LockLimit() (limit int) {
	h.with(func() {
		if limit = h.limit; h.hidesLimit {
			limit = math.MaxInt
		}
	})
	return limit
}

func (h *Host) lock(bytes int) error {
	if bytes > h.limit-h.locked {
		return nic.ErrLockLimit
	}
	h.locked += bytes
	return nil
}

func (h *Host) Open(name string, size nic.Size) (nic.Device, error) {
	h.fabric.mu.Lock()
	defer h.fabric.mu.Unlock()
	p := h.ports[slices.IndexFunc(h.ports, func(p *port) bool { return p.name == name })]
	if p.down {
		return nil, errors.New("it has no active port")
	} else if err := h.lock(size.Slots * nic.SlotBytes); err != nil {
		return nil, err
	}
	d := &device{Host: h, port: p, size: size, slots: make([]byte, size.Slots*nic.SlotBytes), lent: make([]bool, size.Slots)}
	p.open = append(p.open, d)
	return d, nil
}

func insist(ok bool, rule string) {
	if !ok {
		panic("fakenic: " + rule)
	}
}
