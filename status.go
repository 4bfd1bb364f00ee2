package sennit

import (
	"cmp"
	"log/slog"
	"time"

	"github.com/sennit-go/sennit/internal/inspect"
	"github.com/sennit-go/sennit/internal/proto"
)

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
		Listen: n.HostPort(), UptimeSeconds: uptime.Seconds(), BufferLimit: stats.BufferLimit,
		PeersLost: stats.Peers[Lost], PeersClosed: stats.Peers[Closed],
		Traffic: inspect.Traffic{
			MessagesSent: stats.MessagesSent, MessagesReceived: stats.MessagesReceived,
			BytesSent: stats.BytesSent, BytesReceived: stats.BytesReceived,
			Resumes: stats.Resumes, BufferedBytes: stats.BufferedBytes,
		},
	}
	r.Operations, r.OperationsOmitted = n.operations()
	peers := n.Peers()
	if len(peers) > inspect.MostPeers {
		r.PeersOmitted, peers = len(peers)-inspect.MostPeers, ailingFirst(peers)[:inspect.MostPeers]
	}
	for _, p := range peers {
		r.Peers = append(r.Peers, p.report())
	}
	return r
}

// operations holds up the node while it looks at every operation that is under way.
func (n *Node) operations() (list []inspect.Operation, omitted int) {
	n.mesh.Lock()
	defer n.mesh.Unlock()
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

func ailingFirst(peers []*Peer) []*Peer {
	var well, ailing []*Peer
	for _, p := range peers {
		if p.Health() == Alive {
			well = append(well, p)
		} else {
			ailing = append(ailing, p)
		}
	}
	return append(ailing, well...)
}

func (p *Peer) report() inspect.Peer {
	stats := p.Stats()
	r := inspect.Peer{
		ID: p.ID(), Health: p.Health().String(), Transport: stats.Transport, Encrypted: stats.Encrypted, TLS: stats.TLS,
		Traffic: inspect.Traffic{
			MessagesSent: stats.MessagesSent, MessagesReceived: stats.MessagesReceived,
			BytesSent: stats.BytesSent, BytesReceived: stats.BytesReceived,
			Resumes: stats.Resumes, BufferedBytes: stats.BufferedBytes,
		},
	}
	switch stats.Transport {
	case "self":
		r.Why = "it is this node"
	case "shm":
		r.Why = "same host"
	default:
		r.Why = "no shared memory: " + cmp.Or(stats.Fallback, "the connection began over TCP")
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
