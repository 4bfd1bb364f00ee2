package sennit

import "github.com/sennit-go/sennit/internal/inspect"

// StatusOf gives what a node would tell "sennit status". A simulated one has no socket for that.
func StatusOf(n *Node) inspect.Node { return n.report(0) }
