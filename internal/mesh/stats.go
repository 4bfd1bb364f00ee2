package mesh

import (
	"slices"

	"github.com/sennit-go/sennit/internal/errs"
	"github.com/sennit-go/sennit/internal/proto"
)

// LinkReport describes one link.
type LinkReport struct {
	proto.LinkStats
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
	r := Report{Transport: "tcp", NoShm: p.noShm, TLS: p.mesh.local.TLS != nil && !p.shared, Encrypted: p.encrypted, Resumes: p.resumes, Tried: slices.Clone(p.tried)}
	if p.ID == p.mesh.local.ID {
		r.Transport = "self"
	} else if p.shared {
		r.Transport = "shm"
	}
	if p.ring != nil && !p.isGone() {
		r.Links = append(r.Links, LinkReport{LinkStats: p.ring.link.Stats()})
	}
	for _, pa := range p.paths {
		if l := pa.data; l != nil {
			r.Links = append(r.Links, LinkReport{l.link.Stats(), l.ends.local.String(), l.ends.remote.String(), l.link.Rate()})
		}
	}
	return r
}
