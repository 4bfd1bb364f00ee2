package fakenic

import (
	"bytes"
	"errors"
	"slices"

	"github.com/sennit-go/sennit/internal/links/rdma/nic"
)

const inlineBytes = 220

var (
	errFlushed   = errors.New("work request flushed")
	errRetries   = errors.New("transport retry counter exceeded")
	errInjected  = errors.New("injected fault")
	errNotActive = errors.New("the port is not active")
)

// A pair implements [nic.Pair].
type pair struct {
	d               *device
	messages, reads *queue
	regions         map[nic.Key]*region
	remote          nic.Address
}

// A queue is a queue pair.
type queue struct {
	pair           *pair
	number, remote uint32
	requests       []request
	posted         int // and not yet polled
	failed         bool
}

type request struct {
	id uint64
	// A send:
	bytes []byte
	slot  int // or -1 if it is inline
	// A read:
	into *region
	from nic.Key
}

func (d *device) NewPair(local nic.Address) (nic.Pair, error) {
	defer d.use()()
	insist(local == d.port.address, "a pair was made for another device's address")
	p, f := &pair{d: d, regions: map[nic.Key]*region{}}, d.fabric
	for _, q := range []**queue{&p.messages, &p.reads} {
		f.numbers++
		*q = &queue{pair: p, number: f.numbers}
		f.queues[f.numbers] = *q
	}
	d.pairs++
	return p, nil
}

func (p *pair) Ends() nic.Ends { return nic.Ends{Messages: p.messages.number, Reads: p.reads.number} }
func (p *pair) ForkSafe() bool { return !p.d.OldKernel }
func (*pair) InlineBytes() int { return inlineBytes }

func (p *pair) Connect(remote nic.Address, ends nic.Ends) error {
	defer p.d.use()()
	if p.d.port.down {
		return errNotActive
	}
	p.remote, p.messages.remote, p.reads.remote = remote, ends.Messages, ends.Reads
	return nil
}

func (p *pair) Send(id uint64, slot uint32, n int, inline bool) error {
	defer p.d.use()()
	r := request{id: id, bytes: p.d.slot(slot)[:n], slot: int(slot)}
	if inline {
		insist(n <= inlineBytes, "an inline message was too long")
		r.bytes, r.slot = bytes.Clone(r.bytes), -1
	} else {
		p.d.lend(slot)
	}
	p.messages.post(r, p.d.size.Sends)
	return nil
}

func (p *pair) Read(id uint64, into nic.Region, from nic.Key) error {
	defer p.d.use()()
	r := into.(*region)
	insist(r.pair == p && !r.exposed && r.memory != nil, "a read was posted into memory that is not registered for it")
	p.reads.post(request{id: id, slot: -1, into: r, from: from}, p.d.size.Reads)
	return nil
}

func (q *queue) post(r request, most int) {
	f := q.pair.d.fabric
	insist(f.queues[q.number] == q && q.remote != 0, "a request was posted to a queue pair that is not connected")
	q.posted++
	insist(q.posted <= most, "a send queue overflowed")
	if q.requests = append(q.requests, r); len(q.requests) == 1 {
		f.busy = append(f.busy, q)
	}
	f.run()
}

// peer gives the queue pair that would answer, or nil.
func (q *queue) peer() *queue {
	d := q.pair.d
	o := d.fabric.queues[q.remote]
	if o == nil || o.failed || o.remote != q.number {
		return nil
	}
	here, there := d.port, o.pair.d.port
	if there.address != q.pair.remote || here.place != there.place || here.down || here.cut || there.down || there.cut {
		return nil
	}
	return o
}

// step carries out the first request, unless the peer has no receive for it.
func (q *queue) step() bool {
	r, o, f := q.requests[0], q.peer(), q.pair.d.fabric
	var err error
	switch {
	case q.failed:
		err = errFlushed
	case o == nil:
		err = errRetries
	case r.into == nil && len(o.pair.d.receives) == 0:
		return false
	case f.fault != nil && f.fault():
		err = errInjected
	case r.into == nil:
		to := o.pair.d
		slot := to.receives[0]
		to.receives, to.lent[slot] = to.receives[1:], false
		to.complete(nic.Completion{ID: uint64(slot), Queue: o.number, Bytes: copy(to.slot(slot), r.bytes)})
	default:
		insist(r.into.memory != nil, "memory was deregistered while a read into it was posted")
		if from := o.pair.regions[r.from]; from == nil || o.pair.d.RefusesReads || !from.exposed || len(from.memory) < len(r.into.memory) {
			err = nic.ErrAccess
			o.fail()
			o.pair.d.tell(nic.Event{Kind: nic.QueueFailed, Queue: o.number})
		} else {
			copy(r.into.memory, from.memory)
		}
	}
	if err == nil && f.fault != nil && f.fault() { // the acknowledgement is lost
		err = errInjected
	}
	q.pop()
	q.pair.d.complete(nic.Completion{ID: r.id, Queue: q.number, Err: err})
	if err != nil {
		q.fail()
	}
	return true
}

func (q *queue) pop() {
	d := q.pair.d
	if slot := q.requests[0].slot; slot >= 0 {
		d.lent[slot] = false
	}
	if q.requests = q.requests[1:]; len(q.requests) == 0 {
		d.fabric.busy = slices.DeleteFunc(d.fabric.busy, func(each *queue) bool { return each == q })
	}
}

func (q *queue) fail() {
	if !q.failed && q == q.pair.messages {
		q.pair.d.tell(nic.Event{Kind: nic.QueueDrained, Queue: q.number})
	}
	q.failed = true
}

func (q *queue) destroy() {
	for len(q.requests) > 0 {
		q.pop()
	}
	delete(q.pair.d.fabric.queues, q.number)
}

func (p *pair) Halt() {
	defer p.d.use()()
	p.reads.destroy()
	p.messages.fail()
	p.d.fabric.run()
}

func (p *pair) Close() {
	defer p.d.use()()
	insist(p.messages.failed && len(p.regions) == 0, "a pair was closed before Halt, or before its regions")
	insist(p.d.fabric.queues[p.messages.number] != nil, "a pair was closed twice")
	p.messages.destroy()
	p.d.pairs--
}

// A region implements [nic.Region].
type region struct {
	pair    *pair
	key     nic.Key
	memory  []byte // nil once it is closed
	exposed bool
}

func (p *pair) Register(memory []byte, exposed bool) (nic.Region, error) {
	defer p.d.use()()
	insist(len(memory) > 0, "no memory was registered")
	if err := p.d.lock(len(memory)); err != nil {
		return nil, err
	}
	f := p.d.fabric
	f.numbers++
	r := &region{pair: p, key: nic.Key{Address: uint64(f.numbers) << 32, Key: f.numbers}, memory: memory, exposed: exposed}
	p.regions[r.key] = r
	return r, nil
}

func (r *region) Key() nic.Key { return r.key }

func (r *region) Close() {
	defer r.pair.d.use()()
	insist(r.memory != nil, "a region was closed twice")
	r.pair.d.locked -= len(r.memory)
	r.memory = nil
	delete(r.pair.regions, r.key)
}
