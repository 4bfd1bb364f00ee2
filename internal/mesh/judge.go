package mesh

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/sennit-go/sennit/internal/mesh/liveness"
)

// How long a session lingers for a peer that may need its last acknowledgement.
const lingerBeats = 5

// beat judges the peer's health, once its side links have been looked at.
func (p *Peer) beat(step time.Duration) {
	if p.isGone() {
		return
	}
	heard, kernel := p.Session.Tick(), time.Duration(0)
	if !p.shared {
		var beats bool
		beats, kernel = p.beatPaths(step)
		p.unheard = kernel >= liveness.KernelPatience
		// Where heartbeats do not get through, a frame has to show whether anything does.
		stuck := func(pa *path) bool { return pa.probe != nil && pa.probe.silence.Unacknowledged() }
		if heard = heard || beats; !heard && p.probeless > 0 || slices.ContainsFunc(p.paths, stuck) {
			p.prod()
		}
	}
	// The remains of a cancelled dial would hold up the node's Close until LostAfter.
	if p.Session.Lingering() || p.mesh.closing() && !p.announced && !p.shared && !p.hasData() {
		if p.lingered++; p.lingered > lingerBeats {
			p.Session.StopWaiting(nil)
			return
		}
	}
	health := liveness.Alive
	if p.quiet++; heard {
		p.quiet = 0
		p.watch.HeardDuring(step, kernel)
	} else {
		health = p.watch.Missed(step, kernel)
	}
	if p.checkExit(); p.isGone() || p.exited {
		return
	}
	if health == liveness.Lost {
		p.lose(p.silenceError())
		return
	}
	p.setHealth(health)
	p.tend()
}

// prod spares a peer that has exited: its kernel would answer with a reset, and drop what it has yet to deliver.
func (p *Peer) prod() {
	for _, pa := range p.paths {
		p.readExit(pa.exit)
	}
	if !p.exited {
		p.Session.Probe()
	}
}

// beatPaths reports whether a heartbeat came, and the least silence of any socket to the peer. An exit
// socket does not count: while a FIN is held up, the kernel answers on it for a process that has gone.
func (p *Peer) beatPaths(step time.Duration) (heard bool, kernel time.Duration) {
	kernel = liveness.Never
	for _, pa := range p.paths {
		if pr := pa.probe; pr != nil {
			kernel = min(kernel, pr.observe(step, pr.reading))
			heard, pr.stale = heard || pr.heard, pr.silence.TooLong()
		}
		// A data socket may be silent behind a full window, so silence counts only if the probe
		// shares it. Once stale it stays so: TCP would take too long to try it again.
		if l := pa.data; l != nil && (l.waiting || l.sent != l.Traffic().BytesSent || !p.canSkip(pa)) {
			reading := l.socket.Sense()
			l.sent, l.waiting = l.Traffic().BytesSent, reading.Waiting
			kernel = min(kernel, l.observe(step, reading))
			l.stale = l.stale || reading.Failing || l.silence.TooLong() && pa.probe != nil && pa.probe.stale
		}
		if pa.exit != nil {
			pa.exit.stale = pa.exit.reading.Failing
		}
		p.dropBroken(pa)
		if pa.exitless++; !pa.lacksExit() {
			pa.exitless = 0
		}
	}
	if p.probeless++; p.hasGoodProbe() {
		p.probeless = 0
	}
	for _, t := range p.targets {
		if t.proven && t.call.answers() {
			kernel = min(kernel, time.Duration(t.call.silence.Silence))
		}
	}
	return heard, kernel
}

func (p *Peer) silenceError() error {
	if p.watch.KernelAnswers() {
		return fmt.Errorf("its process has not answered for %v (SENNIT_STALL_LIMIT), though its host has", p.watch.StallLimit)
	}
	err := fmt.Errorf("nothing has answered on any path for %v (SENNIT_LOST_AFTER)", p.watch.LostAfter)
	if len(p.targets) == 0 {
		err = fmt.Errorf("%w, and it does not listen, so it cannot be redialled", err)
	}
	if p.lastBreak != nil && !p.hasData() {
		err = fmt.Errorf("%w; its last link ended with: %s", err, p.lastBreak.Error())
	}
	for _, t := range p.targets {
		if t.proven && t.err != nil {
			err = fmt.Errorf("%w; %s: %s", err, t.addr, t.err.Error())
		}
	}
	return err
}

// tend closes the sockets that are of no more use, and dials for those that are missing.
func (p *Peer) tend() {
	// While nothing better is there, a stale socket may still come back, or show the peer's kernel.
	for _, pa := range slices.Clone(p.paths) {
		if l := pa.data; l != nil && l.stale && (p.hasGoodData() || p.hasGoodProbe()) {
			l.retire()
		}
		if pa.goodData() && pa.goodProbe() && !pa.lacksExit() {
			p.markProbed()
		}
		for _, place := range []**sideLink{&pa.probe, &pa.exit} {
			if pa.data == nil && *place != nil && (*place).stale && p.hasGoodData() {
				p.dropSide(place)
			}
		}
	}
	p.paths = slices.DeleteFunc(p.paths, func(pa *path) bool { return pa.data == nil && pa.probe == nil && pa.exit == nil })
	p.startAttempts()
}

func (p *Peer) hasData() bool {
	return slices.ContainsFunc(p.paths, func(pa *path) bool { return pa.data != nil })
}

// afterBreak follows up a broken data link. A process that exits closes its sockets one by one, and
// shows as having exited a moment later, so that is looked for a few times before the beat takes over.
func (p *Peer) afterBreak() {
	m := p.mesh
	for looks := 1; ; looks++ {
		m.Lock()
		for _, pa := range p.paths {
			if pr := pa.probe; pr != nil && !pr.lent && pr.socket.Sense().Silence == liveness.Never {
				p.dropSide(&pa.probe)
			}
			p.readExit(pa.exit)
		}
		if p.Session.Lingering() && !p.hasData() && errors.Is(p.lastBreak, io.EOF) {
			p.Session.StopWaiting(nil) // it hung up in good order, so it has what it needs
		}
		p.checkExit()
		p.tend()
		again := !p.isGone() && !p.hasData() && looks < 8
		m.Unlock()
		if !again || !m.network.Sleep(p.ctx, backoff(2*time.Millisecond, looks, liveness.Beat)) {
			return
		}
	}
}
