package mesh

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/sennit-go/sennit/internal/base/chain"
	"github.com/sennit-go/sennit/internal/base/process"
	"github.com/sennit-go/sennit/internal/errs"
	"github.com/sennit-go/sennit/internal/links/tcp"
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

	mesh                *Mesh
	localTag, remoteTag uint64
	shared              bool // over shared memory, or to this node itself
	founder             bool // this node's dial made the session, so it looks after the paths
	origin              origin
	noShm               string
	process             process.Identity // zero unless it is on this host, and visible
	tried               []errs.Attempt

	ring       *ringLink
	tcp        *tcp.Channel
	paths      []*path
	targets    []*target
	generation uint64
	linked     bool // it has had a data link
	encrypted  bool // as each of those has been
	spread     bool // worth having several paths
	starving   bool // no good data link, when tend last looked
	unheard    bool // no socket showed its kernel, on the last beat
	probeless  int  // beats with no good probe
	exited     bool // an exit socket has ended with a FIN
	beats      int
	quiet      int // beats since its process was last heard
	resumes    uint64
	lastBreak  error

	watch    liveness.Watch
	health   atomic.Int32
	lingered int

	dialed    bool // we have told the peer that we called Dial
	accepted  bool // it has told us
	announced bool
	told      bool          // its losses have been reported, or counted for the node's Close
	probed    chan struct{} // closed once the first probe and exit socket are up, have failed, or are not needed
	done      chan struct{}
	gone      chan struct{}
	ctx       context.Context // ends when gone
	cancel    context.CancelFunc
	inMesh    chain.Link[Peer]
	shift     *shift
	inShift   chain.Link[Peer]
}

func (m *Mesh) newPeer(id wire.ID, remoteTag uint64, told about, shared bool) *Peer {
	p := &Peer{
		ID: id, mesh: m, remoteTag: remoteTag, shared: shared,
		watch:  liveness.Watch{LostAfter: m.settings.LostAfter, StallLimit: m.settings.StallLimit},
		probed: make(chan struct{}), done: make(chan struct{}), gone: make(chan struct{}),
	}
	if f := m.foundings[id]; f != nil {
		p.localTag, f.peer = f.tag, p
		delete(m.foundings, id)
		f.settle()
	} else {
		p.localTag = m.nextTag()
	}
	p.ctx, p.cancel = context.WithCancel(m.ctx)
	p.Session = m.Core.NewSession(id, (*events)(p))
	if shared {
		p.markProbed()
	} else {
		p.tcp = tcp.NewChannel(p.Session.Port(), m.tcpShared)
		p.Session.Attach(p.tcp)
		p.addTargets(told.Candidates)
	}
	if told.Process.Visible() {
		p.process = told.Process
	}
	m.shifts.add(p)
	m.peers[id] = p
	m.peerList.Push(&p.inMesh, p)
	m.Adopt(p)
	return p
}

// found records that this node's dial made the session.
func (p *Peer) found(from origin) {
	p.founder, p.origin, p.noShm = true, from, from.noShm
	if from.at.IsValid() {
		p.target(from.at.String()).prove(from.exact)
	}
}

func (p *Peer) isProbed() bool {
	select {
	case <-p.probed:
		return true
	default:
		return false
	}
}

func (p *Peer) markProbed() {
	if !p.isProbed() {
		close(p.probed)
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
		if p.announced {
			p.mesh.publish(Event{Peer: p, Health: health})
		}
	}
}

// announce makes the peer known to watchers. Until a Dial has returned it, on either side, it may
// be the remains of one that was cancelled.
func (p *Peer) announce() {
	if !p.announced {
		p.Session.TakeOver()
		p.announced = true
		p.mesh.publish(Event{Peer: p, Health: p.Health(), Arrived: true})
	}
}

// lose ends the session on evidence that the peer has gone. What has arrived is read first: it may
// end with a goodbye.
func (p *Peer) lose(evidence error) { p.end(&errs.LostError{Peer: p.ID, Cause: evidence}) }

// bury is lose for evidence that the peer's process, or its node, no longer exists.
func (p *Peer) bury(evidence error) {
	p.end(&errs.LostError{Peer: p.ID, Cause: evidence, Proven: true})
}

func (p *Peer) end(lost *errs.LostError) {
	p.drain()
	p.Session.Abort(lost)
}

func (p *Peer) drain() {
	if p.ring != nil {
		p.ring.Drain()
	}
	for _, path := range slices.Clone(p.paths) {
		if path.data != nil {
			path.data.Drain()
		}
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
	p.reported()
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
	for _, pa := range p.paths {
		p.dropSide(&pa.exit)
	}
	p.Session.Abort(&errs.ClosedError{Peer: p.ID, Local: true})
	p.Session.DropMessages()
	p.reported()
}

// reported takes the peer's losses off what the node's Close will report.
func (p *Peer) reported() {
	if m := p.mesh; !m.closing() {
		p.told = true
		m.unreported = slices.DeleteFunc(m.unreported, func(other *Peer) bool { return other == p })
	}
}

// events is a Peer as its session sees it.
type events Peer

func (e *events) Dialed() {
	if p := (*Peer)(e); !p.accepted {
		p.accepted = true
		p.markProbed() // its Dial has waited for that
		p.announce()
		p.mesh.arrivals.add(p)
	}
}

func (e *events) Bulk() {
	p := (*Peer)(e)
	p.spread = true
	p.startAttempts()
}

func (e *events) Ended() {
	p := (*Peer)(e)
	if err := p.Session.Err(); errors.Is(err, errs.ErrPeerLost) {
		p.setHealth(liveness.Lost)
		if p.announced {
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
	for _, path := range p.paths {
		p.dropSide(&path.probe)
		p.leaveExit(path)
	}
	p.paths, p.targets = nil, nil
	delete(m.peers, p.ID)
	m.peerList.Remove(&p.inMesh)
	p.shift.remove(p)
	m.departed.add(p)
	m.graves.add(p.ID, p.grave())
	m.unreported = slices.DeleteFunc(m.unreported, func(other *Peer) bool {
		other.told = other.Session.Outcome() != nil
		return !other.told
	})
	p.noteLosses()
	close(p.gone)
}

// noteLosses keeps a peer that has gone for the node's Close to report on, if need be.
func (p *Peer) noteLosses() {
	m := p.mesh
	if p.told || p.Session.Outcome() == nil || !p.announced && p.Session.Stats().MessagesSent == 0 {
		return
	}
	if p.told = true; len(m.unreported) < mostUnreported {
		m.unreported = append(m.unreported, p)
	} else {
		m.untold++
	}
}

func (p *Peer) grave() grave {
	dug := grave{localTag: p.localTag, remoteTag: p.remoteTag}
	_, dug.received = p.Session.Port().Received()
	if p.announced {
		dug.last = p
	}
	var lost *errs.LostError
	if errors.As(p.Session.Err(), &lost) {
		dug.reason = fmt.Sprintf("it gave up on this node, for this reason: %v", lost.Cause)
	} else if dug.closed = p.Session.Closed(); !dug.closed {
		dug.reason = "it aborted the connection"
	}
	return dug
}
