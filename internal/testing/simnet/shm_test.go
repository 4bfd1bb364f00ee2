package simnet

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sennit-go/sennit/internal/links/shm"
	"github.com/sennit-go/sennit/internal/links/shm/ring"
	"github.com/sennit-go/sennit/internal/wire"
)

// withSegment runs a test on the two sides of one segment.
func withSegment(t *testing.T, test func(t *testing.T, a, b segment)) {
	synctest.Test(t, func(t *testing.T) {
		n := New(Config{})
		defer n.Close()
		host, id := n.Host("h"), wire.ID{1}
		listener := must(sharedMemory{host.Start()}.Listen(id))
		if _, err := (sharedMemory{n.Host("other").Start()}).Dial(t.Context(), id, ring.LeastBytes); !errors.Is(err, shm.ErrAbsent) {
			t.Errorf("a dial from another host gave %v", err)
		}
		dialled, accepted := must(sharedMemory{host.Start()}.Dial(t.Context(), id, ring.LeastBytes)), must(listener.Accept())
		must(0, errors.Join(accepted.Receive(), accepted.Map(), listener.Close()))
		test(t, must(dialled.Detach()).(segment), must(accepted.Detach()).(segment))
	})
}

func (s segment) publish(text string) {
	copy(s.writer.Reserve(len(text)), text)
	s.writer.Commit()
}

func panicOf(f func()) (text string) {
	defer func() { text = fmt.Sprint(recover()) }()
	f()
	return ""
}

func TestKillKeepsOnlyWhatWasPublished(t *testing.T) {
	withSegment(t, func(t *testing.T, a, b segment) {
		a.publish("before")
		a.process.Kill()
		a.publish("after")
		time.Sleep(time.Millisecond)
		if got := string(must(b.reader.Next())); got != "before" {
			t.Errorf("the first frame is %q", got)
		}
		b.reader.Advance()
		if got, there := must(b.reader.Next()), b.ReadDoorbell(); got != nil || there {
			t.Errorf("the next frame is %q, and the doorbell is open: %v", got, there)
		}
	})
}

func TestKillTakesTheBoardsAway(t *testing.T) {
	withSegment(t, func(t *testing.T, a, b segment) {
		boards := a.Boards()
		boards.Ours[0].Store(1)
		a.process.Kill()
		boards.Ours[0].Store(2)
		boards.Theirs[0].Store(3)
		if theirs, ours := b.Boards().Theirs[0].Load(), b.Boards().Ours[0].Load(); theirs != 1 || ours != 0 {
			t.Errorf("the survivor reads %d on the dead process's board, and %d on its own", theirs, ours)
		}
	})
}

func TestPausedProcessMayNotUseItsRings(t *testing.T) {
	withSegment(t, func(t *testing.T, a, _ segment) {
		resume := a.process.Pause()
		time.Sleep(time.Millisecond)
		a.publish("while paused")
		if got := panicOf(resume); !strings.Contains(got, "used its rings while it was paused") {
			t.Errorf("the panic: %s", got)
		}
		a.process.frozen = nil // so that the network can close
	})
}

func TestSegmentIsCountedUntilItIsUnmapped(t *testing.T) {
	withSegment(t, func(t *testing.T, a, b segment) {
		a.Close()
		if closed, open := a.process.Descriptors(), b.process.Descriptors(); closed != 0 || open != 2 {
			t.Errorf("the side that has closed counts %d, and the other %d", closed, open)
		}
		if got := panicOf(func() { a.writer.Acknowledged() }); !strings.Contains(got, "nil pointer") {
			t.Errorf("the panic of a ring: %s", got)
		}
		if got := panicOf(a.Notify); !strings.Contains(got, "closed socket") {
			t.Errorf("the panic of the doorbell: %s", got)
		}
	})
}
