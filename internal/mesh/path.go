package mesh

import (
	"bytes"
	"net/netip"
	"slices"
	"time"

	"github.com/sennit-go/sennit/internal/links/tcp"
	"github.com/sennit-go/sennit/internal/mesh/liveness"
	"github.com/sennit-go/sennit/internal/wire/address"
)

// mostPaths is how many paths a peer uses at once. It may have as many again that are going stale.
const mostPaths = 8

// A pathSet is the TCP side of a peer: its paths, and the targets at which more can be made.
type pathSet struct {
	peer       *Peer
	mesh       *Mesh
	channel    *tcp.Channel
	paths      []*path
	targets    []*target
	generation uint64
	probed     chan struct{} // closed once the first probe and exit socket are up, have failed, or are not needed

	multipath    bool // worth having several paths
	disconnected bool // no good data link, when startAttempts last looked
	unheard      bool // no socket showed its kernel, on the last beat
	exited       bool // an exit socket has ended with a FIN
	beats        int
	probeless    int // beats with no good probe

	encryptionState encryptionState
	resumes         uint64
	lastBreak       error
}

// encryptionState describes all the data links that a peer has had.
type encryptionState uint8

const (
	noLinkYet encryptionState = iota
	allEncrypted
	somePlain
)

func newPathSet(p *Peer, candidates []string) *pathSet {
	s := &pathSet{peer: p, mesh: p.mesh, channel: tcp.NewChannel(p.Session.Port(), p.mesh.tcpShared), probed: make(chan struct{})}
	for _, candidate := range candidates[:min(len(candidates), address.MostCandidates)] {
		if _, _, err := address.Split(candidate); err == nil {
			s.target(candidate)
		}
	}
	return s
}

func (s *pathSet) isProbed() bool {
	select {
	case <-s.probed:
		return true
	default:
		return false
	}
}

func (s *pathSet) markProbed() {
	if !s.isProbed() {
		close(s.probed)
	}
}

func (s *pathSet) drain() {
	for _, pa := range slices.Clone(s.paths) {
		if pa.data != nil {
			pa.data.Drain()
		}
	}
}

// close follows that of the channel, which has the data links.
func (s *pathSet) close() {
	for _, pa := range s.paths {
		s.dropSide(&pa.probe)
		s.leaveExit(pa)
	}
	s.paths, s.targets = nil, nil
}

// A path is a pair of IP addresses, with a socket for frames, and a probe and an exit socket beside it.
type path struct {
	key      pathKey
	local    netip.Addr
	iface    string // that has local; looked up only when there is a choice of paths
	data     *dataLink
	probe    *sideSocket
	exit     *sideSocket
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

// A pathSocket is what all of a path's sockets have in common.
type pathSocket struct {
	socket   tcp.Socket
	priority priority
	ends     ends
	silence  liveness.Socket
	ours     bool // this node dialled it
	stale    bool // it has stopped answering, and is to be replaced
}

// observe gives the silence that a reading shows.
func (l *pathSocket) observe(step time.Duration, r tcp.Reading) time.Duration {
	return l.silence.Observe(step, r.Silence, r.Acked, r.Waiting)
}

// priority orders the links that compete for one place. Both ends keep the higher.
type priority struct {
	generation uint64
	byLower    bool // dialled by the node with the lower identity
}

func (r priority) above(other priority) bool {
	return r.generation > other.generation || r.generation == other.generation && r.byLower && !other.byLower
}

func (s *pathSet) priorityOf(r *request, ours bool) priority {
	return priority{r.Generation, ours == (bytes.Compare(s.mesh.local.ID[:], s.peer.ID[:]) < 0)}
}

func (s *pathSet) path(key pathKey) *path {
	if at := slices.IndexFunc(s.paths, func(each *path) bool { return each.key == key }); at >= 0 {
		return s.paths[at]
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
func (pa *path) side(k kind) **sideSocket {
	if k == kindExit {
		return &pa.exit
	}
	return &pa.probe
}

func (s *pathSet) hasGoodData() bool  { return slices.ContainsFunc(s.paths, (*path).goodData) }
func (s *pathSet) hasGoodProbe() bool { return slices.ContainsFunc(s.paths, (*path).goodProbe) }

// wouldKeep reports whether a new link would stay.
func (s *pathSet) wouldKeep(r *request, ours bool) bool {
	switch pa := s.path(keyOf(r.From, r.To)); {
	case pa == nil:
		return len(s.paths) < 2*mostPaths
	case r.Kind != kindData && *pa.side(r.Kind) != nil:
		return s.priorityOf(r, ours).above((*pa.side(r.Kind)).priority)
	case r.Kind == kindData && pa.data != nil:
		return s.priorityOf(r, ours).above(pa.data.priority)
	}
	return true
}

// attach puts a socket that has finished its handshake to use.
func (s *pathSet) attach(socket tcp.Socket, r *request, ours bool, at ends) {
	m := s.mesh
	s.generation = max(s.generation, r.Generation)
	if s.peer.isGone() || !s.wouldKeep(r, ours) {
		m.discard(socket)
		return
	}
	key := keyOf(r.From, r.To)
	if old := s.path(key); old != nil && r.Kind != kindData {
		s.dropSide(old.side(r.Kind))
	} else if old != nil && old.data != nil {
		old.data.retire()
	}
	if s.peer.isGone() { // the old link's last frames ended the session
		m.discard(socket)
		return
	}
	pa := s.path(key)
	if pa == nil {
		pa = &path{key: key}
		s.paths = append(s.paths, pa)
	}
	pa.local = at.local.Addr()
	common := pathSocket{socket: socket, priority: s.priorityOf(r, ours), ends: at, ours: ours}
	if r.Kind != kindData {
		*pa.side(r.Kind) = &sideSocket{pathSocket: common, set: s, kind: r.Kind}
	} else {
		s.addData(pa, common)
		if ours && pa.exit != nil {
			pa.exit.doubted = true
		}
	}
	s.peer.watch.Heard()
	s.peer.setHealth(liveness.Alive)
	s.maintain()
}

// discard closes a socket with a reset.
func (m *Mesh) discard(socket tcp.Socket) {
	socket.Close(true)
	m.running.Go(socket.Wait)
}
