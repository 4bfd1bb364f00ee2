package rdma

import (
	"errors"
	"fmt"
	"slices"

	"github.com/sennit-go/sennit/internal/links/rdma/nic"
)

// retiredBeats is how long a halted pair is kept, if its device never says that it has drained.
const retiredBeats = 3

// A device is the queues and slots that all its rails share.
type device struct {
	hub       *Hub
	nic       nic.Device
	name      string
	number    uint8
	size      nic.Size
	addresses []nic.Address // each port's best first
	err       error         // why it has failed

	host, eventHost Host
	completions

	memory []byte
	free   []uint32 // slots for sending
	spent  []uint32 // slots to post for receiving again
	spares int      // requests that may be posted, beyond the first send and read of each rail

	ids     uint32
	rails   map[uint32]*rail // by id, from before a pair is made until it is closed
	queues  map[uint32]*rail // by the numbers of their queue pairs
	retired []*rail          // whose pairs are halted, but may still take receives
}

// openDevice settles for fewer slots if other users of locked memory have left too little. Call it without the lock.
func openDevice(driver nic.Driver, name string, b budget) (*device, error) {
	d := &device{name: name, size: sizeFor(b.receives()), rails: map[uint32]*rail{}, queues: map[uint32]*rail{}}
	for {
		var err error
		if d.nic, err = driver.Open(name, d.size); err == nil {
			break
		} else if !errors.Is(err, nic.ErrLockLimit) || d.size.Receives == leastReceives {
			return nil, err
		}
		d.size = sizeFor(d.size.Receives / 2)
	}
	d.memory, d.spares = d.nic.Slots(), sparesFor(d.size.Receives)
	var slots []uint32
	for i := range d.inlineSlot() {
		slots = append(slots, i)
	}
	d.free = slots[d.size.Receives:]
	if err := errors.Join(d.nic.Receive(slots[:d.size.Receives]), d.readAddresses()); err != nil {
		d.nic.Close()
		return nil, err
	}
	return d, nil
}

func (d *device) readAddresses() (err error) {
	d.addresses, err = d.nic.Addresses()
	slices.SortStableFunc(d.addresses, func(a, b nic.Address) int { return class(b) - class(a) })
	return err
}

func (d *device) start() {
	d.host, d.eventHost = d.hub.node.Add(completionSource{d: d}), d.hub.node.Add(&eventSource{d: d})
	d.host.Heat()
	if err := d.nic.Start(d.host, d.eventHost); err != nil {
		d.fail(err)
	}
}

func (d *device) slot(i uint32) []byte { return d.memory[int(i)*nic.SlotBytes:][:nic.SlotBytes] }
func (d *device) inlineSlot() uint32   { return uint32(d.size.Slots - 1) }

// repost gives back a slot that has been received into. They are posted in batches.
func (d *device) repost(slot uint32) {
	if d.spent = append(d.spent, slot); len(d.spent) >= d.size.Receives/8 && d.err == nil {
		err := d.nic.Receive(d.spent)
		if d.spent = d.spent[:0]; err != nil {
			d.fail(err)
		}
	}
}

// admit makes a place for a rail.
func (d *device) admit(r *rail) error {
	if most := railsFor(d.size.Receives); len(d.rails) >= most {
		return fmt.Errorf("%s has its limit of %d connections", d.name, most)
	}
	for d.ids++; d.ids == 0 || d.rails[d.ids] != nil; d.ids++ {
	}
	r.id, d.rails[d.ids] = d.ids, r
	return nil
}

// retire takes a rail that its Conn has finished with. To destroy a queue pair that has begun a receive
// would lose that slot, so a pair that was connected stays until it has drained.
func (d *device) retire(r *rail) {
	if d.retired = append(d.retired, r); r.drained || r.stage < connecting {
		d.reap(r)
	}
}

func (d *device) reap(r *rail) {
	d.retired = slices.DeleteFunc(d.retired, func(each *rail) bool { return each == r })
	if r.pair != nil {
		d.drain()
		ends := r.pair.Ends()
		for _, number := range [...]uint32{ends.Messages, ends.Reads} {
			if d.queues[number] == r { // the second was destroyed earlier, so another rail may have its number
				delete(d.queues, number)
			}
		}
		r.pair.Close()
	}
	for r.sends.count > 0 {
		r.popSend()
	}
	d.spares += max(0, r.reads-1)
	delete(d.rails, r.id)
}

func (d *device) beat() {
	for _, r := range slices.Clone(d.retired) {
		if r.ticks++; r.ticks >= retiredBeats {
			d.reap(r)
		}
	}
	if d.err != nil && len(d.rails) == 0 {
		d.close()
	}
}

func (d *device) onEvent(e nic.Event) {
	switch r := d.queues[e.Queue]; {
	case e.Kind == nic.DeviceFailed:
		d.fail(errors.New("it reported a fatal error"))
	case e.Kind == nic.PortsChanged && d.err == nil:
		if err := d.readAddresses(); err != nil {
			d.fail(err)
		}
		d.hub.addressesChanged()
	case r == nil:
	case e.Kind == nic.QueueFailed:
		r.fail(errQueueFailed)
	case e.Kind == nic.QueueDrained && e.Queue == r.pair.Ends().Messages:
		r.fail(errQueueFailed)
		if r.drained = true; slices.Contains(d.retired, r) {
			d.reap(r)
		}
	}
}

var errQueueFailed = errors.New("its queue pair failed")

// fail takes the device out of use. It is closed once its rails have gone, and opened again later.
func (d *device) fail(err error) {
	if d.err == nil {
		d.err, d.addresses = fmt.Errorf("%s failed: %w", d.name, err), nil
		d.hub.log.Warn("an RDMA device failed", "device", d.name, "error", err)
		for _, r := range d.rails {
			r.fail(d.err)
		}
		d.hub.addressesChanged()
	}
}

func (d *device) close() {
	for len(d.retired) > 0 {
		d.reap(d.retired[0])
	}
	d.nic.Close()
	d.host.Closed(nil)
	d.eventHost.Closed(nil)
	d.err = errClosed
	d.hub.devices = slices.DeleteFunc(d.hub.devices, func(each *device) bool { return each == d })
}
