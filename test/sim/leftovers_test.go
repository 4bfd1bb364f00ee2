package sim

import (
	"bytes"
	"sync"
	"testing"
	"time"
)

// Virtual time stands still while any goroutine runs, so a node that spins until the copy ends hangs this test.
func TestALinkClosesDuringTheCopyOfAGivenBuffer(t *testing.T) {
	s := onOneHost
	s.slowMoves, s.seeds = true, 4
	inLab(t, s, func(l *lab) {
		const size = 3 << 20 // which takes two moves
		given := must(l.a.Alloc(size))
		copy(given.Bytes(), noise)
		must(0, l.a.peer.Give(l.Context(), 1, given))
		time.Sleep(10 * time.Millisecond)
		var receiving sync.WaitGroup
		receiving.Go(func() {
			got := make([]byte, size)
			if _, err := l.b.peer.Recv(l.Context(), 1, got); err != nil || !bytes.Equal(got, noise[:size]) {
				l.Errorf("Recv gave %v, or the wrong bytes", err)
			}
		})
		time.Sleep(100 * time.Nanosecond)
		l.b.peer.Abort()
		receiving.Wait()
	})
}
