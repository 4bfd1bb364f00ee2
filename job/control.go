package job

import (
	"encoding/json"
	"errors"
	"slices"

	"github.com/sennit-go/sennit/job/internal/agree"
)

// A control message may have this many bytes, and so many more for each rank of the world.
const mostControlBytes, controlBytesPerRank = 1 << 20, 8

// A control message is about a group, and is handled in the background. It has one part beside Group.
type control struct {
	Group   uint64    `json:"group"`
	Revoke  *notice   `json:"revoke,omitempty"`
	Inquiry *inquiry  `json:"inquiry,omitempty"`
	Agree   *agreeing `json:"agree,omitempty"`
	Watch   bool      `json:"watch,omitempty"`
	Left    bool      `json:"left,omitempty"`
}

type agreeing struct {
	Shrink bool   `json:"shrink,omitempty"`
	Number uint64 `json:"number"`
	agree.Message
}

func (w *world) handle(from int, c *control) {
	w.mu.Lock()
	defer w.mu.Unlock()
	g := w.groups[c.Group]
	switch {
	case c.Revoke != nil:
		w.onNotice(g, c.Group, *c.Revoke)
	case c.Inquiry != nil && g != nil:
		g.onInquiry(from, *c.Inquiry)
	case c.Agree != nil:
		w.onAgreeing(from, agreementKey{c.Group, c.Agree.Shrink, c.Agree.Number}, c.Agree.Message)
	case c.Watch:
		w.onWatch(from, c.Group)
	case c.Left && g != nil:
		g.onLeft(from)
	}
}

// post sends a control message to a rank of the world, in order and in the background. If that rank
// has gone, the message is dropped. It needs w.mu.
func (w *world) post(to int, c control) {
	if w.leaving {
		return
	}
	text, err := json.Marshal(c)
	if err != nil {
		panic(errors.Join(errors.New("sennit: encoding a control message"), err))
	}
	m := &w.members[to]
	w.unsent++
	if m.outbox = append(m.outbox, text); len(m.outbox) == 1 {
		m.emptied = make(chan struct{})
		w.running.Go(func() { w.sendOutbox(to, text) })
	}
}

func (w *world) sendOutbox(to int, text []byte) {
	m := &w.members[to]
	for text != nil {
		if p, err := w.peer(w.ctx, to); err == nil {
			_ = w.control.Send(w.ctx, p, 0, text) // its watcher, if it has one, reports the failure
		}
		w.mu.Lock()
		if m.outbox, text = m.outbox[1:], nil; len(m.outbox) > 0 {
			text = m.outbox[0]
		} else {
			close(m.emptied)
		}
		if w.unsent--; w.unsent == 0 && w.allSent != nil {
			close(w.allSent)
		}
		w.mu.Unlock()
	}
}

// watch has onGone called when a rank of the world has gone. It needs w.mu.
func (w *world) watch(rank int) {
	m := &w.members[rank]
	if m.watched || w.leaving {
		return
	}
	m.watched = true
	w.running.Go(func() {
		p, err := w.peer(w.ctx, rank)
		if p != nil {
			<-p.Done() // closing the node ends every peer
			err = p.Err()
		}
		w.drain(w.ctx)
		w.mu.Lock()
		defer w.mu.Unlock()
		if m.gone = err; !w.leaving {
			w.onGone(rank)
		}
	})
}

func (w *world) onGone(rank int) {
	for _, r := range w.relays {
		r.passOn()
	}
	for _, a := range slices.Clone(w.undecided) {
		a.onGone(rank)
	}
}
