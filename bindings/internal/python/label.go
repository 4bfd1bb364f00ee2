//go:build cgo

package python

import inner "github.com/sennit-go/sennit/internal/node"

// A labelled is a node or a peer, which can have a role and a name in "sennit status".
type labelled interface{ label(*command) reply }

func (n *node) label(c *command) reply {
	n.inner().SetLabel(string(c.buffers[0]), string(c.buffers[1]))
	return reply{}
}

func (p *peer) label(c *command) reply {
	(*inner.Peer)(p.Peer).SetLabel(string(c.buffers[0]), string(c.buffers[1]))
	return reply{}
}
