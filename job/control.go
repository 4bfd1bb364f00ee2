package job

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/job/coll"
	"github.com/sennit-go/sennit/job/internal/agree"
)

// A control message may have this many bytes, and so many more for each rank of the world.
const mostControlBytes, controlBytesPerRank = 1 << 20, 8

// A control message is about a group, and is handled in the background. It has one part beside Group.
type control struct {
	Group   uint64       `json:"group"`
	Revoke  *notice      `json:"revoke,omitempty"`
	Inquiry *coll.Record `json:"inquiry,omitempty"`
	Agree   *agreeing    `json:"agree,omitempty"`
	Watch   bool         `json:"watch,omitempty"`
	Left    bool         `json:"left,omitempty"`
	Tally   *coll.Record `json:"tally,omitempty"`
	Ask     *int         `json:"ask,omitempty"` // after that rank of the world
	Exits   *exits       `json:"exits,omitempty"`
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
	case c.Tally != nil:
		w.onTally(from, c.Group, *c.Tally)
	case c.Ask != nil:
		w.onAsk(&w.members[from], *c.Ask)
	case c.Exits != nil:
		w.onExits(from, c.Exits)
	}
}

func (c control) encode() []byte {
	text, err := json.Marshal(c)
	if err != nil {
		panic(errors.Join(errors.New("sennit: encoding a control message"), err))
	}
	return text
}

// post starts to send a control message to a rank of the world. If that rank has gone, the message
// is dropped. It needs w.mu.
func (w *world) post(to int, c control) {
	if w.leaving {
		return
	}
	m := &w.members[to]
	request := w.control.StartSend(w.routeLocked(m), tagControl, c.encode())
	m.controls.Add(1)
	w.unsent++
	if m.outbox = append(m.outbox, request); len(m.outbox) == 1 {
		m.emptied = make(chan struct{})
		w.running.Go(func() { w.emptyOutbox(m, request) })
	}
}

func (w *world) emptyOutbox(m *member, first sennit.Request) {
	for more := true; more; {
		_, _ = first.Wait(w.ctx) // its watcher, if it has one, reports the failure
		w.mu.Lock()
		if m.outbox, more = m.outbox[1:], len(m.outbox) > 1; more {
			first = m.outbox[0]
		} else {
			m.outbox = nil
			close(m.emptied)
		}
		if w.unsent--; w.unsent == 0 && w.allSent != nil {
			close(w.allSent)
		}
		w.mu.Unlock()
	}
}

// tell sends a control message to a member that is connected, and reports whether that has taken it.
// So it leaves nothing for Leave to wait for, or to report as lost. One that an agreement has gone on
// without is told nothing, or it could take the exits of the others for a majority of its own.
func (w *world) tell(ctx context.Context, to *member, c control) bool {
	w.mu.Lock()
	willing := w.adopt(to) && !to.dropped
	w.mu.Unlock()
	return willing && w.deliver(ctx, to, c)
}

// deliver is tell, for any member that has a peer.
func (w *world) deliver(ctx context.Context, to *member, c control) bool {
	to.controls.Add(1)
	return w.control.SendSync(ctx, to.peer.Load(), tagControl, c.encode()) == nil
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
		if p != nil {
			w.judge(m, err, agree.Direct)
		}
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
