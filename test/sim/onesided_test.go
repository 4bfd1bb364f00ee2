package sim

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/testing/simnet"
)

// open exposes mem on b, and opens it on a.
func (l *lab) open(mem []byte) (*sennit.Region, *sennit.Remote) {
	region := must(l.b.Expose(mem, sennit.ReadWrite))
	return region, must(l.a.peer.Open(l.Context(), region.Key()))
}

// underResets runs a test over two paths, plain and encrypted. Each call of reset breaks a link at one of the next segments.
func underResets(t *testing.T, test func(l *lab, reset func(segments int))) {
	for _, encrypt := range []string{"never", "always"} {
		t.Run(encrypt, func(t *testing.T) {
			inLab(t, setup{config: sennit.Config{Encrypt: encrypt}, speeds: []float64{pathSpeed, pathSpeed / 4}, seeds: 4}, func(l *lab) {
				d := l.labDice()
				test(l, func(segments int) {
					l.a.host.Trip(1+d.IntN(segments), func(s simnet.Segment) { pick(d, s.Reset, l.b.host.Reset)() })
				})
				if stats := l.a.peer.Stats(); stats.Resumes == 0 {
					l.Errorf("no reset struck: %+v", stats)
				}
			})
		})
	}
}

func TestEachAddHappensOnceThroughResets(t *testing.T) {
	const rounds, each = 3, 4500 // more than may wait for their replies
	underResets(t, func(l *lab, reset func(int)) {
		mem := make([]byte, 8)
		_, remote := l.open(mem)
		olds := make([]int64, rounds*each)
		for round := range slices.Chunk(olds, each) {
			reset(10)
			var requests []sennit.Request
			for i := range round {
				requests = append(requests, remote.StartAtomic(sennit.Atomic{Op: sennit.AtomicAdd, Bytes: 8, Operand: 1}, &round[i]))
			}
			must(0, sennit.WaitAll(l.Context(), requests))
		}
		slices.Sort(olds)
		for i, old := range olds {
			if old != int64(i) {
				l.Fatalf("in order, old value %d is %d", i, old)
			}
		}
		if total := binary.NativeEndian.Uint64(mem); total != rounds*each {
			l.Errorf("%d adds came to %d", rounds*each, total)
		}
	})
}

func TestAPutNeverComesAgainThroughResets(t *testing.T) {
	const size = 1200 << 10
	underResets(t, func(l *lab, reset func(int)) {
		mem := make([]byte, size)
		_, remote := l.open(mem)
		for round, shape := range []struct{ ranges, bytes int }{{1, 100}, {1, 200 << 10}, {1, size}, {6000, 200}, {1, 100}} {
			want := noise[round:][:shape.ranges*shape.bytes]
			var ranges []sennit.Range
			for piece := range slices.Chunk(want, shape.bytes) {
				ranges = append(ranges, sennit.Range{Offset: len(ranges) * shape.bytes, Bytes: piece})
			}
			reset(2 + len(want)>>15)
			must(0, errors.Join(remote.PutRanges(l.Context(), ranges), remote.Flush(l.Context())))
			if !bytes.HasPrefix(mem, want) {
				l.Fatalf("%+v: Flush gave nil, and the owner lacks the data", shape)
			}
			clear(mem)
			l.b.host.Reset() // so that whatever has no acknowledgement is sent again
			time.Sleep(2 * time.Second)
			got := bytes.Clone(want)
			reset(2 + len(want)>>15)
			if must(0, remote.Get(l.Context(), 0, got)); !bytes.Equal(mem, zeros[:size]) || !bytes.Equal(got, zeros[:len(got)]) {
				l.Fatalf("%+v: the put came again, or Get did not bring the owner's zeros", shape)
			}
		}
	})
}

func TestRegionCloseCutsOffAPausedPeersPut(t *testing.T) {
	inLab(t, setup{window: 64 << 10, seeds: 5}, func(l *lab) {
		mem := make([]byte, len(noise))
		region, remote := l.open(mem)
		put := remote.StartPutNotify(0, noise, 1)
		time.Sleep(20 * time.Millisecond)
		resume := l.a.process.Pause()
		ctx, cancel := context.WithTimeout(l.Context(), time.Second)
		defer cancel()
		if err := region.Close(ctx); !errors.Is(err, context.DeadlineExceeded) || !bytes.HasPrefix(mem, noise[:100]) {
			l.Fatalf("Close gave %v, or came before any data", err)
		}
		must(0, region.Close(l.Context()))
		clear(mem)
		resume()
		if _, err := put.Wait(l.Context()); !errors.Is(err, sennit.ErrNoRegion) || !errors.Is(remote.Flush(l.Context()), sennit.ErrNoRegion) {
			l.Errorf("the put gave %v, or Flush did not tell of it", err)
		}
		l.stream(l.a, l.b, 1, 100)() // a notification would come in its place
		if !bytes.Equal(mem, zeros) {
			l.Error("the region was written to after it had closed")
		}
	})
}

func TestARegionInABufferNeedsNeitherSideToRun(t *testing.T) {
	inLab(t, onOneHost, func(l *lab) {
		mem := must(l.b.Alloc(largeBytes)).Bytes()
		region, remote := l.open(mem)
		resume := l.b.process.Pause()
		must(0, errors.Join(remote.Put(l.Context(), 8, noise[:1000]), remote.Flush(l.Context())))
		if old := must(remote.Add(l.Context(), 0, 5)); old != 0 || binary.NativeEndian.Uint64(mem) != 5 || !bytes.HasPrefix(mem[8:], noise[:1000]) {
			l.Errorf("with the owner paused, Add gave %d, and the region starts with %x", old, mem[:16])
		}
		resume()
		resume = l.a.process.Pause()
		time.Sleep(time.Millisecond)
		must(0, region.Close(l.Context()))
		clear(mem)
		resume()
		if err := remote.Put(l.Context(), 0, noise[:1000]); !errors.Is(err, sennit.ErrNoRegion) || !bytes.Equal(mem, zeros[:largeBytes]) {
			l.Errorf("a put to the closed region gave %v, or wrote to it", err)
		}
	})
}
