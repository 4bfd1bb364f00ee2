package coll

import "github.com/sennit-go/sennit/internal/base/ranks"

// A place is this rank's position among those that run a schedule: the whole group, or some of it.
type place struct {
	rank, size int
	ranks      *ranks.List // their ranks in the group, or nil if they are the group
	hosts      *hostMap    // nil unless they are on several hosts, and some share one
	postBytes  int         // the longest post in the segment of this rank's host, or 0 if they use none
	cellBytes  int         // the length of a cell in that segment
	warmingUp  bool        // they are a group on one host that has yet to try for a segment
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
	return p.ranks.At(rank)
}

// onHost gives this rank's place among the ranks of its host. The group must have a hostMap.
func (p *place) onHost() place {
	ours := &p.hosts.ours
	return place{rank: ours.Index(p.rank), size: ours.Len(), ranks: ours, postBytes: p.postBytes, cellBytes: p.cellBytes}
}

// acrossHosts gives this rank's place in a list that has one rank of each host.
func (p *place) acrossHosts(list *ranks.List) place {
	return place{rank: p.hosts.number, size: list.Len(), ranks: list}
}
