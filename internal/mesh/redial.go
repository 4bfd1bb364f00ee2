package mesh

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"time"

	"github.com/sennit-go/sennit/internal/mesh/handshake"
	"github.com/sennit-go/sennit/internal/mesh/liveness"
)

const (
	// TCP's own back-off would notice a healed network too late, so a redial starts afresh this soon.
	redialPatience = 700 * time.Millisecond
	// The side that did not initiate the session lets the initiator go first.
	initiatorLead = 30 * time.Millisecond
)

// proof is what has been shown of a target.
type proof uint8

const (
	unproven   proof = iota
	answered         // the peer has answered there
	ownAddress       // and with no proxy or redirect on the way
)

// A target is a place where the peer may be reached.
type target struct {
	addr  string
	proof proof

	routed bool // key and iface are known
	key    pathKey
	iface  string

	cancel    context.CancelFunc // of the attempt under way
	conn      *tcpOutgoing       // its connection, once it has one
	committed bool               // its request is out, so it must run to its end
	failures  int
	silences  int // connections that have fallen silent since the last that succeeded
	err       error
}

func (s *pathSet) target(addr string) *target {
	at := slices.IndexFunc(s.targets, func(t *target) bool { return t.addr == addr })
	if at < 0 {
		at, s.targets = len(s.targets), append(s.targets, &target{addr: addr})
	}
	return s.targets[at]
}

func (t *target) isProven() bool { return t.proof != unproven }

func (t *target) prove(exact bool) {
	t.proof = answered
	if exact {
		t.proof = ownAddress
	}
}

// proveReverse records that the peer dialled from ip, with no translation on the way. If it
// listens there, that address is as good as proven. A link-local one is proven only on the
// interface that it came by.
func (s *pathSet) proveReverse(ip netip.Addr, direct bool) {
	if ip.IsLoopback() && s.peer.process.PID == 0 {
		return // it may have come through a tunnel
	}
	for _, t := range s.targets {
		if at, err := netip.ParseAddrPort(t.addr); err == nil && at.Addr() == ip.WithZone("") {
			s.target(netip.AddrPortFrom(ip, at.Port()).String()).prove(direct)
		}
	}
}

// needOn says which socket is missing on a path, if any is.
func (s *pathSet) needOn(key pathKey, iface string) (_ kind, needed bool) {
	if pa := s.path(key); pa.goodData() {
		return s.sideNeededOn(pa)
	}
	return kindData, !s.hasGoodData() || s.wantsMorePaths() && !key.sameHost() && !slices.ContainsFunc(s.paths, func(other *path) bool {
		return other.goodData() && other.iface == iface
	})
}

// sideNeededOn leaves the first two beats to the end that dialled the path's data link.
func (s *pathSet) sideNeededOn(pa *path) (_ kind, needed bool) {
	if pa.lacksExit() && (pa.data.ours || pa.exitless > 1) {
		return kindExit, true
	}
	return kindProbe, pa.goodData() && !pa.goodProbe() && (pa.data.ours || s.probeless > 1)
}

// wantsMorePaths reports whether this node is looking for more paths: one for each of its interfaces.
func (s *pathSet) wantsMorePaths() bool {
	return s.peer.initiator && s.multipath && len(s.paths) < mostPaths && !s.peer.Session.Closing() &&
		!slices.ContainsFunc(s.paths, func(pa *path) bool { return pa.key.sameHost() })
}

func (s *pathSet) wants(t *target) bool {
	if t.routed {
		_, needed := s.needOn(t.key, t.iface)
		return needed
	}
	if at, err := netip.ParseAddrPort(t.addr); err == nil && at.Addr().IsLoopback() && !t.isProven() && s.peer.process.PID == 0 {
		return false // that is this host, and the peer is not known to be here
	}
	lacksSide := func(pa *path) bool {
		_, needed := s.sideNeededOn(pa)
		return needed
	}
	return !s.hasGoodData() || s.wantsMorePaths() || t.isProven() && slices.ContainsFunc(s.paths, lacksSide)
}

// startAttempts has one attempt under way at each target that is wanted, and none at the others.
func (s *pathSet) startAttempts() {
	if s.peer.isGone() {
		return
	}
	disconnected := !s.hasGoodData()
	for _, t := range s.targets {
		wanted := !s.exited && s.wants(t)
		if disconnected && !s.disconnected {
			t.failures = 0
			if t.conn != nil {
				t.conn.patience = liveness.KernelPatience
			}
		}
		if t.cancel != nil && !t.committed && (!wanted || disconnected && !s.disconnected && t.conn == nil) {
			t.cancel() // its end comes back here
		} else if t.cancel == nil && wanted {
			var ctx context.Context
			ctx, t.cancel = context.WithCancel(s.peer.ctx)
			delay := s.delay(t, disconnected)
			s.mesh.running.Go(func() { s.attempt(ctx, t, delay) })
		}
	}
	s.disconnected = disconnected
}

func (s *pathSet) delay(t *target, disconnected bool) (delay time.Duration) {
	switch {
	case t.isProven() && errors.Is(t.err, errNoAnswer):
		delay = backoff(10*time.Millisecond, t.failures, 50*time.Millisecond)
	case t.isProven() && disconnected:
		// A firewall may refuse every peer's address at once, and for long.
		most := min(100*time.Millisecond+time.Duration(len(s.mesh.peers))*time.Millisecond, redialPatience)
		delay = backoff(5*time.Millisecond, t.failures, most)
	case t.isProven():
		delay = backoff(10*time.Millisecond, t.failures, 500*time.Millisecond)
	case disconnected:
		delay = initiatorLead + backoff(100*time.Millisecond, t.failures, time.Second)
	default:
		delay = backoff(250*time.Millisecond, t.failures, 30*time.Second)
	}
	if !s.peer.initiator && disconnected {
		delay += initiatorLead
	}
	return delay
}

func (s *pathSet) attempt(ctx context.Context, t *target, delay time.Duration) {
	m := s.mesh
	var err error
	if delay == 0 || m.network.Sleep(ctx, delay) {
		err = s.reach(ctx, t)
	}
	m.Lock()
	defer m.Unlock()
	cancelled := ctx.Err() != nil
	t.cancel()
	t.cancel, t.conn, t.committed = nil, nil, false
	if s.peer.isGone() {
		return
	}
	if !cancelled {
		s.recordOutcome(t, err)
	}
	s.maintain()
}

// reach makes the link that is missing at t, if one still is.
func (s *pathSet) reach(ctx context.Context, t *target) error {
	m := s.mesh
	places, err := m.places(ctx, t.addr)
	if err != nil {
		return err
	}
	m.Lock()
	to, choosing := places[t.failures%len(places)], s.wantsMorePaths()
	patience := redialPatience + 4*(s.peer.origin.connect+m.lateness)
	if !s.isProbed() && s.hasGoodData() {
		patience = max(patience, connectPatience) // a crowded listener drops attempts to connect
	}
	known := handshake.Target{Expect: s.peer.ID, ServerName: s.peer.origin.serverName, Reversed: !s.peer.initiator}
	m.Unlock()
	from, err := m.network.Route(to)
	var iface string
	if err == nil && choosing {
		iface = m.localOf(from).Interface
		s.nameInterfaces()
	}
	m.Lock()
	t.routed, t.key = err == nil && len(places) == 1 && (iface != "" || t.iface != "" || !s.wantsMorePaths()), keyOf(from, to.Addr())
	if iface != "" {
		t.iface = iface
	}
	_, needed := s.needOn(t.key, t.iface)
	m.Unlock()
	if err != nil || !needed {
		if err == nil && len(places) > 1 {
			err = errNotNeeded // so that the name's next address is tried, after a while
		}
		return err
	}

	c, err := m.connect(ctx, to, patience)
	if err != nil {
		return err
	}
	defer c.hangUp()
	m.Lock()
	t.conn = c
	if !s.hasGoodData() {
		// A fresh connection finds a healed network sooner, but a crowded listener needs a patient one.
		c.patience = backoff(liveness.KernelPatience, 1+t.silences, connectPatience)
	}
	suspect := t.proof == ownAddress && !s.hasGoodData() && !s.hasGoodProbe()
	m.Unlock()
	var wrong *handshake.WrongNodeError
	if err = c.greet(known); err == nil {
		return s.join(c, t)
	} else if suspect && errors.As(err, &wrong) {
		s.peer.checkSuccessor(ctx, to, handshake.Target{Expect: wrong.Found, ServerName: serverName(t.addr)})
	}
	return err
}

var errNotNeeded = errors.New("not needed")

// nameInterfaces finds out which interface each path leaves by. Call it without the lock.
func (s *pathSet) nameInterfaces() {
	m := s.mesh
	m.Lock()
	defer m.Unlock()
	for _, pa := range slices.Clone(s.paths) {
		if local := pa.local; pa.iface == "" {
			m.Unlock()
			name := m.localOf(local).Interface
			m.Lock()
			pa.iface = name
		}
	}
}

// join asks for the link that is missing, over a connection on which the peer has proved itself.
func (s *pathSet) join(c *tcpOutgoing, t *target) error {
	m := s.mesh
	m.Lock()
	t.proof, t.key = max(t.proof, answered), keyOf(c.ends.local.Addr(), c.to.Addr())
	missing, needed := s.needOn(t.key, t.iface)
	t.committed = needed
	s.generation++
	r := &request{Mine: s.peer.localNumber, Yours: s.peer.remoteNumber, Kind: missing, Generation: s.generation, About: s.peer.about()}
	m.Unlock()
	if !needed {
		return nil
	}
	v, err := c.ask(r)
	if err != nil {
		return err
	}
	m.Lock()
	defer m.Unlock()
	s.generation = max(s.generation, v.Generation)
	switch v.Status {
	case statusOK:
		t.prove(v.At == withoutZone(c.to))
		s.attach(c.socket, r, true, c.ends)
		if pa := s.path(t.key); pa != nil && pa.iface == "" {
			pa.iface = t.iface
		}
	case statusClosed:
		s.peer.drain()
		s.peer.Session.PeerClosed(v.Received)
	case statusGone:
		s.peer.lose(errors.New(v.Reason))
	default:
		return verdictError(v)
	}
	return nil
}

// recordOutcome takes the end of an attempt. No failure shows an exit: a firewall can cause any of them.
func (s *pathSet) recordOutcome(t *target, err error) {
	t.err = err
	if err == nil {
		t.failures, t.silences = 0, 0
		return
	}
	t.failures++
	if errors.Is(err, errFellSilent) {
		t.silences++
	}
	if t.isProven() && (!errors.As(err, new(*brokenError)) || t.failures >= mostBreaks) {
		s.markProbed()
	}
}
