package stream

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/sennit-go/sennit"
)

var errMalformed = violation("sent a malformed frame")

// receive takes the peer's frames for as long as it lives. It never waits for a stream's reader,
// so frames do not gather in the node's buffer, whatever the readers do.
func (m *mux) receive(buf []byte) {
	defer m.discard()
	for {
		info, err := m.endpoint.space.Recv(context.Background(), m.frames(), buf)
		if !m.onReceived(buf[:min(info.Len, len(buf))], err) {
			return
		}
	}
}

func (m *mux) frames() sennit.Match { return sennit.Match{Peer: m.peer, Tag: tagFrame} }

// discard throws away whatever else the peer sends, as that is not ours to close.
func (m *mux) discard() {
	defer m.endpoint.forget(m)
	for {
		frame, err := m.endpoint.space.Claim(context.Background(), m.frames())
		for b := m.takeBuffer(); b != nil; b = m.takeBuffer() {
			b.Release()
		}
		if err != nil {
			return
		}
		frame.Discard()
	}
}

// onReceived takes the lock, acts on the result of a receive, and reports whether the mux goes on.
func (m *mux) onReceived(frame []byte, err error) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if errors.Is(err, sennit.ErrTruncated) {
		err = violation("sent too long a frame")
	} else if err == nil && m.err == nil { // m.err is set if a read has found a bad segment
		err = m.onFrame(frame)
	}
	if err != nil {
		m.end(err)
	}
	return m.err == nil
}

func (m *mux) onFrame(frame []byte) error {
	if len(frame) < headerBytes {
		return errMalformed
	}
	if binary.LittleEndian.Uint32(frame[1:]) != m.seqIn {
		return violation("skipped a frame")
	}
	m.seqIn++
	if m.queuedControl > maxQueuedControl {
		return violation("takes none of its answers")
	}
	k, id, body := kind(frame[0]), binary.LittleEndian.Uint64(frame[5:])^1, decoder{rest: frame[headerBytes:]}
	switch s := m.streams[id]; {
	case k < kindOpen || k > kindAttach:
		return errMalformed
	case k == kindQuit:
		return fmt.Errorf("%w, says the peer", ErrProtocol)
	case k == kindOpen:
		return m.onOpen(id, body)
	case k == kindAttach:
		return m.onAttach(s, body)
	case s == nil:
		return nil // the peer sent it before our kindAbort or kindClosed arrived
	case (s.state == opening) != (k == kindAccept || k == kindRefuse):
		return violation("sent a frame out of turn")
	case k.isMessage():
		return s.onMessage(k, body)
	default:
		return s.onControl(k, body)
	}
}

func (m *mux) onOpen(id uint64, body decoder) error {
	theirs := body.limits()
	if body.bad || len(body.rest) > maxNameBytes || id&1 == 0 || m.streams[id] != nil {
		return errMalformed
	}
	m.endpoint.mu.Lock()
	defer m.endpoint.mu.Unlock()
	switch l := m.endpoint.listeners[string(body.rest)]; {
	case l == nil:
		m.sendControl(kindRefuse, id, numbers(noListener))
	case m.incoming >= l.config.MaxStreams:
		m.sendControl(kindRefuse, id, numbers(tooManyStreams))
	case len(l.backlog) == cap(l.backlog):
		m.sendControl(kindRefuse, id, numbers(backlogFull))
	default:
		s := m.newStream(id, l.name, l.config)
		s.establish(theirs)
		m.sendControl(kindAccept, id, s.ours.encode())
		l.backlog <- s
	}
	return nil
}

func (s *Stream) onMessage(k kind, body decoder) error {
	m := s.mux
	in := &inbound{kind: k, allocators: &s.allocators}
	table, inFrame := body.rest, 0
	in.size, in.segmentCount, inFrame = body.table(s.ours.messageBytes - s.attached.bytes)
	table, in.marked = table[:len(table)-len(body.rest)], body.marked
	if k == kindInline {
		inFrame = in.size
	} else {
		in.tag = sennit.Tag(body.number())
		body.bad = body.bad || in.segmentCount == 0 || in.tag < m.tagIn || in.tag > math.MaxInt64
		m.tagIn = in.tag + sennit.Tag(in.segmentCount)
	}
	in.cost = cost(len(table), inFrame)
	if k == kindPrepaid {
		in.cost = cost(len(table), in.size)
	}
	if s.attached.buffers != nil {
		in.cost, body.bad = s.ours.withAttached(in.cost, s.attached.bytes), body.bad || !s.attached.fit(table)
	}
	switch {
	case body.bad || len(body.rest) != inFrame:
		return violation("sent a malformed message, or too large a one")
	case body.marked && (k == kindInline || k == kindPrepaid): // a DeviceAllocator may wait, and this must not
		return violation("sent device parts ahead of their read")
	case in.cost > s.creditIn:
		return violation("overran a stream's window")
	case s.halfClosed:
		return violation("wrote after its half-close")
	}
	s.creditIn -= in.cost
	if in.attached, s.attached = s.attached, (attachments{}); s.readErr != nil {
		in.attached.release()
		return nil
	}
	kept := slices.Concat(table, body.rest)
	in.table, in.piggyback = kept[:len(table)], kept[len(table):]
	if k == kindPrepaid {
		s.startReceiving(in)
	}
	s.input = append(s.input, in)
	s.wakeReader()
	return nil
}

func (s *Stream) onControl(k kind, body decoder) error {
	switch k {
	case kindAccept:
		if theirs := body.limits(); !body.bad {
			s.establish(theirs)
		}
	case kindRefuse:
		err := refusal(body.number(), s.name)
		s.detach(err)
		s.end(err, err)
	case kindFetch:
		if tag := sennit.Tag(body.number()); s.output != nil && s.output.tag == tag {
			s.output.fetched = true
			signal(s.writable)
		}
	case kindRevoke:
		// Writes take turns, so the message is the last, if it has not been read.
		tag, last := sennit.Tag(body.number()), len(s.input)-1
		if last >= 0 && s.input[last].kind != kindInline && s.input[last].tag == tag {
			in := s.input[last]
			s.input[last], s.input = nil, s.input[:last]
			in.drop()
			s.returnCredit(in.cost)
			s.wakeReader()
		}
	case kindCredit:
		s.creditOut += body.within(0, s.theirs.credit()-s.creditOut)
		signal(s.writable)
	case kindInvite:
		s.invited.Store(true)
	case kindFinish:
		s.halfClosed = true
		s.endInput(io.EOF)
	case kindClose:
		s.mux.sendControl(kindClosed, s.id, nil)
		fallthrough
	case kindClosed:
		s.detach(nil)
		s.end(io.EOF, ErrRemoteClosed)
	case kindAbort:
		if s.state != closing {
			s.dropInput(ErrAborted)
		}
		s.detach(ErrAborted)
		s.end(ErrAborted, ErrAborted)
	}
	if body.bad || len(body.rest) > 0 {
		return errMalformed
	}
	return nil
}
