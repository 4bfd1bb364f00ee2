package sim

import (
	"bytes"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/sennit-go/sennit"
)

func TestAMessageDoesNotOvertakeAPutThatCrossesAGoodbye(t *testing.T) {
	inLab(t, setup{seeds: 2}, func(l *lab) {
		mem := make([]byte, 100)
		region := must(l.b.Expose(mem, sennit.ReadWrite))
		remote := must(l.a.peer.Open(l.Context(), region.Key()))
		l.stream(l.a, l.b, 1, 1)() // so that the next message has credit
		ready := l.b.peer.StartRecv(2, nil)
		var closing sync.WaitGroup
		defer closing.Wait()
		closing.Go(func() { _ = l.b.peer.Close(l.Context()) }) // only the receive's result matters
		time.Sleep(10 * time.Microsecond)
		must(0, errors.Join(remote.Put(l.Context(), 0, noise[:100]), l.a.peer.Send(l.Context(), 2, nil)))
		if must(ready.Wait(l.Context())); !bytes.Equal(mem, noise[:100]) {
			l.Error("the message came, and the put before it did not")
		}
	})
}
