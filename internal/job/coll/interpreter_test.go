package coll

import (
	"bytes"
	"fmt"
	"math/big"
	"slices"

	"github.com/sennit-go/sennit/internal/job/reduce"
)

// A process is one rank in the interpreter, which runs the schedules of a whole group with no nodes.
// Every send is a rendezvous: it reads its buffer, and completes, only when its receive is posted.
type process struct {
	*schedule
	operands
	pc, round int
	pending   []*operation // started, and not yet waited for
	blocking  *operation   // of the current step
	heard     *big.Int     // the ranks that are known here to have begun
}

// An operation is one side of a message.
type operation struct {
	step  *step
	buf   []byte
	heard *big.Int // what the sender had heard
	done  bool
}

// A channel has the operations from one rank to another that have yet to be matched.
type channel struct{ sends, recvs []*operation }

type interpreter struct {
	processes []*process
	channels  map[[2]int]*channel
}

// load gives a process a schedule, with dirty scratch memory of exactly the size that it asks for.
func (p *process) load(s *schedule) {
	p.schedule, p.heard = s, new(big.Int).SetBit(new(big.Int), s.rank, 1)
	p.slots[scratchSlot] = bytes.Repeat([]byte{0xa5}, s.scratchBytes)
}

// interpret runs the processes until all have finished.
func interpret(processes []*process) error {
	in := &interpreter{processes, map[[2]int]*channel{}}
	for moved := true; moved; {
		moved = false
		for _, p := range processes {
			for p.pc < len(p.steps) {
				done, err := in.step(p, p.steps[p.pc])
				if err != nil {
					return fmt.Errorf("rank %d, step %d (%+v): %w", p.rank, p.pc, p.steps[p.pc], err)
				}
				if !done {
					break
				}
				p.pc, moved = p.pc+1, true
			}
		}
		moved = moved || slices.ContainsFunc(processes, (*process).ready)
	}
	for _, p := range processes {
		if p.pc < len(p.steps) {
			return fmt.Errorf("deadlock: rank %d waits at step %d (%+v)", p.rank, p.pc, p.steps[p.pc])
		}
		if len(p.pending) > 0 { // as every operation that was waited for was matched, no others are left
			return fmt.Errorf("rank %d has finished with %d transfers under way", p.rank, len(p.pending))
		}
	}
	return nil
}

// ready reports whether the step that a process waits at can now finish.
func (p *process) ready() bool {
	if p.blocking != nil {
		return p.blocking.done
	}
	return p.pc < len(p.steps) && !slices.ContainsFunc(p.pending, func(o *operation) bool { return !o.done })
}

func (in *interpreter) step(p *process, current step) (done bool, err error) {
	s := &current
	p.resolve(s, p.round, &p.layouts)
	dst, src, peer := p.memory(&s.dst), p.memory(&s.src), s.peer
	if p.blocking == nil {
		for _, o := range p.pending {
			if reduce.Overlap(dst, o.buf) || o.step.action != doSend && reduce.Overlap(src, o.buf) {
				return false, fmt.Errorf("it touches the buffer of %+v, which is under way", *o.step)
			}
		}
	}
	switch s.action {
	case doSend:
		p.pending = append(p.pending, &operation{step: s, buf: src, heard: p.heard})
		err = in.post(p.rank, peer, p.pending[len(p.pending)-1])
	case doStartRecv, doRecvReduce:
		p.pending = append(p.pending, &operation{step: s, buf: dst})
		err = in.post(peer, p.rank, p.pending[len(p.pending)-1])
	case doRecv:
		if p.blocking == nil {
			p.blocking = &operation{step: s, buf: dst}
			err = in.post(peer, p.rank, p.blocking)
		}
		if !p.ready() {
			return false, err
		}
		p.heard, p.blocking = new(big.Int).Or(p.heard, p.blocking.heard), nil
	case doWait:
		if !p.ready() {
			return false, nil
		}
		for _, o := range p.pending {
			p.heard = new(big.Int).Or(p.heard, o.heard)
		}
		p.pending = nil
	case doReduce:
		if len(dst) != len(src) {
			return false, fmt.Errorf("it combines %d bytes with %d", len(dst), len(src))
		}
		p.op.Into(&p.element, dst, src, s.lower)
	case doCopy:
		copy(dst, src)
	case doRepeat:
		if p.round++; p.round < s.rounds {
			p.pc = s.loopStart - 1
		} else {
			p.round = 0
		}
	}
	if len(p.pending) > 2*window && p.kind != Barrier && p.kind != AllReduce { // their linear forms are for few ranks
		return false, fmt.Errorf("%d transfers are under way", len(p.pending))
	}
	return true, err
}

// post adds an operation to its channel, and moves the message if the other side is there.
func (in *interpreter) post(from, to int, o *operation) error {
	if from == to {
		return fmt.Errorf("rank %d has a message for itself", from)
	}
	c := in.channels[[2]int{from, to}]
	if c == nil {
		c = &channel{}
		in.channels[[2]int{from, to}] = c
	}
	if o.step.action == doSend {
		c.sends = append(c.sends, o)
	} else {
		c.recvs = append(c.recvs, o)
	}
	if len(c.sends) == 0 || len(c.recvs) == 0 {
		return nil
	}
	send, recv := c.sends[0], c.recvs[0]
	c.sends, c.recvs = c.sends[1:], c.recvs[1:]
	send.done, recv.done, recv.heard = true, true, send.heard
	switch receiver := in.processes[to]; {
	case len(send.buf) != len(recv.buf):
		return fmt.Errorf("rank %d sends %d bytes, and rank %d expects %d", from, len(send.buf), to, len(recv.buf))
	case recv.step.action != doRecvReduce:
		copy(recv.buf, send.buf)
	case receiver.custom || recv.step.src.len != len(recv.buf):
		return fmt.Errorf("rank %d cannot combine a message in place with %+v", to, *recv.step)
	default:
		receiver.op.Into(&receiver.element, recv.buf, send.buf, recv.step.lower)
	}
	return nil
}
