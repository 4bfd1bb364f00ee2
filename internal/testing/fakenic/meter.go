package fakenic

import (
	"sync"

	"github.com/sennit-go/sennit/internal/links/rdma/nic"
)

// Counts are what has been asked of a driver's devices.
type Counts struct {
	Sends, InlineSends, SentBytes int
	Reads, ReadBytes              int
	Receives                      int // that have completed
	Registrations                 int
	WakeUps                       int
	Pairs                         int // that have been made

	// These are not totals, but as of now.
	LatestAddress             nic.Address // of a pair
	Slots, ReceiveSlots       int
	OpenPairs, Posted         int
	Regions, Bytes, PeakBytes int // registered
}

// A Meter is a driver that counts the use of another, which may be the real one.
type Meter struct {
	nic.Driver
	// OnRegister, if set before any use, sees the memory of each region.
	OnRegister func(memory []byte)

	mu     sync.Mutex
	counts Counts
	faulty int // reads that are yet to be sabotaged
}

// Counts gives the counts so far.
func (m *Meter) Counts() (c Counts) {
	m.count(func(now *Counts) { c = *now })
	return c
}

func (m *Meter) count(change func(*Counts)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change(&m.counts)
}

// Sabotage has one more read use a wrong key, so that the devices themselves fail its queue pair.
func (m *Meter) Sabotage() { m.count(func(*Counts) { m.faulty++ }) }

func (m *Meter) Open(name string, size nic.Size) (nic.Device, error) {
	d, err := m.Driver.Open(name, size)
	if err != nil {
		return nil, err
	}
	m.count(func(c *Counts) { c.Slots, c.ReceiveSlots = c.Slots+size.Slots, c.ReceiveSlots+size.Receives })
	return &meteredDevice{d, m, size, map[uint32]*meteredPair{}}, nil
}

type meteredDevice struct {
	nic.Device
	m     *Meter
	size  nic.Size
	pairs map[uint32]*meteredPair // that are not halted, by the numbers of both their queue pairs
}

func (d *meteredDevice) Close() {
	d.Device.Close()
	d.m.count(func(c *Counts) { c.Slots, c.ReceiveSlots = c.Slots-d.size.Slots, c.ReceiveSlots-d.size.Receives })
}

func (d *meteredDevice) Woken() {
	d.Device.Woken()
	d.m.count(func(c *Counts) { c.WakeUps++ })
}

func (d *meteredDevice) Poll(into []nic.Completion) (int, error) {
	n, err := d.Device.Poll(into)
	for _, each := range into[:n] {
		d.m.count(func(c *Counts) {
			if each.ID>>32 == 0 {
				c.Receives++
			} else if p := d.pairs[each.Queue]; p != nil {
				p.posted--
				c.Posted--
			}
		})
	}
	return n, err
}

func (d *meteredDevice) NewPair(local nic.Address) (nic.Pair, error) {
	inner, err := d.Device.NewPair(local)
	if err != nil {
		return nil, err
	}
	p := &meteredPair{Pair: inner, d: d}
	d.m.count(func(c *Counts) {
		c.Pairs, c.OpenPairs, c.LatestAddress = c.Pairs+1, c.OpenPairs+1, local
		d.pairs[p.Ends().Messages], d.pairs[p.Ends().Reads] = p, p
	})
	return p, nil
}

type meteredPair struct {
	nic.Pair
	d      *meteredDevice
	posted int
}

func (p *meteredPair) Send(id uint64, slot uint32, n int, inline bool) error {
	p.d.m.count(func(c *Counts) {
		if c.Sends, c.SentBytes, c.Posted, p.posted = c.Sends+1, c.SentBytes+n, c.Posted+1, p.posted+1; inline {
			c.InlineSends++
		}
	})
	return p.Pair.Send(id, slot, n, inline)
}

func (p *meteredPair) Read(id uint64, into nic.Region, from nic.Key) error {
	r, m := into.(*meteredRegion), p.d.m
	m.count(func(c *Counts) {
		if c.Reads, c.ReadBytes, c.Posted, p.posted = c.Reads+1, c.ReadBytes+r.bytes, c.Posted+1, p.posted+1; m.faulty > 0 {
			m.faulty--
			from.Key++
		}
	})
	return p.Pair.Read(id, r.Region, from)
}

func (p *meteredPair) Halt() {
	p.d.m.count(func(c *Counts) {
		c.Posted, p.posted = c.Posted-p.posted, 0
		delete(p.d.pairs, p.Ends().Messages)
		delete(p.d.pairs, p.Ends().Reads)
	})
	p.Pair.Halt()
}

func (p *meteredPair) Close() {
	p.Pair.Close()
	p.d.m.count(func(c *Counts) { c.OpenPairs-- })
}

func (p *meteredPair) Register(memory []byte, exposed bool) (nic.Region, error) {
	m := p.d.m
	inner, err := p.Pair.Register(memory, exposed)
	if err != nil {
		return nil, err
	} else if m.OnRegister != nil {
		m.OnRegister(memory)
	}
	m.count(func(c *Counts) {
		c.Registrations, c.Regions, c.Bytes = c.Registrations+1, c.Regions+1, c.Bytes+len(memory)
		c.PeakBytes = max(c.PeakBytes, c.Bytes)
	})
	return &meteredRegion{inner, m, len(memory)}, nil
}

type meteredRegion struct {
	nic.Region
	m     *Meter
	bytes int
}

func (r *meteredRegion) Close() {
	r.Region.Close()
	r.m.count(func(c *Counts) { c.Regions, c.Bytes = c.Regions-1, c.Bytes-r.bytes })
}
