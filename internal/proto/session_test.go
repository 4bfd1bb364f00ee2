package proto_test

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/sennit-go/sennit/internal/errs"
	"github.com/sennit-go/sennit/internal/proto"
)

// A story is two ends that send, receive, cancel and lose links at random. Each message's tag is
// its number, and each receive takes any tag.
type story struct {
	*testing.T
	random   *rand.Rand
	ends     [2]*end
	calls    []*call
	messages []*message
	spare    [][]byte // receive buffers that have been given back, and cleared
}

type message struct {
	from, space, size int
	sent, canceled    bool
	receipts          int
}

type call struct {
	op       *proto.Op
	side     int
	buf      []byte
	message  *message // nil for a receive
	canceled bool
}

var (
	spaceNames   = []string{"", "one", "two"}
	storySizes   = []int{0, 1, 16, 17, 300, 300, 5000, 16<<10 - 1, 16 << 10, 16<<10 + 1, 64 << 10, 64<<10 + 1, mostStoryBytes}
	errAbandoned = errors.New("abandoned")
)

const mostStoryBytes = 200 << 10

func (s *story) send(side, space, size int) {
	m, e, number := &message{from: side, space: space, size: size}, s.ends[side], uint64(len(s.messages))
	s.messages = append(s.messages, m)
	c := &call{side: side, message: m, buf: bytes.Clone(contents(number, size))}
	buf, parts, kind := c.buf, [][]byte(nil), proto.Send
	switch s.random.IntN(6) {
	case 0:
		kind = proto.SyncSend
	case 1:
		buf, parts = nil, slices.Collect(slices.Chunk(c.buf, 1+size/50))
	}
	c.op = e.core.Space(spaceNames[space]).StartSend(e.session, kind, number, buf, parts)
	s.calls = append(s.calls, c)
}

func (s *story) receive(side, space, size int) *call {
	if len(s.spare) == 0 {
		s.spare = append(s.spare, make([]byte, mostStoryBytes))
	}
	c, e := &call{side: side, buf: s.spare[0][:size]}, s.ends[side]
	s.spare = s.spare[1:]
	c.op = e.core.Space(spaceNames[space]).StartRecv(proto.Recv, proto.Selector{Session: e.session, Ignore: ^uint64(0)}, c.buf, size)
	s.calls = append(s.calls, c)
	return c
}

// collect checks the calls that have completed, and overwrites their buffers.
func (s *story) collect(closing bool) {
	s.calls = slices.DeleteFunc(s.calls, func(c *call) bool {
		if !c.op.Done() {
			return false
		}
		result := c.op.Result
		switch err := result.Err; {
		case err == nil && c.message != nil:
			c.message.sent = true
		case err == nil:
			m := s.messages[result.Tag]
			if m.receipts++; m.from == c.side || !bytes.Equal(c.buf[:result.Len], contents(result.Tag, m.size)) {
				s.Fatalf("message %d, %+v, is not what was sent", result.Tag, m)
			}
		case errors.Is(err, errs.ErrCanceled) && c.canceled:
			if c.message != nil {
				c.message.canceled = true
			}
		case err == errAbandoned, closing && errors.Is(err, errs.ErrPeerClosed):
		case c.message == nil && (errors.Is(err, errs.ErrWithdrawn) || errors.Is(err, errs.ErrTruncated)):
		default:
			s.Fatalf("a call for %+v failed: %v", c.message, err)
		}
		if clear(c.buf[:min(len(c.buf), result.Len)]); c.message == nil {
			s.spare = append(s.spare, c.buf)
		}
		s.ends[c.side].core.Free(c.op)
		return true
	})
}

func (s *story) step(closing bool) {
	side, space := s.random.IntN(2), s.random.IntN(len(spaceNames))
	e, size := s.ends[side], storySizes[s.random.IntN(len(storySizes))]
	switch what := s.random.IntN(100); {
	case what < 20:
		s.send(side, space, size)
	case what < 21:
		for range s.random.IntN(200) {
			s.send(side, space, min(size, 5000))
		}
	case what < 24:
		s.receive(side, space, size)
	case what < 36:
		s.receive(side, space, mostStoryBytes)
	case what < 44 && len(s.calls) > 0:
		c := s.calls[len(s.calls)-1-s.random.IntN(min(len(s.calls), 20))]
		if core := s.ends[c.side].core; what < 40 {
			core.Abandon(c.op, errAbandoned)
		} else {
			c.canceled = true
			core.Cancel(c.op)
		}
	case what < 46:
		e.session.Tick()
	case what < 47 && e.stream != nil && !closing:
		s.ends[0].link.Close()
		s.ends[1].link.Close()
		joinByStream(s.ends[0], s.ends[1], s.random)
	default:
		for range s.random.IntN(8) {
			e.poll()
		}
	}
	s.collect(closing)
	if held := e.core.Buffered(); held > proto.LeastBufferBytes || held < 0 {
		s.Fatalf("%d bytes are buffered", held)
	}
}

// drain receives until nothing more comes.
func (s *story) drain(closing bool) {
	for side, e := range s.ends {
		for space := range spaceNames {
			for more := true; more; s.collect(closing) {
				c := s.receive(side, space, mostStoryBytes)
				settle(s.ends[:]...)
				more = c.op.Done() && (c.op.Err == nil || errors.Is(c.op.Err, errs.ErrWithdrawn))
				e.core.Abandon(c.op, errAbandoned)
			}
		}
	}
}

// drainPastGaps receives by their own tags the messages that came after one that was refused.
func (s *story) drainPastGaps() {
	for number, m := range s.messages {
		if e := s.ends[1-m.from]; m.receipts == 0 {
			c := &call{side: 1 - m.from, buf: make([]byte, m.size)}
			c.op = e.core.Space(spaceNames[m.space]).StartRecv(proto.Recv, proto.Selector{Session: e.session, Tag: uint64(number)}, c.buf, m.size)
			s.calls = append(s.calls, c)
		}
	}
	s.collect(true)
}

// finish checks that no message came twice, or went missing in silence.
func (s *story) finish(mayMiss bool) {
	for _, buf := range s.spare {
		if bytes.Count(buf[:cap(buf)], []byte{0}) != cap(buf) {
			s.Fatal("a buffer was written to after its receive had completed")
		}
	}
	var missing [2]int
	for number, m := range s.messages {
		if m.receipts > 1 || m.receipts == 1 && m.canceled {
			s.Fatalf("message %d: %+v", number, m)
		} else if m.sent && m.receipts == 0 {
			missing[m.from]++
		}
	}
	for side, e := range s.ends {
		outcome, reported := e.session.Outcome(), 0
		if undelivered, ok := errors.AsType[*errs.UndeliveredError](outcome); ok {
			reported = undelivered.Messages
		}
		if missing[side] > reported || outcome != nil && !mayMiss {
			s.Fatalf("side %d: %d messages are missing, and Close gives %v", side, missing[side], outcome)
		}
		if !errors.Is(e.session.Err(), errs.ErrPeerClosed) || e.ended != 1 || e.gone != 1 || e.core.PendingCount() != 0 || e.core.Load() != 0 || e.core.Buffered() != 0 {
			s.Fatalf("side %d: error %v, ended %d times, gone %d times, pending %v, %d bytes buffered",
				side, e.session.Err(), e.ended, e.gone, e.core.PendingCount() != 0, e.core.Buffered())
		}
	}
}

func eachStory(t *testing.T, tell func(*story)) {
	for seed := range *stories {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			s := &story{T: t, random: rand.New(rand.NewPCG(seed, 0)), ends: [2]*end{newEnd(1), newEnd(2)}}
			if seed%2 == 0 {
				joinByRing(s.ends[0], s.ends[1])
			} else {
				joinByStream(s.ends[0], s.ends[1], s.random)
			}
			for range s.random.IntN(600) {
				s.step(false)
			}
			tell(s)
		})
	}
}

var stories = flag.Uint64("stories", 60, "how many seeds to try")

func TestEverythingFinishesOnceTheFaultsStop(t *testing.T) {
	eachStory(t, func(s *story) {
		s.drain(false)
		if at := slices.IndexFunc(s.calls, func(c *call) bool { return c.message != nil }); at >= 0 {
			s.Fatalf("the send of %+v is stuck", s.calls[at].message)
		}
		s.ends[0].session.StartClose()
		settle(s.ends[:]...)
		s.finish(false)
	})
}

func TestClosingAtAnyMomentLosesNothingInSilence(t *testing.T) {
	eachStory(t, func(s *story) {
		for _, e := range s.ends {
			e.session.StartClose()
			for range s.random.IntN(50) {
				s.step(true)
			}
		}
		settle(s.ends[:]...)
		s.drain(true)
		s.drainPastGaps()
		s.finish(true)
	})
}

func TestAPingNeedsAnAnswerEvenBeforeAnyFrame(t *testing.T) {
	a, b := newEnd(2), newEnd(1)
	ping := a.session.StartPing()
	if ping.Done() {
		t.Fatal("a ping completed with no link")
	}
	joinByStream(a, b, rand.New(rand.NewPCG(1, 2)))
	if settle(a, b); !ping.Succeeded() {
		t.Errorf("the ping gave %v", ping.Err)
	}
}
