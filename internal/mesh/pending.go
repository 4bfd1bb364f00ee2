package mesh

import (
	"context"
	"errors"
	"net/netip"
	"time"

	"github.com/sennit-go/sennit/internal/wire"
)

// A pendingSession is a session that this node's dials are asking for. They share one session number,
// and ask one at a time, so however dials cross or repeat, the two nodes end up with one session.
type pendingSession struct {
	id      wire.ID
	number  uint64
	holders int
	asking  chan struct{} // closed when the request in flight has its answer; nil if there is none
	origin  origin
	offers  offers          // the same for every request with this number, as any of them may have been answered
	peer    *Peer           // once the session exists, whoever dialled
	waiting context.Context // ends then
	settle  context.CancelFunc
}

// origin is how the initiator of a session first reached its peer.
type origin struct {
	transport  transport
	at         netip.AddrPort
	exact      bool // at is the peer's own address
	serverName string
	connect    time.Duration
	noShm      string
}

// joinPending gives the peer if there is one. Otherwise it joins, or starts, its pending session.
func (d *dial) joinPending(ctx context.Context, id wire.ID) (*Peer, error) {
	m := d.mesh
	if d.pending != nil && d.pending.id == id {
		return d.established(), nil
	}
	d.leavePending()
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
		m.Lock()
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
	}
	if m.closing() {
		return nil, ErrNodeClosed
	}
	if id == m.local.ID {
		p := m.newPeer(id, 0, about{}, overShm)
		p.attachLoop()
		return p, nil
	}
	if m.pending[id] == nil {
		f := &pendingSession{id: id, number: m.nextNumber()}
		f.waiting, f.settle = context.WithCancel(context.Background())
		m.pending[id] = f
	}
	d.pending = m.pending[id]
	d.pending.holders++
	return nil, nil
}

func (m *Mesh) nextNumber() uint64 {
	m.numbers++
	return m.numbers
}

func (d *dial) leavePending() {
	f, m := d.pending, d.mesh
	if f == nil {
		return
	}
	m.Lock()
	defer m.Unlock()
	f.holders--
	if f.holders == 0 && f.peer == nil {
		m.endPending(f)
	}
	d.pending = nil
}

func (d *dial) established() *Peer {
	if d.pending == nil {
		return nil
	}
	d.mesh.Lock()
	defer d.mesh.Unlock()
	return d.pending.peer
}

// untilEstablished gives a context that also ends when the session exists.
func (d *dial) untilEstablished(ctx context.Context) (context.Context, func()) {
	if d.pending == nil {
		return ctx, func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	unwatch := context.AfterFunc(d.pending.waiting, cancel)
	return ctx, func() {
		unwatch()
		cancel()
	}
}

// takeTurn waits until this dial may ask, and gives its request. It gives nil if the session has
// come to exist, or ctx has ended.
func (d *dial) takeTurn(ctx context.Context, from origin) *request {
	f, m := d.pending, d.mesh
	var fresh offers
	if from.transport == overTCP {
		fresh = m.makeOffers(ctx)
		m.openRDMA()
	}
	m.Lock()
	defer m.Unlock()
	defer fresh.discard()
	for f.asking != nil && f.peer == nil && ctx.Err() == nil {
		asking := f.asking
		m.Unlock()
		select {
		case <-asking:
		case <-f.waiting.Done():
		case <-ctx.Done():
		}
		m.Lock()
	}
	if f.peer != nil || ctx.Err() != nil {
		return nil
	}
	f.asking, f.origin = make(chan struct{}), from
	if f.offers == nil {
		f.offers, fresh = fresh, nil
	}
	r := &request{Mine: f.number, Generation: m.nextNumber(), NoShm: from.noShm, About: m.about()}
	if from.transport == overTCP {
		r.About.Links, r.About.RDMA = f.offers.texts(), m.offerRDMA()
	}
	return r
}

// endTurn takes the answer, with the lock held. It gives the peer that the new link is to join.
func (d *dial) endTurn(v verdict, err error) (*Peer, error) {
	f, m := d.pending, d.mesh
	close(f.asking)
	f.asking, f.origin.exact = nil, v.At == withoutZone(f.origin.at)
	switch p := f.peer; {
	case err != nil:
		return nil, err
	case v.Status != statusOK || v.Mine == 0:
		if v.Status == statusStale && p == nil {
			f.number = m.nextNumber()
			f.offers.discard() // the session that had the old number may have used them
		}
		return nil, verdictError(v)
	case p == nil && m.closing():
		return nil, ErrNodeClosed
	case p == nil:
		m.establish(f, v.Mine, v.About, f.origin.transport)
	case p.remoteNumber != v.Mine || p.tcp == nil || f.origin.transport == overShm:
		return nil, errAgain
	case !p.initiator && (p.registered != nil || len(v.About.Links) > 0):
		// Each node has granted the other's request, and discarded its own offers. Start afresh.
		p.lose(errors.New("the two nodes' dials crossed"))
		return nil, errAgain
	default:
		p.setInitiator(f.origin)
	}
	return f.peer, nil
}

// establish starts the session that the peer has granted.
func (m *Mesh) establish(f *pendingSession, remoteNumber uint64, told about, over transport) {
	chosen, err := f.offers.take(told.Links)
	p := m.newPeer(f.id, remoteNumber, told, over)
	p.setInitiator(f.origin)
	if err == nil && over == overTCP {
		err = p.open(chosen, told)
	}
	chosen.discard() // unless it has been opened
	if err != nil {
		p.lose(err)
	}
}

// endPending is for when the session exists, or no dial wants it any more.
func (m *Mesh) endPending(f *pendingSession) {
	delete(m.pending, f.id)
	f.offers.discard()
	f.settle()
}

// request asks for the session over a connection. It gives the peer, if the connection has joined it.
func (d *dial) request(ctx context.Context, out outgoing, from origin) (*Peer, verdict, error) {
	r := d.takeTurn(ctx, from)
	if r == nil {
		return nil, verdict{}, errAgain
	}
	v, err := out.ask(r)
	d.mesh.Lock()
	defer d.mesh.Unlock()
	p, err := d.endTurn(v, err)
	if p != nil {
		out.join(p, r)
	} else {
		out.discard()
	}
	return p, v, err
}
