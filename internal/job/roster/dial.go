package roster

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/base/await"
	"github.com/sennit-go/sennit/internal/job/joberr"
)

const (
	// RedialAfter is the pause between two attempts of a dial.
	RedialAfter = 100 * time.Millisecond
	// An attempt that took longer than longestAttempt shows that this process was paused.
	longestAttempt = 6 * time.Second
)

// A Dial goes on in the background, whatever becomes of the callers that wait for it.
type Dial struct {
	Done     chan struct{}
	Retrying chan struct{} // closed when its first attempt has failed
	cancel   context.CancelFunc
	err      error
}

// Connect gives the member's peer, and dials if there is none yet.
func (m *Member) Connect(ctx context.Context) (*sennit.Peer, error) {
	if p := m.Peer(); p != nil {
		return p, nil
	}
	m.roster.Lock()
	d, gone := m.StartDial(), m.givenUp
	m.roster.Unlock()
	if d == nil {
		return m.Peer(), gone
	}
	if _, done := await.Receive(ctx, d.Done, nil); !done {
		return nil, ctx.Err()
	} else if d.err != nil {
		return nil, d.err
	}
	return m.Peer(), nil
}

// Dialling gives the dial that is under way, or nil.
func (m *Member) Dialling() *Dial { return m.dial }

// StartDial gives the member's dial, which it starts if need be. It gives nil if the member has a
// peer or has been given up.
func (m *Member) StartDial() *Dial {
	if m.dial != nil || m.Adopt() || m.GivenUp() {
		return m.dial
	}
	r, d := m.roster, &Dial{Done: make(chan struct{}), Retrying: make(chan struct{})}
	if !r.observer.MayDial() {
		d.err = joberr.ErrLeft
		close(d.Done)
		return d
	}
	ctx, cancel := context.WithCancel(r.Running)
	m.dial, d.cancel = d, cancel
	r.observer.Unconfirmed(m)
	r.Background.Go(func() {
		defer cancel()
		p, err := m.reach(ctx)
		r.Lock()
		defer r.Unlock()
		switch {
		case m.dial != d || m.Adopt():
		case p != nil: // the peer had ended before the node could list it
			m.setPeer(p)
		case joberr.IsDeparture(err):
			m.GiveUp(err)
		default: // the fault is in this process, and may pass
			m.endDial(err)
			m.standIn, m.unreachable = nil, time.Time{}
		}
	})
	return d
}

func (m *Member) endDial(err error) {
	if err != nil {
		m.roster.Inner().EndStandIn(m.ID, err)
	}
	if d := m.dial; d != nil {
		m.dial, d.err = nil, err
		if err != nil {
			d.cancel()
		}
		close(d.Done)
	}
}

// reach makes a dial's attempts. A firewall can refuse just as a closed port does, so a refusal proves
// nothing. Failures are waited out for LostAfter, as the silence of a connected peer is.
func (m *Member) reach(ctx context.Context) (*sennit.Peer, error) {
	n := m.roster.Node
	for unreachable := time.Duration(0); ; {
		began := time.Now()
		p, err := n.TryDial(ctx, m.Addr)
		if p == nil { // it may have dialled, sent and left meanwhile
			p = n.Peer(m.ID)
		}
		var failed *sennit.DialError
		switch {
		case p != nil:
			return p, nil
		case ctx.Err() != nil || errors.Is(err, sennit.ErrClosed):
			return nil, joberr.ErrLeft
		case errors.Is(err, sennit.ErrPeerClosed): // it is in Leave, which waits for some other rank
			return nil, &sennit.ClosedError{Peer: m.ID}
		case m.CheckProcess():
			return nil, errors.New("its process has ended") // GiveUp has ended the dial already
		case !errors.As(err, &failed) || errors.Is(err, sennit.ErrRejected) || errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE):
			return nil, err
		case unreachable >= n.LostAfter():
			return nil, &sennit.LostError{Peer: m.ID, Cause: fmt.Errorf("it has not answered for %v (SENNIT_LOST_AFTER): %s", n.LostAfter(), err.Error())}
		case !m.retry(failed.Refused):
			return nil, &sennit.LostError{Peer: m.ID, Cause: fmt.Errorf("it refused this rank, which is leaving: %s", err.Error())}
		}
		select {
		case <-time.After(RedialAfter):
		case <-ctx.Done():
		}
		unreachable += min(time.Since(began), longestAttempt)
	}
}

// retry records a failed attempt, and reports whether to make another.
func (m *Member) retry(refused bool) bool {
	m.roster.Lock()
	defer m.roster.Unlock()
	if m.unreachable.IsZero() && m.dial != nil {
		m.unreachable = time.Now()
		close(m.dial.Retrying)
	}
	return !refused || m.roster.observer.MayRedial(m)
}

// Probe reports whether the member has a working peer, after one attempt to connect if it had none.
// A failure does not count against the member. The attempt goes on after ctx has ended, since one that
// is cut short can cost the other side its connection.
func (m *Member) Probe(ctx context.Context) bool {
	r := m.roster
	r.Lock()
	if !m.Adopt() && !m.GivenUp() && m.probe == nil {
		m.probe = make(chan struct{})
		r.Background.Go(func() {
			_, _ = r.Node.TryDial(r.Running, m.Addr) // Adopt finds the peer
			r.Lock()
			defer r.Unlock()
			m.Adopt()
			close(m.probe)
			m.probe = nil
		})
	}
	probe := m.probe
	r.Unlock()
	if m.Peer() == nil && probe != nil {
		select {
		case <-probe:
		case <-ctx.Done():
		}
	}
	return m.Peer() != nil && m.Peer().Err() == nil
}
