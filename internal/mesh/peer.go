package mesh

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/sennit-go/sennit/internal/base/chain"
	"github.com/sennit-go/sennit/internal/base/process"
	"github.com/sennit-go/sennit/internal/errs"
	"github.com/sennit-go/sennit/internal/links/rdma"
	"github.com/sennit-go/sennit/internal/mesh/liveness"
	"github.com/sennit-go/sennit/internal/progress"
	"github.com/sennit-go/sennit/internal/proto"
	"github.com/sennit-go/sennit/internal/wire"
)

// Peer is a session, with the links that carry it and the means to make more.
type Peer struct {
	ID      wire.ID
	Session *proto.Session
	// Hint is the link that a caller who waits for this peer should poll, or nil.
	Hint *progress.Slot

	mesh                      *Mesh
	localNumber, remoteNumber uint64
	initiator                 bool // this node's dial made the session, so it looks after the paths
	origin                    origin
	noShm                     string
	process                   process.Identity // zero unless it is on this host, and visible
	tried                     []errs.Attempt

	// A session has a ring or paths. With a registered link, its paths carry no frames.
	ring       *ringLink
	tcp        *pathSet
	registered *registeredLink
	rdma       *rdma.Conn // beside its paths, if both nodes would use RDMA

	watch    liveness.Watch
	health   atomic.Int32
	quiet    int // beats since its process was last heard
	lingered int // beats

	dialed    bool // we have told the peer that we called Dial
	accepted  bool // it has told us
	published bool
	told      bool // its losses have been reported, or counted for the node's Close
	counted   bool // among the losses that are not named
	done      chan struct{}
	gone      chan struct{}
	ctx       context.Context // ends when gone
	cancel    context.CancelFunc
	inMesh    chain.Link[Peer]
	group     *beatGroup
	inGroup   chain.Link[Peer]
}

// newPeer starts a session, which has no channel yet.
func (m *Mesh) newPeer(id wire.ID, remoteNumber uint64, told about, over transport) *Peer {
	p := &Peer{
		ID: id, mesh: m, remoteNumber: remoteNumber,
		watch: liveness.Watch{LostAfter: m.settings.LostAfter, StallLimit: m.settings.StallLimit},
		done:  make(chan struct{}), gone: make(chan struct{}),
	}
	if f := m.pending[id]; f != nil {
		p.localNumber, f.peer = f.number, p
		m.endPending(f)
	} else {
		p.localNumber = m.nextNumber()
	}
	p.ctx, p.cancel = context.WithCancel(m.ctx)
	p.Session = m.Core.NewSession(id, (*events)(p))
	if over == overTCP {
		p.tcp = newPathSet(p, told.Candidates)
	}
	if told.Process.Visible() {
		p.process = told.Process
	}
	m.groups.add(p)
	m.peers[id] = p
	m.peerList.Push(&p.inMesh, p)
	m.Adopt(p)
	return p
}

// setInitiator records that this node's dial made the session.
func (p *Peer) setInitiator(from origin) {
	p.initiator, p.origin, p.noShm = true, from, from.noShm
	if from.at.IsValid() {
		p.tcp.target(from.at.String()).prove(from.exact)
	}
}

// Health needs no lock.
func (p *Peer) Health() liveness.Health { return liveness.Health(p.health.Load()) }

// Done is closed when the session has ended. It needs no lock.
func (p *Peer) Done() <-chan struct{} { return p.done }

func (p *Peer) isGone() bool { return p.ctx.Err() != nil }

func (p *Peer) setHealth(health liveness.Health) {
	if old := p.Health(); old != health && old != liveness.Lost && old != liveness.Closed {
		p.health.Store(int32(health))
		if p.published {
			p.mesh.publish(Event{Peer: p, Health: health})
		}
	}
}

// publishArrival makes the peer known to watchers. Until a Dial has returned it, on either side, it may
// be the remains of one that was cancelled.
func (p *Peer) publishArrival() {
	if !p.published {
		p.Session.TakeOver()
		p.published = true
		p.mesh.publish(Event{Peer: p, Health: p.Health(), Arrived: true})
	}
}

// lose ends the session on evidence that the peer has gone. What has arrived is read first: it may
// end with a goodbye.
func (p *Peer) lose(evidence error) { p.end(&errs.LostError{Peer: p.ID, Cause: evidence}) }

// loseExited is lose for evidence that the peer's process, or its node, no longer exists.
func (p *Peer) loseExited(evidence error) {
	p.end(&errs.LostError{Peer: p.ID, Cause: evidence, Proven: true})
}

func (p *Peer) end(lost *errs.LostError) {
	p.drain()
	if l := p.registered; l != nil && l.err != nil && !lost.Proven {
		lost.Cause = l.err // whatever else has gone wrong since follows from it
	}
	p.Session.Abort(lost)
}

func (p *Peer) drain() {
	if p.ring != nil {
		p.ring.Drain()
	}
	if p.registered.working() {
		p.registered.Drain()
	}
	if p.rdma != nil {
		p.rdma.Drain()
	}
	if p.tcp != nil {
		p.tcp.drain()
	}
}

// Close runs the close exchange. Call it without the lock.
func (p *Peer) Close(ctx context.Context) error {
	m := p.mesh
	m.Lock()
	p.Session.StartClose()
	m.Unlock()
	p.awaitGone(ctx)
	m.Lock()
	defer m.Unlock()
	m.noteReported(p)
	return p.Session.Outcome()
}

func (p *Peer) awaitGone(ctx context.Context) {
	select {
	case <-p.gone:
	case <-ctx.Done():
		p.mesh.Lock()
		defer p.mesh.Unlock()
		p.drain()
		p.Session.StopWaiting(ctx.Err())
	}
}

// Abort ends the session at once, and drops its messages. Call it without the lock.
func (p *Peer) Abort() {
	p.mesh.Lock()
	defer p.mesh.Unlock()
	if p.tcp != nil {
		for _, pa := range p.tcp.paths {
			p.tcp.dropSide(&pa.exit)
		}
	}
	p.Session.Abort(&errs.ClosedError{Peer: p.ID, Local: true})
	p.Session.DropMessages()
	p.mesh.noteReported(p)
}

// events is a Peer as its session sees it.
type events Peer

func (e *events) Dialed() {
	if p := (*Peer)(e); !p.accepted {
		p.accepted = true
		if p.tcp != nil {
			p.tcp.markProbed() // its Dial has waited for that
		}
		p.publishArrival()
		p.mesh.arrivals.add(p)
	}
}

func (e *events) Bulk() {
	if e.rdma != nil {
		e.rdma.Widen()
	}
	if e.tcp != nil && e.registered == nil {
		e.tcp.multipath = true
		e.tcp.startAttempts()
	}
}

func (e *events) Ended() {
	p := (*Peer)(e)
	if err := p.Session.Err(); errors.Is(err, errs.ErrPeerLost) {
		p.setHealth(liveness.Lost)
		if p.published {
			p.mesh.log.Warn("peer lost", "peer", p.ID, "error", err)
		}
	} else {
		p.setHealth(liveness.Closed)
	}
	close(p.done)
}

func (e *events) Gone() {
	p := (*Peer)(e)
	m := p.mesh
	p.cancel()
	if p.registered != nil {
		p.registered.closed(nil)
		p.tcp.channel.Close() // which is not the session's
	}
	if p.tcp != nil {
		p.tcp.close()
	}
	delete(m.peers, p.ID)
	m.peerList.Remove(&p.inMesh)
	p.group.remove(p)
	m.departures.add(p)
	close(p.gone)
}
