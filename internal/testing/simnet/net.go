// Package simnet is a network in memory, with its kernels, their shared memory and its faults, for tests
// that run real nodes in the virtual time of testing/synctest. docs/internals/simulation.md says what it models.
//
//	net := simnet.New(simnet.Config{Seed: 7}) // inside synctest.Test
//	defer net.Close()
//	lan := net.LAN(100*time.Microsecond, 1e9)
//	a, b := net.Host("a", lan).Start(), net.Host("b", lan).Start()
//	node, err := a.Node(sennit.Config{Listen: ":7000"})
//	...
//	net.Partition(a.Host(), b.Host())
//
// All that happens is an event with a nanosecond to itself. Virtual time moves only when every
// goroutine waits, so what one event sets off is over before the next begins.
package simnet

import (
	"cmp"
	"context"
	"fmt"
	"hash/fnv"
	"sync"
	"time"
)

// Config sets up a network.
type Config struct {
	// Seed decides all that is left to chance, node identities included.
	Seed uint64
	// WindowBytes is the size of a socket's send buffer, and of its receive buffer. The default is
	// 256 KiB.
	WindowBytes int
	// RingBytes, if set, is the most that a shared-memory ring has, whatever its dialler asks for.
	RingBytes int
	// Backlog is the length of an accept queue. The default is 128.
	Backlog int
	// LoopbackLatency is the time that a packet takes within a host. The default is 5 µs.
	LoopbackLatency time.Duration
	// Batch, if set, puts off each event until the next multiple of this time, when all that are due run
	// together. A large network is then faster, but a seed repeats less exactly.
	Batch time.Duration
	// Rough makes some reads, writes and segments short, some wake-ups late, and some resets
	// destroy what had arrived but was not yet read.
	Rough bool
	// SlowMoves makes each bulk move take time, in which the node's other goroutines can take its lock.
	// Any call on a node may then wait, so the test must hold no mutex around one.
	SlowMoves bool
	// Trace, if set, is given a line for each packet, fault and Note. It must not call the network.
	Trace func(line string)
}

// Net is a network. Make it and use it inside one synctest bubble. Its methods, and those of its
// parts, are safe from any goroutine there.
type Net struct {
	config  Config
	began   time.Time
	sooner  chan struct{} // an event is due before wakeAt
	stop    chan struct{}
	stopped sync.WaitGroup

	mu        sync.Mutex // guards all of the package's state; taken inside a node's lock, never around it
	events    eventHeap
	wakeAt    time.Duration // when run will next look at them, or 0 if it is about to
	serial    uint64
	digest    uint64
	lans      []*LAN
	hosts     int
	named     map[string]*Host
	processes []*Process
	trips     []*trip
}

// New starts a network with no hosts.
func New(config Config) *Net {
	config.WindowBytes = cmp.Or(config.WindowBytes, 256<<10)
	config.Backlog = cmp.Or(config.Backlog, 128)
	config.LoopbackLatency = cmp.Or(config.LoopbackLatency, 5*time.Microsecond)
	n := &Net{config: config, named: map[string]*Host{}, began: time.Now(), sooner: make(chan struct{}, 1), stop: make(chan struct{})}
	n.stopped.Go(n.run)
	return n
}

// Close kills every process, frees the nodes that [Process.Node] made, and stops the network.
func (n *Net) Close() {
	n.mu.Lock()
	processes := n.processes
	n.mu.Unlock()
	for _, p := range processes {
		p.Kill()
	}
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	for _, p := range processes {
		for _, node := range p.nodes {
			_ = node.Close(ended) // a dead process reports to nobody
		}
	}
	close(n.stop)
	n.stopped.Wait()
}

// Now gives the virtual time since New.
func (n *Net) Now() time.Duration { return time.Since(n.began) }

// After calls f, which must not block, at an instant of its own once d has passed.
func (n *Net) After(d time.Duration, f func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.schedule(d, 0, nil, func() { n.unlocked(f) })
}

// Note adds a line to the trace and to the digest.
func (n *Net) Note(format string, args ...any) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.note(format, args...)
}

// Digest sums up every packet, fault and Note so far, each with its instant.
func (n *Net) Digest() uint64 {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.digest
}

func (n *Net) note(format string, args ...any) {
	line := fmt.Sprintf(format, args...)
	n.digest += mix(uint64(n.Now()), hashText(line))
	n.trace(line)
}

func (n *Net) trace(line string) {
	if n.config.Trace != nil {
		n.config.Trace(fmt.Sprintf("%13.9f %s", n.Now().Seconds(), line))
	}
}

func hashText(text string) uint64 {
	h := fnv.New64a()
	_, _ = h.Write([]byte(text)) // never fails
	return h.Sum64()
}

func mix(words ...uint64) (h uint64) {
	for _, word := range words {
		h = (h ^ word) * 0x9e3779b97f4a7c15
		h = (h ^ h>>29) * 0xbf58476d1ce4e5b9
		h ^= h >> 32
	}
	return h
}

// chance gives a number below limit. It depends on the seed, the instant and key, and not on what
// was drawn before, so the order in which one instant's goroutines run does not change it.
func (n *Net) chance(key uint64, limit int) int {
	return int(mix(n.config.Seed, uint64(n.Now()), key) % uint64(limit))
}

func (n *Net) unlocked(f func()) {
	n.mu.Unlock()
	defer n.mu.Lock()
	f()
}
