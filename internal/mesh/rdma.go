package mesh

import (
	"bytes"
	"errors"
	"strings"

	"github.com/sennit-go/sennit/internal/links/rdma"
	"github.com/sennit-go/sennit/internal/links/rdma/nic"
	"github.com/sennit-go/sennit/internal/progress"
	"github.com/sennit-go/sennit/internal/settings"
)

// RDMA is not a session's only link, as a registered one is. It joins the channel of a session that was
// made over TCP, so the two ends need not agree on whether there is any.

var errNoDriver = errors.New(`SENNIT_TRANSPORTS (or Config.Transports) names rdma, but this program does not import "github.com/sennit-go/sennit/rdma"`)

// allowRDMA opens nothing: that waits for the first peer that is not reached by shared memory.
func (m *Mesh) allowRDMA(options Options) error {
	driver := options.RDMA
	if driver == nil && options.Network == nil {
		driver = nic.System
	}
	named := m.settings.RDMA == settings.RDMANamed
	if driver == nil && named {
		return errNoDriver
	} else if driver != nil && m.settings.RDMA != settings.RDMAOff {
		m.rdma = rdma.NewHub((*hubOwner)(m), driver, m.log, named)
	}
	return nil
}

// openRDMA must be called without the lock.
func (m *Mesh) openRDMA() {
	if m.rdma == nil {
		return
	}
	m.Lock()
	wanted := !m.smallRings
	m.Unlock()
	if wanted {
		m.rdma.Open()
	}
}

// offerRDMA gives nil unless a device is open.
func (m *Mesh) offerRDMA() []byte {
	if m.rdma == nil {
		return nil
	}
	return m.rdma.Addresses()
}

func (m *Mesh) closeRDMA() {
	if m.rdma != nil {
		m.Lock()
		defer m.Unlock()
		m.rdma.Close()
	}
}

// attachTCP gives the session the channel of its paths, with RDMA if both nodes have that.
func (p *Peer) attachTCP(told about) {
	m := p.mesh
	if len(told.RDMA) == 0 || m.offerRDMA() == nil {
		p.Session.Attach(p.tcp.channel)
		return
	}
	leads := bytes.Compare(m.local.ID[:], p.ID[:]) < 0
	p.rdma = m.rdma.NewConn(p.tcp.channel, p.Session.Port(), rdma.Peer{Name: p.ID.String(), Addresses: told.RDMA, Follows: leads, Changed: p.chooseHint})
	p.Session.Attach(p.rdma)
}

func (p *Peer) usesRDMA() bool { return p.rdma != nil && p.rdma.Primary() != nil }

// whyNotRDMA is empty if RDMA works at its best, or if this node has not asked for it and has none.
func (p *Peer) whyNotRDMA() string {
	switch m := p.mesh; {
	case p.isGone():
		return ""
	case p.rdma != nil:
		return p.rdma.Hindrance()
	case m.settings.RDMA != settings.RDMANamed:
		return ""
	case m.rdma.Absent() != nil:
		return "no RDMA: " + m.rdma.Absent().Error()
	}
	return "no RDMA: the peer offered none (see sennit info there)"
}

// reportRDMA lists the rails before the sockets.
func (p *Peer) reportRDMA(r *Report) {
	if why := p.whyNotRDMA(); why != "" {
		r.NoShm = strings.TrimPrefix(r.NoShm+"; "+strings.ReplaceAll(why, "\n", "; "), "; ")
	}
	if p.rdma == nil {
		return
	}
	var rails []LinkReport
	for _, each := range p.rdma.Rails() {
		rails = append(rails, LinkReport{Traffic: each.Traffic, Local: each.Local, Remote: each.Remote})
	}
	if len(rails) > 0 {
		r.Transport = "rdma"
	}
	r.Links, r.Encrypted, r.Resumes = append(rails, r.Links...), false, r.Resumes+p.rdma.Breaks()
}

// hubOwner is a mesh as its RDMA devices see it.
type hubOwner Mesh

func (m *hubOwner) Add(source progress.Source) rdma.Host {
	slot := m.Engine.Add(source)
	return host{slot, func(error) { slot.Remove(func() {}) }}
}

func (m *hubOwner) Go(work, then func()) {
	m.running.Go(func() {
		work()
		m.Lock()
		defer m.Unlock()
		then()
	})
}
