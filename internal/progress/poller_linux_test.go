package progress

import (
	"testing"

	"golang.org/x/sys/unix"
)

func TestHangUpOfARemovedSourceDoesNotKeepThePollerBusy(t *testing.T) {
	e, _, err := New(Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer e.Close()
	var pipe [2]int
	if err := unix.Pipe(pipe[:]); err != nil {
		t.Fatal(err)
	}
	e.acquire()
	defer e.release()
	s := newSource(e)
	if err := s.slot.Register(pipe[0], true); err != nil {
		t.Fatal(err)
	}
	s.slot.Remove(func() { s.slot.Unregister(pipe[0]); _ = unix.Close(pipe[0]) })
	if err := unix.Close(pipe[1]); err != nil {
		t.Fatal(err)
	}
	if first, _, third := e.poller.pollReady(e), e.poller.pollReady(e), e.poller.pollReady(e); !first || third {
		t.Errorf("the first poll gave %v, and the third %v", first, third)
	}
}
