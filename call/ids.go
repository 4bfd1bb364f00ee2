package call

import (
	"sync"

	"github.com/sennit-go/sennit"
)

// ids are shared by all clients, because several may call one peer. An id is given back only when
// nothing more can arrive for it.
var ids idPool

type idPool struct {
	mu   sync.Mutex
	free []sennit.Tag
	next sennit.Tag
}

func (p *idPool) take() (id sennit.Tag, ok bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if last := len(p.free) - 1; last >= 0 {
		id, p.free = p.free[last], p.free[:last]
		return id, true
	}
	if p.next > idMask {
		return 0, false
	}
	p.next++
	return p.next - 1, true
}

func (p *idPool) give(id sennit.Tag) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.free = append(p.free, id)
}
