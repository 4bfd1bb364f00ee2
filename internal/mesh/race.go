package mesh

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sennit-go/sennit/internal/base/sys"
	"github.com/sennit-go/sennit/internal/errs"
	"github.com/sennit-go/sennit/internal/mesh/handshake"
)

const (
	// Each candidate starts when the one before has failed, or has had this long. With the most
	// candidates that an address can list, the last starts within half a second of the first.
	headStart = 15 * time.Millisecond
	// The first that connects has this much more, or a busy host would run a handshake on each.
	handshakeStart  = 250 * time.Millisecond
	connectPatience = 5 * time.Second
	mostBreaks      = 8 // handshakes that break off, before a dial that does not wait gives up
)

var (
	errEverywhere = errors.New("no address leads to it")

	// These stand for an attempt's outcome while it is under way.
	errConnecting = fmt.Errorf("%w", errNoAnswer)
	errUnanswered = errors.New("it connected, and has not answered the handshake")
)

// final reports whether trying again would be pointless, or would hide the cause.
func final(err error) bool { return errors.Is(err, errs.ErrRejected) || sys.OutOfDescriptors(err) }

// A race tries all of an address's candidates, and ends with the first that proves the node.
type race struct {
	dial     *dial
	ctx      context.Context
	end      context.CancelFunc
	runners  sync.WaitGroup
	greeting atomic.Int32 // handshakes under way

	mu     sync.Mutex
	winner *tcpOutgoing
	fatal  error
}

func (d *dial) race(ctx context.Context) (*tcpOutgoing, error) {
	r := &race{dial: d}
	r.ctx, r.end = context.WithCancel(ctx)
	defer r.end()
	extended := false
	for _, candidate := range d.addr.Candidates {
		waiting, failed := context.WithCancel(r.ctx)
		r.runners.Go(func() { r.runCandidate(candidate, failed) })
		if d.mesh.network.Sleep(waiting, headStart) && !extended && r.greeting.Load() > 0 {
			extended = true
			d.mesh.network.Sleep(waiting, handshakeStart)
		}
		if r.ctx.Err() != nil {
			break
		}
	}
	r.runners.Wait()
	switch {
	case r.winner != nil:
		return r.winner, nil
	case r.fatal != nil:
		return nil, r.fatal
	case ctx.Err() != nil:
		return nil, ctx.Err()
	}
	return nil, errEverywhere
}

func (r *race) runCandidate(candidate string, failed func()) {
	defer failed()
	m := r.dial.mesh
	for failures := 1; ; failures++ {
		places, err := m.places(r.ctx, candidate)
		if err == nil {
			r.dial.forget(candidate)
			var each sync.WaitGroup
			for _, to := range places {
				each.Go(func() { r.runPlace(to, candidate, failed) })
			}
			each.Wait()
			return
		}
		// A name may start to resolve when its host starts.
		r.dial.note(candidate, err)
		failed()
		if r.dial.once || !m.network.Sleep(r.ctx, backoff(100*time.Millisecond, failures, time.Second)) {
			return
		}
	}
}

func (r *race) runPlace(to netip.AddrPort, candidate string, failed func()) {
	for failures := 1; ; failures++ {
		err := r.try(to, candidate)
		if handshake.RestsOnHello(err) { // it stands unless a second hello says otherwise
			if again := r.try(to, candidate); again == nil || final(again) {
				err = again
			}
		}
		if err == nil || r.ctx.Err() != nil {
			return
		}
		r.dial.note(to.String(), err)
		failed()
		var wrong *handshake.WrongNodeError
		var broken *brokenError
		switch {
		case errors.As(err, new(x509.HostnameError)): // the certificate may name another candidate
			return
		case final(err):
			r.finish(nil, err)
			return
		case errors.As(err, &wrong) || errors.Is(err, handshake.ErrNotSennit) || errors.Is(err, errExcluded):
			return
		case r.dial.once && (!errors.As(err, &broken) || failures >= mostBreaks):
			return
		}
		if !r.dial.mesh.network.Sleep(r.ctx, backoff(2*time.Millisecond, failures, 200*time.Millisecond)) {
			return
		}
	}
}

func (r *race) try(to netip.AddrPort, candidate string) error {
	d := r.dial
	d.noteIfNew(to.String(), errConnecting)
	c, err := d.mesh.connect(r.ctx, to, connectPatience)
	if err != nil {
		return err
	}
	d.note(to.String(), errUnanswered)
	r.greeting.Add(1)
	defer r.greeting.Add(-1)
	if err = c.greet(handshake.Target{Expect: d.addr.ID, ServerName: serverName(candidate)}); err == nil {
		c.serverName = serverName(candidate)
		d.note(to.String(), nil)
		if c.unwatch() && r.finish(c, nil) {
			return nil
		}
	}
	c.hangUp()
	return err
}

// finish ends the race, and reports whether this was the first to.
func (r *race) finish(winner *tcpOutgoing, fatal error) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.winner != nil || r.fatal != nil {
		return false
	}
	r.winner, r.fatal = winner, fatal
	r.end()
	return true
}

// attempts is what came of each address that a dial has tried, in the order first tried.
type attempts struct {
	mu   sync.Mutex
	list []errs.Attempt
}

func (a *attempts) note(addr string, err error)      { a.put(addr, err, true) }
func (a *attempts) noteIfNew(addr string, err error) { a.put(addr, err, false) }

func (a *attempts) put(addr string, err error, replace bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if at := slices.IndexFunc(a.list, func(each errs.Attempt) bool { return each.Addr == addr }); at < 0 {
		a.list = append(a.list, errs.Attempt{Addr: addr, Err: err})
	} else if replace {
		a.list[at].Err = err
	}
}

// settled gives the attempts of a dial that has succeeded, without those that were only cut short by
// another link, as when dials cross. An address that stayed silent while a later one answered is kept.
func (a *attempts) settled() []errs.Attempt {
	won := -1
	for i, each := range a.list {
		if each.Err == nil {
			won = i
		}
	}
	var kept []errs.Attempt
	for i, each := range a.list {
		if each.Err != errUnanswered && each.Err != errAgain && (each.Err != errConnecting || i < won) {
			kept = append(kept, each)
		}
	}
	return kept
}

// forget drops the failure to resolve a name that now resolves.
func (a *attempts) forget(name string) {
	if _, err := netip.ParseAddrPort(name); err != nil {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.list = slices.DeleteFunc(a.list, func(each errs.Attempt) bool { return each.Addr == name })
	}
}
