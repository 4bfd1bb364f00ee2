package tcp

import (
	"io"
	"math/rand/v2"
	"testing"

	"github.com/sennit-go/sennit/internal/base/sys"
)

// The reader falls behind and catches up, so writes meet both of TCP's windows.
func TestUnsentIsZeroOnlyIfTheKernelSaysSoToo(t *testing.T) {
	withSocket(t, Conn.Detach, func(t *testing.T, s Socket, other Conn, _ func()) {
		raw := s.(*socket)
		random, block := rand.New(rand.NewPCG(1, 0)), make([]byte, 2*smallWriteBytes)
		unread, inferred, held := 0, 0, 0
		for range 20_000 {
			n, err := s.Write([][]byte{block[:1+random.IntN(len(block)>>random.IntN(12))]})
			must(t, err)
			unread += n
			known := raw.packets >= 0 && raw.bytes >= 0
			if s.Unsent() > 0 {
				_, err := io.CopyN(io.Discard, other, int64(unread))
				must(t, err)
				unread, held = 0, held+1
			} else if left := sys.Unsent(raw.fd); left > 0 {
				t.Fatalf("%d bytes are unsent", left)
			} else if known {
				inferred++
			}
		}
		if inferred == 0 || held == 0 {
			t.Errorf("%d answers were inferred, and %d writes were held", inferred, held)
		}
	})
}
