//go:build long

package suite

import (
	"runtime/debug"
	"testing"
)

// It needs about 9 GiB of memory.
func TestAMessageOfOver4GiB(t *testing.T) {
	eachTransport(t, func(t *testing.T, s setup) {
		defer debug.FreeOSMemory()
		const size = 4<<30 + 1
		p, ctx := s.spawn(t, sendAndLeave, size), within(t, 5*patience)
		p.tell()
		p.hear()
		must(t, receive(ctx, p.peer, 0, 0, size))
		p.wait()
	})
}
