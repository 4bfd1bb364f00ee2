package mesh

import (
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"time"

	"github.com/sennit-go/sennit/internal/liveness"
)

const (
	// Heartbeats that a stopped process has not read would fill its buffer in the end. After this
	// many, the kernel's keepalive probes take over.
	mostUnanswered = 64
	// How long a session lingers for a peer that may need its last acknowledgement.
	lingerBeats = 5
)

// A probe is a path's second socket. It is looked at on each beat, and wakes nobody.
type probe struct {
	line
	unanswered int
	buf        [128]byte
}

// beat reads the peer's heartbeats, and sends ours.
func (pr *probe) beat() (heard bool, err error) {
	n, err := pr.socket.Read([][]byte{pr.buf[:]})
	if heard = n > 0; heard {
		pr.unanswered = 0
	}
	if err == nil && pr.unanswered < mostUnanswered {
		pr.unanswered++
		pr.buf[0] = 0
		_, err = pr.socket.Write([][]byte{pr.buf[:1]})
	}
	return heard, err
}

func (m *Mesh) beatLoop() {
	last, doubt := time.Now(), false
	for m.network.Sleep(m.ctx, liveness.Beat) {
		if doubt {
			// A timer's goroutine jumps the run queue, and those that redial do not. Wait in it as
			// they do, so that a starved node's beat is late, and counts little against the peer.
			runtime.Gosched()
		}
		m.Lock()
		now := time.Now()
		elapsed := now.Sub(last)
		last, m.lateness = now, max(elapsed-liveness.Beat, m.lateness/2)
		step := liveness.Step(elapsed)
		m.Core.Beat()
		m.lobby.beat(step)
		m.beatCalls(step)
		doubt = false
		for _, p := range m.allPeers() {
			if step < elapsed {
				// This node was paused. A peer that has left meanwhile answers our next write with a
				// reset, at which some systems drop what we have yet to read.
				p.drain()
			}
			p.beat(step)
			doubt = doubt || p.unheard
		}
		m.Core.Flush()
		m.Engine.Leave(m.Core.Pending())
	}
}

func (p *Peer) beat(step time.Duration) {
	if p.isGone() {
		return
	}
	p.Session.Tick()
	heard, kernel := p.Session.Heard(), time.Duration(0)
	if p.ring != nil {
		heard = p.ring.beat() || heard
	} else if !p.shared {
		var beats bool
		beats, kernel = p.beatPaths(step)
		p.unheard = kernel >= liveness.KernelPatience
		if heard = heard || beats; !heard && p.probeless > 0 {
			p.Session.Prod() // no probe carries heartbeats
		}
	}
	// The remains of a cancelled dial would hold up the node's Close until LostAfter.
	if p.Session.Lingering() || p.mesh.closing() && !p.announced && !p.shared && !p.hasData() {
		if p.lingered++; p.lingered > lingerBeats {
			p.Session.GiveUp(nil)
			return
		}
	}
	health := liveness.Alive
	if heard {
		p.watch.HeardDuring(step, kernel)
	} else {
		health = p.watch.Missed(step, kernel)
	}
	if health == liveness.Lost {
		p.lose(p.silenceError())
		return
	}
	p.setHealth(health)
	p.checkExit()
	p.tend()
}

// beatPaths reports whether a heartbeat came, and the least silence of any socket to the peer.
func (p *Peer) beatPaths(step time.Duration) (heard bool, kernel time.Duration) {
	kernel = liveness.Never
	sense := func(l *line) (failing bool) {
		reading := l.socket.Sense()
		l.silence.Update(step, reading.Silence)
		kernel = min(kernel, reading.Silence)
		return reading.Failing
	}
	for _, pa := range p.paths {
		if pr := pa.probe; pr != nil {
			sense(&pr.line)
			beat, err := pr.beat()
			if heard, pr.stale = heard || beat, pr.silence.TooLong(); err != nil {
				p.dropProbe(pa, true)
			}
		}
		// A data socket may be silent behind a full window, so silence counts only if the probe
		// shares it. Once stale it stays so: TCP would take too long to try it again.
		if l := pa.data; l != nil && (sense(&l.line) || l.silence.TooLong() && pa.probe != nil && pa.probe.stale) {
			l.stale = true
		}
	}
	if p.probeless++; p.hasGoodProbe() {
		p.probeless = 0
	}
	// A redial that a stopped process has yet to accept shows its kernel as well as a probe does.
	for _, t := range p.targets {
		if t.proven && t.call != nil && t.call.link.Linked() {
			kernel = min(kernel, t.call.conn.Sense().Silence)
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
		if pa.data == nil && pa.probe != nil && pa.probe.stale && p.hasGoodData() {
			p.dropProbe(pa, true)
		}
	}
	p.paths = slices.DeleteFunc(p.paths, func(pa *path) bool { return pa.data == nil && pa.probe == nil })
	p.startAttempts()
}

func (p *Peer) hasData() bool {
	return slices.ContainsFunc(p.paths, func(pa *path) bool { return pa.data != nil })
}

// checkExit looks for the exit of a process on this host, once its links have been read to their end.
func (p *Peer) checkExit() {
	if p.process.PID != 0 && !p.isGone() && !p.hasData() && p.process.Exited() {
		p.bury(errExited)
	}
}

// afterBreak follows up a broken data link. A process closes its sockets a moment before it shows
// as having exited, so that is looked for a few times before the beat takes over.
func (p *Peer) afterBreak() {
	m := p.mesh
	for looks := 1; ; looks++ {
		m.Lock()
		for _, pa := range p.paths {
			if pa.probe != nil && pa.probe.socket.Sense().Silence == liveness.Never {
				p.dropProbe(pa, true)
			}
		}
		if p.Session.Lingering() && !p.hasData() && errors.Is(p.lastBreak, io.EOF) {
			p.Session.GiveUp(nil) // it hung up in good order, so it has what it needs
		}
		p.checkExit()
		p.tend()
		again := p.process.PID != 0 && !p.hasData() && looks < 8
		m.Unlock()
		if !again || !m.network.Sleep(p.ctx, backoff(2*time.Millisecond, looks, liveness.Beat)) {
			return
		}
	}
}
