// Package nic is what the RDMA transport asks of a host's devices. Package verbs has the real ones, and
// package fakenic those of the tests.
package nic

import (
	"errors"
	"fmt"
	"net/netip"
)

// System is the host's driver, or nil if the program does not import the public package rdma.
var System Driver

// ErrLockLimit is matched by a failure for want of memory that may be locked.
var ErrLockLimit = errors.New("RLIMIT_MEMLOCK (ulimit -l) may be too low")

// ErrAccess is the error of a read of memory that is not exposed, as after its send has been cancelled.
var ErrAccess = errors.New("the memory that was to be read is not exposed")

// LeastInlineBytes is what every pair can send inline.
const LeastInlineBytes = 48

// SlotBytes is the size of each of a device's buffers.
const SlotBytes = 8 << 10

// A Driver finds and opens devices. Its methods may block.
type Driver interface {
	// Devices gives at least one name, or says why there is none.
	Devices() ([]string, error)
	// Open fails if the device has no active port.
	Open(name string, size Size) (Device, error)
	// LockLimit gives how many bytes the process may lock in memory.
	LockLimit() int
}

// Size is that of a device's queues.
type Size struct {
	// The first Receives of the Slots are for the shared receive queue.
	Slots, Receives int
	Completions     int
	// Each pair may have this many sends and reads posted.
	Sends, Reads int
}

// A Fabric is a kind of network. Ports on different kinds cannot talk.
type Fabric uint8

// The fabrics.
const (
	InfiniBand Fabric = iota + 1
	RoCEv2
	RoCEv1
)

func (f Fabric) String() string {
	return map[Fabric]string{InfiniBand: "InfiniBand", RoCEv2: "RoCE v2", RoCEv1: "RoCE v1"}[f]
}

// An Address is one way to reach an active port.
type Address struct {
	Port   uint8
	Index  uint8 // of the GID, in the port's table
	Fabric Fabric
	MTU    uint8  // as a power of two, times 128 bytes
	Global bool   // packets must carry the GID
	LID    uint16 // on InfiniBand
	GID    [16]byte
}

func (a Address) String() string {
	if a.LID != 0 {
		return fmt.Sprintf("port %d LID %d", a.Port, a.LID)
	}
	return fmt.Sprintf("port %d %v", a.Port, netip.AddrFrom16(a.GID).Unmap())
}

// A Waker is told of work. If the device has descriptors, it must also be a Watcher.
type Waker interface{ Wake() }

// A Watcher is woken while a descriptor can be read.
type Watcher interface {
	Register(fd int, always bool) error
	Unregister(fd int)
}

// A Device has one completion queue, and one receive queue, for all its pairs. Only NewPair may be
// called alongside another method.
type Device interface {
	// Start says whom to wake: one for a completion after Arm, and the other for events.
	Start(completions, events Waker) error
	Addresses() ([]Address, error)
	// Slots is the device's own memory, which is registered for as long as it is open.
	Slots() []byte
	// Receive posts slots to the receive queue. Each one's number is the ID of its completion.
	Receive(slots []uint32) error
	NewPair(local Address) (Pair, error)
	Poll(into []Completion) (int, error)
	// Arm asks for one wake-up, at the next completion that is added to the queue. Woken takes it.
	Arm() error
	Woken()
	// Event takes the next event, if there is one.
	Event() (Event, bool)
	// Close follows that of all its pairs.
	Close()
}

// A Completion ends one send, read or receive.
type Completion struct {
	ID    uint64
	Queue uint32 // the number of the queue pair
	Bytes int    // received
	Err   error
}

// An Event is news of a device.
type Event struct {
	Kind  EventKind
	Queue uint32
}

// EventKind says what has happened.
type EventKind uint8

// The events. Any other is of no interest.
const (
	PortsChanged EventKind = iota + 1
	QueueFailed
	QueueDrained // a queue pair that has failed will take no more receives
	DeviceFailed
)

// Ends are what a peer needs to connect to a pair.
type Ends struct {
	Messages, Reads uint32 // the numbers of the queue pairs
	FirstPacket     uint32
}

// A Key lets one peer read a region.
type Key struct {
	Address uint64
	Key     uint32
}

// A Pair is two reliable queue pairs to one peer. One carries messages, and can reach no memory but the
// receive queue's. The other reads, in a protection domain of its own, so no other peer can use its keys.
// Nothing can be written remotely.
//
// Every request has a completion, and those of one queue pair are in order.
type Pair interface {
	Ends() Ends
	// InlineBytes is the longest message that Send can copy at once.
	InlineBytes() int
	// ForkSafe reports whether a registered page stays this process's if it forks, and then writes to that page.
	ForkSafe() bool
	// Connect may block.
	Connect(remote Address, ends Ends) error
	// Send sends the start of a slot, which is free again at once if inline is set.
	Send(id uint64, slot uint32, n int, inline bool) error
	// Register locks memory, for the peer to read if exposed is set, and else as the target of a Read.
	// It may be called alongside Send and Read, and so may the region's Close.
	Register(memory []byte, exposed bool) (Region, error)
	// Read fills a region from the peer's.
	Read(id uint64, into Region, from Key) error
	// Halt fails the queue pair of messages, and destroys the other, whose completions may never come.
	Halt()
	// Close follows Halt, and that of its regions.
	Close()
}

// A Region is registered memory.
type Region interface {
	// Key differs from that of every earlier region of the pair.
	Key() Key
	// Close returns when the device will not touch the memory again.
	Close()
}
