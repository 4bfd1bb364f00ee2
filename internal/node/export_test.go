package node

import "github.com/sennit-go/sennit/internal/inspect"

// Status gives what the node would tell "sennit status". A simulated one has no socket for that.
func (n *Node) Status() inspect.Node { return n.report(0) }
