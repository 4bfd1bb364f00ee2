package node

import (
	"cmp"
	"log/slog"
	"slices"
	"time"

	"github.com/sennit-go/sennit/internal/inspect"
	"github.com/sennit-go/sennit/internal/mesh"
	"github.com/sennit-go/sennit/internal/progress"
	"github.com/sennit-go/sennit/internal/proto"
)

// PeerStats are a peer's figures at one moment.
type PeerStats struct {
	mesh.Report
	proto.Stats
	BufferedBytes int
}

// Stats are a node's figures at one moment.
type Stats struct {
	mesh.Totals
	progress.Counters
	BufferedBytes, BufferLimit, Pending int
	Memory                              proto.MemoryStats
}

func (p *Peer) Stats() PeerStats {
	p.node.lock.Lock()
	defer p.node.lock.Unlock()
	return PeerStats{p.peer.Report(), p.session.Stats(), p.session.Buffered()}
}

func (n *Node) Stats() Stats {
	n.lock.Lock()
	defer n.lock.Unlock()
	return Stats{n.mesh.Totals(), n.engine.Counters(), n.core.Buffered(), n.mesh.Limit(), n.core.PendingCount(), n.core.MemoryStats()}
}

// The rest of this file runs without the lock, on the status server's goroutines, and takes it as it needs.

func traffic(counts proto.Stats, resumes uint64, bufferedBytes int) inspect.Traffic {
	return inspect.Traffic{
		MessagesSent: counts.MessagesSent, MessagesReceived: counts.MessagesReceived,
		BytesSent: counts.BytesSent, BytesReceived: counts.BytesReceived, Resumes: resumes, BufferedBytes: bufferedBytes,
	}
}

// serveStatus answers "sennit status". It cannot fail the node, which works as well unseen.
func (n *Node) serveStatus(log *slog.Logger) {
	if !inspect.Supported {
		return
	}
	began := time.Now()
	var err error
	n.status, err = inspect.Serve(n.ID(), func() inspect.Node { return n.report(time.Since(began)) })
	if err != nil && log != nil {
		log.Warn("sennit status will not see this node", "error", err)
	}
}

func (n *Node) report(uptime time.Duration) inspect.Node {
	stats := n.Stats()
	r := inspect.Node{
		Label: n.label.get(), Listen: n.HostPort(), UptimeSeconds: uptime.Seconds(), BufferLimit: stats.BufferLimit,
		PeersLost: stats.Peers[Lost], PeersClosed: stats.Peers[Closed],
		Traffic: traffic(stats.Stats, stats.Resumes, stats.BufferedBytes),
	}
	r.Operations, r.OperationsOmitted = n.operations()
	n.addUnreceived(&r)
	r.Memory = n.memoryReport()
	peers := n.Peers()
	if len(peers) > inspect.MostPeers {
		slices.SortStableFunc(peers, unhealthyFirst)
		r.PeersOmitted, peers = len(peers)-inspect.MostPeers, peers[:inspect.MostPeers]
	}
	for _, p := range peers {
		r.Peers = append(r.Peers, p.report())
	}
	return r
}

// operations holds up the node while it looks at every operation that is under way.
func (n *Node) operations() (list []inspect.Operation, omitted int) {
	n.lock.Lock()
	defer n.lock.Unlock()
	var sessions []*proto.Session
	for _, p := range n.mesh.Peers() {
		sessions = append(sessions, p.Session)
	}
	for _, p := range n.core.ListPending(sessions, inspect.MostOperations) {
		op := inspect.Operation{
			Kind: p.Kind, State: p.State, Space: p.Space, Tag: p.Tag, Ignore: p.Ignore,
			Bytes: p.Len, AgeSeconds: p.Age.Seconds(), Awaited: p.Awaited,
		}
		if p.Session != nil {
			op.Peer = new(peerOf(p.Session).ID())
		}
		list = append(list, op)
	}
	return list, n.core.PendingCount() - len(list)
}

// memoryReport holds up the node while it looks at every region. It gives nil if there is nothing to tell.
func (n *Node) memoryReport() *inspect.Memory {
	n.lock.Lock()
	s, regions := n.core.MemoryStats(), n.core.ListRegions()
	n.lock.Unlock()
	if s == (proto.MemoryStats{PoolLimit: s.PoolLimit}) {
		return nil
	}
	m := &inspect.Memory{
		PoolBytes: s.PoolBytes, PoolLimit: s.PoolLimit, IdleBytes: s.IdleBytes, LentBytes: s.LentBytes, MappedBytes: s.MappedBytes,
		Buffers: s.Buffers, BufferBytes: s.BufferBytes, HandedOver: s.HandedOver, CopiedOnce: s.CopiedOnce,
		RegionBytes: s.RegionBytes, Remotes: s.Remotes,
	}
	for _, closing := range []bool{true, false} { // those that are closing are the last to be left out
		for _, r := range regions {
			if r.Closing == closing && len(m.Regions) < inspect.MostRegions {
				m.Regions = append(m.Regions, inspect.Region{
					Number: r.Number, Bytes: r.Bytes, Writable: r.Writable, InBuffer: r.Shared, Closing: r.Closing, Peers: r.Peers, DirectPeers: r.DirectPeers,
					Holders: n.holders(r),
				})
			}
		}
	}
	m.RegionsOmitted = len(regions) - len(m.Regions)
	return m
}

func (n *Node) holders(r proto.RegionInfo) (list []inspect.Holder) {
	if !r.Closing {
		return nil
	}
	n.lock.Lock()
	defer n.lock.Unlock()
	for _, peer := range n.core.RegionHolders(r.Number, inspect.MostHolders) {
		list = append(list, inspect.Holder{Peer: peer})
	}
	return list
}

// unhealthyFirst puts a peer that is not Alive before one that is, and keeps the order otherwise.
func unhealthyFirst(a, b *Peer) int {
	return cmp.Compare(min(b.Health(), Stalled), min(a.Health(), Stalled))
}

func (p *Peer) report() inspect.Peer {
	stats := p.Stats()
	r := inspect.Peer{
		ID: p.ID(), Label: p.label.get(), Health: p.Health().String(), Transport: stats.Transport, Encrypted: stats.Encrypted, TLS: stats.TLS,
		Traffic: traffic(stats.Stats, stats.Resumes, stats.BufferedBytes),
	}
	switch stats.Transport {
	case "self":
		r.Why = "it is this node"
	case "shm":
		r.Why = "same host"
	default:
		r.Why = "no shared memory: " + cmp.Or(stats.NoShm, "the connection began over TCP")
	}
	for _, l := range stats.Links {
		r.Links = append(r.Links, inspect.Link{Local: l.Local, Remote: l.Remote, BytesSent: l.BytesSent, BytesReceived: l.BytesReceived})
	}
	for _, attempt := range stats.Tried {
		if attempt.Err != nil {
			r.Failed = append(r.Failed, inspect.Attempt{Addr: attempt.Addr, Error: attempt.Err.Error()})
		}
	}
	return r
}
