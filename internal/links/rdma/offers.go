package rdma

import (
	"encoding/binary"
	"math"

	"github.com/sennit-go/sennit/internal/links/rdma/nic"
	"github.com/sennit-go/sennit/link"
)

// An offer, which is short enough to be sent inline:
//
//	0     1      2        10    18      26   30       38   42
//	kind  place  message  pull  offset  len  address  key
const (
	offerBytes   = 42
	receiptBytes = 3
)

// postTransfers posts the reads, offers and receipts that are due, as far as there is room.
func (r *rail) postTransfers() (moved bool) {
	var done, declined uint8
	for i := 0; i < window && r.active > 0 && r.err == nil; i++ {
		if t := &r.out[i]; t.state == exposed && r.hasRoom() {
			r.offer(i, t)
			moved = true
		}
		switch t := &r.in[i]; {
		case t.state == locked && r.err == nil && r.dev.mayPost(r.reads):
			r.startRead(i, t)
			moved = true
		case t.state == finished:
			done |= 1 << i
		case t.state == refused:
			declined |= 1 << i
		}
	}
	if done|declined == 0 || !r.hasRoom() {
		return moved
	}
	for i := range window {
		if (done|declined)&(1<<i) != 0 {
			r.setIdle(&r.in[i])
		}
	}
	slot, b := r.buffer(receiptBytes)
	b[0], b[1], b[2] = receiptMessage, done, declined
	r.send(slot, receiptBytes, 0)
	return true
}

func (r *rail) offer(place int, t *transfer) {
	slot, b := r.buffer(offerBytes)
	le := binary.LittleEndian
	b[0], b[1] = offerMessage, byte(place)
	le.PutUint64(b[2:], t.Message)
	le.PutUint64(b[10:], t.Pull)
	le.PutUint64(b[18:], uint64(t.Offset))
	le.PutUint32(b[26:], uint32(t.Len))
	le.PutUint64(b[30:], t.key.Address)
	le.PutUint32(b[38:], t.key.Key)
	t.state = offered
	r.send(slot, offerBytes, 0)
}

// onOffer reports false if the peer has broken the rules.
func (r *rail) onOffer(b []byte) bool {
	if len(b) != offerBytes || b[1] >= window || r.in[b[1]].state != idle {
		return false
	}
	le, t := binary.LittleEndian, &r.in[b[1]]
	offset, n := le.Uint64(b[18:]), le.Uint32(b[26:])
	if n == 0 || n > rangeBytes || offset > math.MaxInt {
		return false
	}
	t.Range = link.Range{Message: le.Uint64(b[2:]), Pull: le.Uint64(b[10:]), Offset: int(offset), Len: int(n)}
	t.state, t.key = waiting, nic.Key{Address: le.Uint64(b[30:]), Key: le.Uint32(b[38:])}
	r.active++
	r.heard = true
	return true
}

func (r *rail) startRead(place int, t *transfer) {
	if r.reads++; r.reads > 1 {
		r.dev.spares--
	}
	t.state, r.dev.looks = reading, 0
	if err := r.pair.Read(r.requestID(place), t.region, t.key); err != nil {
		r.fail(err)
	}
}

func (r *rail) onRead(t *transfer) {
	if r.reads--; r.reads > 0 {
		r.dev.spares++
	}
	t.state = read
	r.bulk.BytesReceived += uint64(t.Len)
}

// onReceipt reports false if the peer has broken the rules.
func (r *rail) onReceipt(b []byte) bool {
	if len(b) != receiptBytes {
		return false
	}
	for i := range window {
		if (b[1]|b[2])&(1<<i) != 0 && r.out[i].state != offered {
			return false
		}
	}
	r.finishedPlaces, r.refusedPlaces, r.heard = r.finishedPlaces|b[1], r.refusedPlaces|b[2], true
	return true
}

func (r *rail) takeReceipts() {
	for i := 0; r.finishedPlaces|r.refusedPlaces != 0; i++ {
		t, bit := &r.out[i], uint8(1)<<i
		if (r.finishedPlaces|r.refusedPlaces)&bit == 0 {
			continue
		}
		r.free(outward, t)
		r.setIdle(t)
		if r.refusedPlaces&bit == 0 {
			r.bulk.BytesSent += uint64(t.Len)
		} else if r.conn.session.Requeue(t.Range) {
			r.conn.useTCP()
		}
		r.finishedPlaces, r.refusedPlaces = r.finishedPlaces&^bit, r.refusedPlaces&^bit
	}
}
