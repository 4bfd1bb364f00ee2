package proto

import (
	"errors"
	"fmt"

	"github.com/sennit-go/sennit/internal/errs"
	"github.com/sennit-go/sennit/internal/links/shm/ring"
	"github.com/sennit-go/sennit/internal/wire"
	"github.com/sennit-go/sennit/link"
)

// Port is a session as its channel sees it. It implements [link.Session].
type Port Session

// Port gives what a channel for this session is made with.
func (s *Session) Port() *Port { return (*Port)(s) }

// Attach gives the session its channel, which it keeps until it has gone. Call it once, before any send.
func (s *Session) Attach(channel link.Channel) {
	can, out := channel.Capabilities(), &s.out
	out.channel, out.queue, out.resends = channel, can.Queue, can.Resends
	out.eagerLimit = min(out.eagerLimit, can.MaxPayloadBytes)
	if fast, ok := channel.(interface{ Rings() *ring.Pair }); ok {
		out.rings = fast.Rings()
	}
	out.lender, _ = channel.(lender)
	s.touch()
}

// input counts what has come from the peer.
type input struct {
	seq        uint64 // of the last frame
	eager      uint64 // Eager frames
	begun      begun
	replyBytes int // of the frames that this end still keeps, at most, that the peer's frames called for
}

func (p *Port) Deliver(frame []byte) (more bool) {
	s := (*Session)(p)
	s.core.satisfied = false
	var h wire.Header
	payload, err := h.ParseFrame(frame)
	if err == nil {
		err = s.onFrame(&h, payload)
	}
	if err != nil {
		p.Fail(err)
	}
	return !s.core.satisfied && !s.Gone()
}

func (p *Port) Fail(cause error) {
	lost := &errs.LostError{Peer: p.peer, Cause: fmt.Errorf("protocol violation: %w", cause)}
	(*Session)(p).endAndTell(lost, wire.Aborted|wire.Breach)
}

func (p *Port) Received() (frames, messages uint64) { return p.in.seq, p.in.eager }
func (p *Port) Schedule()                           { (*Session)(p).touch() }
func (p *Port) Flush() bool                         { return p.core.Dirty() && p.core.Flush() }
func (p *Port) RequestAck()                         { (*Session)(p).requestAck() }

func (p *Port) Account(bytes int) (room int) {
	p.out.memory += bytes
	p.core.frameBytes += bytes
	return p.core.budget/8 - p.core.frameBytes
}

// onFrame handles any frame but Data. An error is the peer's violation of the protocol.
func (s *Session) onFrame(h *wire.Header, payload []byte) error {
	switch {
	case h.Kind == wire.Ack:
		return s.onAck(h)
	case h.Kind == wire.End:
		return s.onEnd(h)
	case h.Kind == wire.Data:
		return errors.New("it sent bulk data as a frame")
	case h.Seq != s.in.seq+1:
		return fmt.Errorf("it sent frame %d after frame %d", h.Seq, s.in.seq)
	}
	s.in.seq++
	open := s.close.phase < byeReceived
	switch {
	case open && h.Kind == wire.Eager && h.Flags == 0:
		return s.onEager(h, payload)
	case h.Kind == wire.Sync:
		s.ackSoon()
	case open:
		return s.onControlBounded(h, payload)
	case h.Kind == wire.Eager || h.Kind == wire.Announce || h.Kind == wire.Found && h.Flags&wire.Nothing == 0:
		return errors.New("it sent a message after its goodbye")
	}
	return nil
}

// onControlBounded stops a peer that provokes replies, which need no credit, and never takes them.
func (s *Session) onControlBounded(h *wire.Header, payload []byte) error {
	const slackBytes = 4 << 20 // more than a channel queues of frames that can wait
	before := s.out.kept()
	err := s.onControl(h, payload)
	s.in.replyBytes = min(s.in.replyBytes, before) + s.out.kept() - before
	if err == nil && s.in.replyBytes > s.core.budget+slackBytes {
		err = errors.New("it does not acknowledge the replies that it asks for")
	}
	return err
}

func (s *Session) onControl(h *wire.Header, payload []byte) error {
	switch h.Kind {
	case wire.Eager:
		return s.onGiven(h, payload)
	case wire.Announce:
		return s.onAnnounce(h, payload)
	case wire.Pull, wire.Stop, wire.Done, wire.Refuse:
		s.onAnswer(h)
	case wire.Withdraw, wire.Retract:
		s.onWithdrawal(h)
	case wire.Want, wire.Credit, wire.Return:
		return s.onCreditFrame(h, payload)
	case wire.Shut:
		s.onShutFrame(h)
	case wire.Resume:
		s.onResume()
	case wire.Seek, wire.Found, wire.Place, wire.Scan, wire.Tags:
		return s.onSearchFrame(h, payload)
	case wire.Decline:
		s.onDecline(h.Tag)
	case wire.Map, wire.Mapped, wire.Unmap, wire.Release:
		return s.onSegmentFrame(h)
	case wire.Open, wire.Put, wire.Get, wire.Atomic, wire.Transfer, wire.Left:
		return s.onRequest(h, payload)
	case wire.Reply:
		return s.onReply(h, payload)
	case wire.Revoke:
		if r := s.requests.remotes[h.Space]; r != nil {
			r.end(s.noRegion())
		}
	case wire.Export:
		return s.onExport(h, payload)
	case wire.Check:
		s.onCheck(h)
	case wire.Sound:
		return s.onSound(h)
	case wire.Dialed:
		s.events.Dialed()
	case wire.Bye:
		s.ackSoon()
		s.onBye()
	}
	return nil
}
