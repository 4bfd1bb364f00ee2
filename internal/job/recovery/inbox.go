package recovery

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/boot/door"
	"github.com/sennit-go/sennit/internal/job/roster"
	"github.com/sennit-go/sennit/internal/node"
)

// A control message may have this many bytes, which hold the most newcomers, and so many more for each rank of the job.
const mostControlBytes, controlBytesPerRank = 3 * mostWaiting * door.MostKnockBytes, 64

// An inbox receives control messages, and has each member's handled in order. A message that is long,
// or finds the node's buffer full, stays with its sender until it is asked for. Only that sender's
// later messages wait for it, so a rank that stalls holds up no other.
//
// Its methods are called without the roster's lock.
type inbox struct {
	w         *World
	turn      chan struct{}               // a lock that is held while messages are read, taken before the roster's
	backlogs  map[*roster.Member]*backlog // under turn
	strangers []sennit.Message            // under turn: from processes that may be about to be admitted
	received  map[*roster.Member]uint64   // under the roster's lock
}

// A backlog has one member's messages that are yet to be handled. They count against the node's buffer.
type backlog struct {
	claimed []sennit.Message
	first   *arrival // the receive of claimed[0], once that has begun
}

type arrival struct {
	request   sennit.Request
	text      []byte
	interrupt func() // takes the fields below back from the goroutine that waits
	ended     bool
	err       error
}

var anything = sennit.Match{Ignore: sennit.AnyTag}

// expectSoon arms the links before a wait on a channel, which the engine cannot see.
func (w *World) expectSoon() { (*node.Space)(w.control).ExpectSoon() }

func (in *inbox) listen() {
	for open := true; open; {
		_, err := in.w.control.Peek(in.w.Running, anything)
		open = err == nil
		in.drain(context.Background()) // after the last, no drain has anything to start a goroutine for
	}
}

// drain handles the messages that have arrived. A rank sends its last ones before it leaves, so
// whoever sees it go drains first, to learn why.
func (in *inbox) drain(ctx context.Context) {
	if !in.takeTurn(ctx) {
		return
	}
	defer in.endTurn()
	for from := range in.backlogs {
		in.read(from)
	}
	strangers := in.strangers
	in.strangers = nil
	for _, m := range strangers {
		in.take(m)
	}
	for {
		m, found, _ := in.w.control.TryClaim(anything)
		if !found {
			return
		}
		in.take(m)
	}
}

func (in *inbox) take(m sennit.Message) {
	w := in.w
	from := w.Find(m.Peer.ID())
	switch {
	case m.Tag == door.TagKnock:
		w.door.receive(m)
	case (from == nil || len(in.strangers) > 0) && in.keepsStranger(m.Peer):
		in.strangers = append(in.strangers, m)
	case from == nil && w.Find(m.Peer.ID()) != nil: // the round has just ended
		in.take(m)
	case from == nil || m.Len > mostControlBytes+controlBytesPerRank*w.Everyone().Len():
		m.Discard()
	case in.backlogs[from] != nil:
		in.backlogs[from].claimed = append(in.backlogs[from].claimed, m)
	default:
		in.backlogs[from] = &backlog{claimed: []sennit.Message{m}}
		in.read(from)
	}
}

// keepsStranger reports whether a peer's message has to wait for the drain that follows a round of growth.
// A newcomer can have its welcome before this rank has the outcome. Likewise a guest can form its group first,
// which only a subscriber's guests do.
func (in *inbox) keepsStranger(p *sennit.Peer) bool {
	in.w.Lock()
	defer in.w.Unlock()
	return slices.ContainsFunc(in.strangers, func(m sennit.Message) bool { return m.Peer == p }) ||
		in.w.Find(p.ID()) == nil && (in.w.door.group.growth.voting != nil || in.w.news.subscriber != nil && len(in.strangers) < mostStrangerMessages)
}

func (in *inbox) takeTurn(ctx context.Context) bool {
	select {
	case in.turn <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

func (in *inbox) endTurn() { <-in.turn }

// read handles a member's messages, up to the first that is not all here.
func (in *inbox) read(from *roster.Member) {
	for b := in.backlogs[from]; len(b.claimed) > 0; b.claimed, b.first = b.claimed[1:], nil {
		m, a := b.claimed[0], b.first
		switch {
		case a != nil:
			a.interrupt()
		case m.Len == 0 && !in.w.leave.acceptsHandOver(from, m.Tag):
			continue // the message is never received, so its sender sees a refusal when the node closes
		default:
			a = &arrival{text: make([]byte, m.Len)}
			a.request, b.first = m.StartRecv(a.text), a
		}
		if !a.ended {
			_, a.ended, a.err = a.request.Test()
		}
		if !a.ended {
			in.await(a)
			return
		}
		if a.err == nil {
			in.deliver(from, a.text)
		}
	}
	delete(in.backlogs, from)
}

func (in *inbox) deliver(from *roster.Member, text []byte) {
	var c control
	err := json.Unmarshal(text, &c)
	in.w.Lock()
	defer in.w.Unlock()
	in.received[from]++
	if err == nil {
		in.w.handle(from, c)
	}
}

// await has the inbox drained when a has ended.
func (in *inbox) await(a *arrival) {
	ctx, cancel := context.WithCancel(in.w.Running)
	stopped := make(chan struct{})
	a.interrupt = func() {
		cancel()
		<-stopped
	}
	in.w.Background.Go(func() {
		_, err := a.request.Wait(ctx)
		ended := err == nil || err != ctx.Err()
		a.ended, a.err = ended, err
		close(stopped)
		if ended {
			in.drain(in.w.Running)
		}
	})
}
