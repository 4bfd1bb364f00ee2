package simnet

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"syscall"
	"time"

	"github.com/sennit-go/sennit/internal/base/chain"
)

// The kernel's side of a connection. The timers and limits are those of Linux, with the keepalive
// settings of tcp.System. There is no congestion control, and a sender retransmits only
// when a packet really was dropped.
const (
	segmentBytes    = 64 << 10
	leastTimeout    = 200 * time.Millisecond
	mostTimeout     = 120 * time.Second
	mostRetransmits = 15
	keepAliveTime   = time.Second
	mostProbes      = 127
)

type state int

const (
	opening state = iota
	established
	over // reset, or timed out
)

type kind int

const (
	data kind = iota // or only an acknowledgement
	syn
	probe // asks for an acknowledgement, and does not count as hearing from its sender
	reset
)

// A packet carries no bytes: the receiver takes them from the sender's stream.
type packet struct {
	kind       kind
	from, n    int
	fin        bool // which takes one position after the bytes
	ack, limit int
}

// An endpoint is one end of a connection. Positions count a direction's bytes from its start.
type endpoint struct {
	net           *Net
	process       *Process
	port, far     *port // far is nil if nobody has that address
	local, remote netip.AddrPort
	other         *endpoint
	listener      *listener // that it came in through
	key           uint64
	random        *rand.Rand // only in a rough network
	inHost        chain.Link[endpoint]

	state  state
	closed bool  // by its process
	err    error // not yet reported: like a socket's, it is reported once

	stream                      bytes.Buffer // written here, and not yet read there
	written, sent, acked, limit int
	received, read, advertised  int
	furthest                    int  // that sent has been
	draining                    bool // its process waits for all to have been sent
	finGot                      bool
	owesAck, owesReset          bool

	heardAt             time.Duration
	retransmits, probes int
	windowProbes        int
	outputDue, retryDue bool
	reader, writer      *waiter
	socket              *socket
	offered             []byte   // the segment that a dialler passes over a Unix socket
	passed              [][]byte // the further memory that the other end has passed
}

func newEndpoint(p *Process, at, far *port, local, remote netip.AddrPort) *endpoint {
	n := p.net
	key := mix(n.config.Seed, uint64(n.Now()), uint64(local.Port()), uint64(remote.Port()))
	e := &endpoint{net: n, process: p, port: at, far: far, local: local, remote: remote, key: key}
	if n.config.Rough {
		e.random = rand.New(rand.NewPCG(key, 1))
	}
	return e
}

func (e *endpoint) String() string { return fmt.Sprintf("%v>%v", e.local, e.remote) }

func (e *endpoint) isUnix() bool { return e.port == e.port.host.unix }

// shorten gives how many of n bytes move in one go.
func (e *endpoint) shorten(n int) int {
	if n < 2 || !e.net.config.Rough {
		return n
	}
	switch e.random.IntN(16) {
	case 0:
		return 1 + e.random.IntN(min(n, 40))
	case 1:
		return n - e.random.IntN(min(n, 40))
	case 2, 3:
		return 1 + e.random.IntN(n)
	}
	return n
}

func (e *endpoint) transmit(p packet) {
	n := e.net
	e.advertised, e.owesAck = e.read+n.config.WindowBytes, false
	if p.ack, p.limit = e.received, e.advertised; e.finGot {
		p.ack++
	}
	e.port.carry(e.far, p.n, func(arrived bool) {
		n.digest += mix(uint64(n.Now()), e.key, uint64(p.kind), uint64(p.from), uint64(p.n), uint64(p.ack), uint64(p.limit))
		if n.config.Trace != nil && (p.kind == syn || p.kind == reset || p.n > 0 || p.fin) {
			n.trace(fmt.Sprintf("  %v %s %d+%d fin=%v arrived=%v", e, [...]string{"data", "syn", "probe", "reset"}[p.kind], p.from, p.n, p.fin, arrived))
		}
		switch filtered := arrived && !e.isUnix(); {
		case filtered && p.kind != reset && e.port.host.firewalls[e.far.host] > 0:
			e.far.carry(e.port, 0, func(arrived bool) {
				if arrived {
					e.onReset()
				}
			})
			fallthrough
		case !arrived || filtered && p.fin && e.port.host.droppingFINs > 0:
			e.retryLater()
			e.other.retryLater()
		case p.kind == syn:
			e.onSyn()
		default:
			if p.n > 0 {
				n.spring(e.other)
			}
			e.other.onPacket(p)
		}
	})
}

func (e *endpoint) onPacket(p packet) {
	switch {
	case p.kind == reset:
		e.onReset()
		return
	case e.state == over:
		e.transmit(packet{kind: reset})
		return
	case e.state == opening && !e.establish():
		e.other.retryLater()
		return
	case p.kind == probe:
		e.transmit(packet{})
		return
	case e.closed && p.n > 0 && p.from+p.n > e.received:
		e.abort(syscall.ECONNRESET)
		return
	}
	e.heardAt, e.probes = e.net.Now(), 0
	if p.ack > e.acked {
		e.acked, e.sent, e.retransmits = p.ack, max(e.sent, p.ack), 0
	}
	if p.limit > e.limit {
		e.limit, e.windowProbes = p.limit, 0
	}
	if p.n > 0 || p.fin {
		if e.owesAck = true; p.from <= e.received {
			e.received, e.finGot = max(e.received, p.from+p.n), e.finGot || p.fin
		} else {
			e.other.retryLater()
		}
	}
	e.output()
	e.notify()
}

func (e *endpoint) onReset() {
	switch {
	case e.state == opening:
		e.fail(syscall.ECONNREFUSED)
	case e.finGot:
		e.fail(syscall.EPIPE)
	default:
		e.fail(syscall.ECONNRESET)
	}
}

// outputSoon has the kernel send at an instant of its own.
func (e *endpoint) outputSoon() {
	if !e.outputDue {
		e.outputDue = true
		e.net.schedule(0, e.key, nil, func() {
			e.outputDue = false
			e.output()
		})
	}
}

func (e *endpoint) output() {
	if e.owesReset && e.other != nil && !e.port.host.off {
		e.transmit(packet{kind: reset})
	}
	if e.owesReset = false; e.state != established {
		return
	}
	for most := min(e.written, e.limit); e.sent < most && e.retransmits == 0; {
		e.sendNext(most)
	}
	if e.closed && e.sent == e.written {
		e.sendNext(e.written)
	}
	if e.owesAck {
		e.transmit(packet{})
	}
	if e.sent < e.written && e.sent == e.acked {
		e.retryLater() // the window is shut
	}
}

func (e *endpoint) sendNext(most int) {
	p := packet{from: e.sent, n: e.shorten(min(most-e.sent, segmentBytes))}
	if e.sent += p.n; e.closed && e.sent == e.written {
		p.fin = true
		e.sent++
	}
	e.furthest = max(e.furthest, e.sent)
	e.transmit(p)
}

// retryLater runs the timer that retransmits, or that probes a shut window. Both back off.
func (e *endpoint) retryLater() {
	if e == nil || e.retryDue || e.state != established {
		return
	}
	e.retryDue = true
	acked := e.acked
	timeout := min((leastTimeout+2*e.port.lan.latency)<<min(max(e.retransmits, e.windowProbes), 10), mostTimeout)
	e.net.schedule(timeout, e.key, nil, func() {
		switch e.retryDue = false; {
		case e.state != established || e.acked == e.sent && e.sent >= e.written:
		case e.acked != acked:
			e.retryLater()
		case e.retransmits >= mostRetransmits || e.probes >= mostRetransmits:
			e.fail(syscall.ETIMEDOUT)
		case e.acked < e.sent:
			e.retransmits++
			e.sent = e.acked
			e.sendNext(min(e.written, e.limit))
			e.retryLater()
		default:
			e.probes++
			e.windowProbes++
			e.transmit(packet{kind: probe})
			e.retryLater()
		}
	})
}

// keepAlive probes a connection that has nothing to send. One that has is left to retryLater.
func (e *endpoint) keepAlive() {
	if e.state != established || e.closed {
		return
	}
	wait := keepAliveTime
	switch idle := e.net.Now() - e.heardAt; {
	case e.acked < e.written:
	case idle < keepAliveTime:
		wait -= idle
	case e.probes >= mostProbes:
		e.abort(syscall.ETIMEDOUT)
	default:
		e.probes++
		e.transmit(packet{kind: probe})
	}
	e.net.schedule(wait, e.key, nil, e.keepAlive)
}

// close lets what was written go out, unless hard is set or something that has arrived is unread.
func (e *endpoint) close(hard bool) {
	if e.closed {
		return
	}
	if e.outputDue { // a real kernel has sent that already
		e.output()
	}
	e.closed = true
	if hard || e.read < e.received || e.state == opening {
		e.abort(syscall.ECONNRESET)
	}
	e.forget()
	e.outputSoon()
	e.notify()
}

// abort ends the connection, and tells the other end.
func (e *endpoint) abort(err error) {
	if e.state != over {
		e.fail(err)
		e.owesReset = true
		e.outputSoon()
	}
}

// fail ends the connection at this end. On Linux, what had arrived can still be read.
func (e *endpoint) fail(err error) {
	if e.state == over {
		return
	}
	if e.state == opening {
		e.reader.wake(e.process.lag(e.key))
	}
	e.state, e.err = over, err
	if e.net.config.Rough && e.read < e.received && e.net.chance(e.key, 2) == 0 {
		e.received, e.finGot = e.read, false
	}
	e.forget()
	e.notify()
}

func (e *endpoint) forget() { e.port.host.sockets.Remove(&e.inHost) }

func (e *endpoint) takeError() (err error) {
	err, e.err = e.err, nil
	return err
}
