package mesh

import (
	"testing"
	"time"
)

type door struct{ closed bool }

func (d *door) Close() error {
	d.closed = true
	return nil
}

func TestTheVisitorThatTookTheLastDescriptorHasTimeToSpeak(t *testing.T) {
	var l lobby
	var first, second door
	l.enter(&first)
	l.enter(&second)
	if !l.freeDescriptor() || !first.closed {
		t.Fatal("the older visitor has not made way")
	}
	if l.freeDescriptor() || second.closed {
		t.Fatal("the newest visitor was turned out at once")
	}
	if l.beat(time.Millisecond); !l.freeDescriptor() || !second.closed {
		t.Fatal("the newest visitor has stayed beyond a beat")
	}
}
