package mesh

import (
	"slices"

	"github.com/sennit-go/sennit/internal/errs"
	"github.com/sennit-go/sennit/internal/mesh/liveness"
	"github.com/sennit-go/sennit/internal/proto"
	"github.com/sennit-go/sennit/link"
)

// LinkReport describes one link.
type LinkReport struct {
	link.Traffic
	Local, Remote string
	Rate          float64
}

// Report describes how a peer is connected.
type Report struct {
	Transport string
	NoShm     string
	TLS       bool
	Encrypted bool
	Resumes   uint64
	Links     []LinkReport
	Tried     []errs.Attempt
}

// Report needs the lock.
func (p *Peer) Report() Report {
	r := Report{Transport: "shm", NoShm: p.noShm, Tried: slices.Clone(p.tried)}
	switch {
	case p.registered != nil:
		r.Transport = p.registered.name
		if p.registered.working() {
			r.Links = []LinkReport{{Traffic: p.registered.Traffic()}}
		}
	case p.tcp != nil:
		r.Transport, r.TLS, r.Encrypted, r.Resumes = "tcp", p.mesh.local.TLS != nil, p.tcp.encryptionState == allEncrypted, p.tcp.resumes
		for _, pa := range p.tcp.paths {
			if l := pa.data; l != nil {
				r.Links = append(r.Links, LinkReport{l.Traffic(), l.ends.local.String(), l.ends.remote.String(), l.Rate()})
			}
		}
		p.reportRDMA(&r)
	case p.ID == p.mesh.local.ID:
		r.Transport = "self"
	}
	if p.ring != nil && !p.isGone() {
		r.Links = []LinkReport{{Traffic: p.ring.Traffic()}}
	}
	return r
}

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
	if p.tcp != nil && p.registered == nil {
		t.Resumes += p.tcp.resumes
	}
	if p.rdma != nil {
		t.Resumes += p.rdma.Breaks()
	}
	if p.published {
		t.Peers[p.Health()]++
	}
}

// Totals covers every peer that the node has had. It needs the lock.
func (m *Mesh) Totals() Totals {
	totals := m.departures.totals
	for p := m.peerList.Front(); p != nil; p = p.inMesh.Next() {
		totals.add(p)
	}
	return totals
}
