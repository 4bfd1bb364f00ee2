package call

import (
	"sync"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/base/shrink"
)

// An idPool gives the ids for all of a node's clients, because several may call one peer. An id is given
// back only when nothing more can arrive for it.
type idPool struct {
	mu        sync.Mutex
	free      []sennit.Tag
	next      sennit.Tag
	taken     map[*sennit.Peer]int // how many ids each peer's calls have
	takenPeak int
}

func (p *idPool) take(peer *sennit.Peer) (id sennit.Tag, ok bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch last := len(p.free) - 1; {
	case p.taken[peer] == maxPeerCalls:
		return 0, false
	case last >= 0:
		id, p.free = p.free[last], p.free[:last]
	case p.next > idMask:
		return 0, false
	default:
		id = p.next
		p.next++
	}
	p.taken[peer]++
	return id, true
}

func (p *idPool) give(peer *sennit.Peer, id sennit.Tag) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.free = append(p.free, id)
	p.taken[peer]--
	if p.taken[peer] == 0 {
		shrink.Delete(&p.taken, peer, &p.takenPeak)
	}
	if len(p.taken) == 0 && len(p.free) > maxPeerCalls { // a burst is over
		p.free, p.next = nil, 0
	}
}
