package mesh

import (
	"github.com/sennit-go/sennit/internal/mesh/liveness"
	"github.com/sennit-go/sennit/internal/proto"
)

// Totals add up the counts of several peers.
type Totals struct {
	proto.Stats
	Resumes uint64
	Peers   [liveness.Closed + 1]int // by health, of those that the caller was told of
}

func (t *Totals) add(p *Peer) {
	counts := p.Session.Stats()
	t.MessagesSent += counts.MessagesSent
	t.MessagesReceived += counts.MessagesReceived
	t.BytesSent += counts.BytesSent
	t.BytesReceived += counts.BytesReceived
	t.Announced += counts.Announced
	t.ResentBytes += counts.ResentBytes
	t.Resumes += p.resumes
	if p.announced {
		t.Peers[p.Health()]++
	}
}

// Totals covers every peer that the node has had. It needs the lock.
func (m *Mesh) Totals() Totals {
	totals := m.departed
	for p := m.peerList.Front(); p != nil; p = p.inMesh.Next() {
		totals.add(p)
	}
	return totals
}
