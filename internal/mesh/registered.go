package mesh

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"

	"github.com/sennit-go/sennit/internal/links/tcp"
	"github.com/sennit-go/sennit/internal/progress"
	"github.com/sennit-go/sennit/link"
)

// Registered links. The acceptor chooses one when it makes the session, and never changes its mind. The
// dialler makes its side of the session only on reading that choice, so the two cannot disagree.

// An endpoint is this node's end of a registered link, until it is opened or discarded.
type endpoint struct {
	end           link.Endpoint // nil from then on
	name          string
	local, remote []byte // the offer and the answer, or the other way round
}

// newEndpoint takes the results of a connector. It gives nil if they are of no use.
func (m *Mesh) newEndpoint(name string, end link.Endpoint, text []byte, err error) *endpoint {
	switch {
	case err != nil:
		m.log.Info("a link declined", "link", name, "error", err)
	case len(text) > link.MaxOfferBytes:
		m.log.Error("a link's offer or answer is too long", "link", name, "bytes", len(text), "most", link.MaxOfferBytes)
		m.Lock()
		defer m.Unlock()
		end.Discard()
	default:
		return &endpoint{end: end, name: name, local: text}
	}
	return nil
}

func (e *endpoint) discard() {
	if e != nil && e.end != nil {
		e.end.Discard()
		e.end = nil
	}
}

type offers []*endpoint

// makeOffers must be called without the lock.
func (m *Mesh) makeOffers(ctx context.Context) (made offers) {
	for _, l := range m.settings.Links {
		end, text, err := l.Offer(ctx)
		if e := m.newEndpoint(l.Name, end, text, err); e != nil {
			made = append(made, e)
		}
	}
	return made
}

func (o offers) texts() map[string][]byte {
	if len(o) == 0 {
		return nil
	}
	texts := map[string][]byte{}
	for _, e := range o {
		texts[e.name] = e.local
	}
	return texts
}

func (o *offers) discard() {
	for _, e := range *o {
		e.discard()
	}
	*o = nil
}

// take removes the offer that has been answered. It gives nil if there is no answer.
func (o *offers) take(answers map[string][]byte) (*endpoint, error) {
	if len(answers) == 0 {
		return nil, nil
	}
	for i, e := range *o {
		if answer, found := answers[e.name]; found && len(answers) == 1 && len(answer) <= link.MaxOfferBytes {
			*o, e.remote = slices.Delete(*o, i, i+1), answer
			return e, nil
		}
	}
	return nil, errors.New("its answer fits none of the links that were offered")
}

// answerOffers gives the first of this node's links that takes up an offer, or nil. Call it without the lock.
func (m *Mesh) answerOffers(v *backlogEntry, offered map[string][]byte) *endpoint {
	ctx, stop := context.WithCancel(m.open)
	defer stop()
	m.Lock()
	v.stop = stop
	evicted := v.list == nil
	m.Unlock()
	if evicted {
		return nil
	}
	for _, l := range m.settings.Links {
		if offer, found := offered[l.Name]; found && len(offer) <= link.MaxOfferBytes {
			end, text, err := l.Answer(ctx, offer)
			if e := m.newEndpoint(l.Name, end, text, err); e != nil {
				e.remote = offer
				return e
			}
		}
	}
	return nil
}

// open gives a session that was made over TCP its channel: the chosen link, or with none, TCP itself.
func (p *Peer) open(chosen *endpoint, told about) (err error) {
	if chosen == nil {
		p.attachTCP(told)
		return nil
	}
	l, end := &registeredLink{peer: p, name: chosen.name, answer: chosen.local}, chosen.end
	l.slot, chosen.end = p.mesh.Engine.Add(l), nil
	if l.Conn, err = end.Open(chosen.remote, p.Session.Port(), host{l.slot, l.closed}); err != nil {
		l.slot.Remove(func() {})
		l.slot = nil
		return fmt.Errorf("opening the %s link: %w", l.name, err)
	}
	p.tcp.channel = tcp.NewChannel(noFrames{p.Session.Port()}, p.mesh.tcpShared)
	p.Session.Attach(l.Conn)
	p.registered, p.Hint = l, l.slot
	l.slot.Heat()
	return nil
}

// openAsAcceptor can still fall back on TCP, as the verdict has yet to be sent.
func (p *Peer) openAsAcceptor(chosen *endpoint, told about) {
	if err := p.open(chosen, told); err != nil {
		p.mesh.log.Warn("using TCP", "peer", p.ID, "error", err)
		p.attachTCP(told)
	}
}

// noFrames is the session as the TCP sockets beside a registered link see it. They write nothing, as
// the session never flushes their channel.
type noFrames struct{ link.Session }

var errFrameOverTCP = errors.New("it sent a frame over TCP, and not over the link that was agreed")

func (noFrames) Transfers() link.Transfers { return link.Transfers{} }

func (s noFrames) Deliver([]byte) bool {
	s.Fail(errFrameOverTCP)
	return false
}

func (s noFrames) Sink(link.Range) *link.Buffer {
	s.Fail(errFrameOverTCP)
	return nil
}

// A registeredLink joins a registered link's connection to the engine.
type registeredLink struct {
	link.Conn
	peer   *Peer
	name   string
	answer []byte
	slot   *progress.Slot // nil once it is out of use
	err    error          // why it broke
}

func (l *registeredLink) working() bool { return l != nil && l.slot != nil }

func (l *registeredLink) Woken() {}

// Watch arms the link, as a spinner cannot look into it. The wake-up then ends the spin.
func (l *registeredLink) Watch(w *progress.Watch) {
	if l.Arm() {
		w.Goroutines(nil)
	} else {
		w.Ready()
	}
}

func (l *registeredLink) closed(err error) {
	if !l.working() {
		return
	}
	l.slot.Remove(func() {})
	l.slot, l.peer.Hint = nil, nil
	if !l.peer.Session.Gone() {
		l.err = fmt.Errorf("the %s link broke: %w", l.name, cmp.Or(err, net.ErrClosed))
		l.peer.mesh.running.Go(l.afterBreak)
	}
}

// afterBreak loses the peer. An exit breaks the link too, so it first looks a few times for evidence of one.
func (l *registeredLink) afterBreak() {
	p := l.peer
	p.lookAfterBreak(func() (again bool) {
		p.tcp.readExits()
		p.checkExit()
		return true
	})
	p.mesh.Lock()
	defer p.mesh.Unlock()
	p.lose(l.err)
}
