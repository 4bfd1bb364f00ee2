package mesh

import (
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"syscall"

	"github.com/sennit-go/sennit/internal/base/sys"
	"github.com/sennit-go/sennit/internal/errs"
	"github.com/sennit-go/sennit/internal/links/shm"
	"github.com/sennit-go/sennit/internal/mesh/handshake"
	"github.com/sennit-go/sennit/internal/wire"
)

type shmListener struct{ shm.Listener }

func (l shmListener) accept() (incoming, error) {
	conn, err := l.Accept()
	return shmIncoming{conn}, err
}

type shmIncoming struct{ shm shm.Conn }

func (in shmIncoming) conn() net.Conn { return in.shm }
func (in shmIncoming) begin() error   { return in.shm.Receive() }
func (in shmIncoming) release()       { in.shm.Release() }

func (in shmIncoming) check(_ *Mesh, _ *handshake.Exchange, r *request) (ends, *verdict) {
	if r.Yours != 0 || r.Kind != kindData {
		return ends{}, &verdict{Status: statusRejected, Reason: "shared memory cannot join a session"}
	}
	if err := in.shm.Map(); err != nil {
		return ends{}, &verdict{Status: statusNoShm, Reason: err.Error()}
	}
	return ends{}, nil
}

func (in shmIncoming) join(p *Peer, _ *handshake.Exchange, _ *request, _ ends) {
	segment, err := in.shm.Detach()
	p.mesh.Lock()
	defer p.mesh.Unlock()
	if err != nil {
		p.mesh.log.Error("cannot keep a connection", "peer", p.ID, "error", err)
		p.lose(err)
		return
	}
	p.attachRing(segment)
}

type shmOutgoing struct {
	conn    shm.Conn
	x       *handshake.Exchange
	unwatch func() bool // stops the dial's context from closing conn, and reports false if it has
	segment shm.Segment // once granted
}

func (out *shmOutgoing) ask(r *request) (verdict, error) {
	v, err := ask(out.x, r)
	if err != nil || v.Status != statusOK {
		return v, err
	}
	if !out.unwatch() {
		return v, context.Canceled
	}
	out.segment, err = out.conn.Detach()
	return v, err
}

func (out *shmOutgoing) join(p *Peer, _ *request) { p.attachRing(out.segment) }

func (out *shmOutgoing) discard() {
	if out.segment != nil {
		out.segment.Close()
	}
}

// tryShm gives nothing, and no error, if shared memory cannot be had. Then d.noShm says why.
func (d *dial) tryShm(ctx context.Context, id wire.ID, serverName string) (*Peer, error) {
	m := d.mesh
	conn, err := m.shm.Dial(ctx, id, m.ringBytes())
	if err != nil {
		return nil, d.withoutShm(err)
	}
	defer conn.Release()
	out := &shmOutgoing{conn: conn, unwatch: context.AfterFunc(ctx, func() { _ = conn.Close() })}
	defer out.unwatch()
	d.note(shmName, errUnanswered)
	out.x, err = handshake.Dial(conn, &m.local, handshake.Target{Expect: id, ServerName: serverName})
	if ctx.Err() != nil {
		return nil, ctx.Err()
	} else if err != nil {
		return nil, d.withoutShm(sys.Plain(err))
	}
	p, v, err := d.request(ctx, out, origin{transport: overShm, serverName: serverName})
	if v.Status == statusNoShm {
		return nil, d.withoutShm(errors.New("at the peer, " + v.Reason))
	}
	if p != nil || ctx.Err() == nil {
		d.note(shmName, err)
	}
	return p, err
}

const (
	shmName         = "shared memory"
	peerIsElsewhere = "the peer is on another host, or in another network namespace"
)

// withoutShm records why shared memory failed. It gives nil if TCP is to be tried, which it is not
// if that would fail the same way, or if the peer's backlog may only have had no room.
func (d *dial) withoutShm(err error) error {
	if d.noShm = err.Error(); errors.Is(err, shm.ErrAbsent) {
		d.noShm = peerIsElsewhere // which is so if TCP finds it
	}
	if wasEvicted(err) {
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

// wasEvicted reports whether the other end of a Unix socket hung up, or had a full queue.
func wasEvicted(err error) bool {
	causes := []error{io.EOF, io.ErrUnexpectedEOF, syscall.ECONNRESET, syscall.EPIPE, syscall.EAGAIN}
	return !final(err) && slices.ContainsFunc(causes, func(cause error) bool { return errors.Is(err, cause) })
}

// UseSmallRings is for a node whose links carry little. Large rings take most of the time of a dial.
func (m *Mesh) UseSmallRings() {
	m.Lock()
	defer m.Unlock()
	m.smallRings = true
}

// ringBytes gives the first peers large rings, for speed, and the later ones small, for memory.
func (m *Mesh) ringBytes() int {
	m.Lock()
	defer m.Unlock()
	switch peers := len(m.peers) + len(m.pending); {
	case m.smallRings:
	case peers <= 16:
		return 512 << 10
	case peers <= 64:
		return 256 << 10
	}
	return 64 << 10
}
