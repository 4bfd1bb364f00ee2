package faultlab

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sennit-go/sennit"
)

// A message is its receiver's identity, its number and its length, and then a part of the pattern
// that its number chooses. So one that is lost, repeated, late, damaged or misdirected shows.
const (
	headerBytes = 32
	mostBytes   = 4 << 20
	window      = 4 // sends, and receives, under way at once
	tag         = 1
)

var pattern = sync.OnceValue(func() []byte {
	b := make([]byte, mostBytes+1<<16)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b) // it never fails
	return b
})

func header(to sennit.ID, number uint64, length int) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(to[:], number), uint64(length))
}

// Pattern gives up to 4 MiB of noise, which number chooses and which is the same in every process.
// The caller must not change it.
func Pattern(number uint64, length int) []byte { return pattern()[number%65521:][:length] }

func body(number uint64, length int) []byte { return Pattern(number, length-headerBytes) }

// A Load is an endless run of messages.
type Load struct {
	Sizes []int         // in turn
	Pause time.Duration // after each turn
	// Single says that each send is waited for before the next starts.
	Single bool
}

var (
	// light has eager and announced messages, and leaves the processor nearly idle.
	light = Load{Sizes: []int{headerBytes, 100, 3000, 16 << 10, 100 << 10}, Pause: 20 * time.Millisecond}
	// mixed never pauses, so a fault falls in a burst of small messages or in a large one.
	mixed = Load{Sizes: []int{headerBytes, 64, 1000, 8 << 10, 40, 16 << 10, 33, 60 << 10, 300 << 10, 500, 9000, 77, 2 << 20, 48, 4000}}
	bulk  = Load{Sizes: []int{mostBytes}}
	// single leaves the fast path idle while a slow path finishes its share of a message.
	single = Load{Sizes: []int{1 << 20}, Single: true}
)

// traffic is an agent's messages to and from one peer. It receives from the start.
type traffic struct {
	self sennit.ID
	peer *sennit.Peer
	stop atomic.Bool

	mu     sync.Mutex
	status Status
}

func newTraffic(self sennit.ID, peer *sennit.Peer) *traffic {
	t := &traffic{self: self, peer: peer}
	go func() {
		failed := failure(t.receive())
		t.update(func(s *Status) { s.RecvFailure = failed })
	}()
	return t
}

func (t *traffic) update(f func(*Status)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	f(&t.status)
}

func (t *traffic) receive() error {
	var bufs [window][]byte
	var requests [window]sennit.Request
	for i := range window {
		bufs[i] = make([]byte, mostBytes)
		requests[i] = t.peer.StartRecv(tag, bufs[i])
	}
	for i, number := 0, uint64(0); ; i, number = (i+1)%window, number+1 {
		info, err := requests[i].Wait(context.Background())
		if err != nil {
			return err
		}
		// After a peer is lost, the messages that it had only announced are skipped.
		if got := binary.BigEndian.Uint64(bufs[i][len(t.self):]); got > number && errors.Is(t.peer.Err(), sennit.ErrPeerLost) {
			number = got
		}
		if got, want := bufs[i][:headerBytes], header(t.self, number, info.Len); !bytes.Equal(got, want) {
			return fmt.Errorf("message %d starts %x, not %x", number, got, want)
		}
		if !bytes.Equal(bufs[i][headerBytes:info.Len], body(number, info.Len)) {
			return fmt.Errorf("message %d, of %d bytes, is damaged", number, info.Len)
		}
		t.update(func(s *Status) {
			s.Received, s.ReceivedBytes, s.ReceivedAt = number+1, s.ReceivedBytes+uint64(info.Len), now()
		})
		requests[i] = t.peer.StartRecv(tag, bufs[i])
	}
}

func (t *traffic) start(load Load) {
	var first uint64
	t.stop.Store(false)
	t.update(func(s *Status) { s.Sending, first = true, s.Sent })
	go func() {
		failed := failure(t.send(load, first))
		t.update(func(s *Status) { s.Sending, s.SendFailure = false, failed })
	}()
}

// send ends when it is stopped and all has been flushed.
func (t *traffic) send(load Load, number uint64) error {
	var bufs [window][]byte
	var requests []sennit.Request
	for !t.stop.Load() {
		for _, size := range load.Sizes {
			if len(requests) == window || load.Single && len(requests) == 1 {
				if _, err := requests[0].Wait(context.Background()); err != nil {
					return err
				}
				requests = requests[1:]
			}
			buf := &bufs[number%window]
			*buf = append(append((*buf)[:0], header(t.peer.ID(), number, size)...), body(number, size)...)
			requests = append(requests, t.peer.StartSend(tag, *buf))
			number++
			t.update(func(s *Status) { s.Sent = number })
		}
		time.Sleep(load.Pause)
	}
	for _, r := range requests {
		if _, err := r.Wait(context.Background()); err != nil {
			return err
		}
	}
	return t.peer.Flush(context.Background())
}
