package mesh

import (
	"bytes"
	"net/netip"
	"slices"
	"time"

	"github.com/sennit-go/sennit/internal/links/tcp"
	"github.com/sennit-go/sennit/internal/mesh/liveness"
	"github.com/sennit-go/sennit/internal/progress"
)

// mostPaths is how many paths a peer uses at once. It may have as many again that are going stale.
const mostPaths = 8

// A path is a pair of IP addresses, with a socket for frames, and a probe and an exit socket beside it.
type path struct {
	key      pathKey
	local    netip.Addr
	iface    string // that has local; looked up only when there is a choice of paths
	data     *dataLink
	probe    *sideLink
	exit     *sideLink
	exitless int // beats with good data and no good exit socket
}

// A pathKey is the two addresses as the dialler saw them, in order, so that both ends agree on it.
type pathKey [2]netip.Addr

func keyOf(a, b netip.Addr) pathKey {
	a, b = a.WithZone(""), b.WithZone("")
	if b.Less(a) {
		a, b = b, a
	}
	return pathKey{a, b}
}

// sameHost reports whether the path never leaves this host.
func (k pathKey) sameHost() bool { return k[0] == k[1] || k[0].IsLoopback() || k[1].IsLoopback() }

// A line is what a path's sockets have in common.
type line struct {
	socket  tcp.Socket
	rank    rank
	ends    ends
	silence liveness.Socket
	ours    bool // this node dialled it
	stale   bool // it has stopped answering, and is to be replaced
}

// observe gives the silence that a reading shows.
func (l *line) observe(step time.Duration, r tcp.Reading) time.Duration {
	return l.silence.Observe(step, r.Silence, r.Acked, r.Waiting)
}

// rank orders the links that compete for one place. Both ends keep the higher.
type rank struct {
	generation uint64
	byLower    bool // dialled by the node with the lower identity
}

func (r rank) above(other rank) bool {
	return r.generation > other.generation || r.generation == other.generation && r.byLower && !other.byLower
}

func (p *Peer) rankOf(r *request, ours bool) rank {
	return rank{r.Generation, ours == (bytes.Compare(p.mesh.local.ID[:], p.ID[:]) < 0)}
}

func (p *Peer) path(key pathKey) *path {
	if at := slices.IndexFunc(p.paths, func(each *path) bool { return each.key == key }); at >= 0 {
		return p.paths[at]
	}
	return nil
}

func (pa *path) goodData() bool  { return pa != nil && pa.data != nil && !pa.data.stale }
func (pa *path) goodProbe() bool { return pa != nil && pa.probe != nil && !pa.probe.stale }

// lacksExit reports whether the path should have an exit socket, and has no good one.
func (pa *path) lacksExit() bool {
	return pa.goodData() && pa.data.ends.direct && (pa.exit == nil || pa.exit.stale || pa.exit.doubted)
}

// side gives the place of the path's probe or exit socket.
func (pa *path) side(k kind) **sideLink {
	if k == kindExit {
		return &pa.exit
	}
	return &pa.probe
}

func (p *Peer) hasGoodData() bool  { return slices.ContainsFunc(p.paths, (*path).goodData) }
func (p *Peer) hasGoodProbe() bool { return slices.ContainsFunc(p.paths, (*path).goodProbe) }

// wouldKeep reports whether a new link would stay.
func (p *Peer) wouldKeep(r *request, ours bool) bool {
	switch pa := p.path(keyOf(r.From, r.To)); {
	case pa == nil:
		return len(p.paths) < 2*mostPaths
	case r.Kind != kindData && *pa.side(r.Kind) != nil:
		return p.rankOf(r, ours).above((*pa.side(r.Kind)).rank)
	case r.Kind == kindData && pa.data != nil:
		return p.rankOf(r, ours).above(pa.data.rank)
	}
	return true
}

// attach puts a socket that has finished its handshake to use.
func (p *Peer) attach(socket tcp.Socket, r *request, ours bool, at ends) {
	m := p.mesh
	p.generation = max(p.generation, r.Generation)
	if p.isGone() || !p.wouldKeep(r, ours) {
		m.discard(socket, true)
		return
	}
	key := keyOf(r.From, r.To)
	if old := p.path(key); old != nil && r.Kind != kindData {
		p.dropSide(old.side(r.Kind))
	} else if old != nil && old.data != nil {
		old.data.retire()
	}
	if p.isGone() { // the old link's last frames ended the session
		m.discard(socket, true)
		return
	}
	pa := p.path(key)
	if pa == nil {
		pa = &path{key: key}
		p.paths = append(p.paths, pa)
	}
	pa.local = at.local.Addr()
	common := line{socket: socket, rank: p.rankOf(r, ours), ends: at, ours: ours}
	if r.Kind != kindData {
		*pa.side(r.Kind) = &sideLink{line: common, peer: p, kind: r.Kind}
	} else if p.addData(pa, common); ours && pa.exit != nil {
		pa.exit.doubted = true
	}
	p.watch.Heard()
	p.setHealth(liveness.Alive)
	p.tend()
}

func (m *Mesh) discard(socket tcp.Socket, reset bool) {
	socket.Close(reset)
	m.running.Go(socket.Wait)
}

// A dataLink joins a socket to the session and to the engine.
type dataLink struct {
	line
	peer *Peer
	path *path
	*tcp.Link
	slot *progress.Slot

	// As of its last reading:
	sent    uint64
	waiting bool
}

func (p *Peer) addData(pa *path, common line) {
	l := &dataLink{line: common, peer: p, path: pa}
	l.slot = p.mesh.Engine.Add(l)
	if err := l.socket.Start(l.slot); err != nil {
		p.mesh.log.Error("cannot keep a connection", "peer", p.ID, "error", err)
		p.mesh.discard(l.socket, true)
		return
	}
	if p.lastBreak != nil && !p.hasGoodData() {
		p.resumes++
		p.mesh.log.Info("resumed", "peer", p.ID, "after", p.lastBreak)
	}
	p.encrypted = common.ends.encrypted && (p.encrypted || !p.linked)
	p.linked = true
	pa.data, l.Link = l, p.tcp.Add(l.socket, host{l.slot, l.closed})
	if p.Hint == nil {
		p.Hint = l.slot
	}
	l.slot.Heat()
}

// retire closes a link that is stale or has been replaced, after reading what it has delivered.
func (l *dataLink) retire() {
	if l.Drain(); l.stale {
		l.peer.lastBreak = errFellSilent
	}
	l.Close()
}

func (l *dataLink) Arm() bool { return !l.Busy() && l.socket.Arm(l.Blocked()) }
func (l *dataLink) Disarm()   {}
func (l *dataLink) Woken()    { l.socket.Woken() }

func (l *dataLink) Watch(w *progress.Watch) {
	if l.socket.Watch(w, l.Blocked()); l.Busy() {
		w.Ready()
	}
}

func (l *dataLink) closed(err error) {
	p, m := l.peer, l.peer.mesh
	l.path.data, p.Hint = nil, nil
	for _, pa := range p.paths {
		if pa.data != nil {
			p.Hint = pa.data.slot
		}
	}
	// A reset reaches the peer at once, where a plain close would queue behind what is stuck.
	reset := !p.Session.Gone()
	l.slot.Remove(func() { l.socket.Close(reset) })
	m.running.Go(l.socket.Wait)
	if err != nil {
		p.lastBreak = tcp.Plain(err)
		m.running.Go(p.afterBreak)
	}
}
