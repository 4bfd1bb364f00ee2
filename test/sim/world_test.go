package sim

import (
	"context"
	"crypto/tls"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/testing/simnet"
)

const (
	listenAt  = ":7000"
	lostAfter = 10 * time.Second
	// All faults are over, and all deaths known, long before this.
	finishBy = 2 * time.Minute
)

// dice are one actor's choices. Each has its own, so that none depends on who ran first.
type dice struct{ *rand.Rand }

func (d dice) fork() dice       { return dice{rand.New(rand.NewPCG(d.Uint64(), d.Uint64()))} }
func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

// span gives a time between least and most, with each order of magnitude as likely as another.
func (d dice) span(least, most time.Duration) time.Duration {
	return time.Duration(float64(least) * math.Pow(float64(most)/float64(least), d.Float64()))
}

// noise gives size bytes, which must not be written to.
func (d dice) noise(size int) []byte { return noise[d.IntN(len(noise)-size):][:size] }

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

// A world is one seed's scenario, and the record against which its nodes are judged.
type world struct {
	dice
	net     *simnet.Net
	lans    []*simnet.LAN
	members []*member
	ends    []*end
	heirs   []*sennit.Node // on the ports of dead members
	weather weather
	hasty   bool // some leave before the traffic is over
	shm     bool // members may share a host, and its memory
	memory  bool // members use buffers and regions
	tls     *tls.Config
	encrypt string
	actors  sync.WaitGroup
	digest  uint64

	bufferSizes []int // of the messages that leave in buffers

	// Actors hold mu except while they wait, so it guards all of the scenario's state.
	mu       sync.Mutex
	changed  chan struct{}
	waiting  map[*actor]string
	returned [][]byte // buffers of receives and gets that are their owners' again, and zeroed
	outage   time.Duration
	failures []string
	tally    tally
}

// A member is a node, with a process to itself.
type member struct {
	*sennit.Node
	name    string
	process *simnet.Process
	port    string // as in Config.Listen
	listens bool
	ends    []*end
	world   *world
	shuts   bool // it has begun to close the red space
	leaving bool // it has called Close
	left    bool // its Close has returned

	poolBytes int
	held      []holding
	region    *region // nil if the seed has none
}

func (m *member) dead() bool { return m.process.Context().Err() != nil }

func sharesMemory(seed uint64) bool { return seed%3 == 2 }

// usesMemory leaves out the seeds of TestRareSeeds, whose scenarios would change.
func usesMemory(seed uint64) bool { return seed%5 == 1 || seed%5 == 4 }

func newWorld(seed uint64, trace func(string)) *world {
	w := &world{dice: dice{rand.New(rand.NewPCG(seed, 0))}, changed: make(chan struct{}), waiting: map[*actor]string{}, tally: tally{}}
	w.shm, w.memory = sharesMemory(seed), usesMemory(seed)
	if w.memory {
		w.bufferSizes = []int{pick(w.dice, 0, 1, 4<<10, 20_000), pick(w.dice, 100, 64<<10+1, 64<<10+1, 150<<10)}
	}
	w.weather, w.hasty = pick(w.dice, calm, resets, resets, pauses, outages, outages, deaths, deaths), w.oneIn(2)
	if w.encrypt = "never"; seed%4 == 0 { // which takes most of a seed's time
		w.encrypt = "auto"
	}
	if seed%16 == 0 {
		w.tls = mutualTLS
	}
	config := simnet.Config{Seed: seed, Rough: !w.oneIn(4), Trace: trace, WindowBytes: pick(w.dice, 8<<10, 64<<10, 256<<10, 1<<20)}
	sizes := []int{2, 2, 2, 2, 3, 3, 4}
	if w.shm {
		config.RingBytes, sizes = pick(w.dice, 64<<10, 256<<10, 0), []int{2, 2, 3, 3, 4}
		w.weather = pick(w.dice, calm, resets, pauses, pauses, outages, deaths, deaths, deaths) // the faults that reach it
	}
	config.SlowMoves = seed%3 != 1 && w.oneIn(2)
	w.net = simnet.New(config)
	for range pick(w.dice, 1, 1, 2, 2, 3) {
		w.lans = append(w.lans, w.net.LAN(w.span(10*time.Microsecond, 3*time.Millisecond), pick(w.dice, 5e6, 50e6, 1e9)))
	}
	for i := range pick(w.dice, sizes...) {
		m := w.newMember(i)
		for j, other := range w.members {
			if j == 0 || (m.listens || other.listens) && w.oneIn(2) {
				w.connect(other, m)
			}
		}
		w.members = append(w.members, m)
	}
	for _, m := range w.members {
		if w.memory {
			m.region = w.newRegion(m)
		}
	}
	return w
}

func (w *world) newMember(i int) *member {
	m := &member{world: w, name: string(rune('a' + i)), port: listenAt, listens: i == 0 || !w.oneIn(3)}
	if w.shm && (i == 1 || i > 1 && w.oneIn(2)) {
		m.process, m.port = pick(w.dice, w.members...).process.Host().Start(), fmt.Sprint(":", 7000+i)
	} else {
		m.process = w.net.Host(m.name, w.lans[:len(w.lans)-pick(w.dice, 0, 0, 0, len(w.lans)-1)]...).Start()
	}
	config := w.config()
	config.LostAfter, config.BufferBytes = lostAfter, pick(w.dice, 1<<20, 1<<20, 0)
	if w.memory && w.oneIn(3) {
		m.poolBytes, config.PoolBytes = smallPool, smallPool
	}
	if m.listens {
		config.Listen = m.port
	}
	if w.shm && w.oneIn(12) {
		w.net.After(w.span(100*time.Microsecond, time.Second), m.process.ExhaustMemory())
	}
	m.Node = must(m.process.Node(config))
	return m
}

// config gives the settings that all nodes have in common.
func (w *world) config() sennit.Config {
	config := sennit.Config{Encrypt: w.encrypt, TLS: w.tls}
	if w.shm {
		config.Transports = "shm,tcp"
	}
	return config
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func (w *world) String() string {
	text := fmt.Sprintf("%v, hasty %v, encrypt %s, TLS %v, %d LANs", w.weather, w.hasty, w.encrypt, w.tls != nil, len(w.lans))
	for _, m := range w.members {
		text += fmt.Sprintf(", %s=%v on %v listens %v", m.name, m.ID(), m.process.Host(), m.listens)
	}
	return text
}

func (w *world) run() {
	w.mu.Lock()
	w.net.Note("%v", w)
	w.startFaults()
	for _, m := range w.members {
		w.spawn(m, m.name+" main", w.fork(), m.live)
	}
	w.mu.Unlock()
	finished := make(chan struct{})
	go func() {
		w.actors.Wait()
		close(finished)
	}()
	select {
	case <-finished:
		w.mu.Lock()
		w.audit()
	case <-time.After(finishBy):
		w.mu.Lock()
		w.failf("not finished: %q", slices.Sorted(maps.Values(w.waiting)))
	}
	w.digest, w.weather = w.net.Digest(), w.weather|cleared
	w.mu.Unlock()
	w.net.Close()
	<-finished
}

func (w *world) failf(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); len(w.failures) < 5 {
		w.net.Note("FAILURE %s", text)
		w.failures = append(w.failures, fmt.Sprintf("%13.9f %s", w.net.Now().Seconds(), text))
	}
}

// broadcast has the actors that are in until look again.
func (w *world) broadcast() {
	close(w.changed)
	w.changed = make(chan struct{})
}

// An actor is a goroutine of a member's process.
type actor struct {
	dice
	w    *world
	m    *member
	name string
	ctx  context.Context // ends if the process is killed
}

func (w *world) spawn(m *member, name string, d dice, act func(*actor)) {
	a := &actor{dice: d, w: w, m: m, name: name, ctx: m.process.Context()}
	w.actors.Go(func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		a.sleep(a.span(time.Microsecond, 100*time.Microsecond))
		act(a)
		w.broadcast()
	})
}

// failf ignores a dead process, whose calls mean nothing.
func (a *actor) failf(format string, args ...any) {
	if !a.m.dead() {
		a.w.failf("%s: %s", a.name, fmt.Sprintf(format, args...))
	}
}

func (a *actor) unlocked(what string, f func()) {
	a.w.waiting[a] = a.name + ": " + what
	a.w.mu.Unlock()
	f()
	a.w.mu.Lock()
	delete(a.w.waiting, a)
}

func (a *actor) sleep(d time.Duration) {
	a.unlocked("sleep", func() { a.m.process.Sleep(a.ctx, d) })
}

// step moves to an instant of this actor's own.
func (a *actor) step() { a.sleep(time.Duration(a.IntN(20_000))) }

// call makes a call that may block. Others may be woken along with it, so it then takes a step.
func (a *actor) call(what string, f func() error) (err error) {
	began := a.w.net.Now()
	a.w.net.Note("%s: %s", a.name, what)
	a.unlocked(what, func() { err = f() })
	if a.w.net.Note("%s: %s gave %v", a.name, what, err); a.w.net.Now() != began {
		a.step()
	}
	if stats := a.m.Stats(); stats.BufferedBytes > stats.BufferLimit || stats.BufferedBytes < 0 {
		a.failf("the node buffers %d bytes, and its limit is %d", stats.BufferedBytes, stats.BufferLimit)
	}
	return err
}

// callThen is call that gives then the result at the very instant when f returns.
func (a *actor) callThen(what string, f func() error, then func(error)) error {
	return a.call(what, func() error {
		err := f()
		a.locked(func() { then(err) })
		return err
	})
}

// locked is for the use of the scenario's state inside a call.
func (a *actor) locked(f func()) {
	a.w.mu.Lock()
	defer a.w.mu.Unlock()
	f()
}

// until waits for a condition that changes with a broadcast, or for the process's death.
func (a *actor) until(what string, holds func() bool) {
	for !holds() && !a.m.dead() {
		changed := a.w.changed
		a.unlocked("waiting for "+what, func() {
			select {
			case <-changed:
			case <-a.ctx.Done():
			}
		})
	}
	a.step()
}

// shortly gives a context that will end soon.
func (a *actor) shortly(parent context.Context) context.Context {
	ctx, cancel := context.WithCancel(parent)
	a.m.process.After(a.span(5*time.Microsecond, 50*time.Millisecond), cancel)
	return ctx
}
