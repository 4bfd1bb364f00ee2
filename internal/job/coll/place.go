package coll

import "slices"

// A place is this rank's position among those that run a schedule: the whole group, or some of it.
type place struct {
	rank, size int
	ranks      []int    // their ranks in the group, or nil if they are the group
	hosts      *hostMap // nil unless they are on several hosts, and some share one
	postBytes  int      // the longest post in the segment of this rank's host, or 0 if they use none
	cellBytes  int      // the length of a cell in that segment
}

// A hostMap says which of a group's ranks share a host.
type hostMap struct {
	ranks      [][]int // of each host, with the hosts in the order of their first ranks
	of         []int   // the host of each rank
	contiguous bool    // each host has one run of ranks
	equal      bool    // all hosts have as many ranks
}

// placeAmong gives a rank's place in a group, from a number for the host of each rank.
func placeAmong(rank int, hosts []int) place {
	p, h, numbers := place{rank: rank, size: len(hosts)}, &hostMap{}, map[int]int{}
	for each, name := range hosts {
		number, seen := numbers[name]
		if !seen {
			number, numbers[name], h.ranks = len(h.ranks), len(h.ranks), append(h.ranks, nil)
		}
		h.of, h.ranks[number] = append(h.of, number), append(h.ranks[number], each)
	}
	h.contiguous = slices.IsSorted(h.of)
	h.equal = !slices.ContainsFunc(h.ranks, func(ranks []int) bool { return len(ranks) != len(h.ranks[0]) })
	if len(h.ranks) > 1 && len(h.ranks) < p.size {
		p.hosts = h
	}
	return p
}

// wrap brings a rank that has been counted past either end of the group back into it.
func (p *place) wrap(rank int) int {
	if uint(rank) < uint(p.size) {
		return rank
	}
	return (rank%p.size + p.size) % p.size
}

// around gives the rank that is distance places after this one, or before it if that is negative.
func (p *place) around(distance int) int { return p.wrap(p.rank + distance) }

// inGroup gives the rank that one of those here has in the group.
func (p *place) inGroup(rank int) int {
	if p.ranks == nil {
		return rank
	}
	return p.ranks[rank]
}

// onHost gives this rank's place among the ranks of its host. The group must have a hostMap.
func (p *place) onHost() place {
	ranks := p.hosts.ranks[p.hosts.of[p.rank]]
	return place{rank: slices.Index(ranks, p.rank), size: len(ranks), ranks: ranks, postBytes: p.postBytes, cellBytes: p.cellBytes}
}

// acrossHosts gives this rank's place among one rank of each host, which pick chooses from the host's.
func (p *place) acrossHosts(pick func(host int, ranks []int) int) place {
	across := place{rank: p.hosts.of[p.rank], size: len(p.hosts.ranks), ranks: make([]int, len(p.hosts.ranks))}
	for host, ranks := range p.hosts.ranks {
		across.ranks[host] = pick(host, ranks)
	}
	return across
}
