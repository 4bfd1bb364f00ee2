package diagnose

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/sennit-go/sennit/internal/inspect"
	"github.com/sennit-go/sennit/internal/wire"
)

// nearlyFull is the part of its limit that a pool must have in use to be reported.
const nearlyFull = 0.9

// onRegion reports whether op is sure to be on a region. A remote's flush looks like any other flush.
func onRegion(op inspect.Operation) bool {
	return slices.Contains([]string{"open", "put", "get", "atomic", "close"}, op.Kind)
}

// closing finds the nodes that have waited long for a region to close, and the peers that they wait for.
func (v *View) closing(absent []*inspect.Node) (findings []Finding) {
	states := map[wire.ID]inspect.State{}
	for _, n := range absent {
		states[n.ID] = n.State
	}
	for i := range v.Nodes {
		n := &v.Nodes[i]
		at := slices.IndexFunc(n.Operations, func(op inspect.Operation) bool { return op.Kind == "close" && op.AgeSeconds >= longWaitSeconds })
		if at < 0 {
			continue
		}
		op := n.Operations[at]
		f := newFinding("closing", []*inspect.Node{n}, fmt.Sprintf("%s has waited %s to close a region of %s, which a peer is in the middle of accessing",
			name(n), age(op.AgeSeconds), size(float64(op.Bytes))))
		var holders []inspect.Holder
		for _, r := range cmp.Or(n.Memory, new(inspect.Memory)).Regions {
			holders = append(holders, r.Holders...)
		}
		f.Waits = spellOut(gather(holders, func(h inspect.Holder) wire.ID { return h.Peer }), func(same []inspect.Holder) string {
			h := same[0]
			return "it waits for " + peerName(n, h.Peer, h.Rank) + either(states[h.Peer] != "", ", which is "+string(states[h.Peer]), "")
		})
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
