package mesh

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"time"

	"github.com/sennit-go/sennit/internal/mesh/handshake"
	"github.com/sennit-go/sennit/internal/mesh/liveness"
	"github.com/sennit-go/sennit/internal/wire/address"
)

const (
	// TCP's own back-off would notice a healed network too late, so a redial starts afresh this soon.
	redialPatience = 700 * time.Millisecond
	// The side that did not found the session lets the founder go first.
	courtesy = 30 * time.Millisecond
)

// A target is a place where the peer may be reached.
type target struct {
	addr   string
	proven bool // the peer has answered there
	exact  bool // and that is its own address, with no proxy or redirect on the way

	routed bool // key and iface are known
	key    pathKey
	iface  string

	cancel    context.CancelFunc // of the attempt under way
	call      *call              // its connection, once it has one
	committed bool               // its request is out, so it must run to its end
	failures  int
	silences  int // calls that have fallen silent since the last that succeeded
	err       error
}

func (p *Peer) addTargets(candidates []string) {
	for _, candidate := range candidates[:min(len(candidates), address.MostCandidates)] {
		if _, _, err := address.Split(candidate); err == nil {
			p.target(candidate)
		}
	}
}

func (p *Peer) target(addr string) *target {
	at := slices.IndexFunc(p.targets, func(t *target) bool { return t.addr == addr })
	if at < 0 {
		at, p.targets = len(p.targets), append(p.targets, &target{addr: addr})
	}
	return p.targets[at]
}

func (t *target) prove(exact bool) { t.proven, t.exact = true, exact }

// proveReverse records that the peer dialled from ip, with no translation on the way. If it
// listens there, that address is as good as proven. A link-local one is proven only on the
// interface that it came by.
func (p *Peer) proveReverse(ip netip.Addr, direct bool) {
	if ip.IsLoopback() && p.process.PID == 0 {
		return // it may have come through a tunnel
	}
	for _, t := range p.targets {
		if at, err := netip.ParseAddrPort(t.addr); err == nil && at.Addr() == ip.WithZone("") {
			p.target(netip.AddrPortFrom(ip, at.Port()).String()).prove(direct)
		}
	}
}

// needOn says which socket is missing on a path, if any is.
func (p *Peer) needOn(key pathKey, iface string) (_ kind, needed bool) {
	if pa := p.path(key); pa.goodData() {
		return p.sideNeededOn(pa)
	}
	return kindData, !p.hasGoodData() || p.spreading() && !key.sameHost() && !slices.ContainsFunc(p.paths, func(other *path) bool {
		return other.goodData() && other.iface == iface
	})
}

// sideNeededOn leaves the first two beats to the end that dialled the path's data link.
func (p *Peer) sideNeededOn(pa *path) (_ kind, needed bool) {
	if pa.lacksExit() && (pa.data.ours || pa.exitless > 1) {
		return kindExit, true
	}
	return kindProbe, pa.goodData() && !pa.goodProbe() && (pa.data.ours || p.probeless > 1)
}

// spreading reports whether this node is looking for more paths: one for each of its interfaces.
func (p *Peer) spreading() bool {
	return p.founder && p.spread && len(p.paths) < mostPaths && !p.Session.Closing() &&
		!slices.ContainsFunc(p.paths, func(pa *path) bool { return pa.key.sameHost() })
}

func (p *Peer) wants(t *target) bool {
	if t.routed {
		_, needed := p.needOn(t.key, t.iface)
		return needed
	}
	if at, err := netip.ParseAddrPort(t.addr); err == nil && at.Addr().IsLoopback() && !t.proven && p.process.PID == 0 {
		return false // that is this host, and the peer is not known to be here
	}
	lacksSide := func(pa *path) bool {
		_, needed := p.sideNeededOn(pa)
		return needed
	}
	return !p.hasGoodData() || p.spreading() || t.proven && slices.ContainsFunc(p.paths, lacksSide)
}

// startAttempts has one attempt under way at each target that is wanted, and none at the others.
func (p *Peer) startAttempts() {
	if p.shared || p.isGone() {
		return
	}
	starving := !p.hasGoodData()
	for _, t := range p.targets {
		wanted := !p.exited && p.wants(t)
		if starving && !p.starving {
			if t.failures = 0; t.call != nil {
				t.call.patience = liveness.KernelPatience
			}
		}
		if t.cancel != nil && !t.committed && (!wanted || starving && !p.starving && t.call == nil) {
			t.cancel() // its end comes back here
		} else if t.cancel == nil && wanted {
			var ctx context.Context
			ctx, t.cancel = context.WithCancel(p.ctx)
			delay := p.delay(t, starving)
			p.mesh.running.Go(func() { p.attempt(ctx, t, delay) })
		}
	}
	p.starving = starving
}

func (p *Peer) delay(t *target, starving bool) (delay time.Duration) {
	switch {
	case t.proven && errors.Is(t.err, errNoAnswer):
		delay = backoff(10*time.Millisecond, t.failures, 50*time.Millisecond)
	case t.proven && starving:
		// A firewall may refuse every peer's address at once, and for long.
		most := min(100*time.Millisecond+time.Duration(len(p.mesh.peers))*time.Millisecond, redialPatience)
		delay = backoff(5*time.Millisecond, t.failures, most)
	case t.proven:
		delay = backoff(10*time.Millisecond, t.failures, 500*time.Millisecond)
	case starving:
		delay = courtesy + backoff(100*time.Millisecond, t.failures, time.Second)
	default:
		delay = backoff(250*time.Millisecond, t.failures, 30*time.Second)
	}
	if !p.founder && starving {
		delay += courtesy
	}
	return delay
}

func (p *Peer) attempt(ctx context.Context, t *target, delay time.Duration) {
	m := p.mesh
	var err error
	if delay == 0 || m.network.Sleep(ctx, delay) {
		err = p.reach(ctx, t)
	}
	m.Lock()
	defer m.Unlock()
	cancelled := ctx.Err() != nil
	t.cancel()
	t.cancel, t.call, t.committed = nil, nil, false
	if p.isGone() {
		return
	}
	if !cancelled {
		p.learn(t, err)
	}
	p.tend()
}

// reach makes the link that is missing at t, if one still is.
func (p *Peer) reach(ctx context.Context, t *target) error {
	m := p.mesh
	places, err := m.places(ctx, t.addr)
	if err != nil {
		return err
	}
	m.Lock()
	to, choosing := places[t.failures%len(places)], p.spreading()
	patience := redialPatience + 4*(p.origin.connect+m.lateness)
	if !p.isProbed() && p.hasGoodData() {
		patience = max(patience, connectPatience) // a crowded listener drops attempts to connect
	}
	known := handshake.Call{Expect: p.ID, ServerName: p.origin.serverName, Reversed: !p.founder}
	m.Unlock()
	from, err := m.network.Route(to)
	var iface string
	if err == nil && choosing {
		iface = m.localOf(from).Interface
		p.nameInterfaces()
	}
	m.Lock()
	t.routed, t.key = err == nil && len(places) == 1 && (iface != "" || t.iface != "" || !p.spreading()), keyOf(from, to.Addr())
	if iface != "" {
		t.iface = iface
	}
	_, needed := p.needOn(t.key, t.iface)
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
	if t.call = c; !p.hasGoodData() {
		// A fresh call finds a healed network sooner, but a crowded listener needs a patient one.
		c.patience = backoff(liveness.KernelPatience, 1+t.silences, connectPatience)
	}
	suspect := t.exact && !p.hasGoodData() && !p.hasGoodProbe()
	m.Unlock()
	var wrong *handshake.WrongNodeError
	if err = c.greet(known); err == nil {
		return p.join(c, t)
	} else if suspect && errors.As(err, &wrong) {
		p.checkSuccessor(ctx, to, handshake.Call{Expect: wrong.Found, ServerName: serverName(t.addr)})
	}
	return err
}

var errNotNeeded = errors.New("not needed")

// nameInterfaces finds out which interface each path leaves by. Call it without the lock.
func (p *Peer) nameInterfaces() {
	m := p.mesh
	m.Lock()
	defer m.Unlock()
	for _, pa := range slices.Clone(p.paths) {
		if local := pa.local; pa.iface == "" {
			m.Unlock()
			name := m.localOf(local).Interface
			m.Lock()
			pa.iface = name
		}
	}
}

// join asks for the link that is missing, over a call on which the peer has proved itself.
func (p *Peer) join(c *call, t *target) error {
	m := p.mesh
	m.Lock()
	t.proven, t.key = true, keyOf(c.ends.local.Addr(), c.to.Addr())
	missing, needed := p.needOn(t.key, t.iface)
	t.committed = needed
	p.generation++
	r := &request{Mine: p.localTag, Yours: p.remoteTag, Kind: missing, Generation: p.generation, About: m.about()}
	m.Unlock()
	if !needed {
		return nil
	}
	v, socket, err := c.ask(r)
	if err != nil {
		return err
	}
	m.Lock()
	defer m.Unlock()
	p.generation = max(p.generation, v.Generation)
	switch v.Status {
	case statusOK:
		t.prove(v.At == withoutZone(c.to))
		p.attach(socket, r, true, c.ends)
		if pa := p.path(t.key); pa != nil && pa.iface == "" {
			pa.iface = t.iface
		}
	case statusClosed:
		p.drain()
		p.Session.PeerClosed(v.Received)
	case statusGone:
		p.lose(errors.New(v.Reason))
	default:
		return verdictError(v)
	}
	return nil
}

// learn takes the end of an attempt. No failure shows an exit: a firewall can cause any of them.
func (p *Peer) learn(t *target, err error) {
	if t.err = err; err == nil {
		t.failures, t.silences = 0, 0
		return
	}
	if t.failures++; errors.Is(err, errFellSilent) {
		t.silences++
	}
	if t.proven && (!errors.As(err, new(*brokenError)) || t.failures >= mostBreaks) {
		p.markProbed()
	}
}
