//go:build cgo

package verbs

// #include "calls.h"
import "C"

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/sennit-go/sennit/internal/links/rdma/nic"
)

// A device implements [nic.Device].
type device struct {
	c           *C.struct_sennit_verbs_device // apart, as C may be given no memory that has Go's pointers
	size        nic.Size
	slots       []byte
	completions []C.struct_ibv_wc
	watchers    map[int]nic.Watcher // by descriptor
	broken      error
}

func (d *device) open(found *C.struct_ibv_device) error {
	if found.transport_type != C.IBV_TRANSPORT_IB {
		return errors.New("it is neither InfiniBand nor RoCE")
	}
	d.c = new(C.struct_sennit_verbs_device)
	if result := C.sennit_verbs_open(d.c, found); result != 0 {
		return fmt.Errorf("opening it (see /dev/infiniband): %w", syscall.Errno(result))
	}
	addresses, err := d.Addresses()
	if err != nil {
		return err
	} else if len(addresses) == 0 {
		return errors.New("it has no active port")
	}
	if d.slots, err = unix.Mmap(-1, 0, d.size.Slots*nic.SlotBytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON); err != nil {
		return fmt.Errorf("mapping its slots: %w", err)
	}
	d.c.slots, d.c.slot_bytes = C.uintptr_t(uintptr(unsafe.Pointer(&d.slots[0]))), nic.SlotBytes
	err = check("making its queues", C.sennit_verbs_make_queues(d.c, C.int(d.size.Slots), C.int(d.size.Receives), C.int(d.size.Completions), C.unsigned(rand.Uint32())))
	if err != nil {
		return err
	}
	// A forked child would have to copy every locked page.
	return errors.Join(unix.Madvise(d.slots, unix.MADV_DONTFORK), unix.SetNonblock(int(d.c.channel.fd), true), unix.SetNonblock(int(d.c.context.async_fd), true))
}

func (d *device) Start(completions, events nic.Waker) error {
	d.watchers = map[int]nic.Watcher{}
	for fd, waker := range map[int]nic.Waker{int(d.c.channel.fd): completions, int(d.c.context.async_fd): events} {
		watcher := waker.(nic.Watcher)
		if err := watcher.Register(fd, true); err != nil {
			return err
		}
		d.watchers[fd] = watcher
	}
	return nil
}

// stop is also for a device that has been removed, whose descriptors are ready for ever.
func (d *device) stop(cause error) {
	for fd, watcher := range d.watchers {
		watcher.Unregister(fd)
	}
	d.watchers, d.broken = nil, cause
}

func (d *device) Close() {
	if d.stop(nil); d.c != nil {
		C.sennit_verbs_close(d.c)
	}
	if d.slots != nil {
		_ = unix.Munmap(d.slots) // it is a whole mapping
	}
}

func (d *device) Slots() []byte { return d.slots }

func (d *device) Addresses() (list []nic.Address, _ error) {
	active, places := map[C.uint32_t]C.struct_ibv_port_attr{}, 1
	for port := 1; port <= int(d.c.attr.phys_port_cnt); port++ {
		var attr C.struct_ibv_port_attr
		if err := check("asking about a port", C.sennit_verbs_port(d.c, C.uint8_t(port), &attr)); err != nil {
			return nil, err
		}
		if places += int(attr.gid_tbl_len); attr.state == C.IBV_PORT_ACTIVE {
			active[C.uint32_t(port)] = attr
		}
	}
	entries := make([]C.struct_ibv_gid_entry, min(places, 2000)) // the kernel takes less than 64 KiB of them
	n := C.sennit_verbs_gids(d.c, &entries[0], C.size_t(len(entries)))
	if n < 0 {
		return nil, check("listing its GIDs", C.int(n))
	}
	for _, entry := range entries[:n] {
		attr, found := active[entry.port_num]
		a := nic.Address{Port: uint8(entry.port_num), Index: uint8(entry.gid_index), MTU: uint8(attr.active_mtu), Global: true, GID: entry.gid}
		switch ethernet := attr.link_layer == C.IBV_LINK_LAYER_ETHERNET; {
		case !found || entry.gid_index > 255 || !ethernet && entry.gid_index > 0:
			continue
		case !ethernet:
			a.Fabric, a.LID, a.Global = nic.InfiniBand, uint16(attr.lid), attr.flags&C.IBV_QPF_GRH_REQUIRED != 0
		case entry.gid_type == C.IBV_GID_TYPE_ROCE_V2:
			a.Fabric = nic.RoCEv2
		default:
			a.Fabric = nic.RoCEv1
		}
		list = append(list, a)
	}
	return list, nil
}

func (d *device) Receive(slots []uint32) error {
	return check("posting receives", C.sennit_verbs_receive(d.c, (*C.uint32_t)(&slots[0]), C.int(len(slots))))
}

func (d *device) Poll(into []nic.Completion) (int, error) {
	if len(d.completions) < len(into) {
		d.completions = make([]C.struct_ibv_wc, len(into))
	}
	n := int(C.sennit_verbs_poll(d.c, &d.completions[0], C.int(len(into))))
	if n < 0 {
		return 0, errors.New("its completion queue cannot be polled")
	}
	for i := range n {
		c := &d.completions[i]
		into[i] = nic.Completion{ID: uint64(c.wr_id), Queue: uint32(c.qp_num), Bytes: int(c.byte_len)}
		if c.status == C.IBV_WC_REM_ACCESS_ERR {
			into[i].Err = nic.ErrAccess
		} else if c.status != C.IBV_WC_SUCCESS {
			into[i].Err = errors.New(C.GoString(C.sennit_verbs_status(c.status)))
		}
	}
	return n, d.broken
}

func (d *device) Arm() error { return check("asking for a wake-up", C.sennit_verbs_arm(d.c)) }

func (d *device) Woken() {
	if result := C.sennit_verbs_woken(d.c); result != 0 && !isAgain(result) {
		d.stop(check("reading its completion channel", result))
	}
}

func isAgain(result C.int) bool {
	return syscall.Errno(result) == syscall.EAGAIN || syscall.Errno(result) == syscall.EINTR
}

var eventKinds = map[C.int]nic.EventKind{
	C.IBV_EVENT_PORT_ACTIVE: nic.PortsChanged, C.IBV_EVENT_PORT_ERR: nic.PortsChanged,
	C.IBV_EVENT_LID_CHANGE: nic.PortsChanged, C.IBV_EVENT_GID_CHANGE: nic.PortsChanged,
	C.IBV_EVENT_QP_FATAL: nic.QueueFailed, C.IBV_EVENT_QP_REQ_ERR: nic.QueueFailed, C.IBV_EVENT_QP_ACCESS_ERR: nic.QueueFailed,
	C.IBV_EVENT_QP_LAST_WQE_REACHED: nic.QueueDrained,
	C.IBV_EVENT_DEVICE_FATAL:        nic.DeviceFailed, C.IBV_EVENT_CQ_ERR: nic.DeviceFailed, C.IBV_EVENT_SRQ_ERR: nic.DeviceFailed,
}

func (d *device) Event() (nic.Event, bool) {
	var kind C.int
	var queue C.uint32_t
	switch result := C.sennit_verbs_event(d.c, &kind, &queue); {
	case result == 0:
		return nic.Event{Kind: eventKinds[kind], Queue: uint32(queue)}, true
	case isAgain(result) || d.broken != nil:
		return nic.Event{}, false
	default:
		d.stop(check("reading its events", result))
		return nic.Event{Kind: nic.DeviceFailed}, true
	}
}
