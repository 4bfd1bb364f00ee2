package mesh

import (
	"context"
	"io"
	"time"

	"github.com/sennit-go/sennit/internal/base/chain"
)

const (
	backlogConns = 512
	// A dialler that is starved of processor time can take many seconds over each step.
	handshakeLimit = 2 * time.Minute

	// How long a connection may keep others waiting: without a hello, and without finishing.
	silentGrace  = time.Second
	greetedGrace = 10 * time.Second
	// Each run of this many evictions halves those, down to backlogTick and silentGrace.
	evictionsToHalve = 64
	backlogTick      = silentGrace / 64
)

// The backlog holds the accepted connections whose handshake is not over. While it is full, nothing
// more is accepted, and the rest of a crowd waits in the kernel's queue. A connection that keeps them
// waiting for too long makes way, and the more often that happens the sooner, so strangers cannot
// keep a real peer out. A real peer that is evicted dials again.
type backlog struct {
	silent, greeted chain.List[backlogEntry]
	count           int
	cleared         bool

	waited    time.Duration // in all, by connections that found it full
	evictions int           // of late, less the connections that have left by themselves
	room      context.Context
	makeRoom  context.CancelFunc // ends room, if anybody waits for it
}

type backlogEntry struct {
	conn  io.Closer
	stop  func()                    // if set, ends the work of registered links on its request
	list  *chain.List[backlogEntry] // nil once it has left
	link  chain.Link[backlogEntry]
	age   time.Duration
	since time.Duration // the backlog's waited, when it joined its list
}

// enterBacklog waits for room. Call it without the lock.
func (m *Mesh) enterBacklog(conn io.Closer) *backlogEntry {
	l := &m.backlog
	m.Lock()
	defer m.Unlock()
	for !l.hasRoom() {
		if l.makeRoom == nil {
			l.room, l.makeRoom = context.WithCancel(context.Background())
		}
		room, began := l.room, time.Now()
		m.Unlock()
		m.network.Sleep(room, backlogTick)
		m.Lock()
		l.waited += min(time.Since(began), backlogTick) // this node's own delays are not the connections'
	}
	return l.enter(conn)
}

// hasRoom makes some, if a connection has stayed too long.
func (l *backlog) hasRoom() bool {
	if l.count < backlogConns/2 {
		l.evictions = 0
	}
	halvings := l.evictions / evictionsToHalve
	overstayed := func(v *backlogEntry, grace time.Duration) bool { return v != nil && l.waited-v.since >= grace }
	switch {
	case l.count < backlogConns:
		return true
	case overstayed(l.silent.Front(), max(silentGrace>>halvings, backlogTick)):
		l.evict(l.silent.Front())
	case overstayed(l.greeted.Front(), max(greetedGrace>>halvings, silentGrace)):
		l.evict(l.greeted.Front())
	default:
		return false
	}
	l.evictions = min(l.evictions+1, backlogConns)
	return true
}

func (l *backlog) enter(conn io.Closer) *backlogEntry {
	v := &backlogEntry{conn: conn, list: &l.silent, since: l.waited}
	v.list.Push(&v.link, v)
	l.count++
	if l.cleared {
		l.evict(v)
	}
	return v
}

func (l *backlog) greet(v *backlogEntry) {
	if v.list != nil {
		v.list.Remove(&v.link)
		v.list, v.since = &l.greeted, l.waited
		v.list.Push(&v.link, v)
	}
}

// leave reports false if v has been evicted.
func (l *backlog) leave(v *backlogEntry) bool {
	if v.list == nil {
		return false
	}
	l.evictions = max(l.evictions-1, 0)
	l.remove(v)
	return true
}

func (l *backlog) remove(v *backlogEntry) {
	v.list.Remove(&v.link)
	v.list = nil
	l.count--
	if l.makeRoom != nil {
		l.makeRoom()
		l.room, l.makeRoom = nil, nil
	}
}

func (l *backlog) evict(v *backlogEntry) {
	l.remove(v)
	abort(v.conn) // its goroutine sees the error
	if v.stop != nil {
		v.stop()
	}
}

func (l *backlog) evictSilent() bool {
	v := l.silent.Front()
	if v != nil {
		l.evict(v)
	}
	return v != nil
}

// freeDescriptor evicts a silent connection. Linux fails an accept for want of a descriptor even if
// nobody waits, so the newest, which took the last one, has until the next beat to speak.
func (l *backlog) freeDescriptor() bool {
	if v := l.silent.Front(); v != nil && v.link.Next() == nil && v.age == 0 {
		return false
	}
	return l.evictSilent()
}

func (l *backlog) beat(step time.Duration) {
	for _, list := range []*chain.List[backlogEntry]{&l.silent, &l.greeted} {
		for v := list.Front(); v != nil; {
			next := v.link.Next()
			v.age += step
			if v.age >= handshakeLimit {
				l.evict(v)
			}
			v = next
		}
	}
}

func (l *backlog) clear() {
	l.cleared = true
	l.beat(handshakeLimit)
}
