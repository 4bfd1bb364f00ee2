package mesh

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"syscall"
	"time"

	"github.com/sennit-go/sennit/internal/address"
	"github.com/sennit-go/sennit/internal/handshake"
	"github.com/sennit-go/sennit/internal/liveness"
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

	routed bool // key and iface are known
	key    pathKey
	iface  string

	cancel    context.CancelFunc // of the attempt under way
	call      *call              // its connection, once it has one
	committed bool               // its request is out, so it must run to its end
	failures  int
	refusals  liveness.Refusals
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

// proveReverse records that the peer dialled from ip, with no translation on the way. If it
// listens there, that address is as good as proven. A link-local one is proven only on the
// interface that it came by.
func (p *Peer) proveReverse(ip netip.Addr) {
	if ip.IsLoopback() && p.process.PID == 0 {
		return // it may have come through a tunnel
	}
	for _, t := range p.targets {
		if at, err := netip.ParseAddrPort(t.addr); err == nil && at.Addr() == ip.WithZone("") {
			p.target(netip.AddrPortFrom(ip, at.Port()).String()).proven = true
		}
	}
}

type need int

const (
	needNothing need = iota
	needData
	needProbe
)

// needOn says which link is missing on a path.
func (p *Peer) needOn(key pathKey, iface string) need {
	switch pa := p.path(key); {
	case pa.goodData():
		if !pa.goodProbe() && (p.founder || p.probeless > 1) {
			return needProbe
		}
	case !p.hasGoodData():
		return needData
	case p.spreading() && !key.sameHost() && !slices.ContainsFunc(p.paths, func(other *path) bool {
		return other.goodData() && other.iface == iface
	}):
		return needData
	}
	return needNothing
}

// spreading reports whether this node is looking for more paths: one for each of its interfaces.
func (p *Peer) spreading() bool {
	return p.founder && p.spread && len(p.paths) < mostPaths && !p.Session.Closing() &&
		!slices.ContainsFunc(p.paths, func(pa *path) bool { return pa.key.sameHost() })
}

func (p *Peer) wants(t *target) bool {
	if t.routed {
		return p.needOn(t.key, t.iface) != needNothing
	}
	if at, err := netip.ParseAddrPort(t.addr); err == nil && at.Addr().IsLoopback() && !t.proven && p.process.PID == 0 {
		return false // that is this host, and the peer is not known to be here
	}
	lacksProbe := slices.ContainsFunc(p.paths, func(pa *path) bool { return pa.goodData() && !pa.goodProbe() })
	return !p.hasGoodData() || p.spreading() || t.proven && lacksProbe && (p.founder || p.probeless > 1)
}

// startAttempts has one attempt under way at each target that is wanted, and none at the others.
func (p *Peer) startAttempts() {
	if p.shared || p.isGone() {
		return
	}
	starving := !p.hasGoodData()
	for _, t := range p.targets {
		wanted := p.wants(t)
		if starving && !p.starving {
			t.failures, t.refusals = 0, liveness.Refusals{}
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
		delay = backoff(5*time.Millisecond, t.failures, 100*time.Millisecond)
	case t.proven:
		delay = backoff(10*time.Millisecond, t.failures, 500*time.Millisecond)
	case starving:
		delay = courtesy + backoff(100*time.Millisecond, t.failures, time.Second)
	default:
		delay = backoff(250*time.Millisecond, t.failures, 30*time.Second)
	}
	if !p.founder {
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
	known := handshake.Call{Expect: p.ID, ServerName: p.origin.serverName, Reversed: !p.founder}
	m.Engine.Unlock()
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
	needed := err == nil && p.needOn(t.key, t.iface) != needNothing
	m.Engine.Unlock()
	if !needed {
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
	t.call = c
	m.Engine.Unlock()
	if err := c.greet(known); err != nil {
		return err
	}
	return p.join(c, t)
}

var errNotNeeded = errors.New("not needed")

// nameInterfaces finds out which interface each path leaves by. Call it without the lock.
func (p *Peer) nameInterfaces() {
	m := p.mesh
	m.Lock()
	defer m.Engine.Unlock()
	for _, pa := range slices.Clone(p.paths) {
		if local := pa.local; pa.iface == "" {
			m.Engine.Unlock()
			name := m.localOf(local).Interface
			m.Lock()
			pa.iface = name
		}
	}
}

// join asks for the link that is missing, over a call on which the peer has proved itself.
func (p *Peer) join(c *call, t *target) error {
	m, at := p.mesh, endsOf(c.conn)
	m.Lock()
	t.proven, t.key = true, keyOf(at.local.Addr(), c.to.Addr())
	missing := p.needOn(t.key, t.iface)
	t.committed = missing != needNothing
	p.generation++
	r := &request{Mine: p.localTag, Yours: p.remoteTag, Probe: missing == needProbe, Generation: p.generation, About: m.about()}
	m.Engine.Unlock()
	if missing == needNothing {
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
		p.attach(socket, r, true, at)
		if pa := p.path(t.key); pa != nil && pa.iface == "" {
			pa.iface = t.iface
		}
	case statusClosed:
		p.drain()
		p.Session.Farewell(v.Received)
	case statusGone:
		p.lose(errors.New(v.Reason))
	default:
		return verdictError(v)
	}
	return nil
}

// learn takes the end of an attempt as evidence.
func (p *Peer) learn(t *target, err error) {
	if t.err = err; err == nil {
		t.failures, t.refusals = 0, liveness.Refusals{}
		return
	}
	if t.failures++; t.proven {
		p.markProbed()
	}
	refused := errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, handshake.ErrNotSennit)
	if refused {
		t.refusals.Add(time.Now())
	} else {
		t.refusals = liveness.Refusals{}
	}
	if !t.proven || p.hasGoodData() || p.hasGoodProbe() {
		return
	}
	var wrong *handshake.WrongNodeError
	patience := liveness.RefusalPatience(p.watch.LostAfter)
	undecided := func(t *target) bool { return t.proven && !t.refusals.Conclusive(patience) }
	switch {
	case errors.As(err, &wrong):
		p.bury(fmt.Errorf("its address %s now answers as another node, %v", t.addr, wrong.Found))
	case refused && (p.Session.Lingering() || !slices.ContainsFunc(p.targets, undecided)):
		p.bury(fmt.Errorf("every address that it had answered at has refused connections for %v (%s: %w)", patience, t.addr, err))
	}
}
