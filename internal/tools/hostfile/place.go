package hostfile

import (
	"errors"
	"fmt"
)

// Place gives how many of size ranks each host takes. A size of 0 means one rank a slot. cpus is
// asked about the hosts, by index, that have AllCPUs.
//
// Hosts fill their slots in order. Ranks beyond all the slots are dealt one to each host in turn,
// up to its MaxSlots. A host with no slots takes none.
func Place(hosts []Host, size int, cpus func(host int) int) ([]int, error) {
	counts := make([]int, len(hosts))
	var open []int
	placed := 0
	for i, host := range hosts {
		if size != 0 && placed == size {
			break
		}
		if counts[i] = host.Slots; host.Slots == AllCPUs {
			counts[i] = cpus(i)
		}
		if size != 0 {
			counts[i] = min(counts[i], size-placed)
		}
		if placed += counts[i]; placed > MostPlacedRanks {
			return nil, fmt.Errorf("the hosts have more slots than the %d ranks that a job can have: give -n", MostPlacedRanks)
		}
		if counts[i] > 0 {
			open = append(open, i)
		}
	}
	if placed == 0 {
		return nil, errors.New("no host has a slot")
	}
	for placed < size {
		if len(open) == 0 {
			return nil, fmt.Errorf("%d ranks do not fit: max_slots allows %d in all", size, placed)
		}
		stillOpen := open[:0]
		for _, i := range open {
			if placed < size && counts[i] != hosts[i].MaxSlots {
				counts[i]++
				placed++
				stillOpen = append(stillOpen, i)
			}
		}
		open = stillOpen
	}
	return counts, nil
}
