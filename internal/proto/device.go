package proto

import (
	"errors"
	"fmt"
	"slices"

	"github.com/sennit-go/sennit/internal/base/device"
	"github.com/sennit-go/sennit/internal/errs"
	"github.com/sennit-go/sennit/internal/wire"
	"github.com/sennit-go/sennit/link"
)

// An operation on device memory takes its place in the order at once, but is fenced until the device has finished
// the work that was queued for that memory. Its data then goes through a device.Transfer, which links see as a Packer.
//
// A link cannot be told that a copy from the device has failed, and a sender cannot stop a peer that is copying from its
// export. So whoever has all the data from a device sends Check, and keeps it only if the answer is Sound.

// onDevice is the part of an Op for such memory.
type onDevice struct {
	transfer device.Transfer
	fenced   bool // it has a meaning only with a transfer, or for a deviceRecv
	direct   bool // the current pull asks for an export. The same holds.
	exported bool // one has come
}

var errViewOnDevice = errors.New("a message cannot be viewed in device memory")

// fence reports whether op has to wait for the device. If so, it calls resume later, unless op has ended.
func (c *Core) fence(op *Op, parts [][]byte, resume func()) bool {
	generation := op.Generation
	return device.After(parts, func(err error) {
		c.Locked(func() {
			switch {
			case op.Generation != generation || op.Done():
			case err != nil:
				c.failOnDevice(op, err)
			default:
				resume()
			}
		})
	})
}

// failOnDevice is Abandon for an operation that its caller has not given up, so Flush and Close report what it would have sent.
func (c *Core) failOnDevice(op *Op, err error) {
	switch s := op.Session; op.state {
	case accessQueued:
		s.requests.queue.Remove(&op.queue)
		s.failRequest(op, err)
		return
	case queued, announced:
		if !op.bestEffort {
			s.countFailure(op, err)
		}
	}
	c.Abandon(op, err)
}

// neighbour is for a session that has sharing. It gives nil if the process has no driver.
func (s *Session) neighbour() device.Neighbour {
	if s.sharing.neighbour == nil {
		s.sharing.neighbour = device.Meet()
	}
	return s.sharing.neighbour
}

// reviewExports has the peer close its mappings of what has been freed here.
func (s *Session) reviewExports() {
	if s.sharing == nil || s.sharing.neighbour == nil || s.close.err != nil {
		return
	}
	s.sharing.neighbour.Review(func(allocation uint64) {
		s.core.Locked(func() {
			if s.close.err == nil && s.close.phase < byeSent {
				s.control(wire.Header{Kind: wire.Unmap, Flags: wire.OnDevice, Tag: allocation})
			}
		})
	})
}

// useDevice puts a transfer in the place of op's memory, and gives that.
func (op *Op) useDevice() (parts [][]byte) {
	b := &op.buffer
	if parts = slices.Clone(b.Parts); len(b.Bytes) > 0 {
		parts = slices.Insert(parts, 0, b.Bytes)
	}
	op.onDevice = onDevice{transfer: device.Begin(parts)}
	*b = link.Buffer{Packer: op.transfer}
	return parts
}

// deviceErr returns when the data that has come is on the device. It gives the error of any copy so far.
func (op *Op) deviceErr() error {
	if op.transfer == nil {
		return nil
	}
	return op.transfer.Finish()
}

// leaveDevice returns when the device no longer touches op's memory. The channel must have released that.
func (op *Op) leaveDevice() {
	if op.transfer != nil {
		op.transfer.End()
		op.transfer, op.exported, op.buffer.Packer = nil, false, nil
	}
}

// sendFromDevice prepares a send that is about to be queued.
func (s *Session) sendFromDevice(op *Op, sp *Space) {
	parts := op.useDevice()
	op.fenced = !sp.Unfenced && s.core.fence(op, parts, func() {
		if op.fenced = false; op.pull != 0 {
			s.pushFromDevice(op)
		}
		if op.flow.queue.Front() == op {
			op.flow.schedule()
		}
	})
}

// bringToHost makes an ordinary send of a small one, so that it need not wait for its receive. It reports false if
// the send has failed.
func (s *Session) bringToHost(op *Op) bool {
	host := make([]byte, op.Len)
	op.transfer.PackAt(host, 0)
	if err := op.deviceErr(); err != nil {
		s.core.failOnDevice(op, err)
		return false
	}
	op.leaveDevice()
	op.buffer.Bytes = host
	return true
}

func (s *Session) onDevicePull(op *Op, h *wire.Header) {
	s.stopPush(op)
	if op.pull, op.direct = h.Seq, h.Flags&wire.Direct != 0 && s.sharing != nil; !op.fenced {
		s.pushFromDevice(op)
	}
}

// pushFromDevice answers the current pull with an export, or else with the data.
func (s *Session) pushFromDevice(op *Op) {
	if op.direct {
		if export := op.transfer.Export(s.neighbour()); export != nil {
			s.emit(wire.Header{Kind: wire.Export, Space: op.pull, Tag: op.announcement}, export)
			return
		}
	}
	s.startPush(op, op.pull)
}

// onCheck is for a send, or for a get that this end serves.
func (s *Session) onCheck(h *wire.Header) {
	op := s.pushes.announced[h.Tag]
	if op == nil || op.transfer == nil || op.fenced || op.kind == put || op.pull == 0 || op.pull != h.Space {
		return
	}
	s.stopPush(op) // so that no range is read again after the answer
	switch err := op.deviceErr(); {
	case err == nil:
		s.control(wire.Header{Kind: wire.Sound, Space: h.Space, Tag: h.Tag})
	case op.kind == serveGet:
		s.finishTransfer(op, wire.Refused|wire.Faulted)
	default:
		s.core.failOnDevice(op, err)
	}
}

func (s *Session) faulted() error { return fmt.Errorf("peer %v: %w", s.peer, errs.ErrDevice) }

// receiveOnDevice prepares a receive that is about to be posted, or given its message.
func (sp *Space) receiveOnDevice(op *Op, buf []byte) {
	op.kind = deviceRecv
	op.fenced = !sp.Unfenced && sp.core.fence(op, [][]byte{buf}, func() {
		if op.fenced = false; op.state == pulling {
			op.Session.pulls.fenced.Remove(&op.inFlow)
			op.Session.pullToDevice(op)
		}
	})
}

func (op *Op) fencedReceive() bool { return op.kind == deviceRecv && op.fenced }

// pullToDevice goes on from startPull, for a message that is not empty.
func (s *Session) pullToDevice(op *Op) {
	if op.fenced {
		s.pulls.fenced.Push(&op.inFlow, op)
		return
	}
	m := op.message
	op.buffer.Bytes = op.buffer.Bytes[:m.size]
	op.useDevice()
	if m.id == 0 && m.segment == nil {
		op.transfer.UnpackAt(m.payload, 0)
		s.finishPull(op)
		return
	}
	op.direct = m.checked && s.sharing != nil
	s.fetch(op)
}

func (s *Session) onExport(h *wire.Header, export []byte) error {
	op := s.pulls.receiver(link.Range{Message: h.Tag, Pull: h.Space})
	if op == nil {
		return nil
	} else if op.transfer == nil || !op.direct {
		return errors.New("it sent an export that was not asked for")
	}
	op.direct, op.exported = false, true
	op.transfer.Fetch(s.neighbour(), export)
	s.sharing.copier.add(op)
	return nil
}

// awaitFetch is a Copier's move, so it runs without the lock.
func (s *Session) awaitFetch(op *Op) (done bool, err error) {
	transfer := op.transfer
	return transfer.Fetched(func(err error) {
		s.core.Locked(func() {
			if op.transfer == transfer {
				s.fetched(op, err)
			}
		})
	})
}

// fetched follows that copy. If the sender's memory is out of reach, it pulls the message again.
func (s *Session) fetched(op *Op, err error) {
	if op.copying { // the move has yet to complete
		s.sharing.copier.remove(op)
	}
	switch {
	case errors.Is(err, device.ErrUnreachable):
		s.pulls.due.Push(&op.queue, op)
		s.touch()
	case err != nil:
		s.putBack(op, err)
	default:
		s.core.pool.stats.CopiedOnce++
		op.spans.Add(0, op.Len)
		s.check(op.message.id, op.pull)
	}
}

// fromDevice reports whether the data that op takes is in the peer's device memory.
func (op *Op) fromDevice() bool {
	return op.kind == get && op.request.remote.OnDevice || op.message != nil && op.message.checked
}

func (s *Session) check(message, pull uint64) {
	s.control(wire.Header{Kind: wire.Check, Space: pull, Tag: message})
}

func (s *Session) onSound(h *wire.Header) error {
	op := s.pulls.receiver(link.Range{Message: h.Tag, Pull: h.Space})
	if op == nil {
		return nil
	} else if op.spans.Bytes() < op.Len {
		return errors.New("it vouched for data that has not come")
	}
	s.finishArrival(op)
	return nil
}

// failFenced is failCopies for the receives that wait for their device.
func (fl *flow) failFenced(cause error) {
	for op := fl.session.pulls.fenced.Front(); op != nil; {
		next := op.inFlow.Next()
		if op.message.flow == fl {
			fl.session.putBack(op, cause)
		}
		op = next
	}
}
