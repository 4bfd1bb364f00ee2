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

func fullLobby(greeted bool) (*lobby, []*visitor) {
	l, visitors := new(lobby), make([]*visitor, mostVisitors)
	for i := range visitors {
		if visitors[i] = l.enter(new(door)); greeted {
			l.greet(visitors[i])
		}
	}
	return l, visitors
}

func TestAFullLobbyTurnsOutOnlyAVisitorThatHasStayedTooLong(t *testing.T) {
	for greeted, grace := range map[bool]time.Duration{false: silentGrace, true: greetedGrace} {
		l, visitors := fullLobby(greeted)
		if l.waited = grace - 1; l.hasRoom() {
			t.Errorf("greeted %v: a visitor was turned out early", greeted)
		}
		if !l.leave(visitors[1]) || !l.hasRoom() {
			t.Errorf("greeted %v: no room after one has left", greeted)
		}
		l.enter(new(door))
		if l.waited = grace; !l.hasRoom() || !visitors[0].conn.(*door).closed || l.count != mostVisitors-1 {
			t.Errorf("greeted %v: the oldest, and only that, should have made way", greeted)
		}
	}
}

func TestAFloodOfStrangersHoldsUpTheQueueOnlyBriefly(t *testing.T) {
	const queue = 4096 // Linux's default limit
	l, _ := fullLobby(false)
	for range queue {
		for !l.hasRoom() {
			l.waited += lobbyTick
		}
		l.enter(new(door))
	}
	if l.waited > silentGrace*5/4 {
		t.Errorf("the last in the queue waited for %v", l.waited)
	}
}
