package rdma

import (
	"encoding/binary"
	"errors"

	"github.com/sennit-go/sennit/internal/links/rdma/nic"
)

// The first byte of a message says what it is.
const (
	streamMessage   = iota // the next bytes of the frames
	greetingMessage        // the rail's nonce, and padding
	offerMessage           // a range that may be read
	receiptMessage         // the places in the window that have been finished with, and those refused, as a byte each
)

const (
	greetingBytes = 1 + 8
	// A greeting of this size fills a packet of any MTU, so a path that would drop those is not proven.
	paddedGreetingBytes = 4096
)

var errMessage = errors.New("the peer sent a malformed message over it")

// messages is a rail's queue pair for sending and receiving.
type messages struct {
	sends struct {
		ring        [mostSends]send
		head, count int
	}
	unsent int // bytes of the stream, in sends that have not completed

	inbox     []piece
	inboxHead int

	greetingDue, greeted bool
}

type send struct {
	slot        uint32
	streamBytes int32
}

// A piece is the part of a slot that has yet to be read.
type piece struct {
	slot  uint32
	bytes []byte
}

// mayPost says whether a rail that has so many requests of one kind may have another. If not, one of
// its own will complete, so it never waits for another rail.
func (d *device) mayPost(posted int) bool { return posted == 0 || d.spares > 0 }

func (r *rail) hasRoom() bool {
	return r.err == nil && r.sends.count < mostSends && r.dev.mayPost(r.sends.count)
}

// buffer gives memory for a message of about n bytes. It is shorter if stalled peers hold all the slots.
func (r *rail) buffer(n int) (slot uint32, b []byte) {
	d := r.dev
	if most := r.pair.InlineBytes(); n <= most || len(d.free) == 0 {
		return d.inlineSlot(), d.slot(d.inlineSlot())[:min(n, most)]
	}
	slot, d.free = d.free[len(d.free)-1], d.free[:len(d.free)-1]
	return slot, d.slot(slot)[:min(n, nic.SlotBytes)]
}

// send posts what buffer gave. It needs room.
func (r *rail) send(slot uint32, n, streamBytes int) {
	d, s := r.dev, &r.sends
	if s.count > 0 {
		d.spares--
	}
	s.ring[(s.head+s.count)%mostSends] = send{slot, int32(streamBytes)}
	s.count++
	r.unsent += streamBytes
	d.looks = 0
	if err := r.pair.Send(r.requestID(sendRequest), slot, n, slot == d.inlineSlot()); err != nil {
		r.fail(err)
	}
}

func (r *rail) popSend() {
	d, s := r.dev, &r.sends
	oldest := s.ring[s.head]
	if s.head, s.count = (s.head+1)%mostSends, s.count-1; s.count > 0 {
		d.spares++
	}
	if r.unsent -= int(oldest.streamBytes); oldest.slot != d.inlineSlot() {
		d.free = append(d.free, oldest.slot)
	}
}

// greet sends a rail's first message.
func (r *rail) greet() bool {
	if !r.greetingDue {
		return false
	}
	r.greetingDue = false
	slot, b := r.buffer(paddedGreetingBytes)
	clear(b) // of what was sent to other peers
	b[0] = greetingMessage
	binary.LittleEndian.PutUint64(b[1:], r.nonce)
	r.send(slot, len(b), 0)
	return true
}

func (r *rail) onMessage(slot uint32, n int) {
	b, ok := r.dev.slot(slot)[:n], false
	switch {
	case n == 0:
	case !r.greeted:
		ok = b[0] == greetingMessage && n >= greetingBytes && binary.LittleEndian.Uint64(b[1:]) == r.nonce
		r.greeted = ok
	case b[0] == streamMessage && n > 1:
		r.inbox = append(r.inbox, piece{slot, b[1:]})
		return
	case r.err != nil:
	case b[0] == offerMessage:
		ok = r.onOffer(b)
	case b[0] == receiptMessage:
		ok = r.onReceipt(b)
	}
	if r.dev.repost(slot); !ok {
		r.fail(errMessage)
	}
}

func (r *rail) dropInbox() {
	for _, p := range r.inbox[r.inboxHead:] {
		r.dev.repost(p.slot)
	}
	r.inbox, r.inboxHead = nil, 0
}

// A stream is a rail as a [tcp.Stream]. It leaves it to the rail to report a failure.
type stream struct{ r *rail }

func (s *stream) Unsent() int { return s.r.unsent }

func (s *stream) Read(bufs [][]byte) (total int, _ error) {
	r := s.r
	for _, b := range bufs {
		for len(b) > 0 && len(r.inbox) > 0 {
			p := &r.inbox[r.inboxHead]
			n := copy(b, p.bytes)
			if b, p.bytes, total = b[n:], p.bytes[n:], total+n; len(p.bytes) > 0 {
				break
			}
			r.dev.repost(p.slot)
			if r.inboxHead++; r.inboxHead == len(r.inbox) {
				r.inbox, r.inboxHead = r.inbox[:0], 0
			}
		}
	}
	return total, nil
}

func (s *stream) Write(bufs [][]byte) (total int, _ error) {
	r, left := s.r, 0
	for _, b := range bufs {
		left += len(b)
	}
	var from []byte
	for left > 0 && r.hasRoom() {
		slot, b := r.buffer(1 + left)
		b[0] = streamMessage
		for to := b[1:]; len(to) > 0; {
			if len(from) == 0 {
				from, bufs = bufs[0], bufs[1:]
			}
			n := copy(to, from)
			to, from = to[n:], from[n:]
		}
		n := len(b) - 1
		r.send(slot, len(b), n)
		left, total = left-n, total+n
	}
	return total, nil
}
