package mesh

import (
	"context"
	"errors"
	"io"
	"net/netip"
	"slices"
	"syscall"
	"time"

	"github.com/sennit-go/sennit/internal/errs"
	"github.com/sennit-go/sennit/internal/links/shm"
	"github.com/sennit-go/sennit/internal/links/tcp"
	"github.com/sennit-go/sennit/internal/mesh/handshake"
	"github.com/sennit-go/sennit/internal/wire"
)

// A founding is a session that this node's dials are asking for. They share one tag, and ask one
// at a time, so however dials cross or repeat, the two nodes end up with one session.
type founding struct {
	id      wire.ID
	tag     uint64
	holders int
	asking  chan struct{} // closed when the request in flight has its answer; nil if there is none
	origin  origin
	peer    *Peer           // once the session exists, whoever dialled
	pending context.Context // ends then
	settle  context.CancelFunc
}

// origin is how the founder of a session first reached its peer.
type origin struct {
	at         netip.AddrPort
	exact      bool // as in target
	serverName string
	connect    time.Duration
	noShm      string
}

// hold gives the peer if there is one. Otherwise it joins, or starts, its founding.
func (d *dial) hold(ctx context.Context, id wire.ID) (*Peer, error) {
	m := d.mesh
	if d.founding != nil && d.founding.id == id {
		return d.born(), nil
	}
	d.letGo()
	m.Lock()
	defer m.Unlock()
	for p := m.peers[id]; p != nil; p = m.peers[id] {
		if !p.Session.Closing() {
			return p, nil
		}
		m.Unlock()
		select {
		case <-p.gone:
		case <-ctx.Done():
		}
		if m.Lock(); ctx.Err() != nil {
			return nil, ctx.Err()
		}
	}
	if m.closing() {
		return nil, ErrNodeClosed
	}
	if id == m.local.ID {
		p := m.newPeer(id, 0, about{}, true)
		p.attachLoop()
		return p, nil
	}
	if m.foundings[id] == nil {
		f := &founding{id: id, tag: m.nextTag()}
		f.pending, f.settle = context.WithCancel(context.Background())
		m.foundings[id] = f
	}
	d.founding = m.foundings[id]
	d.founding.holders++
	return nil, nil
}

func (m *Mesh) nextTag() uint64 {
	m.tags++
	return m.tags
}

func (d *dial) letGo() {
	f, m := d.founding, d.mesh
	if f == nil {
		return
	}
	m.Lock()
	defer m.Unlock()
	if f.holders--; f.holders == 0 && f.peer == nil {
		delete(m.foundings, f.id)
		f.settle()
	}
	d.founding = nil
}

func (d *dial) born() *Peer {
	if d.founding == nil {
		return nil
	}
	d.mesh.Lock()
	defer d.mesh.Unlock()
	return d.founding.peer
}

// untilBorn gives a context that also ends when the session exists.
func (d *dial) untilBorn(ctx context.Context) (context.Context, func()) {
	if d.founding == nil {
		return ctx, func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	unwatch := context.AfterFunc(d.founding.pending, cancel)
	return ctx, func() {
		unwatch()
		cancel()
	}
}

// takeTurn waits until this dial may ask, and gives its request. It gives nil if the session has
// come to exist, or ctx has ended.
func (d *dial) takeTurn(ctx context.Context, from origin) *request {
	f, m := d.founding, d.mesh
	m.Lock()
	defer m.Unlock()
	for f.asking != nil && f.peer == nil && ctx.Err() == nil {
		asking := f.asking
		m.Unlock()
		select {
		case <-asking:
		case <-f.pending.Done():
		case <-ctx.Done():
		}
		m.Lock()
	}
	if f.peer != nil || ctx.Err() != nil {
		return nil
	}
	f.asking, f.origin = make(chan struct{}), from
	return &request{Mine: f.tag, Generation: m.nextTag(), NoShm: from.noShm, About: m.about()}
}

// endTurn takes the answer, with the lock held. It gives the peer that the new link is to join.
func (d *dial) endTurn(v verdict, err error, shared bool) (*Peer, error) {
	f, m := d.founding, d.mesh
	close(f.asking)
	f.asking = nil
	switch {
	case err != nil:
		return nil, err
	case v.Status != statusOK || v.Mine == 0:
		if v.Status == statusStale && f.peer == nil {
			f.tag = m.nextTag()
		}
		return nil, verdictError(v)
	case f.peer == nil && m.closing():
		return nil, ErrNodeClosed
	case f.peer == nil:
		m.newPeer(f.id, v.Mine, v.About, shared)
	case f.peer.remoteTag != v.Mine || f.peer.shared || shared:
		return nil, errAgain
	}
	f.peer.found(f.origin)
	return f.peer, nil
}

func (d *dial) foundTCP(ctx context.Context, c *call) (*Peer, error) {
	r := d.takeTurn(ctx, origin{at: c.to, serverName: c.serverName, connect: c.connect, noShm: d.noShm})
	if r == nil {
		return nil, errAgain
	}
	v, socket, err := c.ask(r)
	d.mesh.Lock()
	defer d.mesh.Unlock()
	d.founding.origin.exact = v.At == withoutZone(c.to)
	p, err := d.endTurn(v, err, false)
	if p != nil {
		p.attach(socket, r, true, c.ends)
	} else if socket != nil {
		d.mesh.discard(socket, true)
	}
	return p, err
}

// foundShm gives nothing, and no error, if shared memory cannot be had. Then d.noShm says why.
func (d *dial) foundShm(ctx context.Context, id wire.ID, serverName string) (*Peer, error) {
	m := d.mesh
	conn, err := m.shm.Dial(ctx, id, m.ringBytes())
	if err != nil {
		return nil, d.withoutShm(err)
	}
	defer conn.Release()
	unwatch := context.AfterFunc(ctx, func() { _ = conn.Close() })
	defer unwatch()
	d.note(shmName, errUnanswered)
	x, err := handshake.Dial(conn, &m.local, handshake.Call{Expect: id, ServerName: serverName})
	if ctx.Err() != nil {
		return nil, ctx.Err()
	} else if err != nil {
		return nil, d.withoutShm(tcp.Plain(err))
	}
	r := d.takeTurn(ctx, origin{serverName: serverName})
	if r == nil {
		return nil, errAgain
	}
	var segment shm.Segment
	v, err := ask(x, r)
	if err == nil && v.Status == statusOK {
		if err = context.Canceled; unwatch() {
			segment, err = conn.Detach()
		}
	}
	m.Lock()
	defer m.Unlock()
	p, err := d.endTurn(v, err, true)
	switch {
	case p != nil:
		d.note(shmName, nil)
		p.attachRing(segment)
	case segment != nil:
		segment.Close()
	case v.Status == statusNoShm:
		return nil, d.withoutShm(errors.New("at the peer, " + v.Reason))
	case ctx.Err() == nil:
		d.note(shmName, err)
	}
	return p, err
}

const (
	shmName         = "shared memory"
	peerIsElsewhere = "the peer is on another host, or in another network namespace"
)

// withoutShm records why shared memory failed. It gives nil if TCP is to be tried, which it is not
// if that would fail the same way, or if the peer's lobby may only have had no room.
func (d *dial) withoutShm(err error) error {
	if d.noShm = err.Error(); errors.Is(err, shm.ErrAbsent) {
		d.noShm = peerIsElsewhere // which is so if TCP finds it
	}
	if turnedOut(err) {
		if d.shmBreaks++; d.shmBreaks <= mostBreaks || !d.mesh.settings.TCP {
			err = &brokenError{err}
			d.note(shmName, err)
			return err
		}
	}
	d.note(shmName, err)
	// A certificate may be good for a TCP address that we have yet to try.
	if final(err) && (d.mesh.local.TLS == nil || !errors.Is(err, errs.ErrRejected)) {
		return err
	}
	return nil
}

// turnedOut reports whether the other end of a Unix socket hung up, or had a full queue.
func turnedOut(err error) bool {
	causes := []error{io.EOF, io.ErrUnexpectedEOF, syscall.ECONNRESET, syscall.EPIPE, syscall.EAGAIN}
	return !final(err) && slices.ContainsFunc(causes, func(cause error) bool { return errors.Is(err, cause) })
}

// ringBytes gives the first peers large rings, for speed, and the later ones small, for memory.
func (m *Mesh) ringBytes() int {
	m.Lock()
	defer m.Unlock()
	switch peers := len(m.peers) + len(m.foundings); {
	case peers <= 16:
		return 512 << 10
	case peers <= 64:
		return 256 << 10
	}
	return 64 << 10
}
