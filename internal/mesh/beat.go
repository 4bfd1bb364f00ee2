package mesh

import (
	"runtime"
	"slices"
	"time"

	"github.com/sennit-go/sennit/internal/base/chain"
	"github.com/sennit-go/sennit/internal/mesh/liveness"
)

const (
	// The peers of one shift are looked at together. A node with few peers has one shift, and wakes
	// once a beat; one with many has up to mostShifts, spread over the beat.
	shiftPeers = 64
	mostShifts = 16
	// batchPeers is how many peers are served before the lock is let go.
	batchPeers = 8
)

type shift struct {
	peers chain.List[Peer]
	count int
	last  time.Time // of its beat, or when it got its first peer
	doubt bool      // some peer's kernel was silent then
}

type shifts [mostShifts]shift

// add fills the shifts in turn, and then evenly. A peer stays in its shift, so that its beats are regular.
func (all *shifts) add(p *Peer) {
	s := &all[0]
	for i := 1; i < mostShifts && s.count >= shiftPeers; i++ {
		if all[i].count < s.count {
			s = &all[i]
		}
	}
	if s.count++; s.count == 1 && s != &all[0] {
		s.last = time.Now()
	}
	p.shift = s
	s.peers.Push(&p.inShift, p)
}

func (s *shift) remove(p *Peer) {
	s.peers.Remove(&p.inShift)
	s.count--
}

// next gives the first shift after i that has peers, or else 0.
func (all *shifts) next(i int) int {
	for i++; i < mostShifts && all[i].count == 0; {
		i++
	}
	return i % mostShifts
}

func (m *Mesh) beatLoop() {
	m.Lock()
	began := time.Now() // of the first shift's last beat
	m.shifts[0].last = began
	m.Unlock()
	var peers []*Peer
	for i := 0; ; {
		s, due := &m.shifts[i], liveness.Beat
		if i > 0 {
			due = liveness.Beat / mostShifts * time.Duration(i)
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
		if s.last, s.doubt = now, false; i == 0 {
			began, m.lateness = now, max(elapsed-liveness.Beat, m.lateness/2)
			m.Core.Beat()
			m.lobby.beat(step)
		}
		for p := s.peers.Front(); p != nil; p = p.inShift.Next() {
			peers = append(peers, p)
		}
		calling := i == 0 && !m.calls.Empty()
		i = m.shifts.next(i)
		m.Unlock()
		if calling {
			m.beatCalls(step)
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
	lent := make([]*sideLink, 0, 2*batchPeers)
	m.Lock()
	for _, p := range peers {
		if paused {
			// A peer that has left meanwhile answers our next write with a reset, at which some systems
			// drop what we have yet to read.
			p.drain()
		}
		lent = p.lendSides(lent)
	}
	if len(lent) > 0 {
		m.Unlock()
		for _, l := range lent {
			l.look()
		}
		m.Lock()
	}
	for _, l := range lent {
		l.giveBack()
	}
	for _, p := range peers {
		p.beat(step)
		doubt = doubt || p.unheard
	}
	m.Unlock()
	return doubt
}
