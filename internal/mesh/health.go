package mesh

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/sennit-go/sennit/internal/links/tcp"
	"github.com/sennit-go/sennit/internal/mesh/liveness"
)

// How long a session lingers for a peer that may need its last acknowledgement.
const lingerBeats = 5

// beat decides on the peer's health, once its side sockets have been polled.
func (p *Peer) beat(step time.Duration) {
	if p.isGone() {
		return
	}
	heard, kernel := p.Session.Tick(), time.Duration(0)
	if heard && (p.registered.working() || p.usesRDMA()) {
		p.watch.Heard() // so TCP's silence counts only from when the link's begins
	}
	if p.tcp != nil {
		heard, kernel = p.tcp.beat(step, heard)
	}
	// The remains of a cancelled dial would hold up the node's Close until LostAfter.
	if p.Session.Lingering() || p.mesh.closing() && !p.published && p.tcp != nil && !p.tcp.hasData() {
		p.lingered++
		if p.lingered > lingerBeats {
			p.Session.StopWaiting(nil)
			return
		}
	}
	health := liveness.Alive
	if heard {
		p.quiet = 0
		p.watch.HeardDuring(step, kernel)
	} else {
		p.quiet++
		health = p.watch.Missed(step, kernel)
	}
	p.checkExit()
	switch {
	case p.isGone() || p.sawFIN():
	case health == liveness.Lost:
		p.lose(p.silenceError())
	default:
		p.setHealth(health)
		if p.tcp != nil {
			p.tcp.maintain()
		}
	}
}

// beat reports whether the peer's process was heard, here or by the session, and its kernel's silence.
func (s *pathSet) beat(step time.Duration, sessionHeard bool) (heard bool, kernel time.Duration) {
	heard, kernel = s.beatPaths(step)
	heard, s.unheard = heard || sessionHeard, kernel >= liveness.KernelPatience
	// Where heartbeats do not get through, a frame has to show whether anything does.
	stuck := func(pa *path) bool { return pa.probe != nil && pa.probe.silence.Unacknowledged() }
	if !heard && s.probeless > 0 || slices.ContainsFunc(s.paths, stuck) {
		// The kernel of a peer that has exited would answer with a reset, and drop what it has yet to deliver.
		s.readExits()
		if !s.exited {
			s.peer.Session.Probe()
		}
	}
	return heard, kernel
}

// beatPaths reports whether a heartbeat came, and the least silence of any socket to the peer. An exit
// socket does not count: while a FIN is held up, the kernel answers on it for a process that has gone.
func (s *pathSet) beatPaths(step time.Duration) (heard bool, kernel time.Duration) {
	kernel = liveness.Never
	for _, pa := range s.paths {
		if pr := pa.probe; pr != nil {
			kernel = min(kernel, pr.observeProbe(step))
			heard, pr.stale = heard || pr.heard, pr.silence.TooLong()
		}
		// A data socket may be silent behind a full window, so silence counts only if the probe
		// shares it. Once stale it stays so: TCP would take too long to try it again.
		if l := pa.data; l != nil && (l.waiting || l.sent != l.Traffic().BytesSent || !s.canSkip(pa)) {
			reading := l.socket.Sense()
			l.sent, l.waiting = l.Traffic().BytesSent, reading.Waiting
			kernel = min(kernel, l.observe(step, reading))
			l.stale = l.stale || reading.Failing || l.silence.TooLong() && pa.probe != nil && pa.probe.stale
		}
		if pa.exit != nil {
			pa.exit.stale = pa.exit.reading.Failing
		}
		s.dropBroken(pa)
		pa.exitless++
		if !pa.lacksExit() {
			pa.exitless = 0
		}
	}
	s.probeless++
	if s.hasGoodProbe() {
		s.probeless = 0
	}
	for _, t := range s.targets {
		if t.isProven() && t.conn.answers() {
			kernel = min(kernel, time.Duration(t.conn.silence.Silence))
		}
	}
	return heard, kernel
}

func (p *Peer) silenceError() error {
	if p.watch.KernelAnswers() {
		return fmt.Errorf("its process has not answered for %v (SENNIT_STALL_LIMIT), though its host has", p.watch.StallLimit)
	}
	err := fmt.Errorf("nothing has answered on any path for %v (SENNIT_LOST_AFTER)", p.watch.LostAfter)
	s := p.tcp // shared memory shows the kernel for as long as there is a session
	if len(s.targets) == 0 {
		err = fmt.Errorf("%w, and it does not listen, so it cannot be redialled", err)
	}
	if s.lastBreak != nil && !s.hasData() {
		err = fmt.Errorf("%w; its last link ended with: %s", err, s.lastBreak.Error())
	}
	for _, t := range s.targets {
		if t.isProven() && t.err != nil {
			err = fmt.Errorf("%w; %s: %s", err, t.addr, t.err.Error())
		}
	}
	return err
}

// maintain closes the sockets that are of no more use, and dials for those that are missing.
func (s *pathSet) maintain() {
	// While nothing better is there, a stale socket may still come back, or show the peer's kernel.
	for _, pa := range slices.Clone(s.paths) {
		if l := pa.data; l != nil && l.stale && (s.hasGoodData() || s.hasGoodProbe()) {
			l.retire()
		}
		if pa.goodData() && pa.goodProbe() && !pa.lacksExit() {
			s.markProbed()
		}
		for _, place := range []**sideSocket{&pa.probe, &pa.exit} {
			if pa.data == nil && *place != nil && (*place).stale && s.hasGoodData() {
				s.dropSide(place)
			}
		}
	}
	s.paths = slices.DeleteFunc(s.paths, func(pa *path) bool { return pa.data == nil && pa.probe == nil && pa.exit == nil })
	s.startAttempts()
}

func (s *pathSet) hasData() bool {
	return slices.ContainsFunc(s.paths, func(pa *path) bool { return pa.data != nil })
}

// afterBreak follows up a broken data link.
func (s *pathSet) afterBreak() {
	p := s.peer
	p.lookAfterBreak(func() (again bool) {
		for _, pa := range s.paths {
			if pr := pa.probe; pr != nil && pr.use == sideIdle && pr.socket.Sense().Silence == tcp.Never {
				s.dropSide(&pa.probe)
			}
			s.readExit(pa.exit)
		}
		if p.Session.Lingering() && !s.hasData() && errors.Is(s.lastBreak, io.EOF) {
			p.Session.StopWaiting(nil) // it hung up in good order, so it has what it needs
		}
		p.checkExit()
		s.maintain()
		return !s.hasData()
	})
}

// lookAfterBreak calls look a few times, with the lock held, until it reports false. A process that exits
// closes its sockets one by one, and shows as having exited a moment later.
func (p *Peer) lookAfterBreak(look func() (again bool)) {
	const mostLooks = 8
	m := p.mesh
	for looks := 1; ; looks++ {
		m.Lock()
		again := look() && !p.isGone() && looks < mostLooks
		m.Unlock()
		if !again || !m.network.Sleep(p.ctx, backoff(2*time.Millisecond, looks, liveness.Beat)) {
			return
		}
	}
}
