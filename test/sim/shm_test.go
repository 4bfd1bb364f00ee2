package sim

import (
	"bytes"
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/testing/simnet"
)

const (
	ringBytes  = 64 << 10
	largeBytes = 16 * ringBytes
)

var onOneHost = setup{config: sennit.Config{Transports: "shm"}, oneHost: true}

// pauseMidway pauses a side while the next large message crosses, after a count of doorbells that differs
// from seed to seed. It gives the function that resumes it, once it has been paused.
func (l *lab) pauseMidway(s *side) <-chan func() {
	paused := make(chan func(), 1)
	s.host.Trip(4+l.labDice().IntN(12), func(simnet.Segment) { paused <- s.process.Pause() })
	return paused
}

// receives checks the next message that a side gets.
func (l *lab) receives(s *side, want []byte) {
	l.Helper()
	ctx, cancel := context.WithTimeout(l.Context(), time.Second)
	defer cancel()
	if got, _, err := s.Space("").RecvNew(ctx, sennit.Match{Peer: s.peer, Tag: 1}, largeBytes); err != nil || !bytes.Equal(got, want) {
		l.Fatalf("%v received %d bytes, which are not the %d that were due: %v", s.process, len(got), len(want), err)
	}
}

func TestRingsKeepWhatWasSentBeforeAKillAndNothingAfter(t *testing.T) {
	inLab(t, onOneHost, func(l *lab) {
		resume := l.b.process.Pause()
		for i := range 20 {
			must(0, l.a.peer.Send(l.Context(), 1, noise[i:][:100*i]))
		}
		l.a.process.Kill()
		must(0, l.a.peer.Send(l.Context(), 1, []byte("from a goroutine that has yet to end")))
		l.a.peer.Abort()
		time.Sleep(time.Second)
		resume()
		l.becomes(l.b, sennit.Lost, 10*time.Millisecond)
		for i := range 20 {
			l.receives(l.b, noise[i:][:100*i])
		}
		l.lost(l.b, "its process exited")
		l.proven(l.b, true)
		if got := l.b.peer.Stats().MessagesReceived; got != 20 {
			l.Errorf("%d messages arrived, of 20 that were sent", got)
		}
	})
}

func TestFlushSeesTheAcknowledgementOfAKilledReceiver(t *testing.T) {
	inLab(t, onOneHost, func(l *lab) {
		must(0, l.a.peer.Send(l.Context(), 1, noise[:100]))
		l.receives(l.b, noise[:100])
		time.Sleep(time.Microsecond)
		l.b.process.Kill()
		l.becomes(l.a, sennit.Lost, 10*time.Millisecond)
		if err := l.a.Close(l.Context()); err != nil {
			l.Errorf("the message had arrived, but Close: %v", err)
		}
	})
}

func TestCancelALargeSendWhileItsReceiverIsPaused(t *testing.T) {
	inLab(t, onOneHost, func(l *lab) {
		paused, buf := l.pauseMidway(l.b), bytes.Clone(noise[:largeBytes])
		receive := l.b.peer.StartRecv(1, make([]byte, largeBytes))
		ctx, cancel := context.WithTimeout(l.Context(), 3*time.Second)
		defer cancel()
		if err := l.a.peer.Send(ctx, 1, buf); !errors.Is(err, context.DeadlineExceeded) {
			l.Fatalf("Send gave %v", err)
		}
		clear(buf)
		l.becomes(l.a, sennit.Stalled, 0)
		(<-paused)()
		if _, err := receive.Wait(l.Context()); !errors.Is(err, sennit.ErrWithdrawn) {
			l.Fatalf("the receive gave %v", err)
		}
		l.stream(l.a, l.b, 2, largeBytes)()
	})
}

func TestCancelALargeReceiveWhileItsSenderIsPaused(t *testing.T) {
	inLab(t, onOneHost, func(l *lab) {
		paused, buf := l.pauseMidway(l.a), make([]byte, largeBytes)
		send := l.a.peer.StartSend(1, noise[:largeBytes])
		ctx, cancel := context.WithTimeout(l.Context(), 3*time.Second)
		defer cancel()
		if _, err := l.b.peer.Recv(ctx, 1, buf); !errors.Is(err, context.DeadlineExceeded) || !bytes.Equal(buf[:100], noise[:100]) {
			l.Fatalf("Recv gave %v, or was cancelled before any data came", err)
		}
		clear(buf)
		(<-paused)()
		l.receives(l.b, noise[:largeBytes])
		must(send.Wait(l.Context()))
		if !bytes.Equal(buf, zeros[:largeBytes]) {
			l.Error("the cancelled receive's buffer was written to")
		}
	})
}

func TestCloseWithAFullRing(t *testing.T) {
	const count, size = 40, 4 << 10
	fill := func(l *lab) (sends []sennit.Request, resume func()) {
		resume = l.b.process.Pause()
		for i := range count {
			sends = append(sends, l.a.peer.StartSend(1, noise[i:][:size]))
		}
		if sent := l.a.peer.Stats().Links[0].BytesSent; sent < ringBytes-2*size || sent > ringBytes+size {
			l.Fatalf("a ring of %d bytes has taken %d", ringBytes, sent)
		}
		return sends, resume
	}
	t.Run("waits", func(t *testing.T) {
		inLab(t, onOneHost, func(l *lab) {
			_, resume := fill(l)
			l.net.After(2*lostAfter, resume)
			must(0, l.a.Close(l.Context()))
			for i := range count {
				l.receives(l.b, noise[i:][:size])
			}
			l.becomes(l.b, sennit.Closed, 10*time.Millisecond)
		})
	})
	t.Run("gives up", func(t *testing.T) {
		inLab(t, onOneHost, func(l *lab) {
			sends, resume := fill(l)
			ctx, cancel := context.WithTimeout(l.Context(), time.Second)
			defer cancel()
			if err := l.a.Close(ctx); !errors.As(err, new(*sennit.UndeliveredError)) || l.a.process.Descriptors() != 0 {
				l.Fatalf("Close gave %v, and left %d descriptors and segments", err, l.a.process.Descriptors())
			}
			resume()
			departed := 0
			for i, send := range sends {
				if _, err := send.Wait(l.Context()); err == nil {
					l.receives(l.b, noise[i:][:size])
					departed++
				}
			}
			<-l.b.peer.Done()
			if got := l.b.peer.Stats().MessagesReceived; departed == 0 || departed == count || got != uint64(departed) {
				l.Errorf("%d of %d sends succeeded, and %d messages arrived", departed, count, got)
			}
		})
	})
}

func TestDoorbellAloneMovesMessagesBothWays(t *testing.T) {
	inLab(t, onOneHost, func(l *lab) {
		there, back := l.stream(l.a, l.b, 3, largeBytes), l.stream(l.b, l.a, 200, 3000)
		if took := max(there(), back()); took > 10*time.Millisecond {
			l.Errorf("it took %v, so something waited for a heartbeat", took)
		}
	})
}

func TestSharedMemoryOutlastsTheNetwork(t *testing.T) {
	inLab(t, onOneHost, func(l *lab) {
		l.net.Firewall(l.a.host, l.a.host)
		l.a.host.Reset()
		time.Sleep(2 * time.Minute)
		l.stream(l.a, l.b, 1, largeBytes)()
		l.saw(l.a, "alive")
		l.saw(l.b, "alive")
	})
}

// twoOnAHost runs a test for each seed, with two nodes that have yet to meet. Both must then close cleanly.
func twoOnAHost(t *testing.T, seeds uint64, test func(t *testing.T, seed uint64, a, b *side)) {
	for seed := range seeds {
		bubble(t, seed, func(t *testing.T) {
			l := &lab{T: t, net: simnet.New(simnet.Config{Seed: seed, RingBytes: ringBytes, Trace: printer()})}
			defer l.net.Close()
			host, config := l.net.Host("h", l.net.LAN(100*time.Microsecond, 1e9)), sennit.Config{Listen: ":0", Transports: "shm,tcp"}
			a, b := l.start(host, config), l.start(host, config)
			test(t, seed, a, b)
			l.stream(a, b, 2, 100<<10)()
			for _, s := range []*side{a, b} {
				if err := s.Close(t.Context()); err != nil || s.process.Descriptors() != 0 {
					t.Errorf("seed %d: Close gave %v, and left %d descriptors and segments", seed, err, s.process.Descriptors())
				}
			}
		})
	}
}

// The second dial starts at each stage of the first.
func TestCrossedDialsShareOneSegment(t *testing.T) {
	twoOnAHost(t, 60, func(t *testing.T, seed uint64, a, b *side) {
		var dials sync.WaitGroup
		dials.Go(func() { a.peer = must(a.Dial(t.Context(), b.Addr())) })
		time.Sleep(time.Duration(seed) * 2 * time.Microsecond)
		b.peer = must(b.Dial(t.Context(), a.Addr()))
		dials.Wait()
		time.Sleep(time.Second)
		for _, s := range []*side{a, b} {
			const twoListenersADoorbellAndASegment = 4
			if via, open := s.peer.Stats().Transport, s.process.Descriptors(); via != "shm" || open != twoListenersADoorbellAndASegment {
				t.Errorf("seed %d: %v uses %s, and has %d descriptors and segments", seed, s.process, via, open)
			}
		}
	})
}

func TestNoSegmentFallsBackToTCP(t *testing.T) {
	twoOnAHost(t, 2, func(t *testing.T, seed uint64, a, b *side) {
		[]*side{a, b}[seed].process.ExhaustMemory()
		a.peer, b.peer = must(a.Dial(t.Context(), b.Addr())), must(b.Accept(t.Context()))
		for _, s := range []*side{a, b} {
			if stats := s.peer.Stats(); stats.Transport != "tcp" || !strings.Contains(stats.Fallback, "mapping a shared segment") {
				t.Errorf("seed %d: %v uses %s, because %q", seed, s.process, stats.Transport, stats.Fallback)
			}
		}
	})
}

// Each of the handshake's messages is lost in turn.
func TestBrokenHandshakeIsTriedAgain(t *testing.T) {
	retried := 0
	twoOnAHost(t, 10, func(t *testing.T, seed uint64, a, b *side) {
		a.host.Trip(1+int(seed), func(s simnet.Segment) { s.Reset() })
		began := time.Now()
		a.peer, b.peer = must(a.Dial(t.Context(), b.Addr())), must(b.Accept(t.Context()))
		if time.Since(began) > time.Millisecond {
			retried++
		}
		if stats := a.peer.Stats(); stats.Transport != "shm" {
			t.Errorf("seed %d: it uses %s, because %q", seed, stats.Transport, stats.Fallback)
		}
	})
	if retried < 3 {
		t.Errorf("only %d handshakes broke off", retried)
	}
}
