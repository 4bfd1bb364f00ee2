// Package rdma carries a session over RDMA, beside its TCP sockets. A connection between two ports is a
// rail. Frames go over one rail, as a link of the TCP channel, whose log makes up for a rail that breaks.
// Bulk data is striped over them all: the receiver reads it from the sender's buffer into its own.
//
// Everything here needs the node's lock, unless its comment says otherwise. docs/internals/rdma.md has the design.
package rdma

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"

	"github.com/sennit-go/sennit/internal/base/chain"
	"github.com/sennit-go/sennit/internal/links/rdma/nic"
	"github.com/sennit-go/sennit/internal/progress"
	"github.com/sennit-go/sennit/link"
)

// rescanBeats is how often a node tries again to open the devices that it could not.
const rescanBeats = 25

// Host is a rail's or a device's place in the node's engine. Closed gives that up.
type Host = link.Host

// Node is what a hub uses of its owner.
type Node interface {
	sync.Locker
	Add(progress.Source) Host
	// Go calls work without the lock, and afterwards then with it.
	Go(work, then func())
}

// A Hub is a node's devices.
type Hub struct {
	node   Node
	driver nic.Driver
	log    *slog.Logger
	named  bool // the user has asked for RDMA, so its absence is worth a warning
	opened sync.Once

	devices   []*device
	numbers   uint8 // given to devices so far
	addresses []address
	conns     chain.List[Conn]
	known     int // the most devices that the host has had at once, up to the limit
	scanErr   error
	scanning  bool
	beats     int

	budget     budget
	registered [directions]int // bytes
	slower     error           // the first cause
}

// NewHub opens nothing yet.
func NewHub(node Node, driver nic.Driver, log *slog.Logger, named bool) *Hub {
	return &Hub{node: node, driver: driver, log: log, named: named}
}

// Open opens the devices, the first time that it is called. Call it without the lock.
func (h *Hub) Open() {
	h.opened.Do(func() {
		found := scan(h.driver, nil)
		h.node.Lock()
		defer h.node.Unlock()
		h.budget = found.budget
		h.adopt(found)
		if len(h.devices) == 0 && h.named {
			h.log.Warn("RDMA is not used", "reason", found.err)
		} else if found.err != nil {
			h.log.Info("an RDMA device is not used", "reason", found.err)
		}
		if len(h.devices) > 0 && h.budget.low() {
			h.warnSlower(errors.New(h.budget.note()))
		}
	})
}

// A finding is the result of a scan.
type finding struct {
	budget  budget
	devices []*device
	closed  map[string]error // why each of the others is not open
	err     error
}

// scan opens the devices that are not among those named. Call it without the lock.
func scan(driver nic.Driver, open []string) (f finding) {
	names, err := driver.Devices()
	f.budget, f.closed, f.err = budget{limit: driver.LockLimit(), devices: min(len(names), mostDevices)}, map[string]error{}, err
	for _, name := range names {
		if slices.Contains(open, name) {
			continue
		}
		var d *device
		if err = errTooManyDevices; len(open)+len(f.devices) < mostDevices {
			d, err = openDevice(driver, name, f.budget)
		}
		if err != nil {
			f.closed[name], f.err = err, errors.Join(f.err, fmt.Errorf("%s: %w", name, err))
		} else {
			f.devices = append(f.devices, d)
		}
	}
	return f
}

var errTooManyDevices = fmt.Errorf("a node uses at most %d devices", mostDevices)

func (h *Hub) adopt(f finding) {
	h.known, h.scanErr = max(h.known, f.budget.devices), f.err
	for _, d := range f.devices {
		d.hub, d.number = h, h.numbers
		h.numbers++
		h.devices = append(h.devices, d)
		d.start()
	}
	h.addressesChanged()
}

// addressesChanged lists every port's best address first, so that the limit leaves out no port.
func (h *Hub) addressesChanged() {
	var all []address
	rank := map[address]int{}
	for _, d := range h.devices {
		seen := map[uint8]int{}
		for _, a := range d.addresses {
			each := address{d.number, a}
			all, rank[each] = append(all, each), seen[a.Port]
			seen[a.Port]++
		}
	}
	slices.SortStableFunc(all, func(a, b address) int { return rank[a] - rank[b] })
	if all = all[:min(len(all), mostAddresses)]; slices.Equal(all, h.addresses) {
		return
	}
	h.addresses = all
	for c := h.conns.Front(); c != nil; c = c.inHub.Next() {
		c.addressesChanged()
	}
}

// Addresses gives what the handshake tells a peer, or nil if no device is open.
func (h *Hub) Addresses() []byte {
	if len(h.devices) == 0 {
		return nil
	}
	return (&note{addresses: h.addresses}).encode()
}

// device gives the one that has an address, or nil.
func (h *Hub) device(a address) *device {
	for _, d := range h.devices {
		if d.number == a.Device && slices.Contains(d.addresses, a.Address) {
			return d
		}
	}
	return nil
}

// Beat is called a few times a second.
func (h *Hub) Beat() {
	for _, d := range slices.Clone(h.devices) {
		d.beat()
	}
	if h.beats++; len(h.devices) >= h.known || h.scanning || h.beats%rescanBeats != 0 {
		return
	}
	var open []string
	for _, d := range h.devices {
		open = append(open, d.name)
	}
	var found finding
	h.scanning = true
	h.node.Go(func() { found = scan(h.driver, open) }, func() {
		h.scanning = false
		h.adopt(found)
	})
}

// flush writes the notes that news of a device has called for. Any session's Flush serves them all.
func (h *Hub) flush() bool {
	c := h.conns.Front()
	return c != nil && c.session.Flush()
}

// warnSlower speaks only once.
func (h *Hub) warnSlower(reason error) {
	if h.slower == nil {
		h.slower = reason
		h.log.Warn("RDMA is slower than it could be, and some large messages may go over TCP", "reason", reason)
	}
}

// Absent gives why no device is open, or nil.
func (h *Hub) Absent() error {
	if len(h.devices) > 0 {
		return nil
	}
	return h.scanErr
}

// Close follows that of every Conn, and the end of all that was given to the node's Go.
func (h *Hub) Close() {
	for len(h.devices) > 0 {
		h.devices[0].close()
	}
}

// A DeviceReport is what a node would make of one device.
type DeviceReport struct {
	Name      string
	Addresses []nic.Address
	Err       error // why it would not be used
}

// Survey opens and closes each device. slower is empty unless the limit on locked memory would slow a node.
func Survey(driver nic.Driver) (devices []DeviceReport, slower string, err error) {
	found := scan(driver, nil)
	for _, d := range found.devices {
		devices = append(devices, DeviceReport{Name: d.name, Addresses: d.addresses})
		d.nic.Close()
	}
	for name, err := range found.closed {
		devices = append(devices, DeviceReport{Name: name, Err: err})
	}
	slices.SortFunc(devices, func(a, b DeviceReport) int { return strings.Compare(a.Name, b.Name) })
	if len(found.devices) == 0 {
		return devices, "", found.err
	} else if found.budget.low() {
		slower = found.budget.note()
	}
	return devices, slower, nil
}
