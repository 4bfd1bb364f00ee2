package mesh

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/sennit-go/sennit/internal/base/safe"
	"github.com/sennit-go/sennit/internal/errs"
	"github.com/sennit-go/sennit/internal/mesh/handshake"
	"github.com/sennit-go/sennit/internal/wire"
	"github.com/sennit-go/sennit/internal/wire/address"
)

var (
	errDialOnly = errors.New("that node does not listen, and has not dialled this one")
	errLeaving  = fmt.Errorf("%w: the node is closing", errs.ErrPeerClosed)
	errAgain    = errors.New("another dial is under way")
)

// A dial is one call of Dial.
type dial struct {
	attempts
	mesh      *Mesh
	addr      address.Address
	once      bool
	pending   *pendingSession
	noShm     string
	shmBreaks int
}

// Dial connects to the node at text. If once is set, it does not wait for somebody to listen there.
func (m *Mesh) Dial(ctx context.Context, text string, once bool) (*Peer, error) {
	addr, err := address.Parse(text)
	if err != nil {
		return nil, &errs.DialError{Addr: text, Cause: err}
	}
	m.Lock()
	closing := m.closing()
	if !closing {
		m.running.Add(1)
		defer m.running.Done()
	}
	m.Unlock()
	if closing {
		return nil, &errs.DialError{Addr: text, Cause: ErrNodeClosed}
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(m.open, cancel)()

	d := &dial{mesh: m, addr: addr, once: once}
	for {
		p, err := d.run(ctx)
		d.leavePending()
		if err != nil {
			if m.closing() {
				err = ErrNodeClosed
			}
			failures := slices.DeleteFunc(d.list, func(a errs.Attempt) bool { return a.Err == nil })
			return nil, &errs.DialError{Addr: text, Tried: failures, Cause: err, Refused: allRefused(failures)}
		}
		if p.finishDial(ctx, d.settled()) {
			return p, nil
		}
	}
}

func allRefused(failures []errs.Attempt) (refused bool) {
	for _, each := range failures {
		var wrong *handshake.WrongNodeError
		switch {
		case errors.Is(each.Err, syscall.ECONNREFUSED) || errors.Is(each.Err, handshake.ErrNotSennit) || errors.As(each.Err, &wrong):
			refused = true
		case each.Addr != shmName && !errors.Is(each.Err, errExcluded):
			return false
		}
	}
	return refused
}

func (d *dial) run(ctx context.Context) (*Peer, error) {
	for failures := 1; ctx.Err() == nil; failures++ {
		p, err := d.try(ctx)
		hopeless := final(err) || errors.Is(err, errEverywhere) || errors.Is(err, errDialOnly) ||
			d.once && (errors.Is(err, errLeaving) || failures > mostBreaks && !errors.Is(err, errAgain))
		if p != nil {
			return p, nil
		}
		if !hopeless {
			waiting, stop := d.untilEstablished(ctx)
			d.mesh.network.Sleep(waiting, backoff(time.Millisecond, failures, 200*time.Millisecond))
			stop()
		}
		if p := d.established(); p != nil {
			return p, nil
		} else if hopeless {
			return nil, err
		}
	}
	return nil, ctx.Err()
}

// try makes one attempt: at a peer that is there already, then shared memory, then TCP.
func (d *dial) try(ctx context.Context) (*Peer, error) {
	if d.addr.ID != (wire.ID{}) {
		if p, err := d.tryNear(ctx, d.addr.ID, true, d.firstName()); p != nil || err != nil {
			return p, err
		}
	}
	racing, stop := d.untilEstablished(ctx)
	c, err := d.race(racing)
	stop()
	if err != nil {
		return nil, err
	}
	c.watch(ctx)
	defer c.hangUp()
	if d.addr.ID == (wire.ID{}) {
		if p, err := d.tryNear(ctx, c.x.Peer, c.x.PeerShm, c.serverName); p != nil || err != nil {
			return p, err
		}
	} else if !c.x.PeerShm && d.mesh.noShm == "" {
		d.noShm = peerHasNoShm
	}
	p, _, err := d.request(ctx, c, origin{transport: overTCP, at: c.to, serverName: c.serverName, connect: c.connect, noShm: d.noShm})
	if err != nil && ctx.Err() == nil {
		d.note(c.to.String(), err)
	}
	return p, err
}

const peerHasNoShm = "the peer accepts no shared memory (see SENNIT_TRANSPORTS)"

// tryNear looks for the node without TCP. It gives nothing, and no error, if TCP is to be tried.
func (d *dial) tryNear(ctx context.Context, id wire.ID, offersShm bool, serverName string) (*Peer, error) {
	m := d.mesh
	if p, err := d.joinPending(ctx, id); p != nil || err != nil {
		return p, err
	}
	if len(d.addr.Candidates) == 0 {
		return nil, errDialOnly
	}
	if d.noShm = m.noShm; d.noShm == "" && !offersShm {
		d.noShm = peerHasNoShm
	}
	if d.noShm == "" {
		if p, err := d.tryShm(ctx, id, serverName); p != nil || err != nil {
			return p, err
		}
	}
	switch {
	case m.settings.TCP:
		return nil, nil
	case d.once && d.addr.ID == id && d.absent(ctx):
		return nil, errEverywhere
	case ctx.Err() != nil:
		return nil, ctx.Err()
	}
	return nil, handshake.Reject("SENNIT_TRANSPORTS allows only shm, but %s", d.noShm)
}

// absent reports whether the node answers at none of its address's places. To shared memory alone,
// a node that has exited looks like one on another host.
func (d *dial) absent(ctx context.Context) bool {
	c, err := d.race(ctx)
	if c != nil {
		c.hangUp()
	}
	return errors.Is(err, errEverywhere)
}

// firstName gives the name to expect in a certificate when no TCP address is involved.
func (d *dial) firstName() string {
	if len(d.addr.Candidates) == 0 {
		return ""
	}
	return serverName(d.addr.Candidates[0])
}

func serverName(candidate string) string {
	host, _, _ := address.Split(candidate) // it was checked when it was parsed
	if host == "" {
		return "localhost"
	}
	return host
}

// finishDial completes a peer's first Dial. It waits for what the caller would otherwise race with:
// the probe, RDMA, and the peer's first credit. Then it lets the other side's Accept have the peer.
//
// A session that the other node initiated may be the remains of a dial that it cancelled before the
// verdict came. finishDial reports false if that node has not shown that it has the session.
func (p *Peer) finishDial(ctx context.Context, tried []errs.Attempt) bool {
	m := p.mesh
	m.Lock()
	first := !p.dialed && !p.published
	if p.tried == nil {
		p.tried = tried
	}
	m.Unlock()
	if first && p.tcp != nil {
		select {
		case <-p.tcp.probed:
		case <-p.done:
		case <-ctx.Done():
		}
	}
	if first && p.rdma != nil {
		select {
		case <-p.rdma.Tried():
		case <-p.done:
		case <-ctx.Done():
		}
	}
	m.Lock()
	defer m.Unlock()
	if first {
		op := p.Session.StartPing()
		m.Await(ctx, op)
		answered := op.Done() && !errors.Is(op.Err, errs.ErrPeerLost)
		m.Core.Abandon(op, nil) // whatever else became of the peer, its next operation will say
		m.Core.Free(op)
		if !answered && !p.initiator && !p.published {
			return false
		}
	}
	if !p.dialed {
		p.dialed = true
		p.Session.SayDialed()
	}
	p.publishArrival()
	return true
}

func verdictError(v verdict) error {
	switch v.Status {
	case statusCrossed, statusStale:
		return errAgain
	case statusLeaving:
		return errLeaving
	case statusRejected:
		return handshake.Reject("%s", v.Reason)
	}
	return fmt.Errorf("it answered %q: %s", safe.Clip(v.Status, mostTextBytes), v.Reason)
}
