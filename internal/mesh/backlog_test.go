package mesh

import (
	"testing"
	"time"
)

type fakeConn struct{ closed bool }

func (d *fakeConn) Close() error {
	d.closed = true
	return nil
}

func TestTheConnectionThatTookTheLastDescriptorHasTimeToSpeak(t *testing.T) {
	var l backlog
	var first, second fakeConn
	l.enter(&first)
	l.enter(&second)
	if !l.freeDescriptor() || !first.closed {
		t.Fatal("the older connection has not made way")
	}
	if l.freeDescriptor() || second.closed {
		t.Fatal("the newest connection was evicted at once")
	}
	if l.beat(time.Millisecond); !l.freeDescriptor() || !second.closed {
		t.Fatal("the newest connection has stayed beyond a beat")
	}
}

func fullBacklog(greeted bool) (*backlog, []*backlogEntry) {
	l, entries := new(backlog), make([]*backlogEntry, backlogConns)
	for i := range entries {
		if entries[i] = l.enter(new(fakeConn)); greeted {
			l.greet(entries[i])
		}
	}
	return l, entries
}

func TestAFullBacklogEvictsOnlyAConnectionThatHasStayedTooLong(t *testing.T) {
	for greeted, grace := range map[bool]time.Duration{false: silentGrace, true: greetedGrace} {
		l, entries := fullBacklog(greeted)
		if l.waited = grace - 1; l.hasRoom() {
			t.Errorf("greeted %v: a connection was evicted early", greeted)
		}
		if !l.leave(entries[1]) || !l.hasRoom() {
			t.Errorf("greeted %v: no room after one has left", greeted)
		}
		l.enter(new(fakeConn))
		if l.waited = grace; !l.hasRoom() || !entries[0].conn.(*fakeConn).closed || l.count != backlogConns-1 {
			t.Errorf("greeted %v: the oldest, and only that, should have made way", greeted)
		}
	}
}

func TestAFloodOfStrangersHoldsUpTheQueueOnlyBriefly(t *testing.T) {
	const queue = 4096 // Linux's default limit
	l, _ := fullBacklog(false)
	for range queue {
		for !l.hasRoom() {
			l.waited += backlogTick
		}
		l.enter(new(fakeConn))
	}
	if l.waited > silentGrace*5/4 {
		t.Errorf("the last in the queue waited for %v", l.waited)
	}
}
