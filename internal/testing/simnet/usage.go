package simnet

import "slices"

// Usage is what a process has asked of the network so far.
type Usage struct {
	// Messages counts those that its nodes have sent and received, in any space, closed nodes included.
	Messages int
	// Bytes counts what it has written to its sockets and read from them, handshakes and heartbeats included.
	// Rings are left out.
	Bytes int
	// Connections counts the sockets that it has connected or accepted, and Open those that it still has.
	Connections, Open int
	// Calls counts its calls on the sockets that it polls, each of which would be a system call.
	Calls int
}

// Usage takes the locks of the process's nodes.
func (p *Process) Usage() Usage {
	p.net.mu.Lock()
	usage, nodes := p.usage, slices.Clone(p.nodes)
	p.net.mu.Unlock()
	for _, node := range nodes {
		stats := node.Stats()
		usage.Messages += int(stats.MessagesSent + stats.MessagesReceived)
	}
	return usage
}

// adopt gives the process a connection that has been made.
func (p *Process) adopt(e *endpoint) *conn {
	p.usage.Connections++
	p.usage.Open++
	return &conn{e: e}
}
