//go:build cgo && linux

package gpu

import (
	"math/rand/v2"
	"testing"

	"github.com/sennit-go/sennit/internal/base/device"
	"github.com/sennit-go/sennit/internal/testing/cudakit"
)

// Links that stripe or resend move ranges in any order, and some of them twice.
func TestRangesMoveInAnyOrder(t *testing.T) {
	e := oneProcess.end(t, 0)
	for seed := range 4 {
		dice, want, got := rand.New(rand.NewPCG(uint64(seed), 0)), pattern(seed, large), make([]byte, large)
		var ranges [][2]int
		for at := 0; at < large; at = ranges[len(ranges)-1][1] {
			ranges = append(ranges, [2]int{at, min(large, at+1+dice.IntN(700<<10))})
		}
		ranges = append(ranges, ranges[:3]...)
		mem := e.memory(gpu, large)
		for _, writes := range []bool{true, false} {
			transfer := device.Begin([][]byte{mem[:large/3], mem[large/3:]})
			dice.Shuffle(len(ranges), func(i, j int) { ranges[i], ranges[j] = ranges[j], ranges[i] })
			for _, r := range ranges {
				if writes {
					transfer.UnpackAt(want[r[0]:r[1]], r[0])
				} else {
					transfer.PackAt(got[r[0]:r[1]], r[0])
				}
			}
			e.must(transfer.Finish())
			transfer.End()
		}
		e.check("what was written", mem, want)
		e.check("what was read", got, want)
	}
}

func TestEitherEndWaitsForACopyThatIsQueued(t *testing.T) {
	e := oneProcess.end(t, 0)
	for first := range 2 {
		from, to := e.filled(gpu, pattern(1, large)), e.memory(gpu, large)
		ends := []device.Transfer{device.Begin([][]byte{from}), device.Begin([][]byte{to})}
		copied := func() int {
			if cudakit.IsStandIn() {
				return cudakit.Count("device_bytes")
			}
			return 0
		}
		before := copied()
		neighbour := device.Meet()
		ends[1].Fetch(neighbour, ends[0].Export(neighbour))
		if ends[first].End(); cudakit.IsStandIn() && copied() != before+large {
			t.Errorf("end %d returned before the copy was over", first)
		}
		cudakit.Fill(from, 9, cudakit.NewStream())
		e.check("the copy", to, pattern(1, large))
		ends[1-first].End()
		cudakit.Synchronize()
	}
}
