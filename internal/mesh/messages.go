package mesh

import (
	"net/netip"
	"strings"
	"unicode"

	"github.com/sennit-go/sennit/internal/process"
	"github.com/sennit-go/sennit/internal/wire"
)

// Two nodes can have one session after another, so each side numbers its own: the tag. A link
// joins a session only if both tags match.

// A request is the dialler's last word in the handshake.
type request struct {
	Mine  uint64 `json:"mine"`
	Yours uint64 `json:"yours,omitempty"` // 0 asks for a new session
	Probe bool   `json:"probe,omitempty"`
	// Of two links for the same place on one path, the one with the higher generation stays.
	Generation uint64     `json:"generation,omitempty"`
	From       netip.Addr `json:"from,omitzero"`
	To         netip.Addr `json:"to,omitzero"`
	NoShm      string     `json:"no_shm,omitempty"`
	About      about      `json:"about"`
}

// A verdict is the acceptor's.
type verdict struct {
	Status     string `json:"status"`
	Reason     string `json:"reason,omitempty"`
	Mine       uint64 `json:"mine,omitempty"`
	Generation uint64 `json:"generation,omitempty"`
	Received   uint64 `json:"received,omitempty"` // with statusClosed: its count of Eager frames
	About      about  `json:"about"`
}

const (
	statusOK       = "ok"
	statusCrossed  = "crossed"  // the acceptor's own dial, or a newer link, stays
	statusStale    = "stale"    // that tag has been used
	statusLeaving  = "leaving"  // the node takes no new peers
	statusClosed   = "closed"   // that session ended with a goodbye
	statusGone     = "gone"     // that session ended otherwise, or is not known
	statusNoShm    = "no_shm"   // try TCP
	statusRejected = "rejected" // do not try again
)

type about struct {
	Candidates []string         `json:"candidates,omitempty"`
	Process    process.Identity `json:"process,omitzero"`
}

func (m *Mesh) about() about { return about{Candidates: m.addr.Candidates, Process: m.process} }

// printable makes a peer's text safe to put in an error.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return '?'
		}
		return r
	}, text[:min(len(text), 300)])
}

const mostGraves = 4096

// A grave is what a peer is told if it redials a session that is over.
type grave struct {
	localTag, remoteTag uint64
	closed              bool
	received            uint64
	reason              string
	last                *Peer // the latest that the caller could know of
}

// graves keeps the latest grave of each of the last mostGraves peers, and of any others whose
// messages are still waiting.
type graves struct {
	byPeer map[wire.ID]grave
	order  []wire.ID
}

func (g *graves) add(id wire.ID, dug grave) {
	if g.byPeer == nil {
		g.byPeer = map[wire.ID]grave{}
	}
	old, known := g.byPeer[id]
	if dug.last == nil {
		dug.last = old.last
	}
	if !known {
		g.order = append(g.order, id)
	}
	for looks := 0; len(g.order) > mostGraves && looks < 2; looks++ {
		oldest := g.order[0]
		if last := g.byPeer[oldest].last; oldest == id || last != nil && last.Session.Buffered() > 0 {
			g.order = append(g.order, oldest)
		} else {
			delete(g.byPeer, oldest)
		}
		g.order = g.order[1:]
	}
	g.byPeer[id] = dug
}

func (g *graves) verdict(id wire.ID, r *request) verdict {
	switch dug := g.byPeer[id]; {
	case dug.localTag != r.Yours || dug.remoteTag != r.Mine:
		return verdict{Status: statusGone, Reason: "it does not know this connection"}
	case dug.closed:
		return verdict{Status: statusClosed, Received: dug.received}
	default:
		return verdict{Status: statusGone, Reason: dug.reason}
	}
}
