package mesh

import (
	"slices"

	"github.com/sennit-go/sennit/internal/errs"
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
	r := Report{Transport: "tcp", NoShm: p.noShm, TLS: p.mesh.local.TLS != nil && !p.shared, Encrypted: p.encrypted, Resumes: p.resumes, Tried: slices.Clone(p.tried)}
	if p.ID == p.mesh.local.ID {
		r.Transport = "self"
	} else if p.shared {
		r.Transport = "shm"
	}
	if p.ring != nil && !p.isGone() {
		r.Links = append(r.Links, LinkReport{Traffic: p.ring.Traffic()})
	}
	for _, pa := range p.paths {
		if l := pa.data; l != nil {
			r.Links = append(r.Links, LinkReport{l.Traffic(), l.ends.local.String(), l.ends.remote.String(), l.Rate()})
		}
	}
	return r
}
