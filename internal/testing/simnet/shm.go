package simnet

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"syscall"

	"github.com/sennit-go/sennit/internal/base/memory"
	"github.com/sennit-go/sennit/internal/links/shm"
	"github.com/sennit-go/sennit/internal/links/shm/ring"
	"github.com/sennit-go/sennit/internal/progress"
	"github.com/sennit-go/sennit/internal/wire"
)

// sharedMemory is a process as its nodes' shm.Network. A segment is ordinary memory. A Unix socket is
// a connection like any other, on an interface of its own that no firewall or partition reaches.
type sharedMemory struct{ process *Process }

// unixAddress writes a node's identity as an address. No TCP listener has port 0.
func unixAddress(id wire.ID) netip.AddrPort { return netip.AddrPortFrom(netip.AddrFrom16(id), 0) }

func (s sharedMemory) Listen(id wire.ID) (shm.Listener, error) {
	p := s.process
	p.net.mu.Lock()
	defer p.net.mu.Unlock()
	l, err := p.bind(unixAddress(id))
	return unixListener{l}, err
}

type unixListener struct{ *listener }

func (l unixListener) Accept() (shm.Conn, error) {
	c, err := l.listener.Accept()
	if err != nil {
		return nil, err
	}
	return &unixConn{conn: c.(*conn)}, nil
}

func (s sharedMemory) Dial(ctx context.Context, id wire.ID, ringBytes int) (shm.Conn, error) {
	p := s.process
	connected, err := p.dial(ctx, p.host.unix, p.host.unix, unixAddress(id))
	if errors.Is(err, syscall.ECONNREFUSED) {
		return nil, shm.ErrAbsent
	} else if err != nil {
		return nil, err
	}
	if most := p.net.config.RingBytes; most > 0 {
		ringBytes = min(ringBytes, most)
	}
	c := &unixConn{conn: connected}
	c.e.offered = make([]byte, ring.SegmentBytes(ringBytes))
	if err = c.mapMemory(c.e, 0); err == nil {
		_, err = c.Write([]byte{0})
	}
	if err != nil {
		c.Release()
		return nil, err
	}
	return c, nil
}

// A unixConn is a Unix socket during its handshake.
type unixConn struct {
	*conn
	mapping *mapping // nil before Map, and after Detach
}

func (c *unixConn) Receive() error {
	_, err := c.Read(make([]byte, 1))
	return err
}

func (c *unixConn) Map() error { return c.mapMemory(c.e.other, 1) }

func (c *unixConn) mapMemory(dialler *endpoint, side int) error {
	p := c.e.process
	p.net.mu.Lock()
	defer p.net.mu.Unlock()
	if p.memoryFaults > 0 || p.dead {
		return fmt.Errorf("mapping a shared segment: %w", syscall.ENOMEM)
	}
	c.mapping = &mapping{process: p, boards: ring.OpenBoards(dialler.offered, side)}
	c.mapping.reader, c.mapping.writer = ring.Open(dialler.offered, side)
	p.mappings = append(p.mappings, c.mapping)
	return nil
}

func (c *unixConn) Detach() (shm.Segment, error) {
	doorbell, err := c.conn.Detach()
	if err != nil {
		return nil, err
	}
	s := segment{c.mapping, doorbell.(*socket)}
	c.mapping = nil
	return s, nil
}

func (c *unixConn) Release() {
	_ = c.Close() // it may be closed already
	if c.mapping != nil {
		c.mapping.unmap()
		c.mapping = nil
	}
}

// A mapping is one process's two ends of a segment. The node reaches the memory only through them, so
// replacing them does what a kernel does with page tables.
type mapping struct {
	process *Process
	reader  *ring.Reader
	writer  *ring.Writer
	boards  *ring.Boards
}

// unmap leaves the ends with no memory, so that any later use of them panics.
func (m *mapping) unmap() {
	p := m.process
	p.net.mu.Lock()
	defer p.net.mu.Unlock()
	at := slices.Index(p.mappings, m)
	p.mappings = slices.Delete(p.mappings, at, at+1)
	*m.reader, *m.writer = ring.Reader{}, ring.Writer{}
}

// The next two functions act as the kernel does, while the process's goroutines wait, and so without
// its node's lock. The race detector cannot see that order.

// isolate moves a killed process's ends to memory that nobody shares, as its goroutines still have to finish.
// They keep the words of a board that they already refer to, so they can still take back a ticket or close a gate.
//
//go:norace
func (m *mapping) isolate() {
	reader, writer := ring.Open(make([]byte, ring.SegmentBytes(m.writer.Size())), 0)
	*m.reader, *m.writer = *reader, *writer
	m.boards.Ours, m.boards.Theirs = new(ring.Board), new(ring.Board)
}

// ringTraffic sums the bytes that the process has read from its rings, and written to them.
//
//go:norace
func (p *Process) ringTraffic() (bytes uint64) {
	for _, m := range p.mappings {
		bytes += m.reader.Position() + m.writer.Position()
	}
	return bytes
}

// A segment implements shm.Segment.
type segment struct {
	*mapping
	doorbell *socket
}

func (s segment) Rings() (*ring.Reader, *ring.Writer) { return s.reader, s.writer }

func (s segment) Boards() *ring.Boards { return s.boards }

// Pass shares the very memory, which a simulated node has on the heap.
func (s segment) Pass(m *memory.Mapping) bool {
	s.doorbell.lock()
	defer s.process.net.mu.Unlock()
	other := s.doorbell.e.other
	other.passed = append(other.passed, m.Bytes)
	return true
}

func (s segment) Passed(wanted bool) *memory.Mapping {
	s.doorbell.lock()
	defer s.process.net.mu.Unlock()
	e := s.doorbell.e
	bytes := e.passed[0]
	if e.passed = e.passed[1:]; !wanted || s.process.memoryFaults > 0 {
		return nil
	}
	return memory.OnHeap(bytes)
}

func (s segment) Start(slot *progress.Slot) error {
	defer s.doorbell.Arm(false)
	return s.doorbell.Start(slot)
}

// Notify ignores errors as the real one does: a broken socket wakes this side anyway.
func (s segment) Notify() {
	s.doorbell.lock()
	defer s.process.net.mu.Unlock()
	e := s.doorbell.e
	s.process.whenRunning(e.key, func() { _, _ = e.writeNow([][]byte{{0}}) })
}

func (s segment) ReadDoorbell() bool {
	_, err := s.doorbell.Read([][]byte{make([]byte, 64)})
	return err == nil && s.doorbell.Arm(false)
}

func (s segment) Close() {
	s.doorbell.Close(false)
	s.unmap()
}
