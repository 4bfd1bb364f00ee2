package await

import (
	"context"
	"testing"
)

// host nudges at once, and lets the wait end only once it is attending.
type host struct {
	nudges, attended int
	end              func()
}

func (h *host) Nudge() <-chan struct{} {
	if h.attended > 0 {
		return nil
	}
	ready := make(chan struct{})
	close(ready)
	return ready
}

func (h *host) IsLong() bool {
	h.nudges++
	return h.nudges == 3
}

func (*host) Serve() {}

func (h *host) Attend(wait func()) {
	h.attended++
	h.end()
	wait()
}

func TestAHostAttendsToALongWaitThroughAnyDerivedContext(t *testing.T) {
	for _, end := range []string{"value", "abort", "context"} {
		h, values, abort := new(host), make(chan int, 1), make(chan struct{})
		ctx, cancel := context.WithCancel(context.WithValue(t.Context(), Key{}, h))
		h.end = map[string]func(){"value": func() { values <- 7 }, "abort": func() { close(abort) }, "context": cancel}[end]
		value, received := Receive(ctx, values, abort)
		if cancel(); received != (end == "value") || received && value != 7 || h.nudges != 3 || h.attended != 1 {
			t.Errorf("ended by %s: got %d, %t after %d nudges and %d attendances", end, value, received, h.nudges, h.attended)
		}
	}
}
