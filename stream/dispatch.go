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
func (m *mux) receive() {
	defer m.hub.forget(m)
	from := sennit.Match{Peer: m.peer, Tag: tagFrame}
	buf := make([]byte, maxFrameBytes)
	for {
		info, err := m.hub.space.Recv(context.Background(), from, buf)
		m.mu.Lock()
		if m.err != nil {
			err = m.err // a read has found a bad segment
		} else if err == nil {
			err = m.onFrame(buf[:info.Len])
		} else if errors.Is(err, sennit.ErrTruncated) {
			err = violation("sent too long a frame")
		}
		if err != nil {
			m.end(err)
		}
		m.mu.Unlock()
		if err != nil {
			break
		}
	}
	// The peer is not ours to close, so whatever else it sends is thrown away.
	for {
		frame, err := m.hub.space.Claim(context.Background(), from)
		if err != nil {
			return
		}
		frame.Discard()
	}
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
	k, id, body := kind(frame[0]), binary.LittleEndian.Uint64(frame[5:])^1, cursor{rest: frame[headerBytes:]}
	switch s := m.streams[id]; {
	case k < kindOpen || k > kindQuit:
		return errMalformed
	case k == kindQuit:
		return fmt.Errorf("%w, says the peer", ErrProtocol)
	case k == kindOpen:
		return m.onOpen(id, body)
	case s == nil:
		return nil // it crossed our kindAbort or kindClosed
	case s.established == (k == kindAccept || k == kindRefuse):
		return violation("sent a frame out of turn")
	case k.isMessage():
		return s.onMessage(k, body)
	default:
		return s.onControl(k, body)
	}
}

func (m *mux) onOpen(id uint64, body cursor) error {
	theirs := body.limits()
	if body.bad || len(body.rest) > maxNameBytes || id&1 == 0 || m.streams[id] != nil {
		return errMalformed
	}
	m.hub.mu.Lock()
	defer m.hub.mu.Unlock()
	switch l := m.hub.listeners[string(body.rest)]; {
	case l == nil:
		m.tell(kindRefuse, id, numbers(noListener))
	case m.incoming >= l.config.MaxStreams:
		m.tell(kindRefuse, id, numbers(tooManyStreams))
	case len(l.backlog) == cap(l.backlog):
		m.tell(kindRefuse, id, numbers(backlogFull))
	default:
		s := m.newStream(id, l.name, l.config)
		s.establish(theirs)
		m.tell(kindAccept, id, s.ours.encode())
		l.backlog <- s
	}
	return nil
}

func (s *Stream) onMessage(k kind, body cursor) error {
	m := s.mux
	in := &inbound{kind: k, allocator: s.allocator}
	table, riders := body.rest, 0
	in.size, in.segmentCount, riders = body.table(s.ours.messageBytes)
	table = table[:len(table)-len(body.rest)]
	if k == kindInline {
		riders = in.size
	} else {
		in.tag = sennit.Tag(body.number())
		body.bad = body.bad || in.segmentCount == 0 || in.tag < m.tagIn || in.tag > math.MaxInt64
		m.tagIn = in.tag + sennit.Tag(in.segmentCount)
	}
	if in.cost = cost(len(table), riders); k == kindPrepaid {
		in.cost = cost(len(table), in.size)
	}
	switch {
	case body.bad || len(body.rest) != riders:
		return violation("sent a malformed message, or too large a one")
	case in.cost > s.creditIn:
		return violation("overran a stream's window")
	case s.finished:
		return violation("wrote after its half-close")
	}
	s.creditIn -= in.cost
	if s.readErr != nil {
		return nil
	}
	kept := slices.Concat(table, body.rest)
	in.table, in.riders = kept[:len(table)], kept[len(table):]
	if k == kindPrepaid {
		s.startReceiving(in)
	}
	s.input = append(s.input, in)
	signal(s.readable)
	return nil
}

func (s *Stream) onControl(k kind, body cursor) error {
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
			s.refund(in.cost)
		}
	case kindCredit:
		s.creditOut += body.within(0, s.theirs.credit()-s.creditOut)
		signal(s.writable)
	case kindFinish:
		s.finished = true
		s.endInput(io.EOF)
	case kindClose:
		s.mux.tell(kindClosed, s.id, nil)
		fallthrough
	case kindClosed:
		s.detach(nil)
		s.end(io.EOF, ErrRemoteClosed)
	case kindAbort:
		s.detach(ErrAborted)
		if !errors.Is(s.err, ErrClosed) {
			s.dropInput(ErrAborted)
		}
		s.end(ErrAborted, ErrAborted)
	}
	if body.bad || len(body.rest) > 0 {
		return errMalformed
	}
	return nil
}
