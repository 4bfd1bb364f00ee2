package mesh

import (
	"io"
	"time"

	"github.com/sennit-go/sennit/internal/chain"
)

const (
	mostVisitors = 512
	// A dialler that is starved of processor time can take many seconds over each step.
	visitTime = 2 * time.Minute
)

// The lobby holds the accepted connections whose handshake is not over. When it is full, the
// oldest that has said nothing makes way, so strangers cannot keep a real peer out. A real peer
// that is turned out dials again.
type lobby struct {
	silent, greeted chain.List[visitor]
	count           int
	cleared         bool
}

type visitor struct {
	conn io.Closer
	list *chain.List[visitor] // nil once it has left
	link chain.Link[visitor]
	age  time.Duration
}

func (l *lobby) enter(conn io.Closer) *visitor {
	if l.count >= mostVisitors && !l.evictSilent() {
		l.evict(l.greeted.Front())
	}
	v := &visitor{conn: conn, list: &l.silent}
	v.list.Push(&v.link, v)
	if l.count++; l.cleared {
		l.evict(v)
	}
	return v
}

func (l *lobby) greet(v *visitor) {
	if v.list != nil {
		v.list.Remove(&v.link)
		v.list = &l.greeted
		v.list.Push(&v.link, v)
	}
}

// leave reports false if v has been turned out.
func (l *lobby) leave(v *visitor) bool {
	if v.list == nil {
		return false
	}
	v.list.Remove(&v.link)
	v.list = nil
	l.count--
	return true
}

func (l *lobby) evict(v *visitor) {
	l.leave(v)
	_ = v.conn.Close() // its goroutine sees the error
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
