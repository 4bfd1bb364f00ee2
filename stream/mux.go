package stream

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"sync"

	"github.com/sennit-go/sennit"
)

const (
	// An announced segment takes up a place in the other node's buffer until it is read. With no
	// bound, enough full streams would leave none for the frames of the rest.
	maxOfferedSegments = 64
	// Credit is the peer's word, and adds up over streams, so it cannot bound the frames that the node
	// has not taken. This does. The peer takes frames whatever its readers do.
	maxQueuedBytes = 4 << 20
	// Control frames cannot wait. This bounds them, against a peer that provokes answers and takes none.
	maxQueuedControl = 1 << 20
)

// A mux is all the streams with one peer. Nothing waits while it holds mu.
type mux struct {
	hub  *hub
	peer *sennit.Peer
	room chan struct{} // wakes a write that waits for queuedBytes to fall, which then wakes the next

	mu sync.Mutex // guards what follows, and the state of the streams
	// A key's low bit is set if the other side opened the stream. A frame has its sender's key.
	streams         map[uint64]*Stream
	streamsPeak     int
	opened          uint64 // by this side, ever
	incoming        int    // of the streams, those that the other side opened
	seqIn, seqOut   uint32
	tagIn, tagOut   sennit.Tag // the least that the next segment may have
	offeredSegments int
	scratch         []byte
	queued          []queuedFrame
	queuedBytes     int // of messages
	queuedControl   int
	err             error
}

// A queuedFrame is one that could not leave the process at once.
type queuedFrame struct {
	request sennit.Request
	cost    int     // 0 for a control frame
	writer  *Stream // of an inline message
}

// send sends a frame whose body is head and then parts. It copies them, and never waits.
func (m *mux) send(k kind, id uint64, head []byte, parts ...[]byte) error {
	size := headerBytes + len(head)
	for _, part := range parts {
		size += len(part)
	}
	frame := m.scratch[:0]
	if len(m.queued) > 0 || cap(frame) < size {
		frame = make([]byte, 0, size)
	}
	frame = append(frame, byte(k))
	frame = binary.LittleEndian.AppendUint32(frame, m.seqOut)
	frame = binary.LittleEndian.AppendUint64(frame, id)
	frame = append(frame, head...)
	for _, part := range parts {
		frame = append(frame, part...)
	}
	m.seqOut++
	var q queuedFrame
	if k.isMessage() {
		q.request, q.cost = m.hub.space.StartSend(m.peer, tagFrame, frame), overheadBytes+cap(frame)
	} else {
		q.request = m.hub.space.StartNotice(m.peer, tagFrame, frame)
	}
	_, done, err := q.request.Test()
	if done {
		m.scratch = frame
		return err
	}
	if m.scratch = nil; k == kindInline {
		q.writer = m.streams[id]
		q.writer.unsent++
	}
	m.enqueue(q)
	return nil
}

// tell sends a control frame. That fails only if the peer is ending, which receive will learn.
func (m *mux) tell(k kind, id uint64, head []byte) { _ = m.send(k, id, head) }

func (m *mux) enqueue(q queuedFrame) {
	if m.queuedBytes += q.cost; q.cost == 0 {
		m.queuedControl++
	}
	if m.queued = append(m.queued, q); len(m.queued) == 1 {
		go m.collect(q.request)
	}
}

func (m *mux) full() bool { return m.queuedBytes >= maxQueuedBytes }

func (m *mux) offerRoom() {
	if !m.full() {
		signal(m.room)
	}
}

// collect collects the queued sends, and runs only while there are some.
func (m *mux) collect(request sennit.Request) {
	for {
		_, err := request.Wait(context.Background())
		m.mu.Lock()
		if s := m.queued[0].writer; s != nil {
			s.unsent, s.sendErr, m.queued[0].writer = s.unsent-1, cmp.Or(s.sendErr, err), nil
			signal(s.writable)
		}
		if m.queuedBytes -= m.queued[0].cost; m.queued[0].cost == 0 {
			m.queuedControl--
		}
		m.offerRoom()
		if m.queued = m.queued[1:]; len(m.queued) == 0 {
			m.queued = nil
			m.mu.Unlock()
			return
		}
		request = m.queued[0].request
		m.mu.Unlock()
	}
}

// end ends every stream. What has arrived stays readable, unless the protocol was broken.
func (m *mux) end(err error) {
	if m.err != nil {
		return
	}
	m.err = err
	broken := errors.Is(err, ErrProtocol)
	if broken {
		m.tell(kindQuit, 0, nil)
	}
	for _, s := range m.streams {
		s.detach(err)
		if broken {
			s.dropInput(err)
		}
		s.end(err, err)
	}
}
