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
	// maxOfferedSegments bounds the segments that are announced and unread. Each takes up a place in the
	// other node's buffer, so with no bound, enough full streams would leave none for the others' frames.
	maxOfferedSegments = 64
	// maxQueuedBytes bounds the messages that wait to leave this process. Credit cannot do that, as the
	// peer chooses how much to grant, and it adds up over streams.
	maxQueuedBytes = 4 << 20
	// maxQueuedControl bounds the control frames that do, against a peer that provokes answers and takes none.
	maxQueuedControl = 1 << 20
)

// A mux is all the streams with one peer. Nothing waits while it holds mu.
type mux struct {
	endpoint *endpoint
	peer     *sennit.Peer
	room     chan struct{} // wakes a write that waits for queuedBytes to fall, which then wakes the next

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
		q.request, q.cost = m.endpoint.space.StartSend(m.peer, tagFrame, frame), overheadBytes+cap(frame)
	} else {
		q.request = m.endpoint.space.StartNotice(m.peer, tagFrame, frame)
	}
	_, done, err := q.request.Test()
	if done {
		m.scratch = frame
		return err
	}
	m.scratch = nil
	if k == kindInline {
		q.writer = m.streams[id]
	}
	m.enqueue(q)
	return nil
}

// sendControl sends a control frame. That fails only if the peer is ending, which receive will learn.
func (m *mux) sendControl(k kind, id uint64, head []byte) { _ = m.send(k, id, head) }

func (m *mux) enqueue(q queuedFrame) {
	m.count(q, 1)
	m.queued = append(m.queued, q)
	if len(m.queued) == 1 {
		go m.collect()
	}
}

// count adds q to the totals of what is queued, or with a sign of -1 takes it off.
func (m *mux) count(q queuedFrame, sign int) {
	m.queuedBytes += sign * q.cost
	if q.cost == 0 {
		m.queuedControl += sign
	}
	if q.writer != nil {
		q.writer.unsent += sign
	}
}

func (m *mux) full() bool { return m.queuedBytes >= maxQueuedBytes }

func (m *mux) offerRoom() {
	if !m.full() {
		signal(m.room)
	}
}

// collect takes the lock, and waits for the queued frames in turn until none is left.
func (m *mux) collect() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for len(m.queued) > 0 {
		q := m.queued[0]
		m.mu.Unlock()
		_, err := q.request.Wait(context.Background())
		m.mu.Lock()
		m.queued = popFront(m.queued)
		m.count(q, -1)
		m.offerRoom()
		if s := q.writer; s != nil {
			s.sendErr = cmp.Or(s.sendErr, err)
			signal(s.writable)
		}
	}
}

// popFront drops a queue's first entry, and lets go of the queue's memory once it is empty.
func popFront[T any](queue []T) []T {
	if len(queue) == 1 {
		return nil
	}
	clear(queue[:1])
	return queue[1:]
}

// end ends every stream. What has arrived stays readable, unless the protocol was broken.
func (m *mux) end(err error) {
	if m.err != nil {
		return
	}
	m.err = err
	broken := errors.Is(err, ErrProtocol)
	if broken {
		m.sendControl(kindQuit, 0, nil)
	}
	for _, s := range m.streams {
		s.detach(err)
		if broken {
			s.dropInput(err)
		}
		s.end(err, err)
	}
}
