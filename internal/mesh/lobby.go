package mesh

import (
	"context"
	"io"
	"time"

	"github.com/sennit-go/sennit/internal/base/chain"
)

const (
	mostVisitors = 512
	// A dialler that is starved of processor time can take many seconds over each step.
	visitTime = 2 * time.Minute

	// How long a visitor may keep others waiting: without a hello, and without finishing.
	silentGrace  = time.Second
	greetedGrace = 10 * time.Second
	// Each run of this many evictions halves those, down to lobbyTick and silentGrace.
	evictionsToHalve = 64
	lobbyTick        = silentGrace / 64
)

// The lobby holds the accepted connections whose handshake is not over. While it is full, nothing
// more is accepted, and the rest of a crowd waits in the kernel's queue. A visitor that keeps them
// waiting for too long makes way, and the more often that happens the sooner, so strangers cannot
// keep a real peer out. A real peer that is turned out dials again.
type lobby struct {
	silent, greeted chain.List[visitor]
	count           int
	cleared         bool

	waited    time.Duration // in all, by connections that found it full
	evictions int           // of late, less the visitors that have left by themselves
	room      context.Context
	makeRoom  context.CancelFunc // ends room, if anybody waits for it
}

type visitor struct {
	conn  io.Closer
	list  *chain.List[visitor] // nil once it has left
	link  chain.Link[visitor]
	age   time.Duration
	since time.Duration // the lobby's waited, when it joined its list
}

// enterLobby waits for room. Call it without the lock.
func (m *Mesh) enterLobby(conn io.Closer) *visitor {
	l := &m.lobby
	m.Lock()
	defer m.Unlock()
	for !l.hasRoom() {
		if l.makeRoom == nil {
			l.room, l.makeRoom = context.WithCancel(context.Background())
		}
		room, began := l.room, time.Now()
		m.Unlock()
		m.network.Sleep(room, lobbyTick)
		m.Lock()
		l.waited += min(time.Since(began), lobbyTick) // this node's own delays are not the visitors'
	}
	return l.enter(conn)
}

// hasRoom makes some, if a visitor has stayed too long.
func (l *lobby) hasRoom() bool {
	if l.count < mostVisitors/2 {
		l.evictions = 0
	}
	halvings := l.evictions / evictionsToHalve
	overstayed := func(v *visitor, grace time.Duration) bool { return v != nil && l.waited-v.since >= grace }
	switch {
	case l.count < mostVisitors:
		return true
	case overstayed(l.silent.Front(), max(silentGrace>>halvings, lobbyTick)):
		l.evict(l.silent.Front())
	case overstayed(l.greeted.Front(), max(greetedGrace>>halvings, silentGrace)):
		l.evict(l.greeted.Front())
	default:
		return false
	}
	l.evictions = min(l.evictions+1, mostVisitors)
	return true
}

func (l *lobby) enter(conn io.Closer) *visitor {
	v := &visitor{conn: conn, list: &l.silent, since: l.waited}
	v.list.Push(&v.link, v)
	if l.count++; l.cleared {
		l.evict(v)
	}
	return v
}

func (l *lobby) greet(v *visitor) {
	if v.list != nil {
		v.list.Remove(&v.link)
		v.list, v.since = &l.greeted, l.waited
		v.list.Push(&v.link, v)
	}
}

// leave reports false if v has been turned out.
func (l *lobby) leave(v *visitor) bool {
	if v.list == nil {
		return false
	}
	l.evictions = max(l.evictions-1, 0)
	l.remove(v)
	return true
}

func (l *lobby) remove(v *visitor) {
	v.list.Remove(&v.link)
	v.list = nil
	if l.count--; l.makeRoom != nil {
		l.makeRoom()
		l.room, l.makeRoom = nil, nil
	}
}

func (l *lobby) evict(v *visitor) {
	l.remove(v)
	abort(v.conn) // its goroutine sees the error
}

func (l *lobby) evictSilent() bool {
	v := l.silent.Front()
	if v != nil {
		l.evict(v)
	}
	return v != nil
}

// freeDescriptor turns out a silent visitor. Linux fails an accept for want of a descriptor even if
// nobody waits, so the newest, which took the last one, has until the next beat to speak.
func (l *lobby) freeDescriptor() bool {
	if v := l.silent.Front(); v != nil && v.link.Next() == nil && v.age == 0 {
		return false
	}
	return l.evictSilent()
}

func (l *lobby) beat(step time.Duration) {
	for _, list := range []*chain.List[visitor]{&l.silent, &l.greeted} {
		for v := list.Front(); v != nil; {
			next := v.link.Next()
			if v.age += step; v.age >= visitTime {
				l.evict(v)
			}
			v = next
		}
	}
}

func (l *lobby) clear() {
	l.cleared = true
	l.beat(visitTime)
}
