package fakenic

import (
	"slices"

	"github.com/sennit-go/sennit/internal/links/rdma/nic"
)

// A device implements [nic.Device].
type device struct {
	*Host
	port *port
	size nic.Size

	slots       []byte
	lent        []bool // to the device, for each slot
	receives    []uint32
	completions []nic.Completion
	events      []nic.Event
	pairs       int
	armed       bool
	closed      bool

	onCompletion, onEvent nic.Waker
}

// use takes the fabric's lock, and gives what releases it.
func (d *device) use() (done func()) {
	d.fabric.mu.Lock()
	insist(!d.closed, "a device was used after Close")
	return d.fabric.mu.Unlock
}

func (d *device) Start(completions, events nic.Waker) error {
	defer d.use()()
	if d.onCompletion, d.onEvent = completions, events; len(d.events) > 0 {
		go events.Wake()
	}
	return nil
}

func (d *device) Addresses() ([]nic.Address, error) {
	defer d.use()()
	if d.port.down {
		return nil, nil
	}
	return []nic.Address{d.port.address}, nil
}

func (d *device) Slots() []byte { return d.slots }

func (d *device) slot(i uint32) []byte { return d.slots[int(i)*nic.SlotBytes:][:nic.SlotBytes] }

func (d *device) lend(slot uint32) {
	insist(!d.lent[slot], "a slot was posted twice")
	d.lent[slot] = true
}

func (d *device) Receive(slots []uint32) error {
	defer d.use()()
	for _, slot := range slots {
		d.lend(slot)
		clear(d.slot(slot)[:64]) // which shows a reader that is late
	}
	d.receives = append(d.receives, slots...)
	insist(len(d.receives) <= d.size.Receives, "the receive queue overflowed")
	d.fabric.run()
	return nil
}

func (d *device) complete(c nic.Completion) {
	d.completions = append(d.completions, c)
	insist(len(d.completions) <= d.size.Completions, "the completion queue overflowed")
	if d.armed {
		d.armed = false
		go d.onCompletion.Wake()
	}
}

func (d *device) Poll(into []nic.Completion) (int, error) {
	defer d.use()()
	n := copy(into, d.completions)
	d.completions = d.completions[n:]
	for _, c := range into[:n] {
		if q := d.fabric.queues[c.Queue]; q != nil && c.ID>>32 != 0 {
			q.posted--
		}
	}
	return n, nil
}

func (d *device) Arm() error {
	if d.BeforeArm != nil {
		d.BeforeArm()
	}
	defer d.use()()
	d.armed = true
	return nil
}

// Woken stands for a wake-up that has used the request up, whoever made it.
func (d *device) Woken() {
	defer d.use()()
	d.armed = false
}

func (d *device) tell(e nic.Event) {
	if d.events = append(d.events, e); d.onEvent != nil {
		go d.onEvent.Wake()
	}
}

func (d *device) Event() (e nic.Event, ok bool) {
	defer d.use()()
	if ok = len(d.events) > 0; ok {
		e, d.events = d.events[0], d.events[1:]
	}
	return e, ok
}

func (d *device) Close() {
	defer d.use()()
	insist(d.pairs == 0, "a device was closed before its pairs")
	d.closed, d.locked = true, d.locked-len(d.slots)
	d.port.open = slices.DeleteFunc(d.port.open, func(each *device) bool { return each == d })
}
