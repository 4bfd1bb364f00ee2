package hostfile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

// A Mapping says how ranks are placed. With the zero value, hosts fill their slots in order, and ranks
// beyond all the slots are dealt one to each host in turn, up to its MaxSlots. Each host's ranks are
// then numbered consecutively. A host with no slots never takes a rank.
type Mapping struct {
	// Per, if it is not 0, replaces each host's slots by Per for each of its nodes, packages or other units.
	Per int
	// Cyclic deals ranks one to each host in turn, while it has slots.
	Cyclic bool
	// Wrap starts again at the first host once all slots are full. Per implies it.
	Wrap bool
	// Strict refuses more ranks than slots.
	Strict bool
}

// Order gives the index of each rank's host. A size of 0 means one rank a slot. units gives the number
// of a host's CPUs or, with Per, of the units that Per counts.
func (m Mapping) Order(hosts []Host, size int, units func(host int) int) ([]int, error) {
	hosts = slices.Clone(hosts)
	slots := 0
	for i := range hosts {
		h := &hosts[i]
		if m.Per > 0 && h.Slots != 0 {
			h.Slots = m.Per * units(i)
			if h.MaxSlots != 0 && h.Slots > h.MaxSlots {
				return nil, fmt.Errorf("%v is to have %d ranks, more than its max_slots=%d", h.Login, h.Slots, h.MaxSlots)
			}
		} else if h.Slots == AllCPUs {
			h.Slots = units(i)
		}
		slots += h.Slots
	}
	size = cmp.Or(size, slots)
	switch {
	case m.Strict && size > slots:
		return nil, fmt.Errorf("%d ranks do not fit in %d slots, and oversubscribing has been ruled out", size, slots)
	case size > MostPlacedRanks:
		return nil, fmt.Errorf("the hosts have more slots than the %d ranks that a job can have: give -n", MostPlacedRanks)
	case slots == 0:
		return nil, errors.New("no host has a slot")
	}
	d := dealer{hosts: hosts, counts: make([]int, len(hosts)), size: size}
	wraps := m.Wrap || m.Per > 0
	d.deal(m.Cyclic, func(h Host) int { return h.Slots })
	d.deal(m.Cyclic || !wraps, func(h Host) int { return cmp.Or(h.MaxSlots, size) })
	if len(d.order) < size {
		return nil, fmt.Errorf("%d ranks do not fit: max_slots allows %d in all", size, len(d.order))
	}
	if !m.Cyclic && !wraps {
		slices.Sort(d.order)
	}
	return d.order, nil
}

type dealer struct {
	hosts  []Host
	counts []int // of ranks, by host
	order  []int // the host of each rank so far
	size   int
}

// deal goes round the hosts until every rank is placed, or every host has reached its limit. In each
// turn a host takes as many ranks as it has slots, or with singly, one.
func (d *dealer) deal(singly bool, limit func(Host) int) {
	open := make([]int, len(d.hosts))
	for i := range open {
		open[i] = i
	}
	for len(open) > 0 {
		open = slices.DeleteFunc(open, func(i int) (full bool) {
			turn := min(d.hosts[i].Slots, limit(d.hosts[i])-d.counts[i], d.size-len(d.order))
			if singly {
				turn = min(turn, 1)
			}
			d.order = append(d.order, slices.Repeat([]int{i}, turn)...)
			d.counts[i] += turn
			return turn == 0
		})
	}
}
