package mesh

import (
	"github.com/sennit-go/sennit/internal/wire"
)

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
