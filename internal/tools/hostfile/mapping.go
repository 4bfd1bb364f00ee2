package hostfile

import (
	"errors"
	"fmt"
	"slices"
)

// A Mapping changes how ranks are placed. With the zero value they go as [Place] says, and each
// host's are consecutive.
type Mapping struct {
	// Per, if it is not 0, replaces each host's slots by so many for each of its units.
	Per int
	// Cyclic deals ranks one to each host in turn, while it has slots.
	Cyclic bool
	// Wrap has ranks beyond the slots fill them again, from the first host. Per implies it.
	Wrap bool
	// Strict refuses more ranks than slots.
	Strict bool
}

// Order gives the index of each rank's host. A size of 0 means one rank a slot. units gives a host's
// CPUs, or with Per what that counts.
func (m Mapping) Order(hosts []Host, size int, units func(host int) int) ([]int, error) {
	hosts = slices.Clone(hosts)
	slots := 0
	for i := range hosts {
		h := &hosts[i]
		if m.Per > 0 && h.Slots != 0 {
			if h.Slots = m.Per * units(i); h.MaxSlots != 0 && h.Slots > h.MaxSlots {
				return nil, fmt.Errorf("%v is to have %d ranks, more than its max_slots=%d", h.Login, h.Slots, h.MaxSlots)
			}
		} else if h.Slots == AllCPUs {
			h.Slots = units(i)
		}
		slots += h.Slots
	}
	if m.Strict && size > slots {
		return nil, fmt.Errorf("%d ranks do not fit in %d slots, and oversubscribing has been ruled out", size, slots)
	}
	counts, err := Place(hosts, size, nil)
	if err != nil {
		return nil, err
	}
	var order []int
	for i, count := range counts {
		order = append(order, slices.Repeat([]int{i}, count)...)
	}
	if m.Cyclic || m.Wrap || m.Per > 0 {
		return m.deal(hosts, len(order), slots)
	}
	return order, nil
}

// deal goes round the hosts. Each takes one rank a turn if m.Cyclic, and otherwise its slots.
func (m Mapping) deal(hosts []Host, size, slots int) (order []int, err error) {
	counts, open := make([]int, len(hosts)), []int(nil)
	for len(order) < size {
		if len(order) == 0 || len(order) == slots {
			open = open[:0]
			for i := range hosts {
				open = append(open, i)
			}
		} else if len(open) == 0 {
			return nil, errors.New("max_slots leaves no room for the ranks")
		}
		beyond := len(order) >= slots
		open = slices.DeleteFunc(open, func(i int) (full bool) {
			h, room := hosts[i], size-len(order)
			if !beyond {
				room = min(room, h.Slots-counts[i])
			} else if h.MaxSlots != 0 {
				room = min(room, h.MaxSlots-counts[i])
			}
			turn := min(room, h.Slots)
			if m.Cyclic {
				turn = min(turn, 1)
			}
			order, counts[i] = append(order, slices.Repeat([]int{i}, turn)...), counts[i]+turn
			return turn == 0
		})
	}
	return order, nil
}
