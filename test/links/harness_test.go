package links

import (
	"bytes"
	"math"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sennit-go/sennit/internal/links/shm"
	"github.com/sennit-go/sennit/internal/links/shm/ring"
	"github.com/sennit-go/sennit/internal/links/tcp"
	"github.com/sennit-go/sennit/internal/progress"
	"github.com/sennit-go/sennit/internal/proto"
	"github.com/sennit-go/sennit/internal/wire"
	"github.com/sennit-go/sennit/link"
)

// kinds are the links that the conformance suite runs over. Each joins the two sides of a pair.
var kinds = map[string]func(*pair){
	"shm":           joinByRings,
	"tcp":           func(p *pair) { joinByPipes(p, 1, false) },
	"tcp encrypted": func(p *pair) { joinByPipes(p, 1, true) },
	"tcp striped":   func(p *pair) { joinByPipes(p, 3, false) },
	"registered":    joinByMemory,
	"rdma":          func(p *pair) { joinByFakeRDMA(p, 1, false) },
	"rdma striped":  func(p *pair) { joinByFakeRDMA(p, 2, true) },
}

// mostSeeds is lowered for slow devices.
var mostSeeds uint64 = math.MaxUint64

// A pair is two sessions, whose links are driven by hand. It polls a link only while that is hot, and
// never ticks, so a lost wake-up shows as an operation that does not complete.
type pair struct {
	*testing.T
	seed   uint64
	random *rand.Rand
	a, b   *side
	// oneSided says that only a receiver moves bulk data.
	oneSided bool
	// await, if set, waits for real devices that are working for those sides. It reports false if none is.
	await func(sides []*side) bool
	// finish, if set, is called once the sessions have gone.
	finish func()
}

type side struct {
	core    *proto.Core
	session *proto.Session
	space   *proto.Space
	hosts   []*manualHost
	rdma    *rdmaSide
}

func (*side) Dialed() {}
func (*side) Bulk()   {}
func (*side) Ended()  {}
func (*side) Gone()   {}

func eachKind(t *testing.T, seeds uint64, test func(*pair)) { eachOf(t, kinds, seeds, test) }

func eachOf(t *testing.T, kinds map[string]func(*pair), seeds uint64, test func(*pair)) {
	for name, join := range kinds {
		inBubble(t, name, func(t *testing.T) {
			for seed := range min(seeds, mostSeeds) {
				withPair(t, seed, join, test)
			}
		})
	}
}

func withPair(t *testing.T, seed uint64, join, test func(*pair)) {
	p := &pair{T: t, seed: seed, random: rand.New(rand.NewPCG(seed, 0)), a: new(side), b: new(side)}
	defer func() {
		if t.Failed() {
			t.Fatalf("with seed %d", seed)
		}
	}()
	for i, s := range p.sides() {
		s.core = proto.New(4*proto.LeastBufferBytes, func() time.Duration { return 1 })
		s.session, s.space = s.core.NewSession(wire.ID{byte(i)}, s), s.core.Space("")
	}
	join(p)
	p.settle()
	test(p)
	for _, s := range p.sides() {
		s.session.Abort(errTestOver)
	}
	if p.finish != nil {
		p.finish()
	}
}

// inBubble lets a host wait for the goroutines that bring a link's wake-ups.
func inBubble(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

func (p *pair) sides() [2]*side { return [2]*side{p.a, p.b} }

// A manualHost does what the progress engine does, one step at a time. A move that has been claimed
// runs as late as the contract allows, so a channel that does not wait for it is caught.
type manualHost struct {
	conn interface {
		link.Poller
		link.Mover
	}
	kernelReady    func() bool // of a link that the engine would watch by its descriptor
	woken          atomic.Bool
	hot, closed    bool
	wanted         bool
	claimed, moved bool
	movedBytes     int
	turnEnd        int // in movedBytes
}

func (s *side) newHost() *manualHost {
	h := &manualHost{hot: true}
	s.hosts = append(s.hosts, h)
	return h
}

func (h *manualHost) Heat()        { h.hot = true }
func (h *manualHost) WantMove()    { h.hot, h.wanted = true, true }
func (h *manualHost) Wake()        { h.woken.Store(true) }
func (h *manualHost) Closed(error) { h.closed = true }

func (h *manualHost) Drain() {
	if h.claimed && !h.moved {
		h.moved = true
		h.movedBytes += h.conn.Move()
	}
}

// step takes the link's next step, and reports false if it is asleep.
func (h *manualHost) step() bool {
	switch {
	case h.claimed:
		h.Drain()
		h.claimed, h.moved = false, false
		h.conn.Complete()
	case h.closed:
		return false
	case h.wanted:
		h.claimed = h.movedBytes < h.turnEnd && h.conn.Claim()
		if h.wanted = h.claimed; !h.claimed {
			h.hot = !h.conn.Arm()
		}
	case h.hot:
		h.conn.Disarm()
		h.turnEnd = h.movedBytes + 512<<10
		if !h.conn.Poll() && !h.wanted && !h.closed {
			h.hot = !h.conn.Arm()
		}
	case h.takeWakeUp() || h.kernelReady != nil && h.kernelReady():
		h.hot = true
		if source, ok := h.conn.(progress.Source); ok {
			source.Woken()
		}
	default:
		return false
	}
	return true
}

func (h *manualHost) takeWakeUp() bool {
	synctest.Wait()
	return h.woken.Swap(false)
}

func (s *side) step() (busy bool) {
	busy = s.core.Flush() // which may have woken a side that has had its step
	for _, h := range s.hosts {
		busy = h.step() || busy
		busy = s.core.Flush() || busy
	}
	return s.rdma != nil && s.rdma.step() || busy
}

// moving reports whether the side is between a Claim and its Move.
func (s *side) moving() bool {
	for _, h := range s.hosts {
		if h.claimed && !h.moved {
			return true
		}
	}
	return false
}

func (p *pair) run(sides ...*side) {
	p.Helper()
	for steps, busy := 0, true; busy; steps++ {
		if steps > 1e6 {
			p.Fatal("the links never go to sleep")
		}
		busy = false
		for _, s := range sides {
			busy = s.step() || busy
		}
		busy = busy || p.await != nil && p.await(sides)
	}
}

func (p *pair) settle() { p.Helper(); p.run(p.a, p.b) }

// runUntilMoving stops with s in the middle of a move, after it has made skip others. a is the sender.
func (p *pair) runUntilMoving(s *side, skip int) {
	p.Helper()
	if p.oneSided {
		s = p.b
	} else if s.rdma != nil {
		skip /= 2 // two rails may claim in one step
	}
	for {
		busy := p.a.step()
		if busy = p.b.step() || busy; !busy && (p.await == nil || !p.await([]*side{p.a, p.b})) {
			p.Fatal("the transfer ended with too few moves")
		}
		if s.moving() {
			if skip--; skip < 0 {
				return
			}
		}
	}
}

func (s *side) send(tag uint64, buf []byte, parts ...[]byte) *proto.Op {
	return s.space.StartSend(s.session, proto.Send, tag, buf, parts)
}

func (s *side) recv(tag uint64, buf []byte) *proto.Op {
	return s.space.StartRecv(proto.Recv, proto.Selector{Session: s.session, Tag: tag}, buf, len(buf))
}

var patternBytes = func() []byte {
	b := make([]byte, 5<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b) // it never fails
	return b
}()

// pattern gives the bytes of the message with this number. They must not be changed.
func pattern(number, size int) []byte { return patternBytes[number:][:size] }

func joinByRings(p *pair) {
	segment := make([]byte, ring.SegmentBytes(ring.LeastBytes))
	hosts := [2]*manualHost{p.a.newHost(), p.b.newHost()}
	for i, s := range p.sides() {
		reader, writer := ring.Open(segment, i)
		channel := shm.NewChannel(reader, writer, hosts[1-i].Wake, s.session.Port(), hosts[i])
		hosts[i].conn = channel
		s.session.Attach(channel)
	}
}

func joinByMemory(p *pair) {
	p.oneSided = true
	var ends [2]link.Endpoint
	ends[0], ends[1] = newMemPair()
	for i, s := range p.sides() {
		h := s.newHost()
		conn, err := ends[i].Open(nil, s.session.Port(), h)
		if err != nil {
			p.Fatal(err)
		}
		h.conn = conn
		s.session.Attach(conn)
	}
}

// A pipe is one end of a socket in memory.
type pipe struct {
	tcp.Socket
	in, out  *bytes.Buffer
	forWrite bool
}

const pipeBytes = 100 << 10

func (s *pipe) Read(bufs [][]byte) (total int, _ error) {
	for _, b := range bufs {
		total += copy(b, s.in.Next(len(b)))
	}
	return total, nil
}

func (s *pipe) Write(bufs [][]byte) (total int, _ error) {
	for _, b := range bufs {
		n, _ := s.out.Write(b[:min(len(b), pipeBytes-s.out.Len())])
		total += n
	}
	return total, nil
}

func (*pipe) Unsent() int                 { return 0 }
func (*pipe) Watch(*progress.Watch, bool) {}
func (s *pipe) ready() bool               { return s.in.Len() > 0 || s.forWrite && s.out.Len() < pipeBytes }

func (s *pipe) Arm(write bool) bool {
	s.forWrite = write
	return true
}

type pipeLink struct {
	*tcp.Link
	socket tcp.Socket
}

func (l pipeLink) Arm() bool { return !l.Busy() && l.socket.Arm(l.Blocked()) }
func (pipeLink) Disarm()     {}

func joinByPipes(p *pair, count int, encrypted bool) {
	joinByPipesUnder(p, count, encrypted, func(_ *side, channel *tcp.Channel) link.Channel { return channel })
}

// joinByPipesUnder attaches what wrap makes of each side's channel.
func joinByPipesUnder(p *pair, count int, encrypted bool, wrap func(*side, *tcp.Channel) link.Channel) {
	buffers := make([][2]bytes.Buffer, count)
	secrets := [2][]byte{pattern(0, 32), pattern(32, 32)}
	var now time.Duration
	for i, s := range p.sides() {
		channel := tcp.NewChannel(s.session.Port(), &tcp.Shared{Now: func() time.Duration { now += 50 * time.Microsecond; return now }})
		s.session.Attach(wrap(s, channel))
		for j := range buffers {
			plain := &pipe{in: &buffers[j][i], out: &buffers[j][1-i]}
			var socket tcp.Socket = plain
			if encrypted {
				socket = tcp.Encrypt(plain, secrets[i], secrets[1-i])
			}
			h := s.newHost()
			h.conn, h.kernelReady = pipeLink{channel.Add(socket, h), socket}, plain.ready
		}
	}
}
