package rdma

import (
	"math/rand/v2"
	"net/netip"
	"slices"

	"github.com/sennit-go/sennit/internal/links/rdma/nic"
)

// A path is two addresses that may be able to reach each other.
type path struct {
	local, remote address
	worked        bool
	failures      uint8
	refusals      int // rails in a row that have ended with a refused read, and had completed none
	misses        int // tries since it last worked
	restTicks     int // until it is tried again
}

// class is the same for addresses that may reach each other, and higher for the better kinds.
func class(a nic.Address) int {
	switch ip := netip.AddrFrom16(a.GID); {
	case a.Fabric == nic.InfiniBand:
		return 5
	case a.Fabric != nic.RoCEv2:
		return 1
	case ip.Is4In6():
		return 4
	case !ip.IsLinkLocalUnicast():
		return 3
	}
	return 2
}

// score prefers, within a class, addresses that start alike, as those of one subnet do. A GID that is not
// routed has only 8 such bytes, so it then prefers devices that have the same place in their hosts.
func (p *path) score() int {
	kind, alike := class(p.local.Address), 0
	for alike < len(p.local.GID) && p.local.GID[alike] == p.remote.GID[alike] {
		alike++
	}
	if kind != 3 && kind != 4 && alike >= 8 {
		if alike = 8; p.local.samePort(p.remote) {
			alike++
		}
	}
	return 32*kind + alike
}

// findPaths gives the likeliest first. Equals are shuffled, which spreads a node's peers over its devices.
func findPaths(locals, remotes []address) []path {
	var paths []path
	for _, local := range locals {
		for _, remote := range remotes {
			if local.Fabric == remote.Fabric && class(local.Address) == class(remote.Address) {
				paths = append(paths, path{local: local, remote: remote})
			}
		}
	}
	rand.Shuffle(len(paths), func(i, j int) { paths[i], paths[j] = paths[j], paths[i] })
	slices.SortStableFunc(paths, func(a, b path) int { return b.score() - a.score() })
	return slices.Clone(paths[:min(len(paths), mostPaths)])
}

// failed sets the path's rest, which doubles with each failure. The first break of a rail that has worked
// costs none, nor does one that a cancelled transfer has caused.
func (p *path) failed(r *rail) {
	const steadyTicks, mostRefusals = 25, 8
	if r.bulk.BytesReceived > 0 {
		p.refusals = 0
	}
	excused := r.cancelled()
	if r.err == nic.ErrAccess { // the sender has cancelled, unless the path refuses every read
		p.refusals++
		excused = p.refusals <= mostRefusals
	}
	if p.worked = p.worked || r.stage == proven; r.stage == proven && (r.ticks >= steadyTicks || excused) {
		p.failures = 0
	}
	if r.stage == proven {
		p.misses = 0
	} else {
		p.misses, p.failures = p.misses+1, max(p.failures, 1)
	}
	p.restTicks = 1<<p.failures - 1
	if p.failures < 6 || !p.worked && p.failures < 10 {
		p.failures++
	}
}
