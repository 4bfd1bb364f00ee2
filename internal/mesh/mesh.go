// Package mesh connects a node to its peers: it listens, dials, runs handshakes, keeps each peer
// supplied with links, and keeps track of its health. All of its state is under the node's lock.
package mesh

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sennit-go/sennit/internal/base/chain"
	"github.com/sennit-go/sennit/internal/base/process"
	"github.com/sennit-go/sennit/internal/errs"
	"github.com/sennit-go/sennit/internal/links/rdma"
	"github.com/sennit-go/sennit/internal/links/rdma/nic"
	"github.com/sennit-go/sennit/internal/links/shm"
	"github.com/sennit-go/sennit/internal/links/tcp"
	"github.com/sennit-go/sennit/internal/mesh/handshake"
	"github.com/sennit-go/sennit/internal/progress"
	"github.com/sennit-go/sennit/internal/proto"
	"github.com/sennit-go/sennit/internal/settings"
	"github.com/sennit-go/sennit/internal/wire"
	"github.com/sennit-go/sennit/internal/wire/address"
)

// ErrNodeClosed is the error for using a node after Close.
var ErrNodeClosed = fmt.Errorf("the node is %w", errs.ErrClosed)

// Options are what tests may change about a node. The zero value is a real one.
type Options struct {
	// Network replaces the host's TCP.
	Network tcp.Network
	// Shm replaces the host's shared memory.
	Shm shm.Network
	// RDMA replaces the host's RDMA devices.
	RDMA nic.Driver
	// NoTimers turns off the hand-over timer and the heartbeat, so that nothing but a wake-up can
	// move a message.
	NoTimers bool
	// Versions replaces the range of protocol versions spoken.
	Versions handshake.Versions
}

// Node is what a mesh uses of the node that owns it.
type Node struct {
	// Locker is the node's lock. Releasing it writes whatever the holder has left to write.
	sync.Locker
	Engine *progress.Engine
	Core   *proto.Core
	// Await waits until op is done or ctx has ended. It needs the lock, and releases it meanwhile.
	Await func(ctx context.Context, op *proto.Op)
	// Adopt is called for each new peer, with the lock held.
	Adopt func(*Peer)
}

// Mesh is a node's connections.
type Mesh struct {
	Node

	settings *settings.Settings
	network  tcp.Network
	shm      shm.Network
	local    handshake.Local
	process  process.Identity
	log      *slog.Logger

	addr      address.Address
	listeners []listener
	tcpShared *tcp.Shared
	rdma      *rdma.Hub // nil unless the node may use RDMA
	noShm     string    // why this node has no shared memory, if it has none

	ctx       context.Context // ends when all peers have gone
	stop      context.CancelFunc
	open      context.Context // ends when Close is called
	shut      context.CancelFunc
	running   sync.WaitGroup
	finishing atomic.Bool
	finished  chan struct{}
	rejected  atomic.Pointer[rejection]

	peers      map[wire.ID]*Peer
	peerList   chain.List[Peer]
	pending    map[wire.ID]*pendingSession
	numbers    uint64
	departures departures
	backlog    backlog
	dialled    chain.List[tcpOutgoing]
	groups     beatGroups
	lateness   time.Duration // of the last beat
	lastExits  []tcp.Socket  // that end with a FIN, once the node has closed
	arrivals   arrivals
	watchers   chain.List[Watcher]
	closeErr   error
	smallRings bool
}

// New starts a node that listens at listen, unless that is empty.
func New(node Node, listen string, set *settings.Settings, log *slog.Logger, options Options) (*Mesh, error) {
	m := &Mesh{
		settings: set,
		network:  options.Network,
		shm:      options.Shm,
		log:      log,
		Node:     node,
		finished: make(chan struct{}),
		peers:    map[wire.ID]*Peer{},
		pending:  map[wire.ID]*pendingSession{},
	}
	switch {
	case !set.Shm:
		m.noShm = "SENNIT_TRANSPORTS leaves out shm"
	case m.shm == nil && (!shm.Supported || m.network != nil):
		m.noShm = "shared memory needs Linux"
	}
	if m.noShm != "" && !set.TCP {
		return nil, fmt.Errorf("SENNIT_TRANSPORTS allows only shm, but %s", m.noShm)
	}
	if m.network == nil {
		m.network, m.process = tcp.System{}, process.Self()
	}
	if m.shm == nil {
		m.shm = shm.System{}
	}
	if log == nil {
		m.log = slog.New(slog.DiscardHandler)
	}
	if err := m.allowRDMA(options); err != nil {
		return nil, err
	}
	m.local = handshake.Local{Versions: options.Versions, Secret: set.Secret, TLS: set.TLS, Encrypt: set.Encrypt, Random: m.network.Random}
	if m.local.Versions == (handshake.Versions{}) {
		m.local.Versions = handshake.Spoken
	}
	m.network.Random(m.local.ID[:])
	m.addr.ID = m.local.ID

	if listen != "" {
		if err := m.listen(listen); err != nil {
			m.closeListeners()
			return nil, err
		}
	}
	began := time.Now()
	m.tcpShared = &tcp.Shared{Now: func() time.Duration { return time.Since(began) + 1 }, Borrows: m.settings.Progress == settings.ProgressBlock}
	m.ctx, m.stop = context.WithCancel(context.Background())
	m.open, m.shut = context.WithCancel(m.ctx)
	m.arrivals.signal = make(chan struct{}, 1)
	if !options.NoTimers {
		m.running.Go(m.beatLoop)
	}
	return m, nil
}

// Start begins accepting connections.
func (m *Mesh) Start() {
	for _, l := range m.listeners {
		m.running.Go(func() { m.acceptLoop(l) })
	}
}

// ID gives the node's identity.
func (m *Mesh) ID() wire.ID { return m.local.ID }

// SharesMemory reports whether the node may use shared memory.
func (m *Mesh) SharesMemory() bool { return m.noShm == "" }

// Addr gives the node's address.
func (m *Mesh) Addr() string { return m.addr.String() }

// Limit gives the node's buffer budget.
func (m *Mesh) Limit() int { return m.settings.BufferBytes }

// LostAfter gives how long a peer may be unreachable.
func (m *Mesh) LostAfter() time.Duration { return m.settings.LostAfter }

// StallLimit gives how long a peer may be stalled, or zero for no limit.
func (m *Mesh) StallLimit() time.Duration { return m.settings.StallLimit }

// Find gives the latest peer with this identity, or nil if it is not remembered. It needs the lock.
func (m *Mesh) Find(id wire.ID) *Peer {
	if p := m.peers[id]; p != nil && p.published {
		return p
	}
	return m.departures.tombstones.byPeer[id].last
}

func (m *Mesh) closing() bool { return m.open.Err() != nil }

// Peers lists the peers that the caller has been told of and that have not ended. It needs the lock.
func (m *Mesh) Peers() []*Peer {
	var found []*Peer
	for _, p := range m.allPeers() {
		if p.published && p.Session.Err() == nil {
			found = append(found, p)
		}
	}
	return found
}

func (m *Mesh) allPeers() []*Peer {
	var all []*Peer
	for p := m.peerList.Front(); p != nil; p = p.inMesh.Next() {
		all = append(all, p)
	}
	return all
}

// Close closes every peer, then frees everything. The listeners stay open until the peers have
// gone, so that a link that breaks during the exchange can be redialled.
func (m *Mesh) Close(ctx context.Context) error {
	m.Lock()
	m.shut()
	peers := m.allPeers()
	for i, p := range peers {
		p.Session.StartClose()
		if (i+1)%batchPeers == 0 {
			m.Unlock()
			m.Lock()
		}
	}
	m.Unlock()
	for _, p := range peers {
		p.awaitGone(ctx)
	}
	if !m.finishing.Swap(true) {
		m.finish()
		close(m.finished)
	}
	<-m.finished
	return m.closeErr
}

func (m *Mesh) finish() {
	m.Lock()
	m.closeErr = m.departures.takeLosses()
	m.Core.Close(ErrNodeClosed)
	m.arrivals.peers, *m.tcpShared = nil, tcp.Shared{Now: m.tcpShared.Now}
	m.stop()
	m.backlog.clear()
	m.Unlock()
	m.closeListeners()
	m.running.Wait()
	m.closeRDMA()
	for _, socket := range m.lastExits {
		socket.Close(false)
		socket.Wait()
	}
	m.lastExits = nil
}

// HasSession reports whether there is a session with id, even one that is yet to be published. It needs the lock.
func (m *Mesh) HasSession(id wire.ID) bool { return m.peers[id] != nil }
