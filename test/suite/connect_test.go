package suite

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/links/shm"
	"github.com/sennit-go/sennit/internal/mesh"
	"github.com/sennit-go/sennit/internal/mesh/handshake"
)

func listenAt(at string) func(*sennit.Config) { return func(c *sennit.Config) { c.Listen = at } }

// vacated gives the address of a node that has closed. A connection that outlasts its listener
// keeps the kernel from handing that port to another program.
func vacated(t *testing.T) (addr, hostPort string) {
	listener, err := net.Listen("tcp", loopback)
	must(t, err)
	visit(t, "tcp", listener.Addr().String())
	holder, err := listener.Accept()
	must(t, errors.Join(err, listener.Close()))
	t.Cleanup(func() { _ = holder.Close() })
	node := plain.node(t, listenAt(listener.Addr().String()))
	must(t, node.Close(deadline(t)))
	return node.Addr(), node.HostPort()
}

func TestCrossedDials(t *testing.T) {
	each(t, func(t *testing.T, s setup) {
		ctx := deadline(t)
		for round := range 70 {
			a, b := s.node(t), s.node(t)
			addr := (*sennit.Node).Addr
			if round%2 == 1 && s.Transport == "tcp" {
				addr = (*sennit.Node).HostPort
			}
			var ba *sennit.Peer
			other := background(func() (err error) {
				ba, err = b.Dial(ctx, addr(a))
				return err
			})
			pause(rand.N(200 * time.Microsecond))
			ab, err := a.Dial(ctx, addr(b))
			must(t, errors.Join(err, <-other))
			must(t, errors.Join(ab.Send(ctx, 1, payload(1, small)), ba.Send(ctx, 1, payload(2, small))))
			must(t, errors.Join(receive(ctx, ba, 1, 1, small), receive(ctx, ab, 1, 2, small)))
			for node, peer := range map[*sennit.Node]*sennit.Peer{a: ab, b: ba} {
				accepted, err := node.Accept(ctx)
				must(t, err)
				equal(t, "accepted peer", accepted, peer)
				is(t, errOf(node.Accept(ended())), context.Canceled)
				equal(t, "peers", len(node.Peers()), 1)
				equal(t, "transport", peer.Stats().Transport, s.Transport)
			}
			must(t, errors.Join(a.Close(ctx), b.Close(ctx)))
		}
	})
}

func TestTwoNodesHaveOneConnection(t *testing.T) {
	each(t, func(t *testing.T, s setup) {
		a, b, ctx := s.node(t), s.node(t), deadline(t)
		peers := make([]*sennit.Peer, 8)
		errs := make([]error, len(peers))
		var all sync.WaitGroup
		for i := range peers {
			all.Go(func() { peers[i], errs[i] = a.Dial(ctx, []string{b.Addr(), b.HostPort()}[i%2]) })
		}
		all.Wait()
		must(t, errors.Join(errs...))
		equal(t, "distinct peers", len(slices.Compact(peers)), 1)
		equal(t, "identity", peers[0].ID(), b.ID())
		must(t, peers[0].Send(ctx, 1, nil))
		info, err := b.Recv(ctx, 1, nil) // before any Accept
		must(t, err)
		accepted, err := b.Accept(ctx)
		must(t, err)
		equal(t, "accepted peer", accepted, info.Peer)
		is(t, errOf(b.Accept(ended())), context.Canceled)
		is(t, errOf(a.Accept(ended())), context.Canceled)
		back, err := b.Dial(ctx, a.Addr())
		must(t, err)
		equal(t, "peer dialled back", back, accepted)
	})
}

func TestAcceptGivesAPeerThatHasLeft(t *testing.T) {
	each(t, func(t *testing.T, s setup) {
		a, b, ctx := s.node(t), s.node(t), deadline(t)
		ab, err := a.Dial(ctx, b.Addr())
		must(t, err)
		must(t, errors.Join(ab.Send(ctx, 1, payload(1, small)), a.Close(ctx)))
		ba, err := b.Accept(ctx)
		must(t, err)
		must(t, receive(ctx, ba, 1, 1, small))
	})
}

func TestACancelledDialLeavesNothingInTheWay(t *testing.T) {
	each(t, func(t *testing.T, s setup) {
		ctx := deadline(t)
		for range 20 {
			a, b := s.node(t), s.node(t)
			if _, err := a.Dial(within(t, rand.N(2*time.Millisecond)), b.Addr()); err != nil {
				is(t, err, context.DeadlineExceeded)
			}
			ab, ba := connect(t, a, b)
			exchange(t, ab, ba)
			must(t, errors.Join(a.Close(ctx), b.Close(ctx)))
		}
	})
}

func TestANodeDialsItself(t *testing.T) {
	each(t, func(t *testing.T, s setup) {
		s.NoTimers = true
		node, ctx := s.node(t), deadline(t)
		self, accepted := connect(t, node, node)
		equal(t, "accepted peer", accepted, self)
		again, err := node.Dial(ctx, node.HostPort())
		must(t, err)
		equal(t, "peer by host and port", again, self)
		equal(t, "transport", self.Stats().Transport, "self")
		exchange(t, self, self)
		if s.Progress == "adaptive" {
			sendThresholds(t, self, self, node)
		}
		must(t, errors.Join(self.Send(ctx, 1, payload(1, small)), self.Close(ctx)))
		must(t, receive(ctx, self, 1, 1, small))
		must(t, node.Close(ctx))
	})
}

func TestANodeThatOnlyDials(t *testing.T) {
	eachTransport(t, func(t *testing.T, s setup) {
		a, b, ctx := s.node(t, listenAt("")), s.node(t), deadline(t)
		equal(t, "host and port", a.HostPort(), "")
		mentions(t, errOf(b.Dial(ctx, a.Addr())), "does not listen")
		ab, ba := connect(t, a, b)
		exchange(t, ab, ba)
		back, err := b.Dial(ctx, a.Addr())
		must(t, err)
		equal(t, "peer dialled back", back, ba)
	})
}

func TestDialWaitsForAListener(t *testing.T) {
	_, at := vacated(t)
	a, ctx := plain.node(t, listenAt("")), deadline(t)
	err := errOf(a.TryDial(ctx, at))
	is(t, err, syscall.ECONNREFUSED)
	equal(t, "address", as[*sennit.DialError](t, err).Tried[0].Addr, at)
	is(t, errOf(a.Dial(brief(t), at)), context.DeadlineExceeded)

	dialled := background(func() error { return errOf(a.Dial(ctx, at)) })
	is(t, errOf(a.Accept(brief(t))), context.DeadlineExceeded)
	equal(t, "results of Dial so far", len(dialled), 0)
	b := plain.node(t, listenAt(at))
	must(t, <-dialled)
	peer, err := a.TryDial(ctx, b.Addr())
	must(t, err)
	equal(t, "identity", peer.ID(), b.ID())
}

func TestClosingTheNodeEndsADial(t *testing.T) {
	addr, _ := vacated(t)
	a, ctx := plain.node(t, listenAt("")), deadline(t)
	dialled := background(func() error { return errOf(a.Dial(ctx, addr)) })
	must(t, a.Close(ctx))
	is(t, <-dialled, sennit.ErrClosed)
}

func TestARestartOnTheSamePortIsAnotherNode(t *testing.T) {
	addr, at := vacated(t)
	successor, ctx := plain.node(t, listenAt(at)), deadline(t)
	mentions(t, errOf(plain.node(t).Dial(ctx, addr)), "another node", successor.ID().String())
	must(t, ctx.Err())
	equal(t, "peers", len(successor.Peers()), 0)
}

func TestOnlyThePlaceThatProvesTheNodeCounts(t *testing.T) {
	s := setup{Transport: "tcp"}
	a, b, other := s.node(t), s.node(t), s.node(t)
	silent, err := net.Listen("tcp", loopback)
	must(t, err)
	defer func() { must(t, silent.Close()) }()
	_, refusing := vacated(t)
	id, _, _ := strings.Cut(b.Addr(), "@")
	places := []string{silent.Addr().String(), refusing, a.HostPort(), other.HostPort(), b.HostPort()}
	peer, err := a.Dial(deadline(t), id+"@"+strings.Join(places, ","))
	must(t, err)
	equal(t, "identity", peer.ID(), b.ID())
	equal(t, "link", peer.Stats().Links[0].Remote, b.HostPort())
	equal(t, "peers of the wrong node", len(other.Peers()), 0)
}

func TestBadAddresses(t *testing.T) {
	node, ctx := plain.node(t), deadline(t)
	for _, addr := range []string{"", "127.0.0.1", "127.0.0.1:0", "127.0.0.1:70000", "zz@127.0.0.1:1", "a b:1", "\x1b[2J:1"} {
		err := errOf(node.Dial(ctx, addr))
		equal(t, "address", as[*sennit.DialError](t, err).Addr, addr)
		equal(t, "escape in the error", strings.Contains(err.Error(), "\x1b"), false)
		must(t, ctx.Err())
	}
}

func TestAWrongSecretOrVersionFailsAtOnce(t *testing.T) {
	eachTransport(t, func(t *testing.T, s setup) {
		for _, c := range []struct {
			reason, secret string
			versions       handshake.Versions
		}{
			{reason: "wrong secret", secret: "b04f72d9e5a1863c47f0e29d5b6a81c3"},
			{reason: "requires a secret"},
			{reason: "version", secret: secret, versions: handshake.Versions{Least: 90, Most: 91}},
		} {
			config, ctx := s.config(), deadline(t)
			config.Secret, config.NoAuth = c.secret, c.secret == ""
			odd, usual := start(t, config, mesh.Options{Versions: c.versions}), s.node(t)
			for _, err := range []error{errOf(odd.Dial(ctx, usual.Addr())), errOf(usual.Dial(ctx, odd.Addr())), errOf(odd.Dial(ctx, usual.HostPort()))} {
				is(t, err, sennit.ErrRejected)
				mentions(t, err, c.reason)
			}
			must(t, ctx.Err())
			equal(t, "peers", len(odd.Peers())+len(usual.Peers()), 0)
		}
	})
}

func TestOverlappingVersionsAndNoAuthConnect(t *testing.T) {
	eachTransport(t, func(t *testing.T, s setup) {
		config := s.config()
		config.Secret, config.NoAuth = "", true
		newer := start(t, config, mesh.Options{Versions: handshake.Versions{Least: 1, Most: 9}})
		ab, ba := connect(t, newer, start(t, config, mesh.Options{}))
		exchange(t, ab, ba)
	})
}

func TestTransportChoice(t *testing.T) {
	tcp := setup{Transport: "tcp"}
	for _, ends := range [][2]setup{{plain, tcp}, {tcp, plain}} {
		ab, ba := connect(t, ends[0].node(t), ends[1].node(t))
		for _, stats := range []sennit.PeerStats{ab.Stats(), ba.Stats()} {
			equal(t, "transport", stats.Transport, "tcp")
			if shm.Supported {
				mentions(t, errors.New(stats.Fallback), "SENNIT_TRANSPORTS")
			}
		}
	}
	if !shm.Supported {
		return
	}
	for _, addr := range []func(*sennit.Node) string{(*sennit.Node).Addr, (*sennit.Node).HostPort} {
		peer, err := plain.node(t).Dial(deadline(t), addr(plain.node(t)))
		must(t, err)
		equal(t, "transport and fallback", peer.Stats().Transport+peer.Stats().Fallback, "shm")
	}
	only := setup{Transport: "shm"}
	for _, ends := range [][2]setup{{only, tcp}, {tcp, only}} {
		err := errOf(ends[0].node(t).Dial(deadline(t), ends[1].node(t).Addr()))
		is(t, err, sennit.ErrRejected)
		mentions(t, err, "SENNIT_TRANSPORTS")
	}
}

func TestPortRange(t *testing.T) {
	_, at := vacated(t)
	_, port, err := net.SplitHostPort(at)
	must(t, err)
	config := plain.config()
	config.Ports = port
	equal(t, "listener", start(t, config, mesh.Options{}).HostPort(), at)
	mentions(t, errOf(sennit.New(config)), "SENNIT_PORTS", port)

	taken, err := strconv.Atoi(port)
	must(t, err)
	config.Ports = fmt.Sprint(taken-50, "-", taken)
	for range 10 {
		var got int
		must(t, errOf(fmt.Sscanf(start(t, config, mesh.Options{}).HostPort(), "127.0.0.1:%d", &got)))
		if got < taken-50 || got >= taken {
			t.Fatalf("port %d is not a free one of %s", got, config.Ports)
		}
	}
}

func TestAdvertise(t *testing.T) {
	s := setup{Transport: "tcp"}
	_, elsewhere := vacated(t)
	b := s.node(t, func(c *sennit.Config) { c.Advertise = elsewhere + ", 127.0.0.1" })
	equal(t, "host and port", b.HostPort(), elsewhere)
	_, list, _ := strings.Cut(b.Addr(), "@")
	places := strings.Split(list, ",")
	equal(t, "a bare host takes the listener's port", places[1], places[len(places)-1])
	equal(t, "spaces in the address", strings.ContainsAny(b.Addr(), " \t"), false)
	ab, ba := connect(t, s.node(t), b)
	exchange(t, ab, ba)
}

func TestBadSettingsAreNamed(t *testing.T) {
	for variable, accepts := range map[string]string{
		"SENNIT_TRANSPORTS": "shm", "SENNIT_INTERFACES": "CIDR", "SENNIT_PROGRESS": "adaptive", "SENNIT_LOST_AFTER": "30s",
	} {
		t.Run(variable, func(t *testing.T) {
			t.Setenv(variable, "no such thing")
			mentions(t, errOf(sennit.New(plain.config())), variable, "no such thing", accepts)
		})
	}
	mentions(t, errOf(sennit.New(sennit.Config{Secret: secret, Listen: "127.0.0.1"})), "Config.Listen")
	mentions(t, errOf(sennit.New(sennit.Config{Secret: secret, BufferBytes: 1})), "Config.BufferBytes", "1MiB")
	is(t, errOf(sennit.New(sennit.Config{Secret: secret, Listen: plain.node(t).HostPort()})), syscall.EADDRINUSE)
}

func TestOneUsersNodesNeedNoSetUp(t *testing.T) {
	newHome := func() {
		t.Setenv("HOME", t.TempDir())
		t.Setenv("XDG_CONFIG_HOME", "")
	}
	unset := func(c *sennit.Config) { c.Secret = "" }
	newHome()
	a := plain.node(t, unset)
	ab, ba := connect(t, a, plain.node(t, unset))
	exchange(t, ab, ba)
	newHome()
	is(t, errOf(plain.node(t, unset).Dial(deadline(t), a.Addr())), sennit.ErrRejected)
}

func TestWatch(t *testing.T) {
	eachPair(t, func(t *testing.T, p *pair) {
		watchers := []iter.Seq[sennit.Event]{p.b.Watch(p.ctx), p.b.Watch(p.ctx)}
		ctx, cancel := context.WithCancel(p.ctx)
		stopped := p.b.Watch(ctx)
		cancel()
		equal(t, "events of a cancelled watch", len(slices.Collect(stopped)), 0)
		cb, bc := p.third(t)
		equal(t, "peers, oldest first", [2]*sennit.Peer(p.b.Peers()), [2]*sennit.Peer{p.ba, bc})
		must(t, p.ab.Close(p.ctx))
		cb.Abort()
		awaitDone(t, bc)
		must(t, p.b.Close(p.ctx))
		want := []sennit.Event{
			{Peer: p.ba, Arrived: true}, {Peer: bc, Arrived: true}, {Peer: p.ba, Health: sennit.Closed}, {Peer: bc, Health: sennit.Lost},
		}
		for _, watcher := range watchers {
			if got := slices.Collect(watcher); !slices.Equal(got, want) {
				t.Fatalf("got %+v, want %+v", got, want)
			}
		}
		must(t, p.ctx.Err())
	})
}

func TestANodeThatHasGoneFromThisHostIsNotSaidToBeOnAnother(t *testing.T) {
	addr, _ := vacated(t)
	err := errOf(plain.node(t).TryDial(deadline(t), addr))
	is(t, err, syscall.ECONNREFUSED)
	if strings.Contains(err.Error(), "another host") {
		t.Error(err)
	}
}
