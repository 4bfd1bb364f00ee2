package coll

import "github.com/sennit-go/sennit/internal/base/ranks"

// A hostMap is what one rank keeps of how a group lies on its hosts. Hosts are numbered in the order of their first ranks.
type hostMap struct {
	number     int        // of this rank's host
	ours       ranks.List // the ranks of that host
	firsts     ranks.List // the first rank of each host
	fellows    ranks.List // if the hosts are equal, the rank of each that has the same place there as this one
	contiguous bool       // each host has one run of ranks
	equal      bool       // all hosts have as many ranks
	name       func(rank int) int
}

// numberOf gives the number of a rank's host.
func (h *hostMap) numberOf(rank int) int {
	if number := h.firsts.Index(rank); number >= 0 {
		return number
	}
	name, number := h.name(rank), 0
	for h.name(h.firsts.At(number)) != name {
		number++
	}
	return number
}

// A survey has the ranks of every host. A team keeps only its own place, and drops the survey.
type survey struct {
	hostMap // with the fields that are the same for all ranks
	size    int
	numbers map[int]int // by name
	hosts   []ranks.List
}

// surveyHosts is given a function that names the host of each rank.
func surveyHosts(size int, name func(rank int) int) *survey {
	s := &survey{hostMap: hostMap{contiguous: true, equal: true, name: name}, size: size, numbers: map[int]int{}}
	var last, number int
	for rank := range size {
		if host := name(rank); rank == 0 || host != last {
			var seen bool
			if number, seen = s.numbers[host]; !seen {
				number, s.numbers[host], s.hosts = len(s.hosts), len(s.hosts), append(s.hosts, ranks.List{})
				s.firsts.Append(rank)
			}
			last, s.contiguous = host, s.contiguous && !seen
		}
		s.hosts[number].Append(rank)
	}
	for i := range s.hosts {
		s.equal = s.equal && s.hosts[i].Len() == s.hosts[0].Len()
	}
	return s
}

// place gives a rank's place in the group.
func (s *survey) place(rank int) place {
	if len(s.hosts) == 1 || len(s.hosts) == s.size {
		return place{rank: rank, size: s.size}
	}
	h := s.hostMap
	h.number = s.numbers[s.name(rank)]
	h.ours = s.hosts[h.number]
	for i, seat := 0, h.ours.Index(rank); h.equal && i < len(s.hosts); i++ {
		h.fellows.Append(s.hosts[i].At(seat))
	}
	return place{rank: rank, size: s.size, hosts: &h}
}
