package simnet

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"syscall"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/links/tcp"
	"github.com/sennit-go/sennit/internal/node"
	"github.com/sennit-go/sennit/internal/wire/address"
)

// Process is a program on a host. It is the tcp.Network of that program's nodes.
//
// A goroutine cannot be stopped from outside, so pausing or killing a process stops what it does
// through this type: its sleeps, its sockets and their wake-ups. A test's own goroutines that
// belong to the process should wait with Sleep, use Context, and cancel with After. A paused process
// that uses its rings all the same causes a panic.
type Process struct {
	net    *Net
	host   *Host
	name   string
	key    uint64
	ctx    context.Context
	cancel context.CancelFunc

	random       *rand.Rand
	nodes        []*sennit.Node
	listeners    []*listener // that are still bound, or were when it was killed
	usage        Usage
	mappings     []*mapping
	memoryFaults int

	pauses int
	paused bool
	dead   bool
	held   []event // fell due while it was paused
	frozen *uint64 // its ringTraffic when the pause took hold, or nil
}

var _ tcp.Network = (*Process)(nil)

// Start begins a process.
func (h *Host) Start() *Process {
	n := h.net
	n.mu.Lock()
	defer n.mu.Unlock()
	number := uint64(len(n.processes))
	p := &Process{net: n, host: h, name: fmt.Sprintf("%v/%d", h, number), key: mix(n.config.Seed, number, 1)}
	p.random = rand.New(rand.NewPCG(n.config.Seed, p.key))
	p.ctx, p.cancel = context.WithCancel(context.Background())
	n.processes = append(n.processes, p)
	return p
}

// Node is sennit.New in this process. It sets Progress, gives a Secret if there is none, and uses
// only TCP unless Transports is set. Net.Close frees the node if the test has not.
func (p *Process) Node(config sennit.Config) (*sennit.Node, error) {
	config.Transports, config.Progress = cmp.Or(config.Transports, "tcp"), "block"
	if config.Secret == "" && !config.NoAuth {
		config.Secret = "7c1e9a40d3b85f62e0a4c9d17b38f5a6"
	}
	made, err := node.New(node.Config(config), node.Options{Network: p, Shm: sharedMemory{p}})
	if err != nil {
		return nil, err
	}
	p.net.mu.Lock()
	defer p.net.mu.Unlock()
	p.nodes = append(p.nodes, (*sennit.Node)(made))
	return (*sennit.Node)(made), nil
}

func (p *Process) String() string { return p.name }

// Host gives the machine that the process runs on.
func (p *Process) Host() *Host { return p.host }

// Context ends when the process is killed. What its calls give from then on means nothing.
func (p *Process) Context() context.Context { return p.ctx }

// Descriptors counts the listeners, connections and shared segments that the process has not closed.
func (p *Process) Descriptors() int {
	p.net.mu.Lock()
	defer p.net.mu.Unlock()
	return len(p.listeners) + p.usage.Open + len(p.mappings)
}

// Pause stops the process, as SIGSTOP does. Its kernel still answers, accepts and buffers.
func (p *Process) Pause() (resume func()) {
	return p.net.fault(func(by int) {
		p.pauses += by
		p.setPaused(p.pauses > 0 && !p.dead)
	}, "pause %v", p)
}

func (p *Process) setPaused(paused bool) {
	if p.paused = paused; paused {
		// Its goroutines may still be finishing this instant's work.
		p.net.schedule(0, p.key, nil, func() {
			if p.paused && p.frozen == nil {
				p.frozen = new(p.ringTraffic())
			}
		})
		return
	}
	if p.frozen != nil && *p.frozen != p.ringTraffic() {
		panic(fmt.Sprintf("simnet: %v used its rings while it was paused", p))
	}
	// Its timers and its sockets are all due, and any may be served first.
	for _, e := range p.held {
		p.net.push(time.Duration(p.net.chance(e.key, 200_000)), e)
	}
	p.held, p.frozen = nil, nil
}

// whenRunning puts off what a paused process's goroutines do to its kernel.
func (p *Process) whenRunning(key uint64, do func()) {
	if p.paused {
		p.net.schedule(0, key, p, do)
	} else {
		do()
	}
}

// After is Net.After for a timer of this process, which waits while it is paused.
func (p *Process) After(d time.Duration, f func()) {
	p.net.mu.Lock()
	defer p.net.mu.Unlock()
	p.net.schedule(d, 0, p, func() { p.net.unlocked(f) })
}

// Kill ends the process, as SIGKILL does: its kernel closes its sockets, and frees its ports. Its peers
// can still read what it has published in its rings.
func (p *Process) Kill() {
	p.net.mu.Lock()
	defer p.net.mu.Unlock()
	if !p.dead {
		p.net.note("fault: kill %v", p)
		p.kill()
	}
}

func (p *Process) kill() {
	p.dead = true
	p.setPaused(false)
	for _, m := range p.mappings {
		m.isolate()
	}
	for _, l := range p.listeners {
		l.unbind()
	}
	for _, e := range p.host.listSockets() {
		if e.process == p {
			e.close(false)
		}
	}
	p.cancel()
}

// A waiter is a goroutine of a process in a call that blocks. It goes on at an instant of its own,
// whatever ends the wait, and not while the process is paused.
type waiter struct {
	process     *Process
	key, serial uint64
	woken       chan struct{}
	done        bool
}

func (p *Process) waiter(key uint64) *waiter {
	p.net.serial++
	return &waiter{process: p, key: key, serial: p.net.serial, woken: make(chan struct{})}
}

// wake may be called on nil, and more than once.
func (w *waiter) wake(after time.Duration) {
	if w != nil && !w.done {
		w.process.net.push(after, event{key: w.key, serial: w.serial, process: w.process, do: w.release})
	}
}

func (w *waiter) release() {
	if !w.done {
		w.done = true
		close(w.woken)
	}
}

// wait releases the lock meanwhile.
func (w *waiter) wait(ctx context.Context) {
	n := w.process.net
	n.unlocked(func() {
		select {
		case <-w.woken:
		case <-ctx.Done():
			n.mu.Lock()
			w.wake(0)
			n.mu.Unlock()
			select {
			case <-w.woken:
			case <-n.stop:
			}
		}
	})
}

// lag gives the time that the process takes to act on something.
func (p *Process) lag(key uint64) time.Duration {
	n := p.net
	if n.config.Rough && n.chance(key+1, 32) == 0 {
		return time.Duration(n.chance(key, 2_000_000))
	}
	return time.Duration(1000 + n.chance(key, 4000))
}

// Sleep waits for d, and a little more, and then for as long as the process is paused. It reports
// false if ctx has ended. In a killed process, only that ends it.
func (p *Process) Sleep(ctx context.Context, d time.Duration) bool {
	p.net.mu.Lock()
	defer p.net.mu.Unlock()
	return p.sleep(ctx, d, mix(p.key, uint64(d)))
}

func (p *Process) sleep(ctx context.Context, d time.Duration, key uint64) bool {
	w := p.waiter(key)
	w.wake(d + p.lag(key))
	w.wait(ctx)
	for p.dead && ctx.Err() == nil {
		p.waiter(key).wait(ctx)
	}
	return ctx.Err() == nil
}

// Random implements tcp.Network.
func (p *Process) Random(b []byte) {
	p.net.mu.Lock()
	defer p.net.mu.Unlock()
	for i := range b {
		b[i] = byte(p.random.Uint32())
	}
}

// Resolve knows the hosts by their names, and "localhost".
func (p *Process) Resolve(_ context.Context, name string) (ips []netip.Addr, _ error) {
	p.net.mu.Lock()
	defer p.net.mu.Unlock()
	if name == "localhost" {
		return []netip.Addr{p.host.ports[0].ip}, nil
	}
	if h := p.net.named[name]; h != nil {
		for _, each := range h.ports[1:] {
			ips = append(ips, each.ip)
		}
		return ips, nil
	}
	return nil, &net.DNSError{Err: "no such host", Name: name, IsNotFound: true}
}

// Locals implements tcp.Network.
func (p *Process) Locals() (locals []address.Local, _ error) {
	for _, each := range p.host.ports {
		locals = append(locals, address.Local{Interface: each.name, IP: each.ip})
	}
	return locals, nil
}

// Route implements tcp.Network.
func (p *Process) Route(to netip.AddrPort) (netip.Addr, error) {
	p.net.mu.Lock()
	defer p.net.mu.Unlock()
	if from, _ := p.host.route(to.Addr()); from != nil {
		return from.ip, nil
	}
	return netip.Addr{}, syscall.ENETUNREACH
}
