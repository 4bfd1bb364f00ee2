package diagnose

import (
	"fmt"
	"slices"

	"github.com/sennit-go/sennit/internal/inspect"
)

// nearlyFull is the part of its limit that a pool must have in use to be reported.
const nearlyFull = 0.9

// onRegion reports whether op is sure to be on a region. A remote's flush looks like any other flush.
func onRegion(op inspect.Operation) bool {
	return slices.Contains([]string{"open", "put", "get", "atomic", "close"}, op.Kind)
}

// accessesTo spells out one access or flush of each waiter that has any with owner. They are easy to
// overlook as a cause, since the owner's program makes no call for them.
func accessesTo(owner *inspect.Node, waiters []*inspect.Node) (waits []string) {
	for _, n := range waiters {
		if at := slices.IndexFunc(n.Operations, func(op inspect.Operation) bool {
			return op.Peer != nil && *op.Peer == owner.ID && (onRegion(op) || op.Kind == "flush")
		}); at >= 0 {
			waits = append(waits, step(n, n.Operations[at]))
		}
	}
	if more := len(waits) - mostWaits; more > 0 {
		waits = append(waits[:mostWaits], fmt.Sprintf("and %d more", more))
	}
	return waits
}

// closing finds the nodes that have waited long for a region to close. A report does not say which peers are in
// the region, so the finding points to those that are absent.
func (v *View) closing() (findings []Finding) {
	absent := v.absentNodes()
	for i := range v.Nodes {
		n := &v.Nodes[i]
		at := slices.IndexFunc(n.Operations, func(op inspect.Operation) bool { return op.Kind == "close" && op.AgeSeconds >= longWaitSeconds })
		if at < 0 {
			continue
		}
		op := n.Operations[at]
		f := newFinding("closing", []*inspect.Node{n}, fmt.Sprintf("%s has waited %s to close a region of %s, which a peer is in the middle of accessing",
			name(n), age(op.AgeSeconds), size(float64(op.Bytes))))
		for _, other := range absent {
			if len(f.Waits) < mostWaits && slices.ContainsFunc(n.Peers, func(p inspect.Peer) bool { return p.ID == other.ID }) {
				f.Waits = append(f.Waits, fmt.Sprintf("it may be %s, which is %s", name(&other), other.State))
			}
		}
		findings = append(findings, f)
	}
	return findings
}

// fullPools finds the nodes whose Alloc and Take are about to fail. Idle memory is no obstacle to those.
func (v *View) fullPools() (findings []Finding) {
	for i := range v.Nodes {
		n, m := &v.Nodes[i], v.Nodes[i].Memory
		if m == nil {
			continue
		}
		used := m.PoolBytes - m.IdleBytes
		if used <= 0 || float64(used) < nearlyFull*float64(m.PoolLimit) {
			continue
		}
		holders := fmt.Sprintf("its peers hold %s, and its own program %s", size(float64(m.LentBytes)), size(float64(used-m.LentBytes)))
		switch m.LentBytes {
		case 0:
			holders = "its own program holds all of that"
		case used:
			holders = "its peers hold all of that"
		}
		findings = append(findings, newFinding("pool", []*inspect.Node{n}, fmt.Sprintf("%s uses %s of its pool's %s (SENNIT_POOL): %s",
			name(n), size(float64(used)), size(float64(m.PoolLimit)), holders)))
	}
	return findings
}
