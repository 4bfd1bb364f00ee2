package sim

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/sennit-go/sennit"
)

// idleFor is long enough for a node to free the segments that it does not use.
const idleFor = 15 * time.Second

// filled gives a buffer of the side's with a copy of data.
func (s *side) filled(data []byte) *sennit.Buffer {
	b := must(s.AllocUnzeroed(len(data)))
	copy(b.Bytes(), data)
	return b
}

func (l *lab) takes(from *sennit.Peer, want []byte) *sennit.Buffer {
	l.Helper()
	b, _, err := from.Take(l.Context(), 1)
	if err != nil || !bytes.Equal(b.Bytes(), want) {
		l.Fatalf("Take gave %v, or not the %d bytes that were due", err, len(want))
	}
	return b
}

// haveNoMemory checks nodes that are still open, and whose programs hold no buffer.
func (l *lab) haveNoMemory(sides ...*side) {
	l.Helper()
	time.Sleep(idleFor)
	for _, s := range sides {
		if got := s.Stats().Memory; got.PoolBytes != 0 || got.LentBytes != 0 || got.MappedBytes != 0 || got.Buffers != 0 {
			l.Errorf("%v still has %+v", s.process, got)
		}
	}
}

var fewOnOneHost = setup{config: onOneHost.config, oneHost: true, seeds: 4}

func TestGivenBuffersOutliveTheirGiver(t *testing.T) {
	inLab(t, fewOnOneHost, func(l *lab) {
		must(0, l.a.peer.Give(l.Context(), 1, l.a.filled(noise[:largeBytes])))
		l.takes(l.b.peer, noise[:largeBytes]).Release()
		must(0, l.a.peer.Lend(l.Context(), 1, l.a.filled(noise[1:][:100])))
		time.Sleep(time.Millisecond)
		resume := l.b.process.Pause()
		must(0, l.a.peer.Give(l.Context(), 1, l.a.filled(noise[2:][:largeBytes]))) // in the segment that b has mapped
		l.a.process.Kill()
		time.Sleep(time.Second)
		resume()
		l.becomes(l.b, sennit.Lost, 10*time.Millisecond)
		l.takes(l.b.peer, noise[1:][:100]).Release()
		l.receives(l.b, noise[2:][:largeBytes])
		l.haveNoMemory(l.b)
	})
}

func TestASegmentIsNotReusedWhenItsChainOfLoansBreaks(t *testing.T) {
	for name, holders := range map[string]int{"the maker's peer is killed": 2, "a later holder is killed": 3} {
		t.Run(name, func(t *testing.T) {
			inLab(t, fewOnOneHost, func(l *lab) {
				chain, b := []*side{l.a}, l.a.filled(noise[:largeBytes])
				for i := range holders {
					next := l.start(l.a.host, sennit.Config{Transports: "shm", Listen: ":0"})
					to, from := must(chain[i].Dial(l.Context(), next.Addr())), must(next.Accept(l.Context()))
					must(0, to.Give(l.Context(), 1, b))
					chain, b = append(chain, next), l.takes(from, noise[:largeBytes])
				}
				chain[holders-1].process.Kill()
				time.Sleep(time.Second)
				l.a.filled(poison[:largeBytes]).Release()
				if !bytes.Equal(b.Bytes(), noise[:largeBytes]) {
					l.Error("the maker reused a buffer that is still held")
				}
				b.Release()
				l.haveNoMemory(append(chain[:holders-1], chain[holders])...)
			})
		})
	}
}

func TestCancelAGiveWhileItsTakerIsPaused(t *testing.T) {
	inLab(t, fewOnOneHost, func(l *lab) {
		resume, b := l.b.process.Pause(), l.a.filled(noise[:largeBytes])
		ctx, cancel := context.WithTimeout(l.Context(), time.Second)
		defer cancel()
		if err := l.a.peer.Give(ctx, 1, b); !errors.Is(err, context.DeadlineExceeded) {
			l.Fatalf("Give gave %v", err)
		}
		copy(b.Bytes(), noise[1:])
		resume()
		must(0, l.a.peer.Give(l.Context(), 1, b))
		l.takes(l.b.peer, noise[1:][:largeBytes]).Release()
		if got, handed := l.b.peer.Stats().MessagesReceived, l.a.Stats().Memory.HandedOver; got != 1 || handed != 1 {
			l.Errorf("%d messages arrived, and %d buffers were handed over", got, handed)
		}
		l.haveNoMemory(l.a, l.b)
	})
}

// The ring is full, so only the ticket can tell the receiver that the sender has its buffer back.
func TestACopyFromABufferThatItsSenderHasTakenBackIsNotDelivered(t *testing.T) {
	inLab(t, fewOnOneHost, func(l *lab) {
		l.stream(l.a, l.b, 40, 4<<10)() // so that a has credit
		receive, b := l.b.peer.StartRecv(2, make([]byte, largeBytes)), l.a.filled(noise[:largeBytes])
		resumeB := l.b.process.Pause()
		send := l.a.peer.StartSend(2, b.Bytes())
		for _, size := range append(slices.Repeat([]int{4 << 10}, 14), make([]int, 500)...) {
			l.a.peer.StartSend(3, noise[:size])
		}
		if _, err := send.Abandon(); !errors.Is(err, sennit.ErrCanceled) {
			l.Fatalf("Abandon gave %v", err)
		}
		clear(b.Bytes())
		l.net.After(time.Second, l.a.process.Pause())
		resumeB()
		if _, err := receive.Wait(l.Context()); !errors.Is(err, sennit.ErrWithdrawn) {
			l.Errorf("the receive gave %v", err)
		}
	})
}
