package proto_test

import (
	"bytes"
	"io"
	"math"
	"math/rand/v2"
	"time"

	"github.com/sennit-go/sennit/internal/links/shm"
	"github.com/sennit-go/sennit/internal/links/shm/ring"
	"github.com/sennit-go/sennit/internal/links/tcp"
	"github.com/sennit-go/sennit/internal/proto"
	"github.com/sennit-go/sennit/internal/wire"
	"github.com/sennit-go/sennit/link"
)

// An end is a node with one session. It stands in for the session's owner and its link's host.
type end struct {
	core    *proto.Core
	session *proto.Session
	channel *tcp.Channel
	link    carrier
	stream  *stream
	ended   int
	gone    int
}

func newEnd(peer byte) *end { return newEndWith(peer, proto.LeastBufferBytes) }

func newEndWith(peer byte, budget int) *end {
	e := &end{core: proto.New(budget, func() time.Duration { return 1 })}
	e.session = e.core.NewSession(wire.ID{peer}, e)
	return e
}

func (*end) Dialed()      {}
func (*end) Bulk()        {}
func (e *end) Ended()     { e.ended++ }
func (e *end) Gone()      { e.gone++ }
func (*end) Heat()        {}
func (*end) WantMove()    {}
func (*end) Drain()       {}
func (*end) Wake()        {}
func (*end) Closed(error) {}

// A carrier is a TCP link, or a shared-memory channel.
type carrier interface {
	link.Mover
	Poll() bool
	Traffic() link.Traffic
	Close()
}

// poll gives the link a turn, with a few bulk moves.
func (e *end) poll() bool {
	moved := e.core.Flush()
	moved = e.link.Poll() || moved
	for moves := 0; moves < 8 && e.link.Claim(); moves++ {
		moved = e.link.Move() > 0 || moved
		e.link.Complete()
	}
	return moved
}

func (e *end) busy() bool {
	l, ok := e.link.(*tcp.Link)
	return ok && l.Busy()
}

func (e *end) blocked() bool { return e.link.(*tcp.Link).Blocked() }

func (e *end) received() int {
	_, messages := e.session.Port().Received()
	return int(messages)
}

func (e *end) attach(s *stream) {
	e.stream = s
	e.addStream(s)
}

func (e *end) addStream(s tcp.Stream) {
	if e.channel == nil {
		e.channel = tcp.NewChannel(e.session.Port(), &tcp.Shared{Now: func() time.Duration { return 1 }})
		e.session.Attach(e.channel)
	}
	e.link = e.channel.Add(s, e)
}

// A stream moves a random amount in each call, as a socket may.
type stream struct {
	in, out *bytes.Buffer
	room    int
	random  *rand.Rand
	broken  bool
	whole   bool // it moves all that it can
}

func (s *stream) some() int {
	if s.whole {
		return math.MaxInt
	}
	return 1 + s.random.IntN(8<<s.random.IntN(16))
}

func (s *stream) Read(bufs [][]byte) (total int, _ error) {
	if s.broken && s.in.Len() == 0 {
		return 0, io.EOF
	}
	most := s.some()
	for _, b := range bufs {
		total += copy(b, s.in.Next(min(len(b), most-total)))
	}
	return total, nil
}

func (s *stream) Write(bufs [][]byte) (total int, _ error) {
	most := min(s.some(), s.room-s.out.Len())
	for _, b := range bufs {
		n, _ := s.out.Write(b[:min(len(b), most-total)])
		total += n
	}
	return total, nil
}

func (*stream) Unsent() int { return 0 }

func joinByStream(a, b *end, random *rand.Rand) {
	there, back := new(bytes.Buffer), new(bytes.Buffer)
	a.attach(&stream{in: back, out: there, room: 100 << 10, random: random})
	b.attach(&stream{in: there, out: back, room: 100 << 10, random: random})
}

// joinByRing uses the smallest rings, which a node with few peers never does.
func joinByRing(a, b *end) {
	segment := make([]byte, ring.SegmentBytes(ring.LeastBytes))
	for side, e := range []*end{a, b} {
		reader, writer := ring.Open(segment, side)
		channel := shm.NewChannel(reader, writer, func() {}, e.session.Port(), e)
		e.session.Attach(channel)
		e.link = channel
	}
}

// settle polls until nothing moves. No Tick runs, so nothing can be waiting for one.
func settle(ends ...*end) {
	for moved := true; moved; {
		moved = false
		for _, e := range ends {
			moved = e.poll() || e.busy() || moved
		}
	}
	// A session lingers until its peer hangs up, if that peer's last frame was cut short.
	for i, e := range ends {
		if e.session.Lingering() && ends[len(ends)-1-i].session.Gone() {
			e.session.StopWaiting(nil)
		}
	}
}

var noise = func() []byte {
	b := make([]byte, 2<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b) // it never fails
	return b
}()

// contents gives the bytes of the message with this number. They must not be changed.
func contents(number uint64, size int) []byte { return noise[number:][:size] }
