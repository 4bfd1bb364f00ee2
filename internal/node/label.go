package node

import (
	"sync/atomic"

	"github.com/sennit-go/sennit/internal/inspect"
)

// SetLabel gives the node a role and a name in "sennit status". It takes any text, which it makes short
// and printable. It does not take the lock, and the peers are not told.
func (n *Node) SetLabel(role, name string) { n.label.set(role, name) }

// SetLabel says what the peer calls itself, as the program has heard it. "sennit status" shows that
// if it cannot ask the peer, which may be stopped or on another host. It does not take the lock.
func (p *Peer) SetLabel(role, name string) { p.label.set(role, name) }

type label struct{ latest atomic.Pointer[inspect.Label] }

func (l *label) set(role, name string) {
	l.latest.Store(new(inspect.Label{Role: role, Name: name}.Fit()))
}

func (l *label) get() inspect.Label {
	if latest := l.latest.Load(); latest != nil {
		return *latest
	}
	return inspect.Label{}
}
