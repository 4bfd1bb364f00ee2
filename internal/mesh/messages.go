package mesh

import (
	"net/netip"

	"github.com/sennit-go/sennit/internal/base/process"
)

// Two nodes can have one session after another, so each side numbers its own. A link joins a
// session only if both session numbers match.

// A request is the dialler's last word in the handshake.
type request struct {
	Mine  uint64 `json:"mine"`
	Yours uint64 `json:"yours,omitempty"` // 0 asks for a new session
	Kind  kind   `json:"kind,omitempty"`
	// Of two links for the same place on one path, the one with the higher generation stays.
	Generation uint64     `json:"generation,omitempty"`
	From       netip.Addr `json:"from,omitzero"`
	To         netip.Addr `json:"to,omitzero"`
	Port       uint16     `json:"port,omitempty"` // that the dialler's socket has
	NoShm      string     `json:"no_shm,omitempty"`
	About      about      `json:"about"`
}

// A kind is what a socket is for.
type kind string

const (
	kindData  kind = ""
	kindProbe kind = "probe"
	kindExit  kind = "exit"
	kindWhere kind = "where" // only the verdict is wanted, for its At
)

// A verdict is the acceptor's.
type verdict struct {
	Status     string `json:"status"`
	Reason     string `json:"reason,omitempty"`
	Mine       uint64 `json:"mine,omitempty"`
	Generation uint64 `json:"generation,omitempty"`
	Received   uint64 `json:"received,omitempty"` // with statusClosed: its count of Eager frames
	// At is the acceptor's own end of the connection. It is left out if the dialler's port has changed
	// on the way, as it does at a proxy.
	At    netip.AddrPort `json:"at,omitzero"`
	About about          `json:"about"`
}

const (
	statusOK       = "ok"
	statusCrossed  = "crossed"  // the acceptor's own dial, or a newer link, stays
	statusStale    = "stale"    // that session number has been used
	statusLeaving  = "leaving"  // the node takes no new peers
	statusClosed   = "closed"   // that session ended with a goodbye
	statusGone     = "gone"     // that session ended otherwise, or is not known
	statusNoShm    = "no_shm"   // try TCP
	statusProxied  = "proxied"  // an exit socket would prove nothing
	statusRejected = "rejected" // do not try again
)

type about struct {
	Candidates []string         `json:"candidates,omitempty"`
	Process    process.Identity `json:"process,omitzero"`
	// Links is for registered links, by name. A request for a new session has the offers here. The node
	// that grants it puts its one answer here, in its verdicts and in its own later requests.
	Links map[string][]byte `json:"links,omitempty"`
	// RDMA has the sender's RDMA addresses, if it would use them for this session.
	RDMA []byte `json:"rdma,omitempty"`
}

// about repeats this node's answer, as the verdict that first had it may have been lost.
func (p *Peer) about() about {
	said := p.mesh.about()
	if l := p.registered; l != nil && !p.initiator {
		said.Links = map[string][]byte{l.name: l.answer}
	}
	if p.rdma != nil {
		said.RDMA = p.mesh.rdma.Addresses()
	}
	return said
}

func (m *Mesh) about() about { return about{Candidates: m.addr.Candidates, Process: m.process} }

// mostTextBytes is how much of a peer's text goes in an error.
const mostTextBytes = 300
