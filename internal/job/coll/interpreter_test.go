package coll

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/sennit-go/sennit/internal/base/cpu"
	"github.com/sennit-go/sennit/internal/job/reduce"
	"github.com/sennit-go/sennit/internal/job/segment"
)

// An interpreter runs the schedules of a whole group with no nodes. It is as strict as a node may be: every
// send is a rendezvous, which reads its buffer, and completes, only when its receive is posted.
type interpreter struct {
	processes []*process
	channels  map[[2]int]*channel // from and to each pair of ranks that may need a connection
	dry       bool                // no data moves, and all buffers may be the same memory
	streamed  int                 // bytes that doStream has moved
}

// A process is one rank in the interpreter.
type process struct {
	loaded *schedule
	operands
	poster
	past
	rank    int
	stack   []activation // empty once it has finished
	pending []*operation // started, and not yet waited for
	current step         // resolved
	sparse  bool
	// While it is blocked, these say when it can go on, and finish its step.
	ready  func() bool
	resume func() error
}

// An activation is a schedule that is running.
type activation struct {
	*schedule
	next, round int
	outer       frame
}

// A past is what must have happened before some moment.
type past struct {
	heard       rankSet // the ranks that have begun
	hops        int     // on the longest path, where a message takes one at each end, and a post takes one
	messageHops int     // the same, if posts took none
}

func (p *past) follow(other past) {
	p.heard.join(other.heard)
	p.hops, p.messageHops = max(p.hops, other.hops), max(p.messageHops, other.messageHops)
}

func (p *past) message() { p.hops, p.messageHops = p.hops+1, p.messageHops+1 }

// A rankSet leaves out the ranks that it has no room for.
type rankSet [segment.MostRanks / 64]uint64

func (s *rankSet) add(rank int) {
	if rank < segment.MostRanks {
		s[rank/64] |= 1 << (rank % 64)
	}
}

func (s *rankSet) has(rank int) bool { return s[rank/64]>>(rank%64)&1 != 0 }

func (s *rankSet) join(other rankSet) {
	for i := range s {
		s[i] |= other[i]
	}
}

// An operation is one side of a message.
type operation struct {
	past       // of the send
	buf        []byte
	send, done bool
}

// A channel has the operations from one rank to another that have yet to be matched.
type channel struct {
	sends, recvs []*operation
	bytes        int // that have gone through it
}

func dirty(length int) []byte { return bytes.Repeat([]byte{0xa5}, length) }

// load gives a process a schedule, with dirty scratch memory of the size that a team would give it.
func (p *process) load(s *schedule) {
	p.rank, p.loaded, p.stack = s.rank, s, []activation{{schedule: s}}
	p.heard.add(s.rank)
	if p.slots[scratchSlot] == nil {
		p.slots[scratchSlot] = dirty(s.scratchBytes &^ 7)
	}
}

func (p *process) top() *activation { return &p.stack[len(p.stack)-1] }

func (p *process) String() string {
	a := p.top()
	return fmt.Sprintf("rank %d, step %d of a %v among %d (%+v)", p.rank, a.next-1, a.kind, a.size, a.steps[a.next-1])
}

// block makes the rest of a step wait for a condition.
func (p *process) block(ready func() bool, resume func() error) error {
	if ready() {
		return resume()
	}
	p.ready, p.resume = ready, resume
	return nil
}

// run runs the processes until all have finished.
func (in *interpreter) run() error {
	in.channels = map[[2]int]*channel{}
	for moved := true; moved; {
		moved = false
		for _, p := range in.processes {
			for len(p.stack) > 0 && (p.ready == nil || p.ready()) {
				if err := in.advance(p); err != nil {
					return fmt.Errorf("%v: %w", p, err)
				}
				moved = true
			}
		}
	}
	for _, p := range in.processes {
		if len(p.stack) > 0 {
			return fmt.Errorf("deadlock: %v", p)
		}
	}
	for _, p := range in.processes {
		if err := p.checkRounds(); err != nil {
			return err
		}
	}
	return nil
}

func (in *interpreter) advance(p *process) error {
	a := p.top()
	switch {
	case p.ready != nil:
		p.ready = nil
		return p.resume()
	case a.next < len(a.steps):
		s := &p.current
		*s = a.steps[a.next]
		if a.next++; s.varies {
			a.resolve(s, a.round, &p.layouts)
		}
		if err := in.checkSpans(p, s); err != nil {
			return err
		}
		return in.step(p, a, s)
	case len(p.pending) > 0: // as every operation that was waited for was matched, no others are left
		return fmt.Errorf("it has finished with %d transfers under way", len(p.pending))
	case len(p.stack) > 1:
		p.leave(a.outer)
	}
	p.stack = p.stack[:len(p.stack)-1]
	return nil
}

// checkSpans checks that a step's spans are in their slots, and leave the transfers under way alone.
func (in *interpreter) checkSpans(p *process, s *step) error {
	if s.action == doCopy { // it touches only as much as both have
		s.dst.len = min(s.dst.len, s.src.len)
		s.src.len = s.dst.len
	}
	for _, part := range s.spans() {
		writes := part == &s.dst
		if part.slot >= firstPost {
			if err := p.checkPostSpan(s.action, part, writes); err != nil {
				return err
			}
			continue
		}
		room := len(p.slots[part.slot])
		if part.slot == scratchSlot {
			room = min(room, p.top().ownScratchBytes)
		}
		if part.unit != inBytes || part.start < 0 || part.len < 0 || part.start+part.len > room {
			return fmt.Errorf("%+v overruns %s, of %d bytes", *part, [...]string{"send", "recv", "scratch"}[part.slot], room)
		}
		if in.dry || part.len == 0 {
			continue
		}
		for _, o := range p.pending {
			if (writes || !o.send) && reduce.Overlap(p.memory(part), o.buf) {
				return errors.New("it touches the buffer of a transfer that is under way")
			}
		}
	}
	return nil
}

func (in *interpreter) step(p *process, a *activation, s *step) error {
	switch s.action {
	case doSend, doStartRecv, doRecv:
		return in.transfer(p, a, s)
	case doWait:
		return p.block(p.transfersDone, func() error {
			for _, o := range p.pending {
				p.complete(o)
			}
			p.pending = p.pending[:0]
			return nil
		})
	case doConnect:
		for each, left := s.peer, window; left > 0 && each != a.rank; each, left = a.wrap(each+1), left-1 {
			if !p.sparse || p.layouts[sendSlot].bytes(each) > 0 {
				in.connect(p.rank, a.inGroup(each))
			}
		}
	case doClaim, doPublish, doPost, doAwait, doGive, doTake:
		return in.segmentStep(p, a, s)
	case doCombine:
		return in.combine(p, a, s)
	case doCopy:
		if !in.dry {
			copy(p.memory(&s.dst), p.memory(&s.src))
		}
	case doStream:
		return in.stream(p, s)
	case doCall:
		p.stack = append(p.stack, activation{schedule: s.child, outer: p.enter(a.schedule, s)})
	case doRepeat:
		idle := in.dry && !slices.ContainsFunc(a.steps[s.loopStart:a.next-1], func(s step) bool { return s.action != doCopy && s.action != doStream })
		if a.round = (a.round + 1) % s.rounds; idle {
			a.round = 0
		} else if a.round > 0 {
			a.next = s.loopStart
		}
	case doSumCounts:
		binary.LittleEndian.PutUint64(p.memory(&s.dst), p.layouts.sumCounts(&a.place))
	case doTrustCounts:
		p.sparse = binary.LittleEndian.Uint64(p.memory(&s.src)) == 0
	default:
		return errors.New("the interpreter does not know this action")
	}
	return nil
}

func (in *interpreter) combine(p *process, a *activation, s *step) error {
	if in.dry {
		return nil
	}
	dst := p.memory(&s.dst)
	for _, part := range s.spans() {
		switch data := p.memory(part); {
		case part.len != len(dst):
			return fmt.Errorf("it combines %d bytes with %d", len(dst), part.len)
		case part.len%a.recordBytes != 0 || part.start%a.element.Size != 0:
			return fmt.Errorf("%+v is not whole, aligned records", *part)
		case reduce.Overlap(dst, data) && &dst[0] != &data[0]:
			return errors.New("its result overlaps part of an operand")
		}
	}
	p.op.Combine(&a.element, dst, p.memory(&s.src), p.memory(&s.right))
	return nil
}

func (in *interpreter) stream(p *process, s *step) error {
	if s.dst.len != s.src.len {
		return fmt.Errorf("it streams %d bytes to %d", s.src.len, s.dst.len)
	}
	if in.dry {
		return nil
	}
	dst, src := p.memory(&s.dst), p.memory(&s.src)
	if reduce.Overlap(dst, src) && &dst[0] != &src[0] {
		return errors.New("it streams over part of its source")
	}
	cpu.Stream(dst, src)
	in.streamed += len(src)
	return nil
}

func (p *process) transfersDone() bool {
	return !slices.ContainsFunc(p.pending, func(o *operation) bool { return !o.done })
}

// complete takes note of an operation that is done. A real send may be done before it is received.
func (p *process) complete(o *operation) {
	if !o.send {
		p.follow(o.past)
		p.message()
	}
}

func (in *interpreter) transfer(p *process, a *activation, s *step) error {
	if p.sparse && s.src.len == 0 && s.dst.len == 0 {
		return nil
	}
	o, from, to := &operation{buf: p.memory(&s.dst)}, a.inGroup(s.peer), p.rank
	if s.action == doSend {
		p.message()
		*o, from, to = operation{past: p.past, buf: p.memory(&s.src), send: true}, to, from
	}
	if err := in.match(from, to, o); err != nil {
		return err
	}
	if s.action == doRecv {
		return p.block(func() bool { return o.done }, func() error { p.complete(o); return nil })
	}
	p.pending = append(p.pending, o)
	if len(p.pending) > 2*window && a.kind != Barrier && a.kind != AllReduce { // their linear forms are for few ranks
		return fmt.Errorf("%d transfers are under way", len(p.pending))
	}
	return nil
}

func (in *interpreter) connect(from, to int) *channel {
	c := in.channels[[2]int{from, to}]
	if c == nil {
		c = &channel{}
		in.channels[[2]int{from, to}] = c
	}
	return c
}

// match adds an operation to its channel, and moves the message if the other side is there.
func (in *interpreter) match(from, to int, o *operation) error {
	if from == to {
		return fmt.Errorf("rank %d has a message for itself", from)
	}
	c := in.connect(from, to)
	if o.send {
		c.sends = append(c.sends, o)
	} else {
		c.recvs = append(c.recvs, o)
	}
	if len(c.sends) == 0 || len(c.recvs) == 0 {
		return nil
	}
	send, recv := c.sends[0], c.recvs[0]
	c.sends, c.recvs = slices.Delete(c.sends, 0, 1), slices.Delete(c.recvs, 0, 1)
	send.done, recv.done, recv.past = true, true, send.past
	if len(send.buf) != len(recv.buf) {
		return fmt.Errorf("rank %d sends %d bytes, and rank %d expects %d", from, len(send.buf), to, len(recv.buf))
	}
	if c.bytes += len(send.buf); !in.dry {
		copy(recv.buf, send.buf)
	}
	return nil
}

// partners gives, for each rank, the others that it may have needed a connection with.
func (in *interpreter) partners() [][]int {
	all := make([][]int, len(in.processes))
	for pair := range in.channels {
		if from, to := pair[0], pair[1]; from < to || in.channels[[2]int{to, from}] == nil {
			all[from], all[to] = append(all[from], to), append(all[to], from)
		}
	}
	return all
}
