package progress

import (
	"context"
	"testing"
	"time"
)

func TestTheBackgroundAttendsOnlyWhileThatPays(t *testing.T) {
	eachEngine(t, func(t *testing.T, _ context.Context, e *Engine) {
		s := newSource(e)
		e.acquire()
		defer e.release()
		s.slot.Heat()
		access := func() bool {
			e.Accessed()
			return e.attends(true)
		}
		if e.attends(true) {
			t.Error("it attends with no access")
		}
		attended := 0
		for range 200 { // none is followed by another
			if access() {
				attended++
			}
			for e.attends(false) {
			}
		}
		if want := map[bool]int{false: 8, true: 0}[e.mode == Block || e.pace.oneProc]; attended != want {
			t.Fatalf("it attended after %d lone accesses, want %d", attended, want)
		} else if want == 0 {
			return
		}
		for !access() {
		}
		if !access() || e.attention.backoff != 0 {
			t.Error("it does not stay for a run of accesses")
		}
	})
}

func TestLinksAreArmedAfterAnAccess(t *testing.T) {
	eachEngine(t, func(t *testing.T, ctx context.Context, e *Engine) {
		s := newSource(e)
		s.onWork = e.Accessed
		for i := range uint64(50) {
			s.post()
			for done := false; !done; time.Sleep(10 * time.Microsecond) {
				if ctx.Err() != nil {
					t.Fatalf("the link is still hot after access %d", i)
				}
				e.acquire()
				done = s.taken == i+1 && !s.slot.hot
				e.release()
			}
		}
	})
}
