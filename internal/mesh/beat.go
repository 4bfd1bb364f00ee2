package mesh

import (
	"runtime"
	"slices"
	"time"

	"github.com/sennit-go/sennit/internal/base/chain"
	"github.com/sennit-go/sennit/internal/mesh/liveness"
)

const (
	// The peers of one group are looked at together. A node with few peers has one group, and wakes
	// once a beat; one with many has up to mostGroups, spread over the beat.
	groupPeers = 64
	mostGroups = 16
	// batchPeers is how many peers are served before the lock is let go.
	batchPeers = 8
)

type beatGroup struct {
	peers chain.List[Peer]
	count int
	last  time.Time // of its beat, or when it got its first peer
	doubt bool      // some peer's kernel was silent then
}

type beatGroups [mostGroups]beatGroup

// add fills the groups in turn, and then evenly. A peer stays in its group, so that its beats are regular.
func (all *beatGroups) add(p *Peer) {
	s := &all[0]
	for i := 1; i < mostGroups && s.count >= groupPeers; i++ {
		if all[i].count < s.count {
			s = &all[i]
		}
	}
	s.count++
	if s.count == 1 && s != &all[0] {
		s.last = time.Now()
	}
	p.group = s
	s.peers.Push(&p.inGroup, p)
}

func (s *beatGroup) remove(p *Peer) {
	s.peers.Remove(&p.inGroup)
	s.count--
}

// next gives the first group after i that has peers, or else 0.
func (all *beatGroups) next(i int) int {
	for i++; i < mostGroups && all[i].count == 0; {
		i++
	}
	return i % mostGroups
}

func (m *Mesh) beatLoop() {
	m.Lock()
	began := time.Now() // of the first group's last beat
	m.groups[0].last = began
	m.Unlock()
	var peers []*Peer
	for i := 0; ; {
		s, due := &m.groups[i], liveness.Beat
		if i > 0 {
			due = liveness.Beat / mostGroups * time.Duration(i)
		}
		if !m.network.Sleep(m.ctx, due-time.Since(began)) {
			return
		}
		if s.doubt {
			// A timer's goroutine jumps the run queue, and those that redial do not. Wait in it as
			// they do, so that a starved node's beat is late, and counts little against the peer.
			runtime.Gosched()
		}
		m.Lock()
		now := time.Now()
		elapsed := now.Sub(s.last)
		step := liveness.Step(elapsed)
		s.last, s.doubt = now, false
		if i == 0 {
			began, m.lateness = now, max(elapsed-liveness.Beat, m.lateness/2)
			m.Core.Beat()
			m.backlog.beat(step)
			if m.rdma != nil {
				m.rdma.Beat()
			}
		}
		for p := s.peers.Front(); p != nil; p = p.inGroup.Next() {
			peers = append(peers, p)
		}
		dialling := i == 0 && !m.dialled.Empty()
		i = m.groups.next(i)
		m.Unlock()
		if dialling {
			m.beatOutgoing(step)
		}
		for batch := range slices.Chunk(peers, batchPeers) {
			s.doubt = m.beatPeers(batch, step, step < elapsed) || s.doubt
		}
		clear(peers)
		peers = peers[:0]
	}
}

// beatPeers reports whether any of their kernels is silent. Call it without the lock.
func (m *Mesh) beatPeers(peers []*Peer, step time.Duration, paused bool) (doubt bool) {
	lent := make([]*sideSocket, 0, 2*batchPeers)
	m.Lock()
	for _, p := range peers {
		if paused {
			// A peer that has left meanwhile answers our next write with a reset, at which some systems
			// drop what we have yet to read.
			p.drain()
		}
		if p.tcp != nil {
			lent = p.tcp.lendSides(lent)
		}
	}
	if len(lent) > 0 {
		m.Unlock()
		for _, l := range lent {
			l.poll()
		}
		m.Lock()
	}
	for _, l := range lent {
		l.giveBack()
	}
	for _, p := range peers {
		p.beat(step)
		doubt = doubt || p.tcp != nil && p.tcp.unheard
	}
	m.Unlock()
	return doubt
}
