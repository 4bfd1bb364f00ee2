package job

import (
	"context"
	"encoding/json"

	"github.com/sennit-go/sennit"
)

// Each rank's control messages are handled in order. One that is long, or finds the node's buffer
// full, stays with its sender until it is asked for. Only that sender's later ones wait for it, so a
// rank that stalls holds up no other.

// An inbox has one rank's messages that are yet to be handled. They count against the node's buffer.
// It belongs to the holder of world.draining.
type inbox struct {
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

func (w *world) listen() {
	for open := true; open; {
		_, err := w.control.Peek(w.ctx, anything)
		open = err == nil
		w.drain(context.Background()) // after the last, no drain has anything to start a goroutine for
	}
}

// drain handles the control messages that have arrived. A rank sends its last ones before it
// leaves, so whoever sees it go drains first, to learn why.
func (w *world) drain(ctx context.Context) {
	if !w.lockInboxes(ctx) {
		return
	}
	defer w.unlockInboxes()
	for from := range w.inboxes {
		w.read(from)
	}
	for {
		m, found, _ := w.control.TryClaim(anything)
		if !found {
			return
		}
		from, isRank := w.byID[m.Peer.ID()]
		if !isRank || m.Len > mostControlBytes+controlBytesPerRank*len(w.members) {
			m.Discard()
		} else if in := w.inboxes[from]; in != nil {
			in.claimed = append(in.claimed, m)
		} else {
			w.inboxes[from] = &inbox{claimed: []sennit.Message{m}}
			w.read(from)
		}
	}
}

func (w *world) lockInboxes(ctx context.Context) bool {
	select {
	case w.draining <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

func (w *world) unlockInboxes() { <-w.draining }

// read handles a rank's messages, up to the first that is not all here.
func (w *world) read(from int) {
	for in := w.inboxes[from]; len(in.claimed) > 0; in.claimed, in.first = in.claimed[1:], nil {
		m, a := in.claimed[0], in.first
		switch {
		case a != nil:
			a.interrupt()
		case m.Len == 0 && (m.Tag == tagControl && w.isLeaving() || m.Tag == tagTakeOver && !w.takesOver(from)):
			continue // see relay.handTo and world.handOver: closing the node refuses it
		default:
			a = &arrival{text: make([]byte, m.Len)}
			a.request, in.first = m.StartRecv(a.text), a
		}
		if !a.ended {
			_, a.ended, a.err = a.request.Test()
		}
		if !a.ended {
			w.await(a)
			return
		}
		if a.err != nil {
			continue
		}
		w.members[from].heard.Add(1)
		if c := new(control); json.Unmarshal(a.text, c) == nil {
			w.handle(from, c)
		}
	}
	delete(w.inboxes, from)
}

// await has the inboxes drained when a has ended.
func (w *world) await(a *arrival) {
	ctx, cancel := context.WithCancel(w.ctx)
	stopped := make(chan struct{})
	a.interrupt = func() {
		cancel()
		<-stopped
	}
	w.running.Go(func() {
		_, err := a.request.Wait(ctx)
		ended := err == nil || err != ctx.Err()
		a.ended, a.err = ended, err
		if close(stopped); ended {
			w.drain(w.ctx)
		}
	})
}
