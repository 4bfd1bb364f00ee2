package proto

import "github.com/sennit-go/sennit/internal/wire"

// RegionHolders gives up to limit of the peers that keep a closing region from being closed.
func (c *Core) RegionHolders(number uint64, limit int) (peers []wire.ID) {
	if r := c.regions.byNumber[number]; r != nil && r.closing {
		for g := r.grants.Front(); g != nil && len(peers) < limit; g = g.inRegion.Next() {
			peers = append(peers, g.session.peer)
		}
	}
	return peers
}
