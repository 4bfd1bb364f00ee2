package links

import (
	"log/slog"
	"slices"

	"github.com/sennit-go/sennit/internal/links/rdma"
	"github.com/sennit-go/sennit/internal/links/rdma/nic"
	"github.com/sennit-go/sennit/internal/links/tcp"
	"github.com/sennit-go/sennit/internal/progress"
	"github.com/sennit-go/sennit/internal/testing/fakenic"
	"github.com/sennit-go/sennit/link"
)

// An rdmaSide is a side as the owner of a hub.
type rdmaSide struct {
	side    *side
	meter   *fakenic.Meter
	fake    *fakenic.Host
	fabric  *fakenic.Fabric
	hub     *rdma.Hub
	conn    *rdma.Conn
	devices []*manualHost // which outlast the session
	opening bool
	later   []func()
	turn    func() bool // of a fabric that is paused
}

func (*rdmaSide) Lock()   {}
func (*rdmaSide) Unlock() {}

func (r *rdmaSide) Go(work, then func()) { r.later = append(r.later, work, then) }

func (r *rdmaSide) Add(source progress.Source) rdma.Host {
	h := &manualHost{conn: source}
	if r.opening {
		r.devices = append(r.devices, h)
	} else {
		r.side.hosts = append(r.side.hosts, h)
	}
	return h
}

func (r *rdmaSide) step() (busy bool) {
	if busy = len(r.later) > 0; busy {
		next := r.later[0]
		r.later = r.later[1:]
		next()
	}
	for _, h := range r.devices {
		busy = h.step() || busy
	}
	busy = r.side.core.Flush() || busy
	return r.turn != nil && r.turn() || busy
}

// joinByFakeRDMA has the devices finish each request at once, or if late is set, now and then.
func joinByFakeRDMA(p *pair, devices int, late bool) {
	fabric := fakenic.New()
	fabric.Pause(late)
	a, b := fabric.NewHost(devices), fabric.NewHost(devices)
	joinByRDMA(p, a, b)
	p.a.rdma.fake, p.b.rdma.fake, p.a.rdma.fabric = a, b, fabric
	if late {
		for _, s := range p.sides() {
			s.rdma.turn = func() bool { return fabric.Step(p.random.IntN) }
		}
	}
	p.settle()
	p.wantRails(devices)
}

func joinByRDMA(p *pair, drivers ...nic.Driver) {
	for i, s := range p.sides() {
		r := &rdmaSide{side: s, meter: &fakenic.Meter{Driver: drivers[i]}, opening: true}
		r.hub = rdma.NewHub(r, r.meter, slog.New(slog.DiscardHandler), true)
		r.hub.Open()
		s.rdma, r.opening = r, false
	}
	joinByPipesUnder(p, 1, false, func(s *side, channel *tcp.Channel) link.Channel {
		other := p.sides()[1-slices.Index([]*side{p.a, p.b}, s)]
		peer := rdma.Peer{Addresses: other.rdma.hub.Addresses(), Follows: (s == p.a) == (p.seed/2%2 == 0), Changed: func() {}}
		s.rdma.conn = s.rdma.hub.NewConn(channel, s.session.Port(), peer)
		s.rdma.conn.Widen()
		return s.rdma.conn
	})
	p.finish = func() {
		for _, s := range p.sides() {
			if c := s.rdma.meter.Counts(); c.Regions != 0 {
				p.Errorf("%d regions have outlived the session", c.Regions)
			}
		}
		p.settle()
		for _, s := range p.sides() {
			s.rdma.hub.Close()
			if c := s.rdma.meter.Counts(); c.OpenPairs != 0 || c.Slots != 0 {
				p.Errorf("the hub has left %+v", c)
			}
		}
	}
}

func (p *pair) wantRails(n int) {
	p.Helper()
	for _, s := range p.sides() {
		if rails := s.rdma.conn.Rails(); len(rails) != n {
			p.Fatalf("there are these rails, and not %d: %v", n, rails)
		}
	}
}
