package links

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/link"
)

var registrations atomic.Int32

// A plugin is the in-memory link, registered under a name of its own. It checks that each endpoint is
// opened or discarded exactly once. Set its hooks before the first dial.
type plugin struct {
	memConnector
	t    *testing.T
	ctx  context.Context
	name string

	onOffer, onAnswer func(text []byte) ([]byte, error)
	onOpen            func(end int) error

	made, ended, opened atomic.Int32
}

func newPlugin(t *testing.T) *plugin {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	g := &plugin{t: t, ctx: ctx, name: fmt.Sprint("mem", registrations.Add(1))}
	link.Register(g.name, g)
	t.Cleanup(func() { // after the nodes have closed
		cancel()
		if made, ended := g.made.Load(), g.ended.Load(); made != ended {
			t.Errorf("%d endpoints were made, and %d opened or discarded", made, ended)
		}
	})
	return g
}

func (g *plugin) Offer(ctx context.Context) (link.Endpoint, []byte, error) {
	end, text, err := g.memConnector.Offer(ctx)
	return g.track(end, text, err, g.onOffer)
}

func (g *plugin) Answer(ctx context.Context, offer []byte) (link.Endpoint, []byte, error) {
	end, text, err := g.memConnector.Answer(ctx, offer)
	return g.track(end, text, err, g.onAnswer)
}

func (g *plugin) track(end link.Endpoint, text []byte, err error, hook func([]byte) ([]byte, error)) (link.Endpoint, []byte, error) {
	if err == nil && hook != nil {
		text, err = hook(text)
	}
	if err != nil {
		return nil, nil, err
	}
	g.made.Add(1)
	return &trackedEndpoint{memEndpoint: end.(memEndpoint), plugin: g, text: text}, text, nil
}

type trackedEndpoint struct {
	memEndpoint
	plugin *plugin
	text   []byte
	ended  atomic.Bool
}

func (e *trackedEndpoint) Discard() {
	if e.ended.Swap(true) {
		e.plugin.t.Error("an endpoint was used twice")
	}
	e.plugin.ended.Add(1)
}

func (e *trackedEndpoint) Open(remote []byte, session link.Session, host link.Host) (link.Conn, error) {
	e.Discard()
	if !bytes.Equal(remote, e.text) { // an answer repeats its offer
		e.plugin.t.Errorf("the endpoint of %q was opened with %q", e.text, remote)
	}
	if hook := e.plugin.onOpen; hook != nil {
		if err := hook(e.end); err != nil {
			return nil, err
		}
	}
	e.plugin.opened.Add(1)
	return e.memEndpoint.Open(remote, session, host)
}

func (g *plugin) must(err error) {
	g.t.Helper()
	if err != nil {
		g.t.Fatal(err)
	}
}

func (g *plugin) start(config sennit.Config) *sennit.Node {
	g.t.Helper()
	config.Secret = "7c1e9a40d3b85f62e0a4c9d17b38f5a6"
	n, err := sennit.New(config)
	g.must(err)
	g.t.Cleanup(func() { _ = n.Close(g.ctx) }) // some tests leave messages undelivered
	return n
}

func (g *plugin) node(transports string) *sennit.Node {
	return g.start(sennit.Config{Listen: "127.0.0.1:0", Transports: transports})
}

func (g *plugin) connect(a, b *sennit.Node, addr string) (ab, ba *sennit.Peer) {
	g.t.Helper()
	ab, err := a.Dial(g.ctx, addr)
	g.must(err)
	ba, err = b.Accept(g.ctx)
	g.must(err)
	return ab, ba
}

func (g *plugin) connected() (ab, ba *sennit.Peer) {
	a, b := g.node(g.name), g.node(g.name)
	return g.connect(a, b, b.Addr())
}

// check wants both sides to name the transport, and small and large messages to cross both ways.
func (g *plugin) check(transport string, ab, ba *sennit.Peer) {
	g.t.Helper()
	if x, y := ab.Stats().Transport, ba.Stats().Transport; x != transport || y != transport {
		g.t.Fatalf("the two sides use %s and %s, not %s", x, y, transport)
	}
	for _, size := range []int{0, 8, 16 << 10, 16<<10 + 1, 1<<20 + 3} {
		sent := randomBytes(size)
		sends := []sennit.Request{ab.StartSend(1, sent), ba.StartSend(1, sent)}
		for _, p := range []*sennit.Peer{ab, ba} {
			g.receive(p, sent)
		}
		for _, send := range sends {
			_, err := send.Wait(g.ctx)
			g.must(err)
		}
	}
}

func (g *plugin) receive(from *sennit.Peer, want []byte) {
	g.t.Helper()
	got := make([]byte, len(want))
	_, err := from.Recv(g.ctx, 1, got)
	g.must(err)
	if !bytes.Equal(got, want) {
		g.t.Fatalf("a message of %d bytes has changed", len(want))
	}
}

func (g *plugin) cut(cause error) {
	for _, w := range g.wires.Range {
		w.(*memWire).cut(cause)
	}
}

func (g *plugin) pauseAcceptor(paused bool) {
	for _, w := range g.wires.Range {
		w.(*memWire).pauseAcceptor(paused)
	}
}

func randomBytes(n int) []byte {
	b := make([]byte, n)
	_, _ = rand.Read(b) // it never fails
	return b
}

func TestARegisteredLinkCarriesEveryMessage(t *testing.T) {
	for _, mode := range []string{"adaptive", "block", "poll"} {
		t.Run(mode, func(t *testing.T) {
			g := newPlugin(t)
			config := sennit.Config{Listen: "127.0.0.1:0", Transports: "tcp, " + g.name, Progress: mode, Encrypt: "always"}
			a, b := g.start(config), g.start(config)
			ab, ba := g.connect(a, b, b.Addr())
			g.check(g.name, ab, ba)
			if stats := ab.Stats(); len(stats.Links) != 1 || stats.Links[0].BytesSent < stats.BytesSent || stats.Encrypted {
				t.Errorf("got %+v", stats)
			}
		})
	}
}

func TestARegisteredLinkCarriesAccessesToRegions(t *testing.T) {
	const count, each = 3000, 700 // more ranges than one frame names
	g := newPlugin(t)
	a, b := g.node(g.name), g.node(g.name)
	ab, _ := g.connect(a, b, b.Addr())
	mem, sent, got := make([]byte, count*each), randomBytes(count*each), make([]byte, count*each)
	region, err := b.Expose(mem, sennit.ReadWrite)
	g.must(err)
	remote, err := ab.Open(g.ctx, region.Key())
	g.must(err)
	var puts, gets []sennit.Range
	for at := len(mem) - each; at > 0; at -= each {
		puts, gets = append(puts, sennit.Range{Offset: at, Bytes: sent[at:][:each]}), append(gets, sennit.Range{Offset: at, Bytes: got[at:][:each]})
	}
	g.must(errors.Join(remote.PutRanges(g.ctx, puts), remote.Put(g.ctx, 0, sent[:each]), remote.GetRanges(g.ctx, gets), remote.Get(g.ctx, 0, got[:each])))
	g.must(region.Close(g.ctx))
	if !bytes.Equal(mem, sent) || !bytes.Equal(got, sent) {
		t.Error("the data has changed")
	}
}

func TestCancellingOverARegisteredLinkGivesTheBuffersBack(t *testing.T) {
	g := newPlugin(t)
	ab, ba := g.connected()
	from, into := randomBytes(2<<20), make([]byte, 2<<20)
	unmatched := ab.StartSend(2, from)
	unmatched.Cancel()
	if _, err := unmatched.Wait(g.ctx); !errors.Is(err, sennit.ErrCanceled) {
		t.Errorf("a cancelled send gave %v", err)
	}
	for i := range 40 {
		tag := sennit.Tag(10 + i)
		requests := []sennit.Request{ba.StartRecv(tag, into), ab.StartSend(tag, from)}
		for range i / 2 {
			_, _, _ = requests[0].Test() // so that the cancellation comes at different points
		}
		if i%2 == 1 {
			slices.Reverse(requests)
		}
		for _, r := range requests {
			r.Cancel()
			_, _ = r.Wait(g.ctx) // it may have finished first
		}
		clear(into) // the race detector reports a link that still uses either
		clear(from)
	}
	g.check(g.name, ab, ba)
}

func TestClosingOverARegisteredLinkLosesNothing(t *testing.T) {
	g := newPlugin(t)
	a, b := g.node(g.name), g.node(g.name)
	ab, ba := g.connect(a, b, b.Addr())
	var messages [][]byte
	for i := range 300 { // many times what the link's queue holds
		messages = append(messages, randomBytes(1000+i/299<<20))
		ab.StartSend(1, messages[i])
	}
	closed := make(chan error)
	go func() { closed <- a.Close(g.ctx) }()
	for _, want := range messages {
		g.receive(ba, want)
	}
	g.must(<-closed)
	if _, err := ba.Recv(g.ctx, 1, nil); !errors.Is(err, sennit.ErrPeerClosed) {
		t.Errorf("after the last message: %v", err)
	}
}

func TestAnIdleRegisteredLinkStaysAlive(t *testing.T) {
	t.Parallel()
	g := newPlugin(t)
	config := sennit.Config{Listen: "127.0.0.1:0", Transports: g.name, StallLimit: 2 * time.Second}
	a, b := g.start(config), g.start(config)
	ab, ba := g.connect(a, b, b.Addr())
	select {
	case <-ab.Done():
		t.Fatal(ab.Err())
	case <-time.After(2 * config.StallLimit):
	}
	g.check(g.name, ab, ba)
}

// dialBoth has each node dial the other. second may wait before it gives the address for a to dial.
func (g *plugin) dialBoth(a, b *sennit.Node, second func() string) (ab, ba *sennit.Peer) {
	var dials sync.WaitGroup
	var abErr, baErr error
	dials.Go(func() { ba, baErr = b.Dial(g.ctx, a.Addr()) })
	dials.Go(func() { ab, abErr = a.Dial(g.ctx, second()) })
	dials.Wait()
	g.must(errors.Join(abErr, baErr))
	return ab, ba
}

func TestCrossedDialsAgreeOnOneRegisteredLink(t *testing.T) {
	g := newPlugin(t)
	var answers atomic.Int32
	both := make(chan struct{})
	g.onAnswer = func(text []byte) ([]byte, error) { // holds each request until the other is out too
		if answers.Add(1) == 2 {
			close(both)
		}
		<-both
		return text, nil
	}
	a, b := g.node(g.name), g.node(g.name)
	ab, ba := g.dialBoth(a, b, b.Addr)
	g.check(g.name, ab, ba)
	if opened := g.opened.Load(); opened != 2 {
		t.Errorf("%d endpoints were opened", opened)
	}
}

// A relay forwards connections to a node.
type relay struct {
	net.Listener
	mu       sync.Mutex
	conns    []net.Conn
	refusing bool
	refused  chan struct{} // closed when it first hangs up on a new connection
}

func (g *plugin) newRelay(to *sennit.Node) *relay {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	g.must(err)
	r := &relay{Listener: listener, refused: make(chan struct{})}
	refuse := sync.OnceFunc(func() { close(r.refused) })
	g.t.Cleanup(func() {
		_ = r.Close()
		r.cut(true)
	})
	go func() {
		for near, err := r.Accept(); err == nil; near, err = r.Accept() {
			if !r.forward(near, to.HostPort()) {
				_ = near.Close()
				refuse()
			}
		}
	}()
	return r
}

func (r *relay) forward(near net.Conn, to string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.refusing {
		return false
	}
	far, err := net.Dial("tcp", to)
	if err != nil {
		return false
	}
	r.conns = append(r.conns, near, far)
	for _, way := range [][2]net.Conn{{near, far}, {far, near}} {
		go func() {
			_, _ = io.Copy(way[0], way[1])
			_ = way[0].Close()
		}()
	}
	return true
}

func (r *relay) cut(refuse bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, conn := range r.conns {
		_ = conn.Close()
	}
	r.conns, r.refusing = nil, refuse
}

// loseFirstVerdict cuts the relay when the acceptor opens its end, which is just before it answers.
func (g *plugin) loseFirstVerdict(r *relay, refuse bool) {
	cut := sync.OnceFunc(func() { r.cut(refuse) })
	g.onOpen = func(int) error {
		cut()
		return nil
	}
}

func TestALostVerdictLeavesBothSidesOnTheSameLink(t *testing.T) {
	for name, listen := range map[string]string{"the dialler asks again": "", "the acceptor dials back": "127.0.0.1:0"} {
		t.Run(name, func(t *testing.T) {
			g := newPlugin(t)
			a, b := g.start(sennit.Config{Listen: listen, Transports: g.name}), g.node(g.name)
			r := g.newRelay(b)
			g.loseFirstVerdict(r, listen != "")
			ab, ba := g.connect(a, b, r.Addr().String())
			g.check(g.name, ab, ba)
			if opened := g.opened.Load(); opened != 2 {
				t.Errorf("%d endpoints were opened", opened)
			}
		})
	}
}

func TestNodesThatHaveEachGrantedTheOthersRequestStartAfresh(t *testing.T) {
	g := newPlugin(t)
	a, b := g.node(g.name), g.node(g.name)
	if x, y := a.ID(), b.ID(); bytes.Compare(x[:], y[:]) > 0 {
		a, b = b, a // so that b grants a's request while its own is out
	}
	r := g.newRelay(b)
	g.loseFirstVerdict(r, true)
	var answers atomic.Int32
	asked := make(chan struct{})
	g.onAnswer = func(text []byte) ([]byte, error) {
		switch answers.Add(1) {
		case 1: // b's request waits at a until a has given up on its own
			close(asked)
			<-r.refused
		case 3: // b has started afresh, so a may too
			r.cut(false)
		}
		return text, nil
	}
	ab, ba := g.dialBoth(a, b, func() string {
		<-asked
		return r.Addr().String()
	})
	g.check(g.name, ab, ba)
}

func TestARegisteredLinkOutlivesItsTCPConnections(t *testing.T) {
	g := newPlugin(t)
	a, b := g.node(g.name), g.node(g.name)
	r := g.newRelay(b)
	ab, ba := g.connect(a, b, r.Addr().String())
	r.cut(false)
	g.check(g.name, ab, ba)
	g.must(ab.Close(g.ctx))
}

func TestASessionFallsBackOnTCP(t *testing.T) {
	errNoDevice := errors.New("no device")
	decline := func([]byte) ([]byte, error) { return nil, errNoDevice }
	tooLong := func([]byte) ([]byte, error) { return make([]byte, link.MaxOfferBytes+1), nil }
	for name, c := range map[string]struct {
		dialler, acceptor string // their Transports, if not the link
		onOffer, onAnswer func([]byte) ([]byte, error)
		onOpen            func(int) error
	}{
		"the dialler does not name it":  {dialler: "tcp"},
		"the acceptor does not name it": {acceptor: "tcp"},
		"the dialler declines":          {onOffer: decline},
		"the acceptor declines":         {onAnswer: decline},
		"the offer is too long":         {onOffer: tooLong},
		"the answer is too long":        {onAnswer: tooLong},
		"the acceptor cannot open it":   {onOpen: func(int) error { return errNoDevice }},
	} {
		t.Run(name, func(t *testing.T) {
			g := newPlugin(t)
			g.onOffer, g.onAnswer, g.onOpen = c.onOffer, c.onAnswer, c.onOpen
			a, b := g.node(cmp.Or(c.dialler, g.name)), g.node(cmp.Or(c.acceptor, g.name))
			ab, ba := g.connect(a, b, b.Addr())
			g.check("tcp", ab, ba)
			if made, ended := g.made.Load(), g.ended.Load(); made != ended {
				t.Errorf("%d of %d endpoints are still held", made-ended, made)
			}
		})
	}
}

func TestTheAcceptorChoosesAmongTheLinksThatBothName(t *testing.T) {
	first, second := newPlugin(t), newPlugin(t)
	a, b := second.node(first.name+","+second.name), second.node(second.name+","+first.name)
	ab, ba := second.connect(a, b, b.Addr())
	second.check(second.name, ab, ba)
}

func TestSharedMemoryWinsAndAnUnnamedLinkIsNotUsed(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("shared memory needs Linux")
	}
	g := newPlugin(t)
	for _, c := range []struct{ transports, want string }{{g.name + ",shm", "shm"}, {"tcp", "tcp"}} {
		a, b := g.node(c.transports), g.node(c.transports)
		ab, ba := g.connect(a, b, b.Addr())
		g.check(c.want, ab, ba)
	}
	if made := g.made.Load(); made != 0 {
		t.Errorf("%d endpoints were made", made)
	}
}

func TestABrokenRegisteredLinkLosesThePeerWithItsCause(t *testing.T) {
	g := newPlugin(t)
	ab, ba := g.connected()
	waiting := []sennit.Request{ab.StartRecv(1, nil), ba.StartSend(2, make([]byte, 1<<20))}
	errUnplugged := errors.New("unplugged")
	g.cut(errUnplugged)
	for _, r := range waiting {
		var lost *sennit.LostError
		if _, err := r.Wait(g.ctx); !errors.As(err, &lost) || !errors.Is(err, errUnplugged) || lost.Proven || !strings.Contains(err.Error(), g.name) {
			t.Errorf("got %v", err)
		}
	}
}

func TestADiallerThatCannotOpenItsEndLosesThePeerWithThatCause(t *testing.T) {
	g := newPlugin(t)
	errNoMemory := errors.New("no memory to register")
	g.onOpen = func(end int) error { return []error{errNoMemory, nil}[end] }
	ab, err := g.node(g.name).Dial(g.ctx, g.node(g.name).Addr())
	g.must(err)
	if err := ab.Err(); !errors.Is(err, sennit.ErrPeerLost) || !errors.Is(err, errNoMemory) {
		t.Errorf("got %v", err)
	}
}

func TestADialThatIsCancelledDiscardsItsOffer(t *testing.T) {
	g := newPlugin(t)
	ctx, cancel := context.WithCancel(g.ctx)
	returned := make(chan struct{})
	defer close(returned)
	g.onAnswer = func([]byte) ([]byte, error) {
		cancel()
		<-returned
		return nil, context.Canceled
	}
	_, err := g.node(g.name).Dial(ctx, g.node(g.name).Addr())
	if made, ended := g.made.Load(), g.ended.Load(); !errors.Is(err, context.Canceled) || made != 1 || ended != 1 {
		t.Errorf("%d endpoints were made, and %d discarded: %v", made, ended, err)
	}
}

func TestAnUnknownTransportIsAnErrorThatListsTheKnownOnes(t *testing.T) {
	g := newPlugin(t)
	_, err := sennit.New(sennit.Config{Transports: "tcp,pigeon", NoAuth: true})
	for _, want := range []string{"SENNIT_TRANSPORTS", "pigeon", "shm, tcp, ", g.name + ","} {
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q is not in: %v", want, err)
		}
	}
}

func TestRegisterRefusesWhatCouldNotBeUsed(t *testing.T) {
	g := newPlugin(t)
	for name, connector := range map[string]link.Connector{"": g, "Mem": g, "a,b": g, "tcp": g, "shm": g, "self": g, g.name: g, "none": nil} {
		func() {
			defer func() {
				if recover() == nil {
					t.Errorf("%q was accepted", name)
				}
			}()
			link.Register(name, connector)
		}()
	}
}
