// Package node is what the handles of package sennit stand for. It owns a node's lock, progress engine,
// protocol core and mesh, and is the one place that starts a user's operations and waits for them.
//
// Each exported method takes the lock and releases it itself. Unexported ones need it held, unless
// they say otherwise. A method with no comment is documented on the public method of the same name.
//
// The public handles are defined types over those here, so the module's upper layers reach the
// methods that are not public by a conversion, such as (*node.Node)(n).
package node

import (
	"context"
	"crypto/rand"
	"reflect"
	"sync"
	"time"

	"github.com/sennit-go/sennit/internal/base/memory"
	"github.com/sennit-go/sennit/internal/base/serial"
	"github.com/sennit-go/sennit/internal/inspect"
	"github.com/sennit-go/sennit/internal/mesh"
	"github.com/sennit-go/sennit/internal/progress"
	"github.com/sennit-go/sennit/internal/proto"
	"github.com/sennit-go/sennit/internal/settings"
	"github.com/sennit-go/sennit/internal/wire"
)

// Config has the fields of sennit.Config, which converts to it.
type Config = settings.Given

// Options are what tests may change about a node. The zero value gives a real one.
type Options = mesh.Options

// Node is one end of any number of connections. Its fields must stay comparable, as sennit.Node is.
type Node struct {
	lock     lock
	engine   *progress.Engine
	core     *proto.Core
	mesh     *mesh.Mesh
	space    *Space          // the default space
	status   *inspect.Server // nil if the node does not answer "sennit status"
	label    label
	observer FailureObserver
	reactor  *Reactor  // or nil
	attached *sync.Map // from a type T to the func() T that gives its value

	simulated bool // so its buffers are on the heap
	freeing   *serial.Queue
	freed     <-chan struct{} // closed when freeing is empty; nil if it has never been used

	closeEngine sync.Once
}

// New starts a node.
func New(c Config, options Options) (*Node, error) { return start(c, options, nil) }

func start(c Config, options Options, reactor *Reactor) (*Node, error) {
	set, err := settings.Resolve(c)
	if err != nil {
		return nil, err
	}
	modes := map[settings.Progress]progress.Mode{
		settings.ProgressAdaptive: progress.Adaptive, settings.ProgressBlock: progress.Block, settings.ProgressPoll: progress.Poll,
	}
	lingers := reactor != nil && set.Progress != settings.ProgressBlock
	if reactor != nil {
		reactor.Progress, set.Progress = set.Progress, settings.ProgressBlock
	}
	simulated := options.Network != nil
	began := time.Now()
	core := proto.New(set.BufferBytes, func() time.Duration { return time.Since(began) + 1 })
	engine, engineLock, err := progress.New(progress.Options{Mode: modes[set.Progress], Lingers: lingers, NoTimer: options.NoTimers, NoPoller: simulated, Work: core})
	if err != nil {
		return nil, err
	}
	n := &Node{lock: lock{engineLock, core}, engine: engine, core: core, attached: new(sync.Map), simulated: simulated, freeing: new(serial.Queue)}
	if reactor != nil {
		n.reactor, reactor.node = reactor, n
	}
	random := func(b []byte) { _, _ = rand.Read(b) } // it never fails
	if simulated {
		random = options.Network.Random
	}
	core.SetPool(proto.PoolOptions{LimitBytes: set.PoolBytes, MostSegments: memory.MostMappings(), Later: n.freeLater, Accessed: engine.Accessed, Random: random})
	core.Locked = func(work func()) {
		n.lock.Lock()
		defer n.lock.Unlock()
		work()
	}
	n.space = n.Space("")

	await := func(ctx context.Context, op *proto.Op) { n.await(ctx, op, nil) }
	owner := mesh.Node{Locker: &n.lock, Engine: engine, Core: core, Await: await, Adopt: n.adopt}
	if n.mesh, err = mesh.New(owner, c.Listen, set, c.Logger, options); err != nil {
		engine.Close()
		return nil, err
	}
	n.mesh.Start()
	if !simulated {
		n.serveStatus(c.Logger)
	}
	return n, nil
}

func (n *Node) Close(ctx context.Context) error {
	defer n.status.Close() // last, so that "sennit status" can show why a Close waits
	defer n.awaitFreed()
	defer n.closeEngine.Do(n.engine.Close)
	return n.mesh.Close(ctx)
}

func (n *Node) ID() wire.ID               { return n.mesh.ID() }
func (n *Node) Addr() string              { return n.mesh.Addr() }
func (n *Node) HostPort() string          { return n.mesh.HostPort() }
func (n *Node) LostAfter() time.Duration  { return n.mesh.LostAfter() }
func (n *Node) StallLimit() time.Duration { return n.mesh.StallLimit() }
func (n *Node) DefaultSpace() *Space      { return n.space }

// LastRejection gives the latest handshake that the node turned away, or a nil cause if there has been
// none. from is an IP address, or "this host".
func (n *Node) LastRejection() (from string, cause error) { return n.mesh.LastRejection() }

// UseSmallRings makes the shared-memory links that the node dials from now on quick to set up, and slower in use.
func (n *Node) UseSmallRings() { n.mesh.UseSmallRings() }

// Attached gives the node's one value of type T, which the first call makes with create. The value lives
// as long as the node does, even once that has closed. create runs without the lock, so it may use the node.
func Attached[T any](n *Node, create func() T) T {
	value, found := n.attached.Load(reflect.TypeFor[T]())
	if !found {
		value, _ = n.attached.LoadOrStore(reflect.TypeFor[T](), sync.OnceValue(create))
	}
	return value.(func() T)()
}
