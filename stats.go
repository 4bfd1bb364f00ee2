package sennit

import "github.com/sennit-go/sennit/internal/node"

// PeerStats describe a peer's connection and count its traffic, in all spaces.
type PeerStats struct {
	// Transport is "shm", "tcp", "rdma", the name of a registered link, or "self" for a node's connection to itself.
	Transport string
	// Fallback says why a TCP peer does not use shared memory, and why RDMA is not used or is slowed.
	Fallback string
	// Encrypted says that all its links have been encrypted. See [Config.Encrypt].
	Encrypted bool
	// TLS says that the links use the certificates of [Config.TLS].
	TLS bool
	// Links are those in use now.
	Links []LinkStats
	// Tried lists the addresses that this node's first Dial tried.
	Tried []Attempt

	// MessagesSent and MessagesReceived count messages. One counts as received when it has reached
	// this process.
	MessagesSent, MessagesReceived uint64
	// BytesSent and BytesReceived count their payloads only.
	BytesSent, BytesReceived uint64
	// Announced counts the sends that had to wait for their receive.
	Announced uint64
	// Resumes counts the times that a new link took over after the last one broke, and the RDMA connections that have failed.
	Resumes uint64
	// ResentBytes counts what was written again, on another link.
	ResentBytes uint64
	// BufferedBytes is the peer's part of [NodeStats.BufferedBytes].
	BufferedBytes int
}

// LinkStats describe one pair of shared-memory rings, or one TCP socket.
type LinkStats struct {
	// Local and Remote are a socket's addresses.
	Local, Remote string
	// BytesSent and BytesReceived include headers.
	BytesSent, BytesReceived uint64
	// BytesPerSecond is the speed measured while sending over several links, or else 0.
	BytesPerSecond float64
}

// NodeStats describe a node as a whole.
type NodeStats struct {
	// BufferedBytes is what the node holds now, and BufferLimit is [Config.BufferBytes].
	BufferedBytes, BufferLimit int
	// Parks counts the waits that went to sleep.
	Parks uint64
	// Wakeups counts the times that a link woke the node.
	Wakeups uint64

	// MessagesSent and MessagesReceived add up the [PeerStats] of every peer that the node has had,
	// so they never go down.
	MessagesSent, MessagesReceived uint64
	// BytesSent and BytesReceived are such sums too.
	BytesSent, BytesReceived uint64
	// Announced, Resumes and ResentBytes are such sums too.
	Announced, Resumes, ResentBytes uint64

	// Peers counts the peers by [Health]. For Lost and Closed, that is all that have ever ended so.
	Peers [Closed + 1]int
	// Pending counts the operations under way.
	Pending int

	// Memory describes its buffers and regions.
	Memory MemoryStats
}

// MemoryStats describe a node's buffers and regions.
type MemoryStats struct {
	// PoolBytes is the memory of the buffers that the node has made, and PoolLimit is [Config.PoolBytes]. IdleBytes
	// of it wait for reuse, and LentBytes are with peers. MappedBytes is what the node maps of other nodes' pools.
	PoolBytes, PoolLimit, IdleBytes, LentBytes, MappedBytes int
	// Buffers counts those that the program holds, and BufferBytes adds up their lengths.
	Buffers, BufferBytes int
	// Regions counts those that are not closed, and RegionBytes adds up their lengths. Remotes counts the peers' regions
	// that the node has opened.
	Regions, RegionBytes, Remotes int
	// HandedOver counts the buffers that were given or lent with no copy. CopiedOnce counts the messages that were
	// copied straight from a peer's buffer, or from its GPU.
	HandedOver, CopiedOnce uint64
}

// Stats gives the peer's figures now.
func (p *Peer) Stats() PeerStats {
	s := (*node.Peer)(p).Stats()
	stats := PeerStats{
		Transport: s.Transport, Fallback: s.NoShm, Encrypted: s.Encrypted, TLS: s.TLS, Tried: s.Tried,
		MessagesSent: s.MessagesSent, MessagesReceived: s.MessagesReceived, BytesSent: s.BytesSent, BytesReceived: s.BytesReceived,
		Announced: s.Announced, Resumes: s.Resumes, ResentBytes: s.ResentBytes, BufferedBytes: s.BufferedBytes,
	}
	for _, l := range s.Links {
		stats.Links = append(stats.Links, LinkStats{l.Local, l.Remote, l.BytesSent, l.BytesReceived, l.Rate})
	}
	return stats
}

// Stats gives the node's figures now.
func (n *Node) Stats() NodeStats {
	s := (*node.Node)(n).Stats()
	return NodeStats{
		BufferedBytes: s.BufferedBytes, BufferLimit: s.BufferLimit, Parks: s.Parks, Wakeups: s.Wakeups,
		MessagesSent: s.MessagesSent, MessagesReceived: s.MessagesReceived, BytesSent: s.BytesSent, BytesReceived: s.BytesReceived,
		Announced: s.Announced, Resumes: s.Resumes, ResentBytes: s.ResentBytes, Peers: s.Peers, Pending: s.Pending,
		Memory: MemoryStats(s.Memory),
	}
}
